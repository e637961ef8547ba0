"""Closure of binned Dalitz waves, on a toy of CLEO-c's model I2 at the paper's size.

    python benchmarks/binned_waves.py

These are the paper's checks, in which one binned wave replaces one term and all else is fixed.
"""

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

CROSS_CHECKS = {
    "K*(1680)": {"pair": [1, 2], "spin": 1, "knots": {"range": [0.45, 2.95], "count": 26}},
    "K2*(1430)": {"pair": [1, 2], "spin": 2, "knots": {"range": [0.45, 2.95], "count": 26}},
    "I2": {"pair": [2, 3], "spin": 0, "knots": {"range": [0.15, 1.85], "count": 18}},
}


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


def main():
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


if __name__ == "__main__":
    main()
