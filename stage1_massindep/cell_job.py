"""The fit of one cell of a binned analysis, from its sorted events."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats
from argand.datasets.grid import Grid
from argand.datasets.samples import SAMPLES
from argand.fitting import streams
from argand.physics.reaction import Reaction
from argand.physics.trees.reaction import IsobarReaction
from argand.stage1_massindep.cell import CellFit, count_parameters, fit_cell, shortage
from argand.stage1_massindep.cell_events import CellEvents, Events, Parts
from argand.stage1_massindep.cell_results import make_layout
from argand.stage1_massindep.fit_quality import BINS, KINDS, fitted_weights, histograms
from argand.stage1_massindep.freed.fit import finish, missing_anchor
from argand.stage1_massindep.freed.steps import Known, cell_steps, step_coordinates
from argand.stage1_massindep.integrals import Chunk, Sector
from argand.stage1_massindep.kept_integrals import KeptIntegrals, with_integrals
from argand.stage1_massindep.lower_rank import with_fixable_ranks
from argand.stage1_massindep.memory import COMPLEX_BYTES, cell_bytes, grouping_bytes, too_large
from argand.stage1_massindep.perfect_detector import PhaseSpace
from argand.stage1_massindep.preparation import Cell, EventNumbers
from argand.stage1_massindep.start_count import StartCount, most_starts
from argand.stage1_massindep.wave_set import WaveSet


@dataclass(frozen=True)
class CellJob:
    """What all cells share.

    Attributes
    ----------
    layout : the coordinates of the stored group.
    raised_starts : how many of the `starts` begin at a higher rank; with "auto", of each set.
    luminosities : of the `samples`, or None if their Monte Carlo gives them.
    known : T (cell, wave, rank) of another fit, which gives each cell one more start.
    known_isobars : those that fix the zero modes of any freed waves.
    failed : the status and reason of each cell, by its number, in which a selection has failed.
    integrals : where the sums over the Monte Carlo are kept, if they are.
    """

    reaction: Reaction
    grid: Grid
    waves: WaveSet
    layout: xr.Dataset
    seed: int
    starts: StartCount
    raised_starts: int
    monte_carlo_errors: bool | str
    samples: Sequence[str]
    luminosities: Floats | None
    phase_space: PhaseSpace
    known: Complexes | None = None
    known_isobars: Known = field(default_factory=dict)
    failed: dict[int, tuple[str, str]] = field(default_factory=dict)
    integrals: KeptIntegrals | None = None

    def events(self, number: int, parts: Parts) -> CellEvents:
        """Where the events of a cell come from."""
        seed = self.seed, streams.PHASE_SPACE, number
        return CellEvents(self.reaction, self.samples, parts, self.phase_space, seed)

    def empty_cell(self, number: int) -> Cell:
        """The waves of a cell, with no events yet."""
        names, sectors = self.waves.at(self.grid, number)
        moments = None
        if "moment_matrix" in self.layout:
            moments = self.layout["moment_matrix"].sel(wave=names, wave_b=names).values
        cell = Cell(names, sectors, data=list, accepted=list, generated=list, moments=moments)
        if self.waves.freed and isinstance(self.reaction, IsobarReaction):
            low, high = self.grid.mass_edges[number % self.grid.shape[1] :][:2]
            steps = cell_steps(self.reaction.model, names, low, high, self.known_isobars)
            cell = replace(cell, steps=steps)
        return replace(cell, has_unit_amplitudes=self.reaction.has_unit_amplitudes)


def reaction_layout(
    reaction: Reaction,
    grid: Grid,
    waves: WaveSet,
    starts: StartCount,
    samples: Sequence[str],
    *,
    with_moments: bool = True,
) -> xr.Dataset:
    """The coordinates of a reaction's stored group, with those of its histograms if it has any."""
    active = waves.in_cells(grid)
    moments = reaction.moments(waves.names) if with_moments and not waves.freed else {}
    layout = make_layout(grid, waves.sectors, waves.ranks, active, starts, samples, moments)
    if waves.freed and isinstance(reaction, IsobarReaction):
        layout = layout.assign_coords(step_coordinates(reaction.model, waves.names))
    variables = reaction.variables(grid.mass_edges[-1])
    if not variables:
        return layout
    low, high = np.array(list(variables.values())).T
    return layout.assign_coords(
        sum=list(KINDS),
        bin=np.arange(BINS),
        variable=list(variables),
        variable_low=("variable", low),
        variable_high=("variable", high),
    )


def with_events(
    cell: Cell, sample: Sequence[Callable[[], Iterable[Chunk]]], numbers: EventNumbers
) -> Cell:
    """The cell with the data, accepted and generated events of one sample."""
    data, accepted, generated = sample
    return replace(cell, data=data, accepted=accepted, generated=generated, event_numbers=numbers)


def _bytes(job: CellJob, cell: Cell, events: CellEvents) -> float:
    """The memory that the cell's fit needs. A cushion adds the accepted events to the data."""
    held = events.count("data") + events.count("background")
    cushioned = events.count("background") > 0
    if job.phase_space.samples:
        cushioned = any(weights.min() < 0 for _, weights in events.all_data())
    if cushioned:
        held += events.count("accepted")
    decays, _ = next(events.all_data())
    held_bytes = job.reaction.compact_amplitudes(decays[:1], cell.waves).nbytes
    rows = held_bytes / COMPLEX_BYTES / len(cell.waves)
    fit = cell_bytes(cell.sectors, rows, held, events.count("accepted"), most_starts(job.starts))
    return fit + grouping_bytes(events.grouped_rows(), decays.shape[1])


def _chunks(events: Events) -> Iterator[Chunk]:
    return (chunk for _, chunk in events())


def _histograms(
    job: CellJob, cells: Sequence[Cell], fit: CellFit, samples: Sequence[Sequence[Events]]
) -> Floats:
    """The histograms of fit quality, summed over the samples. `cells` has one for each."""
    sectors = [sector.waves for sector in cells[0].sectors]
    arrays = fit.arrays
    amplitude = arrays["amplitude"]
    normalisation = arrays["normalisation"] * arrays["generated_weight"]

    def data(events: Events) -> Iterator[tuple[Floats, Floats]]:
        for decay, (_, weights) in events():
            yield decay, weights

    def model(events: Events, scale: float) -> Iterator[tuple[Floats, Floats]]:
        for decay, (psi, weights) in events():
            yield decay, scale * weights * fitted_weights(psi, sectors, amplitude, normalisation)

    ranges = np.column_stack([job.layout["variable_low"], job.layout["variable_high"]])
    of_data, of_model = [], []
    for cell, sample, scale in zip(cells, samples, arrays["monte_carlo_scale"], strict=True):
        observed, accepted, _ = sample
        of_data.append((data(observed), cell.event_numbers.data))
        of_model.append((model(accepted, scale), cell.event_numbers.accepted))
    return np.concatenate([histograms(job.reaction, ranges, x) for x in (of_data, of_model)])


def fit_sorted_cell(job: CellJob, number: int, parts: Parts, memory: float) -> tuple[Cell, CellFit]:
    """The waves of one cell and their fit, unless that needs more than `memory` bytes.

    The result depends on the cell's events, the seed and its number, and on no other cell.
    """
    cell = job.empty_cell(number)
    events = job.events(number, parts)
    if number in job.failed:
        return cell, CellFit(*job.failed[number], {})
    if not cell.waves:
        reason = "Every wave is below its threshold. Lower one."
        if job.waves.cells is not None:
            reason = "No wave is selected here."
        return cell, CellFit("no_waves", reason, {})
    if cell.steps and (reason := missing_anchor(cell.waves, cell.sectors)):
        return cell, CellFit("no_anchor", reason, {})
    counts = [events.count(role) for role in SAMPLES]
    weights = [events.weight(role) for role in SAMPLES]
    refusal = shortage(count_parameters(cell.sectors), counts, weights)
    refusal = refusal or too_large(_bytes(job, cell, events), memory)
    if refusal:
        status, reason = refusal
        return cell, CellFit(status, reason, {})

    samples = [events.load(name, cell.waves) for name in job.samples]
    cells = []
    for name, sample in zip(job.samples, samples, strict=True):
        chunks = [partial(_chunks, of_role) for of_role in sample]
        own = with_events(cell, chunks, events.event_numbers(name))
        if job.integrals and not cell.steps:
            path = job.integrals.path(name, number, parts)
            own = with_integrals(own, path, squares=bool(job.monte_carlo_errors))
        cells.append(own)
    known = None
    if job.known is not None:
        known = job.known[number, np.isin(job.waves.names, cell.waves)]

    def fit_at(sectors: Sequence[Sector], start: Complexes | None) -> CellFit:
        return fit_cell(
            *(replace(own, sectors=sectors) for own in cells),
            seed=(job.seed, streams.STAGE1_STARTS, number),
            starts=job.starts,
            raised_starts=job.raised_starts,
            monte_carlo_errors=job.monte_carlo_errors,
            luminosities=job.luminosities,
            unit=events.unit,
            known=start,
        )

    fit = fit_at(cell.sectors, known)
    if cell.moments is None and not cell.steps:  # moments are fixed even where ρ is not
        sectors, fit = with_fixable_ranks(cell.sectors, fit, fit_at)
        cell = replace(cell, sectors=sectors)
    if fit.arrays and "variable" in job.layout.dims:
        fit.arrays["histogram"] = _histograms(job, cells, fit, samples)
    return cell, finish(cell, fit, job.layout.sizes.get("zero_mode", 0))
