"""The bias that the width of a mass bin leaves in stage 2, without statistical noise.

    python benchmarks/bin_bias.py [SEED] [EVENTS_PER_CELL]

Stage 1 is fitted to weighted Monte Carlo that follows the truth of `both_stages/` exactly, and is
normalised with the same events. So it gives the result that is expected on average, but for
the noise of those events' masses within each bin, which another SEED shows.

The last row of each width is a control: the truth is held at its value in the bin's centre. Nothing
then moves within a bin, the mean ρ has rank 1, and every bias must vanish.
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import argand
from argand.analyses.binned.simulate import plan_toy
from argand.analyses.binned.truth import read_truth
from argand.execution.executor import Executor
from argand.simulation.cells import _in_lab, _phase_space, true_intensity


def held_at_centre(cell):
    """The cell, with the amplitudes of its centre at every mass."""
    middle = len(cell.amplitudes) // 2
    centre = cell.amplitudes[middle - 1 : middle + 1].mean(axis=0)
    return replace(cell, amplitudes=np.tile(centre, (len(cell.amplitudes), 1)))


def weighted_events(toy, cell, seed, size):
    """Four-momenta, the true weight of each event, and its chance to be seen."""
    rng = np.random.default_rng((cell.number, seed))
    events = _phase_space(toy, cell.number, size, rng)
    momenta, seen = _in_lab(toy, cell.number, *events, rng)
    return momenta, true_intensity(toy, cell)(*events) * cell.rate / size, seen


def expected_waves(path, bins, seed, size, *, held):
    """Stage 1 of the weighted events, whose truth may be `held` at each bin's centre."""
    settings = {
        "stage1.mass.bins": bins,
        "stage1.monte_carlo_errors": False,
        "simulate.events": 10**6,
        "output": f"{bins}-{held}.zarr",
    }
    analysis = argand.load(path, settings)
    toy, cells = plan_toy(analysis, Executor())
    if held:
        cells = [held_at_centre(cell) for cell in cells]
    by_cell = [weighted_events(toy, cell, seed, size) for cell in cells]
    momenta, weights, seen = (np.concatenate(x) for x in zip(*by_cell, strict=True))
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
    if held:
        nodes = waves["mass"].values[None]
    for name, channel in zip(toy.waves, toy.reaction.channels(toy.waves, 2.5), strict=True):
        exact = toy.reaction.mean_square(nodes, channel).mean(axis=0)
        noisy = waves["normalisation"].sel(wave=name)
        waves["amplitude"].loc[{"wave": name}] *= np.sqrt(exact / noisy.where(noisy > 0, 1))
    return settings, waves


def main(seed=0, size=30_000):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(__file__).with_name("both_stages"), folder, dirs_exist_ok=True)
        path = Path(folder) / "analysis.toml"
        resonances = read_truth(argand.load(path)).resonances
        true = {f"{n}.{k}": p.start for n, r in resonances.items() for k, p in r.numbers.items()}
        print(" " * 22, *(f"{name:>16}" for name in true))
        for bins in (45, 30):
            moving = expected_waves(path, bins, seed, size, held=False)
            held = expected_waves(path, bins, seed, size // 10, held=True)
            for label, (settings, waves), average in (
                ("at the centre", moving, False),
                ("averaged", moving, True),
                ("truth held", held, False),
            ):
                analysis = argand.load(path, settings | {"stage2.bin_average": average})
                fitted = argand.fit_resonances(analysis, waves)["value"].sel(parameter=list(true))
                shifts = 1000 * (fitted.values - list(true.values()))
                print(f"{900 // bins} MeV, {label:14}", *(f"{x:+12.2f} MeV" for x in shifts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
