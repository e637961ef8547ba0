"""The bias that the width of a mass bin leaves in stage 2, without statistical noise.

    python benchmarks/bin_bias.py

Stage 1 is fitted to weighted Monte Carlo that follows the truth of `both_stages/` exactly, and is
normalised with the same events. So it gives the result that is expected on average.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

import argand
from argand.analyses.binned.simulate import plan_toy
from argand.analyses.binned.truth import read_truth
from argand.execution.executor import Executor
from argand.simulation.cells import _in_lab, _intensity, _phase_space


def weighted_events(toy, cell, size=30_000):
    """Four-momenta, the true weight of each event, and its chance to be seen."""
    rng = np.random.default_rng(cell.number)
    events = _phase_space(toy, cell.number, size, rng)
    momenta, seen = _in_lab(toy, cell.number, *events, rng)
    return momenta, _intensity(toy, cell, *events) * cell.rate / size, seen


def expected_waves(path, bins):
    """Stage 1 of the weighted events."""
    settings = {
        "stage1.mass.bins": bins,
        "stage1.monte_carlo_errors": False,
        "simulate.events": 10**6,
        "output": f"{bins}.zarr",
    }
    analysis = argand.load(path, settings)
    toy, cells = plan_toy(analysis, Executor())
    momenta, weights, seen = (
        np.concatenate(x) for x in zip(*(weighted_events(toy, cell) for cell in cells), strict=True)
    )
    for name, weight in (
        ("data", weights * seen),
        ("accepted", seen),
        ("generated", np.ones(len(seen))),
    ):
        np.savez(
            path.with_name(f"{name}.npz"), beam=momenta[:, 0], final=momenta[:, 1:], weight=weight
        )
    waves = argand.fit_waves(analysis)
    # Replace the Monte Carlo's normalisation of each wave by the exact one.
    nodes = np.linspace(waves["mass_low"].values, waves["mass_high"].values, 41)[1::2]
    for name, channel in zip(toy.waves, toy.reaction.channels(toy.waves, 2.5), strict=True):
        exact = toy.reaction.mean_square(nodes, channel).mean(axis=0)
        noisy = waves["normalisation"].sel(wave=name)
        waves["amplitude"].loc[{"wave": name}] *= np.sqrt(exact / noisy.where(noisy > 0, 1))
    return settings, waves


def main():
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(__file__).with_name("both_stages"), folder, dirs_exist_ok=True)
        path = Path(folder) / "analysis.toml"
        resonances = read_truth(argand.load(path)).resonances
        true = {f"{n}.{k}": p.start for n, r in resonances.items() for k, p in r.numbers.items()}
        print(" " * 22, *(f"{name:>16}" for name in true))
        for bins in (45, 30):
            settings, waves = expected_waves(path, bins)
            for average in (False, True):
                fit = argand.fit_resonances(
                    argand.load(path, settings | {"stage2.bin_average": average}), waves
                )
                shifts = 1000 * (
                    fit["value"].sel(parameter=list(true)).values - list(true.values())
                )
                print(
                    f"{900 // bins} MeV, {'averaged' if average else 'at the centre':14}",
                    *(f"{x:+12.2f} MeV" for x in shifts),
                )


if __name__ == "__main__":
    main()
