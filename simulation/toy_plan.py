"""From true amplitudes to the intensity and the numbers of events of every cell of a toy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from argand.arrays import Complexes, Floats
from argand.datasets.grid import Grid
from argand.fitting.tasks import Tasks
from argand.simulation.cells import NODES, Toy, ToyCell, pilot
from argand.simulation.other_waves import other_amplitudes
from argand.simulation.truth import node_masses, true_amplitudes
from argand.stage1_massindep.integrals import sector_members
from argand.stage1_massindep.wave_set import WaveSet
from argand.stage2_resfit.binned_model import BinnedModel

_PILOTS_IN_TASK = 10  # one alone is too short to be worth a task


@dataclass(frozen=True)
class ToySize:
    """How large a toy is to be.

    Attributes
    ----------
    events, generated : the accepted data and the generated Monte Carlo of all cells together.
    flat : the intensity of the flat wave, relative to that of the others.
    least_events : a cell with fewer is filled up to this with the flat wave.
    """

    events: float
    generated: float
    flat: float
    least_events: int


def bin_amplitudes(truth: BinnedModel, x: Floats, grid: Grid, waves: WaveSet) -> Complexes:
    """`true_amplitudes` (t′, bin, node, wave), scaled so that intensities count a bin's events."""
    widths = np.diff(grid.mass_edges)
    return true_amplitudes(truth, x, grid, waves, NODES) * np.sqrt(widths)[:, None, None]


def with_other_waves(
    toy: Toy, table: Complexes, setup: BinnedModel, waves: WaveSet, ratio: float
) -> tuple[Toy, Complexes]:
    """The toy and its amplitudes (t′, bin, node, wave), with the waves that the model leaves out.

    In each t′ bin, these get `ratio` times the intensity of the model's own, which are in `table`.
    """
    mass = node_masses(toy.grid, NODES)
    others = [name for name in waves.names if name not in toy.waves]
    columns, factors = other_amplitudes(toy.reaction, toy.grid, waves, others, mass)
    squares = np.stack([toy.reaction.mean_square(mass, x) for x in setup.channels], axis=-1)
    scale = np.sqrt(ratio * (np.abs(table) ** 2 * squares).sum(axis=-1).mean(axis=(1, 2)))
    columns = [*((name, 0) for name in toy.waves), *columns]
    labels = np.array([f"{waves.sectors[name]} {rank}" for name, rank in columns])
    sectors = list(sector_members(labels).values())
    table = np.concatenate([table, np.multiply.outer(scale, factors)], axis=-1)
    return replace(toy, waves=[name for name, _ in columns], sectors=sectors), table


def _pilots(toy: Toy, cells: Sequence[ToyCell]) -> Floats:
    """The `pilot` of each of these cells, shape (cell, 3)."""
    return np.array([pilot(toy, cell) for cell in cells])


def plan_cells(toy: Toy, amplitudes: Complexes, size: ToySize, tasks: Tasks) -> list[ToyCell]:
    """The cells of a toy with these `amplitudes` (t′, bin, node, wave), scaled to its `size`."""
    by_cell = amplitudes.reshape(toy.grid.size, NODES, -1)
    cells = [ToyCell(number, own, flat=0.0) for number, own in enumerate(by_cell)]
    batches = [cells[i : i + _PILOTS_IN_TASK] for i in range(0, len(cells), _PILOTS_IN_TASK)]
    pilots = tasks.map("Scaling the toy", _pilots, toy, batches)
    intensity, acceptance, seen = np.concatenate(pilots).T
    seen += size.flat * intensity * acceptance
    # Half of the Monte Carlo is spread evenly, and half follows the data.
    shares = (1 / toy.grid.size + seen / seen.sum()) / 2
    generated = np.ceil(size.generated * shares).astype(int)
    rate = size.events / seen.sum()
    lacking = np.maximum(size.least_events / rate - seen, 0)
    flats = size.flat * intensity + lacking / acceptance
    return [
        replace(cell, flat=flat, rate=rate, generated=count)
        for cell, flat, count in zip(cells, flats, generated, strict=True)
    ]


def share_of(cells: Sequence[ToyCell], share: float) -> list[ToyCell]:
    """The cells of one sample, which has this share of the whole luminosity."""
    return [
        replace(cell, rate=share * cell.rate, generated=ceil(share * cell.generated))
        for cell in cells
    ]
