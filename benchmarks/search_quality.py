"""Does the search with starts = "auto" find the best minimum?

    python benchmarks/search_quality.py [hard] [grid]

grid: a cell at each mass of the full-size example compass-88, against the best of 200 plain starts.
hard: five toys of 88 Wigner D functions at rank 1, against a fit from the truth.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from support.toy_cells import intensity, random_truth

import argand
from argand.analyses.binned.simulate import plan_toy
from argand.analyses.binned.stage1 import make_job
from argand.examples.catalogue import write_example
from argand.execution.executor import Executor, available_cores
from argand.fitting.newton import polish
from argand.physics.spin import wigner_d_polynomial
from argand.simulation.cells import simulate_cell
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.preparation import Cell, prepare
from argand.stage1_massindep.search import search


def auto_search(likelihood, seed):
    return search(likelihood, seed, "auto", 1, hop=True)


def as_cell(names, sectors, samples):
    return Cell(names, sectors, *([(psi, np.ones(psi.shape[-1]))].copy for psi in samples))


def grid_cell(shared, cell):
    toy, waves = shared
    names, sectors = waves.at(toy.grid, cell.number)
    decays = [
        toy.reaction.reduce(x[:, 0], x[:, 1:], {}).decay for x in simulate_cell(toy, cell).values()
    ]
    likelihood = prepare(
        as_cell(names, sectors, (toy.reaction.amplitudes(x, names) for x in decays))
    ).likelihood()
    found = auto_search(likelihood, (1, 1, cell.number))
    plain = search(likelihood, (2, cell.number), 200, 0)
    return found.best.value - plain.best.value, found.starts


def grid(executor):
    with tempfile.TemporaryDirectory() as folder:
        analysis = argand.load(write_example("compass-88", Path(folder)), {"simulate.scale": 1})
        (toy, cells), waves = plan_toy(analysis, executor), make_job(analysis).waves
    chosen = [cells[100 * ((7 * i + 2) % 11) + i] for i in range(100)]
    gaps, starts = np.array(executor.map("Cells", grid_cell, (toy, waves), chosen)).T
    print(f"Within 0.5 of 200 plain starts, or better: {(gaps < 0.5).sum()} of {len(gaps)}.")
    for cell, gap in zip(chosen, gaps, strict=True):
        if gap >= 0.5:
            print(f"  Cell {cell.number} is worse by {gap:.2f}.")
    print(f"Better by more than 0.5: {(gaps < -0.5).sum()}. The worst gap: {gaps.max():.2f}.")
    print("Starts, by mass:", *starts.astype(int))


def wigner_waves(size, rng):
    numbers = [(J, M, k) for J in range(7) for M in range(min(J, 2) + 1) for k in range(-J, J + 1)]
    half, (phi, gamma) = (
        np.arccos(rng.uniform(-1, 1, size)) / 2,
        rng.uniform(0, 2 * np.pi, (2, size)),
    )
    cosines, sines = (f(half) ** np.arange(13)[:, None] for f in (np.cos, np.sin))
    turns = {m: np.exp(-1j * m * np.array([phi, gamma])) for m in range(-6, 7)}
    return np.array(
        [
            [
                np.sqrt(2 * J + 1)
                * (wigner_d_polynomial(J, M, k) @ (cosines[2 * J :: -1] * sines[: 2 * J + 1]))
                * turns[M][0]
                * turns[k][1]
            ]
            for J, M, k in numbers[:88]
        ]
    )


def hard_toy(_, seed):
    rng, sectors = np.random.default_rng(seed), [Sector(np.arange(88), 1)]
    truth, generated, data = (
        [rng.permutation(random_truth(sectors, rng)[0])],
        wigner_waves(100_000, rng),
        [],
    )
    ceiling = 1.1 * intensity(generated, sectors, truth).max()
    while sum(part.shape[-1] for part in data) < 42_000:
        psi = wigner_waves(20_000, rng)
        data.append(psi[..., rng.random(20_000) * ceiling < intensity(psi, sectors, truth)])
    samples = np.concatenate(data, axis=-1)[..., :42_000], generated, generated
    prepared = prepare(as_cell(list(map(str, range(88))), sectors, samples))
    likelihood, start = prepared.likelihood(), prepared.point(truth)
    start *= np.sqrt(42_000 / (start @ start))
    from_truth = polish(likelihood, likelihood.hessian, start, directions=likelihood.directions)
    return auto_search(likelihood, [seed]).best.value - from_truth.value


def hard(executor):
    gaps = executor.map("Hard toys", hard_toy, None, range(1, 6))
    print("The search minus the fit from the truth:", np.round(gaps, 3))


if __name__ == "__main__":
    with Executor(workers=available_cores() * (available_cores() > 1), progress=True) as executor:
        for name in sys.argv[1:] or ("hard", "grid"):
            {"hard": hard, "grid": grid}[name](executor)
