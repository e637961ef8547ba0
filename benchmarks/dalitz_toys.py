"""Closure of the binned Dalitz fits, on toys of CLEO-c's model I2 at the paper's size.

    python benchmarks/dalitz_toys.py [TOYS]

The κ pole goes through both stages of the example cleo-qmipwa. Then come the paper's checks,
in which one binned wave replaces one term and all else is fixed. A toy's stage 1 has one start,
from the published Table 8.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import chi2

import argand
from argand.analyses.dalitz.build import make_model
from argand.analyses.dalitz.stage1 import prepare
from argand.examples.catalogue import write_example
from argand.execution.executor import Executor, available_cores
from argand.stage1_massindep.dalitz.terms import real_pairs

POLE = {"kappa.real": 0.706, "kappa.imag": -0.3194}
CROSS_CHECKS = {
    "K*(1680)": {"pair": [1, 2], "spin": 1, "knots": {"range": [0.45, 2.95], "count": 26}},
    "K2*(1430)": {"pair": [1, 2], "spin": 2, "knots": {"range": [0.45, 2.95], "count": 26}},
    "I2": {"pair": [2, 3], "spin": 0, "knots": {"range": [0.15, 1.85], "count": 18}},
}


def both_stages(starts, seed):
    with tempfile.TemporaryDirectory() as folder:
        settings = {"seed": seed, "stage1.starts": starts, "stage2.starts": 6}
        analysis = argand.load(write_example("cleo-qmipwa", Path(folder)), settings)
        argand.simulate(analysis)
        fit = argand.fit_resonances(analysis, argand.fit_waves(analysis)).sel(parameter=list(POLE))
    return (
        (fit["value"].values - list(POLE.values())) / fit["error"].values,
        float(fit["chi2"]),
        fit["status"].item(),
    )


def cross_check(_, name):
    """2ΔNLL from the best fit to the true wave at the knots, and the pulls of Re and Im."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_example("cleo-i2", Path(folder))
        model, x = make_model(argand.load(path))
        settings = {
            f"components.{p.name}": p.start for term in model.terms for p in term.parameters
        }
        settings[f"components.{name}"] = {
            "shape": "binned",
            "interpolation": "real_imag",
        } | CROSS_CHECKS[name]
        analysis = argand.load(path, settings | {"stage1.starts": 4})
        argand.simulate(analysis)
        fit, likelihood = argand.fit_waves(analysis), prepare(analysis)[0]
    j = [term.name for term in model.terms].index(name)
    magnitude, degrees, *shape = x[model.spans[j]]
    wave = (
        magnitude
        * np.exp(1j * np.radians(degrees))
        * model.terms[j].line_shape(fit["knot_s"].values, shape)[0]
    )
    truth, free = fit["value"].values.copy(), fit["free"].values
    truth[free] = real_pairs(wave, polar=False)
    pulls = (fit["value"].values - truth)[free] / fit["error"].values[free]
    return fit["status"].item(), 2 * (likelihood(truth)[0] - float(fit["nll"])), pulls


def main(toys=30):
    with Executor(workers=available_cores(), progress=True) as executor:
        for name, (status, gap, pulls) in zip(
            CROSS_CHECKS,
            executor.map("Cross-checks", cross_check, None, list(CROSS_CHECKS)),
            strict=True,
        ):
            print(
                f"binned {name}: {status}, 2ΔNLL to truth {gap:.1f} for {len(pulls)} parameters "
                f"(p = {chi2.sf(gap, len(pulls)):.2f}), largest pull {np.abs(pulls).max():.1f}"
            )
        pulls, chi2s, status = zip(
            *executor.map("Toys", both_stages, 1, range(1000, 1000 + toys)), strict=True
        )
    pulls = np.array(pulls)
    print(f"{status.count('ok')} of {toys} toys are ok. Mean χ² {np.mean(chi2s):.1f} for 46.")
    for name, values in (*zip(POLE, pulls.T, strict=True), ("pooled", pulls.ravel())):
        print(f"{name:11} pull mean {values.mean():+.2f}, width {values.std(ddof=1):.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
