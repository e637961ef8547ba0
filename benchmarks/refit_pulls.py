"""The pulls of stage 2 and of the refit, on the tests' small 3π model with few events.

    python benchmarks/refit_pulls.py [TOYS] [EVENTS_PER_CELL] [BACKGROUND]

Each toy has its own data and Monte Carlo. BACKGROUND is the number of phase-space events in the
data for each one of the signal. A sideband sample of the same mean size then subtracts them.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from pulls import report

import argand
from argand.analyses.binned.truth import read_truth
from argand.errors import ArgandError

SMALL = Path(__file__).parents[1] / "tests" / "reference" / "small"
CELLS = 10
GENERATED_PER_EVENT = 20


def add_background(folder, events, rng):
    """Move accepted events of a second toy into the data, and as many into a sideband."""
    with np.load(folder / "data.npz") as data, np.load(folder / "other" / "accepted.npz") as pool:
        sizes = rng.poisson(events, 2)
        rows = rng.permutation(len(pool["beam"]))
        inside, sideband = rows[: sizes[0]], rows[sizes[0] : sizes.sum()]
        mixed = {
            name: np.concatenate([data[name], pool[name][inside]]) for name in ("beam", "final")
        }
        np.savez(folder / "mixed.npz", **mixed)
        np.savez(folder / "sideband.npz", **{name: pool[name][sideband] for name in mixed})


def fit_toy(seed, events, background):
    """Stage 2 and the refit of one toy."""
    settings = {
        "seed": seed,
        "simulate.events": events,
        "simulate.generated": GENERATED_PER_EVENT * events,
        "refit.starts": 1,
    }
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(shutil.copytree(SMALL, Path(temporary) / "toy"))
        argand.simulate(argand.load(folder / "analysis.toml", settings))
        if background:
            other = shutil.copytree(SMALL, folder / "other")
            argand.simulate(argand.load(other / "analysis.toml", settings | {"seed": 10**6 + seed}))
            add_background(folder, background * events, np.random.default_rng(seed))
            settings |= {"events.data": "mixed.npz", "events.background": "sideband.npz"}
        analysis = argand.load(folder / "analysis.toml", settings)
        refit = argand.refit(analysis)
        return argand.fit_resonances(analysis), refit


def main(toys=100, events_per_cell=50, background=0.0):
    resonances = read_truth(argand.load(SMALL / "analysis.toml")).resonances
    true = {f"{n}.{k}": p.start for n, r in resonances.items() for k, p in r.numbers.items()}
    pulls = {"stage 2": [], "refit": []}
    chi2 = np.zeros(2)
    began = time.process_time()
    for seed in range(int(toys)):
        try:
            fits = fit_toy(seed, int(CELLS * events_per_cell), background)
        except ArgandError as error:
            print(f"toy {seed}: {error}")
            continue
        for name, fit in zip(pulls, fits, strict=True):
            if fit["status"] != "ok":
                print(f"toy {seed}, {name}: {fit['message'].item()}")
                continue
            own = fit.sel(parameter=list(true))
            pulls[name].append((own["value"].values - list(true.values())) / own["error"].values)
            if name == "refit":
                chi2 += float(fit["chi2"]), float(fit["ndf"])
    for name, found in pulls.items():
        print(f"{name}: {len(found)} of {toys:.0f} toys are ok")
        report(list(true), np.array(found))
    print(f"The refits have χ²/ndf = {chi2[0]:.0f}/{chi2[1]:.0f} together.")
    print(f"{(time.process_time() - began) / toys:.1f} CPU seconds for each toy")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
