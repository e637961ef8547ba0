"""The best amplitudes of one cell's free waves, while the model is held.

Like a cell of stage 1, they can have several minima. The cells do not depend on each other here, so
each is searched by itself.
"""

from collections.abc import Sequence

import numpy as np

from argand.arrays import Complexes, Floats
from argand.event_fit.block_newton import Expansion, Group, Point, minimise
from argand.event_fit.cell_likelihood import CellLikelihood
from argand.event_fit.mass_mesh import NODES
from argand.fitting.propagation import alignment
from argand.stage1_massindep.likelihood import join

_RANDOM_STARTS = 4
_FIRST_SHARE = 0.2  # of a cell's events, that a random start gives to its free waves
_TOLERANCE = 1e-4  # in the NLL
_ITERATIONS = 60
_NO_PARAMETERS = np.empty(0)


def can_have_several_minima(cell: CellLikelihood) -> bool:
    """Whether any free wave interferes. If none does, the NLL is convex in their intensities."""
    return any(len(s.free) and len(s.free) + len(s.modelled) > 1 for s in cell.sectors)


def settle(cell: CellLikelihood, model: Complexes, y: Floats) -> Point:
    """The minimum next to y, for the `model`'s T (segment, wave, node, rank) in this cell."""
    if not cell.size:
        return Point(_NO_PARAMETERS, [y], cell(model, y), True)
    no_slopes = np.empty((0, *model.shape), complex)

    def nll(x: Floats, groups: Sequence[Floats]) -> float:
        return cell(model, groups[0])

    def expand(x: Floats, groups: Sequence[Floats]) -> Expansion:
        own = cell.expand(model, no_slopes, groups[0])
        group = Group(np.empty(0, int), own.gradient, own.hessian, np.empty((cell.size, 0)))
        return Expansion(own.value, _NO_PARAMETERS, np.empty((0, 0)), _NO_PARAMETERS, [group])

    with np.errstate(all="ignore"):
        return minimise(
            nll,
            expand,
            (_NO_PARAMETERS, [y]),
            free=np.empty(0, bool),
            limits=np.empty((2, 0)),
            tolerance=_TOLERANCE,
            iterations=_ITERATIONS,
        )


def random_start(cell: CellLikelihood, rng: np.random.Generator) -> Floats:
    """Parameters y with free amplitudes of random phases and sizes."""
    events = _FIRST_SHARE * max(cell.counts.sum() / cell.unit, 1)
    y = np.zeros(cell.size)
    size = cell.amplitude_size
    y[:size] = rng.normal(size=size) * np.sqrt(events / max(size, 1))
    return y


def from_stage1(cell: CellLikelihood, model: Complexes, stage1: Complexes) -> Floats:
    """The y of stage 1's factors (wave, rank) of the free Ψ, turned to the phases of the `model`.

    For a modelled wave, `stage1` has T.
    """
    parts = []
    for sector, whitening in zip(cell.sectors, cell.whitening, strict=True):
        own = np.pad(stage1, ((0, 0), (0, sector.rank)))[:, : sector.rank]
        free = own[sector.free]
        if len(sector.modelled):
            at_nodes = sector.at_nodes(model)[:, : sector.nodes]
            mean = at_nodes.reshape(len(model), -1, NODES, sector.rank).mean(axis=(0, 2))
            free = free @ alignment(own[sector.modelled], mean)
        parts.append(np.linalg.pinv(whitening) @ free / np.sqrt(cell.unit))
    return np.append(join(parts), np.zeros(cell.size - cell.amplitude_size))


def search_cell(
    cell: CellLikelihood, model: Complexes, known: Sequence[Floats], seed: Sequence[int]
) -> Point:
    """The lowest minimum from the `known` y, and from random ones where there can be several."""
    rng = np.random.default_rng(seed)
    starts = list(known)
    if can_have_several_minima(cell):
        starts += [random_start(cell, rng) for _ in range(_RANDOM_STARTS)]
    if not starts:
        starts = [random_start(cell, rng)]
    return min((settle(cell, model, y) for y in starts), key=lambda point: point.value)
