"""The pulls of CP asymmetries, with a true asymmetry and with none.

    python benchmarks/cp_toys.py [TOYS]

Each toy has 5000 events from a generator that shares nothing with argand. A fifth are background
with an asymmetry of +10 %. The efficiency has one of −5 %, and the production one of +2 %.
"""

import sys
import tempfile

import numpy as np
from pulls import report
from support import charged_toy as toy

import argand
from argand.execution.executor import Executor, available_cores

EVENTS = 5000
TABLES = {
    "cp": toy.CP | {"production_asymmetry": 0.02},
    "efficiency": {"x1": 0.3, "asymmetry": -0.05},
    "background": {"signal_fraction": 0.8, "asymmetry": 0.1},
}


def one_toy(differences, seed):
    def signal(points):
        s, t, charge = points
        efficiency = (1 + 0.3 * (s + t - 3)) * (1 + 0.05 * charge)
        return toy.intensity(points, differences) * efficiency * (1 - 0.02 * charge)

    rng = np.random.default_rng([seed, len(differences)])
    size = rng.binomial(EVENTS, 0.8)
    background = toy.draw(rng, EVENTS - size, lambda points: 1 - 0.1 * points[2])
    content = toy.config(np.hstack([toy.draw(rng, size, signal), background]), **TABLES)
    with tempfile.TemporaryDirectory() as folder:
        fit = argand.fit_waves(argand.load(content, folder=folder))
    return toy.pulls(fit, differences), fit["status"] == "ok", float(fit["chi2"] / fit["ndf"])


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    with Executor(workers=available_cores()) as executor:
        for differences in toy.DIFFERENCES, {}:
            found = executor.map("Toys", one_toy, differences, range(count))
            pulls, good, chi2 = map(np.array, zip(*found, strict=True))
            truth = {name: round(float(x), 3) for name, x in toy.asymmetries(differences).items()}
            print(f"True asymmetries {truth}: {good.sum()} of {count} toys are ok.")
            report(list(truth), pulls)
            print(f"  χ²/ndf averages {chi2.mean():.3f}", flush=True)
