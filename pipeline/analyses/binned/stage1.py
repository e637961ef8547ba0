"""Stage 1 over all cells. Each worker reads its own events and writes its own chunks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from argand.analyses.binned.build import WaveSet, make_grid, make_wave_set
from argand.analyses.binned.event_weights import BINS, KINDS, fitted_weights, histograms
from argand.analyses.binned.events import (
    SAMPLES,
    cell_totals,
    describe_samples,
    misreadings,
    sort_events,
)
from argand.analyses.binned.file_checks import file_warnings
from argand.analyses.binned.monte_carlo import PhaseSpace, acceptance_attributes, phase_space_of
from argand.analyses.binned.reactions import Binned, make_reaction
from argand.arrays import Floats
from argand.config.order import with_stored_samples
from argand.config.plugins import plugin_settings
from argand.config.sources import settings_of
from argand.datasets.cells import Grid
from argand.execution.cells import make_layout, run_cells, store_fit
from argand.execution.executor import Executor, task_memory
from argand.physics.reaction import Reaction
from argand.stage1_massindep.cell import CellFit, count_parameters, fit_cell, shortage
from argand.stage1_massindep.cell_events import CellEvents, Events, Parts, cell_parts
from argand.stage1_massindep.integrals import Chunk
from argand.stage1_massindep.memory import cell_bytes, grouping_bytes, too_large
from argand.stage1_massindep.preparation import Cell, EventNumbers


@dataclass(frozen=True)
class Job:
    """What all cells share."""

    store: Path
    reaction: Reaction
    grid: Grid
    waves: WaveSet
    layout: xr.Dataset
    seed: int
    starts: int
    raised_starts: int
    monte_carlo_errors: bool | str
    samples: Sequence[str] = ("",)
    luminosities: Floats | None = None
    phase_space: PhaseSpace = PhaseSpace()
    sharing: int = 1  # workers on one machine


def stage1_settings(analysis: Binned, *, may_be_gone: bool = False) -> dict[str, Any]:
    """All that a stage-1 result depends on."""
    config, grid = with_stored_samples(analysis).config, make_grid(analysis)
    waves = make_wave_set(analysis, make_reaction(analysis))
    stage1 = settings_of(config.stage1, exclude={"phase_space_factor"}) | {
        "mass": grid.mass_edges.tolist(),
        "tprime": grid.tprime_edges.tolist(),
        "waves": waves.names,
        "thresholds": list(waves.thresholds.values()),
        "rank": waves.ranks,
    }
    settings = {"reaction": settings_of(config.reaction), "stage1": stage1, "seed": config.seed}
    settings["luminosities"] = [sample.luminosity for sample in config.samples.values()]
    if (phase_space := phase_space_of(analysis)).samples:
        settings["phase_space"] = {
            "samples": sorted(phase_space.samples),
            "factor": phase_space.factor,
        }
    settings |= plugin_settings(analysis, shapes=False)
    return settings | {"events": describe_samples(analysis, may_be_gone=may_be_gone)}


def cell_events(job: Job, number: int, parts: Parts) -> CellEvents:
    """Where the events of a cell come from."""
    return CellEvents(job.reaction, job.samples, parts, job.phase_space, (job.seed, 9, number))


def empty_cell(job: Job, number: int) -> Cell:
    """The waves of a cell, with no events yet."""
    names, sectors = job.waves.at(job.grid.mass[number % job.grid.shape[1]])
    moments = None
    if "moment_matrix" in job.layout:
        moments = job.layout["moment_matrix"].sel(wave=names, wave_b=names).values
    return Cell(names, sectors, list, list, list, moments=moments)


def with_events(
    cell: Cell, sample: Sequence[Callable[[], Iterable[Chunk]]], numbers: EventNumbers
) -> Cell:
    """The cell with the data, accepted and generated events of one sample."""
    data, accepted, generated = sample
    return replace(cell, data=data, accepted=accepted, generated=generated, event_numbers=numbers)


def _bytes(job: Job, cell: Cell, events: CellEvents) -> float:
    """Against negative weights, the accepted events join the data."""
    held = events.count("data") + events.count("background")
    cushioned = events.count("background") > 0
    if job.phase_space.samples:
        cushioned = any(weights.min() < 0 for _, weights in events.all_data())
    if cushioned:
        held += events.count("accepted")
    decays = next(events.all_data())[0]
    rows = job.reaction.amplitudes(decays[:1], cell.waves).shape[1]
    fit = cell_bytes(cell.sectors, rows, held, events.count("accepted"), job.starts)
    return fit + grouping_bytes(events.grouped_rows(), decays.shape[1])


def _chunks(events: Events) -> Iterator[Chunk]:
    return (chunk for _, chunk in events())


def _histograms(
    job: Job, cells: Sequence[Cell], fit: CellFit, samples: Sequence[Sequence[Events]]
) -> Floats:
    """The histograms of fit quality, summed over the samples. `cells` has one for each."""
    sectors, arrays = [s.waves for s in cells[0].sectors], fit.arrays
    fitted = arrays["amplitude"], arrays["normalisation"] * arrays["generated_weight"]

    def data(events: Events) -> Iterator[tuple[Floats, Floats]]:
        for decay, (_, weights) in events():
            yield decay, weights

    def model(events: Events, scale: float) -> Iterator[tuple[Floats, Floats]]:
        for decay, (psi, weights) in events():
            yield decay, scale * weights * fitted_weights(psi, sectors, *fitted)

    ranges = np.column_stack([job.layout["variable_low"], job.layout["variable_high"]])
    of_data, of_model = [], []
    for cell, sample, scale in zip(cells, samples, arrays["monte_carlo_scale"], strict=True):
        of_data.append((data(sample[0]), cell.event_numbers.data))
        of_model.append((model(sample[1], scale), cell.event_numbers.accepted))
    return np.concatenate([histograms(job.reaction, ranges, x) for x in (of_data, of_model)])


def fit_and_store(job: Job, item: tuple[int, Parts]) -> None:
    """Fit one cell. Its result depends on its events, the seed and its place, and on no other."""
    number, parts = item
    cell, events = empty_cell(job, number), cell_events(job, number, parts)
    counts = [events.count(role) for role in SAMPLES]
    weights = [events.weight(role) for role in SAMPLES]
    if not cell.waves:
        fit = CellFit("no_waves", "Every wave is below its threshold. Lower one.", {})
    elif short := shortage(count_parameters(cell.sectors), counts, weights):
        fit = CellFit(*short, {})
    elif large := too_large(_bytes(job, cell, events), task_memory(job.sharing)):
        fit = CellFit(*large, {})
    else:
        samples = [events.load(sample, cell.waves) for sample in job.samples]
        cells = [
            with_events(cell, [partial(_chunks, x) for x in sample], events.event_numbers(name))
            for name, sample in zip(job.samples, samples, strict=True)
        ]
        fit = fit_cell(
            *cells,
            seed=(job.seed, 1, number),
            starts=job.starts,
            raised_starts=job.raised_starts,
            monte_carlo_errors=job.monte_carlo_errors,
            luminosities=job.luminosities,
            unit=events.unit,
        )
        if fit.arrays and "variable" in job.layout.dims:
            fit.arrays["histogram"] = _histograms(job, cells, fit, samples)
    store_fit(job.store, job.layout, number, cell, fit)


def _layout(
    reaction: Reaction, grid: Grid, waves: WaveSet, starts: int, samples: Sequence[str]
) -> xr.Dataset:
    active, moments = waves.active(grid.mass), reaction.moments(waves.names)
    layout = make_layout(grid, waves.sectors, waves.ranks, active, starts, samples, moments)
    if not (variables := reaction.variables(grid.mass_edges[-1])):
        return layout
    low, high = np.array(list(variables.values())).T
    return layout.assign_coords(
        sum=list(KINDS),
        bin=np.arange(BINS),
        variable=list(variables),
        variable_low=("variable", low),
        variable_high=("variable", high),
    )


def make_job(analysis: Binned) -> Job:
    config, samples = analysis.need(analysis.config.stage1, "stage1"), analysis.config.samples
    reaction, grid = make_reaction(analysis), make_grid(analysis)
    waves, names = make_wave_set(analysis, reaction), list(samples) or [""]
    given = [sample.luminosity for sample in samples.values() if sample.luminosity]
    if 0 < len(given) < len(samples):
        raise analysis.error("samples", "give each sample a luminosity, or none.")
    layout = _layout(reaction, grid, waves, config.starts, names)
    layout.attrs |= {"warnings": []} | acceptance_attributes(analysis)
    layout.attrs["warnings"] += waves.warnings
    raised = min(ceil(config.raised_fraction * config.starts - 1e-9), config.starts)
    search = analysis.config.seed, config.starts, raised, config.monte_carlo_errors
    return Job(
        analysis.output,
        reaction,
        grid,
        waves,
        layout,
        *search,
        names,
        np.array(given) if given else None,
        phase_space_of(analysis),
    )


def run_stage1(
    analysis: Binned, executor: Executor, *, overwrite: bool = False, cells: str | None = None
) -> xr.Dataset:
    """Fit the cells that the store lacks; with `cells`, those of one job of an array."""
    analysis = with_stored_samples(analysis)
    job = replace(make_job(analysis), sharing=executor.sharing)

    def plan() -> tuple[dict[str, Any], Callable[[int], Parts]]:
        samples = sort_events(analysis, executor)
        # The group is created after this, with the layout's attributes.
        job.layout.attrs["event_warnings"] = file_warnings(samples)
        job.layout.attrs["warnings"] += job.layout.attrs["event_warnings"]
        return cell_totals(samples, job.phase_space, "counts"), partial(cell_parts, samples)

    settings, task = partial(stage1_settings, analysis), (fit_and_store, job)
    return run_cells(
        analysis,
        executor,
        settings,
        job.layout,
        plan,
        task,
        misreadings=partial(misreadings, analysis),
        overwrite=overwrite,
        cells=cells,
    )
