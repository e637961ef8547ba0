"""Pulls of Dalitz fits that remove their background by sWeights, or by a fraction for each event.

    python benchmarks/background_toys.py [TOYS [SIGNAL]]

A toy has SIGNAL events on average, and three times as much background.
The shapes in the candidate's mass are known exactly.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from support import rough_toy

import argand
from argand.execution.executor import Executor, available_cores

METHODS = {
    "sWeights": {"events.data": {"path": "data.npz", "weight": "sw"}},
    "a fraction for each event": {"background.signal_fraction": "p"},
}


def one_toy(shared, seed):
    (settings, signal), rng = shared, np.random.default_rng(seed)
    points, chance = rough_toy.mixed(rng, *rng.poisson([signal, 3 * signal]))
    with tempfile.TemporaryDirectory() as folder:
        columns = {"sw": rough_toy.s_weights(chance), "p": chance}
        path = rough_toy.write_analysis(Path(folder), points, **columns)
        fit = argand.fit_waves(argand.load(path, settings))
    return rough_toy.pulls(fit), bool(fit["status"] == "ok"), bool(fit["intensity_floor"] > 0)


def main(toys=100, signal=30_000):
    with Executor(workers=available_cores(), progress=True) as executor:
        for name, settings in METHODS.items():
            results = executor.map(name, one_toy, (settings, signal), range(toys))
            pulls, good, cushioned = map(np.array, zip(*results, strict=True))
            print(
                f"{name}: {good.sum()} of {toys} ok, {cushioned.sum()} keep the cushion;",
                f"pull mean {pulls[good].mean():+.2f}, width {pulls[good].std():.2f}",
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
