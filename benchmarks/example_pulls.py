"""The pulls of masses and widths in a simulated example, through both stages.

    python benchmarks/example_pulls.py EXAMPLE [TOYS] [REFITS]

Each toy has its own data and Monte Carlo. The first REFITS toys are also refitted on their events.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from pulls import report

import argand
from argand.analyses.binned.truth import read_truth
from argand.examples.catalogue import write_example


def true_values(analysis):
    resonances = read_truth(analysis).resonances
    return {
        f"{name}.{key}": resonance.numbers[key].start
        for name, resonance in resonances.items()
        for key in ("mass", "width")
    }


def fit_toy(example, seed, with_refit):
    """The true values, and by name the fits of one toy."""
    with tempfile.TemporaryDirectory() as folder:
        config = write_example(example, Path(folder))
        analysis = argand.load(config, {"seed": seed, "refit.starts": 1})
        argand.simulate(analysis)
        fits = {"stage 2": argand.fit_resonances(analysis, argand.fit_waves(analysis))}
        if with_refit:
            fits["refit"] = argand.refit(analysis)
        return true_values(analysis), fits


def main(example, toys=20, refits=0):
    pulls = {"stage 2": [], "refit": []}
    chi2 = []
    for seed in range(1, int(toys) + 1):
        true, fits = fit_toy(example, seed, seed <= int(refits))
        chi2.append(float(fits["stage 2"]["chi2"] / fits["stage 2"]["ndf"]))
        for name, fit in fits.items():
            if fit["status"] != "ok":
                print(f"toy {seed}, {name}: {fit['message'].item()}", flush=True)
                continue
            own = fit.sel(parameter=list(true))
            pulls[name].append((own["value"].values - list(true.values())) / own["error"].values)
    for name, found in pulls.items():
        if len(found) > 1:
            print(f"{name}: {len(found)} toys are ok")
            report(list(true), np.array(found))
    print(f"Stage 2's χ²/ndf averages {np.mean(chi2):.3f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
