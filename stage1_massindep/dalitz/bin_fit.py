"""One mass bin of a Dalitz plot as a cell of the extended likelihood, with a wave for each spin."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.datasets.spin_density import OK, VETOED
from argand.fitting import streams
from argand.fitting.weights import weight_unit
from argand.physics.dalitz.quadrature import gauss_nodes
from argand.physics.spin import ORBITALS
from argand.stage1_massindep.cell import CellFit, count_parameters, fit_cell
from argand.stage1_massindep.dalitz.integration import exact_slices, integration_flags
from argand.stage1_massindep.dalitz.slices import Slices, legendre_matrix, legendre_waves
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.preparation import Cell, EventNumbers
from argand.stage1_massindep.start_count import StartCount


@dataclass(frozen=True)
class MassBin:
    """What the fit of one bin needs.

    Attributes
    ----------
    cells : the bin of each sample.
    events : its rows of data in all samples.
    unit : the weight that counts as one event.
    integration_error : in −2 ln L.
    """

    cells: list[Cell]
    events: int
    unit: float
    integration_error: float


def _sample_cells(slices: Slices, spins: list[int], i: int) -> list[Cell]:
    """Bin i of each sample as a cell.

    The nodes of a quadrature serve as its Monte Carlo. With negative weights they also join the
    data, to subtract the backgrounds.
    """
    waves = [ORBITALS[L] for L in spins]
    sectors = [Sector(np.arange(len(spins)), rank=1)]
    cells = []
    cosine, weights = gauss_nodes(np.array([-1.0, 1.0]), max(spins) + 1)
    generated = [(legendre_waves(cosine, spins), weights * slices.width(i))]
    for k, sample in enumerate(slices.likelihood.samples):
        rows, observed = slices.events(k, i)
        points, cosine, weights, area = slices.nodes(k, i)
        nodes = legendre_waves(cosine, spins)
        numbers = None
        if sample.event_id is not None:  # the rows of an event must follow each other
            together = np.argsort(sample.event_id[rows], kind="stable")
            rows = rows[together]
            observed = observed[together]
            numbers = np.unique(sample.event_id[rows], return_inverse=True)[1]
        data = [(legendre_waves(observed, spins), sample.weights[rows])]
        if sample.detector.backgrounds:
            data.append((nodes, -area * slices.background(k, points)))
            if numbers is not None:
                numbers = np.concatenate([numbers, len(numbers) + np.arange(len(area))])
        accepted = [(nodes, weights * sample.detector.efficiency(points))]
        cells.append(
            Cell(
                waves,
                sectors,
                data=data.copy,  # a cell takes functions that give the chunks
                accepted=accepted.copy,
                generated=generated.copy,
                moments=legendre_matrix(spins),
                event_numbers=EventNumbers(numbers),
            )
        )
    return cells


@dataclass(frozen=True)
class PlotBins:
    """All bins, with integrals that suit the waves of these `spins`, and the error left in each."""

    slices: Slices
    spins: list[int]
    integration_errors: Floats

    @cached_property
    def counts(self) -> Ints:
        """The rows of data in each bin, over all samples."""
        counts = np.zeros(len(self.slices.edges) - 1, int)
        for k, i in np.ndindex(len(self.slices.likelihood.samples), len(counts)):
            rows, _ = self.slices.events(k, i)
            counts[i] += len(rows)
        return counts

    @cached_property
    def _unit(self) -> float:
        return weight_unit(np.abs(self.slices.likelihood.weights))

    def bin(self, i: int) -> MassBin:
        """The bin with the number i."""
        cells = _sample_cells(self.slices, self.spins, i)
        return MassBin(cells, self.counts[i], self._unit, self.integration_errors[i])


def exact_bins(slices: Slices, spins: list[int]) -> PlotBins:
    """The bins of these slices, with their integration refined as far as needed."""
    slices, errors = exact_slices(slices, 2 * max(spins))
    return PlotBins(slices, spins, errors)


def fit_bin(
    seed: int, starts: StartCount, number: int, own: MassBin, known: Complexes | None = None
) -> tuple[Cell, CellFit]:
    """The waves of the bin with this number, and their fit.

    Any `known` T (bin, wave, rank) of another fit gives it one more start.
    """
    first = own.cells[0]
    parameters = count_parameters(first.sectors)
    has_area = any(len(weights) for cell in own.cells for _, weights in cell.accepted())
    if not has_area:
        return first, CellFit(VETOED, "The whole bin is vetoed.", {})
    if own.events < parameters:
        reason = f"{own.events} events for {parameters} parameters. Widen the bins, or drop spins."
        return first, CellFit("too_few_events", reason, {})
    fit = fit_cell(
        *own.cells,
        seed=(seed, streams.STAGE1_STARTS, number),
        starts=starts,
        raised_starts=0,
        unit=own.unit,
        known=None if known is None else known[number],
    )
    flags = integration_flags(own.integration_error)
    if fit.status == OK and flags:
        fit = replace(fit, status="flagged", message=f"In this bin, {flags[0]}.")
    return first, fit
