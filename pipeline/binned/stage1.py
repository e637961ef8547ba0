"""Stage 1 over all cells. Each worker reads its own events and writes its own chunks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.binned.memory import KEPT_BYTES, cell_bytes, too_large
from argand.binned.quality import BINS, KINDS, fitted_weights, histograms
from argand.binned.reactions import Binned, make_reaction
from argand.binned.setup import WaveSet, make_grid, make_wave_set
from argand.binned.sorting import SAMPLES, Sorted, cell_totals, describe_samples, sort_events
from argand.cell_runs import make_layout, run_cells, store_fit
from argand.cluster import Executor, task_memory
from argand.datasets.cells import Grid, Slices, read_cell
from argand.inputs import labelled, settings_of
from argand.physics.reaction import Reaction
from argand.plugins import plugin_settings
from argand.stage1_massindep.cell import CellFit, count_parameters, fit_cell, shortage
from argand.stage1_massindep.integrals import Chunk
from argand.stage1_massindep.preparation import Cell

Parts = dict[str, list[Slices]]  # by label
Events = Callable[[], Iterable[tuple[Floats, Chunk]]]  # chunks of decays, with their amplitudes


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
    sharing: int = 1  # workers on one machine


def stage1_settings(analysis: Binned, *, may_be_gone: bool = False) -> dict[str, Any]:
    """All that a stage-1 result depends on."""
    config, grid = analysis.config, make_grid(analysis)
    waves = make_wave_set(analysis, make_reaction(analysis))
    stage1 = settings_of(config.stage1) | {
        "mass": grid.mass_edges.tolist(),
        "tprime": grid.tprime_edges.tolist(),
        "waves": waves.names,
        "thresholds": list(waves.thresholds.values()),
        "rank": waves.ranks,
    }
    settings = {"reaction": settings_of(config.reaction), "stage1": stage1, "seed": config.seed}
    settings["luminosities"] = [sample.luminosity for sample in config.samples.values()]
    settings |= plugin_settings(analysis, shapes=False)
    return settings | {"events": describe_samples(analysis, may_be_gone=may_be_gone)}


def cell_parts(samples: Sorted, number: int) -> Parts:
    return {name: [file.slices(number) for file in files] for name, files in samples.items()}


def load_cell(job: Job, number: int, parts: Parts) -> tuple[Cell, list[list[Events]]]:
    """A cell with no events, and for each sample its data, accepted and generated events.

    The background joins the data with its weights negated. The amplitudes of data and accepted
    events are needed several times, so they are kept unless they are too large.
    """
    names, sectors = job.waves.at(job.grid.mass[number % job.grid.shape[1]])

    def read(sample: str, role: str) -> Iterator[tuple[Floats, Chunk]]:
        for name, sign in [(role, 1), *[("background", -1)] * (role == "data")]:
            for decay, weights in read_cell(parts.get(labelled(sample, name), [])):
                yield decay, (job.reaction.amplitudes(decay, names), sign * weights)

    def events(sample: str, role: str) -> Events:
        keep = role != "generated" and 16 * len(names) * _total(parts, role) < KEPT_BYTES
        return cache(lambda: list(read(sample, role))) if keep else partial(read, sample, role)

    moments = None
    if "moment_matrix" in job.layout:
        moments = job.layout["moment_matrix"].sel(wave=names, wave_b=names).values
    cell = Cell(names, sectors, list, list, list, moments=moments)
    return cell, [[events(sample, role) for role in SAMPLES] for sample in job.samples]


def with_events(cell: Cell, sample: Sequence[Callable[[], Iterable[Chunk]]]) -> Cell:
    return replace(cell, **dict(zip(SAMPLES, sample, strict=True)))  # type: ignore[arg-type]


def _of_role(parts: Parts, role: str) -> list[Slices]:
    return [
        x for label, slices in parts.items() if label.rpartition("/")[2] == role for x in slices
    ]


def _total(parts: Parts, role: str) -> int:
    return sum(part.sizes.sum() for part in _of_role(parts, role))


def _bytes(job: Job, cell: Cell, parts: Parts) -> float:
    """Against a background, the accepted events join the data."""
    held = ["data", "background", "accepted"] if _of_role(parts, "background") else ["data"]
    rows = job.reaction.amplitudes(
        next(read_cell(_of_role(parts, "data"), 1))[0], cell.waves
    ).shape[1]
    events = sum(_total(parts, role) for role in held)
    return cell_bytes(cell.sectors, rows, events, _total(parts, "accepted"), job.starts)


def _chunks(events: Events) -> Iterator[Chunk]:
    return (chunk for _, chunk in events())


def _histograms(job: Job, cell: Cell, fit: CellFit, samples: Sequence[Sequence[Events]]) -> Floats:
    sectors, arrays = [s.waves for s in cell.sectors], fit.arrays
    fitted = arrays["amplitude"], arrays["normalisation"] * arrays["generated_weight"]
    model = (
        (decay, scale * w * fitted_weights(psi, sectors, *fitted))
        for sample, scale in zip(samples, arrays["monte_carlo_scale"], strict=True)
        for decay, (psi, w) in sample[1]()
    )
    data = ((decay, w) for sample in samples for decay, (_, w) in sample[0]())
    ranges = np.column_stack([job.layout["variable_low"], job.layout["variable_high"]])
    return histograms(job.reaction, ranges, [data, model])


def fit_and_store(job: Job, item: tuple[int, Parts]) -> None:
    """Fit one cell. Its result depends on its events, the seed and its place, and on no other."""
    number, parts = item
    cell, samples = load_cell(job, number, parts)
    counts = [_total(parts, role) for role in SAMPLES]
    weights = [sum(part.weight for part in _of_role(parts, role)) for role in SAMPLES]
    if not cell.waves:
        fit = CellFit("no_waves", "Every wave is below its threshold. Lower one.", {})
    elif short := shortage(count_parameters(cell.sectors), counts, weights):
        fit = CellFit(*short, {})
    elif large := too_large(_bytes(job, cell, parts), task_memory(job.sharing)):
        fit = CellFit(*large, {})
    else:
        fit = fit_cell(
            *(with_events(cell, [partial(_chunks, x) for x in sample]) for sample in samples),
            seed=(job.seed, 1, number),
            starts=job.starts,
            raised_starts=job.raised_starts,
            monte_carlo_errors=job.monte_carlo_errors,
            luminosities=job.luminosities,
        )
    if fit.arrays and "variable" in job.layout.dims:
        fit.arrays["histogram"] = _histograms(job, cell, fit, samples)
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
    )


def run_stage1(
    analysis: Binned, executor: Executor, *, overwrite: bool = False, cells: str | None = None
) -> xr.Dataset:
    """Fit the cells that the store lacks; with `cells`, those of one job of an array."""
    job = replace(make_job(analysis), sharing=executor.sharing)

    def plan() -> tuple[dict[str, Any], Callable[[int], Parts]]:
        samples = sort_events(analysis, executor)
        return cell_totals(samples, "counts"), partial(cell_parts, samples)

    settings, task = partial(stage1_settings, analysis), (fit_and_store, job)
    return run_cells(
        analysis, executor, settings, job.layout, plan, task, overwrite=overwrite, cells=cells
    )
