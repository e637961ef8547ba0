"""Pulls of resonances that stage 2 fits to moments: two samples, fitted luminosities, ambiguities.

    python benchmarks/moment_toys.py [TOYS]

The toys are the examples eta-pi, with 16 bins of 50 000 events in all, and lhcb-b2dkpi-bins.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import argand
from argand.examples.catalogue import write_example
from argand.execution.executor import Executor, available_cores
from argand.execution.toy_files import simulated_truth

SETTINGS = {
    "eta-pi": {
        "simulate.events": 50_000,
        "simulate.generated": 200_000,
        "stage1.mass": {"range": [0.88, 1.52], "bins": 16},
        "stage1.starts": 6,
    },
    "lhcb-b2dkpi-bins": {"stage1.starts": 3},
}


def toy(name, seed):
    with tempfile.TemporaryDirectory() as folder:
        analysis = argand.load(write_example(name, Path(folder)), SETTINGS[name] | {"seed": seed})
        argand.simulate(analysis)
        fit, true = (
            argand.fit_resonances(analysis, argand.fit_waves(analysis)),
            simulated_truth(analysis),
        )
    shapes = fit.sel(
        parameter=[x for x in fit["parameter"].values[fit["free"].values] if x in true]
    )
    pulls = (shapes["value"] - [true[x] for x in shapes["parameter"].values]) / shapes["error"]
    return pulls.values, float(fit["chi2"] / fit["ndf"])


def main(toys=20):
    with Executor(workers=available_cores(), progress=True) as executor:
        for name in SETTINGS:
            pulls, quality = map(
                np.array, zip(*executor.map(name, toy, name, range(100, 100 + toys)), strict=True)
            )
            print(f"{name}: χ²/ndf {quality.mean():.2f}")
            print(f"  pulls: mean {pulls.mean():+.2f}, width {pulls.std():.2f}")
            print("  means", pulls.mean(axis=0).round(2), "widths", pulls.std(axis=0).round(2))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
