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
from argand.binned.setup import Binned, WaveSet, make_grid, make_reaction, make_wave_set
from argand.binned.sorting import SAMPLES, Sorted, count_events, sample_names, sort_events
from argand.cell_runs import GROUP, make_layout, run_cells, store_fit
from argand.cluster import Executor, task_memory
from argand.datasets.cells import Grid, Slices, read_cell
from argand.datasets.store import write_cell
from argand.inputs import describe_events, settings_of
from argand.physics.reaction import Reaction
from argand.stage1_massindep.cell import CellFit, count_parameters, fit_cell, shortage
from argand.stage1_massindep.integrals import Chunk, Sector
from argand.stage1_massindep.preparation import Cell

Parts = dict[str, list[Slices]]  # by sample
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
    return settings | {
        "events": describe_events(analysis, sample_names(analysis), may_be_gone=may_be_gone)
    }


def cell_parts(samples: Sorted, number: int) -> Parts:
    return {name: [file.slices(number) for file in files] for name, files in samples.items()}


def load_cell(job: Job, number: int, parts: Parts) -> tuple[list[str], list[Sector], list[Events]]:
    """A cell's waves and sectors, and its data, accepted and generated events.

    The background joins the data with its weights negated. The amplitudes of data and accepted
    events are needed several times, so they are kept unless they are too large.
    """
    names, sectors = job.waves.at(job.grid.mass[number % job.grid.shape[1]])

    def read(sample: str) -> Iterator[tuple[Floats, Chunk]]:
        for name, sign in [(sample, 1), *[("background", -1)] * (sample == "data")]:
            for decay, weights in read_cell(parts.get(name, [])):
                yield decay, (job.reaction.amplitudes(decay, names), sign * weights)

    def events(sample: str) -> Events:
        keep = sample != "generated" and 16 * len(names) * _count(parts[sample]) < KEPT_BYTES
        return cache(lambda: list(read(sample))) if keep else partial(read, sample)

    return names, sectors, [events(sample) for sample in SAMPLES]


def _count(parts: Sequence[Slices]) -> int:
    return sum(part.sizes.sum() for part in parts)


def _bytes(job: Job, sectors: Sequence[Sector], parts: Parts) -> float:
    """Against a background, the accepted events join the data."""
    held = ["data", "background", "accepted"] if "background" in parts else ["data"]
    return cell_bytes(
        sectors, 1, sum(_count(parts[name]) for name in held), _count(parts["accepted"]), job.starts
    )


def _chunks(events: Events) -> Iterator[Chunk]:
    return (chunk for _, chunk in events())


def _histograms(job: Job, cell: Cell, fit: CellFit, data: Events, accepted: Events) -> Floats:
    sectors, arrays = [s.waves for s in cell.sectors], fit.arrays
    fitted = arrays["amplitude"], arrays["normalisation"] * arrays["generated_weight"]
    model = ((decay, w * fitted_weights(psi, sectors, *fitted)) for decay, (psi, w) in accepted())
    ranges = np.column_stack([job.layout["variable_low"], job.layout["variable_high"]])
    return histograms(job.reaction, ranges, [((decay, w) for decay, (_, w) in data()), model])


def fit_and_store(job: Job, item: tuple[int, Parts]) -> None:
    """Fit one cell. Its result depends on its events, the seed and its place, and on no other."""
    number, parts = item
    index = divmod(number, job.grid.shape[1])
    names, sectors, samples = load_cell(job, number, parts)
    cell = Cell(names, sectors, *(partial(_chunks, events) for events in samples))
    weights = [sum(part.weight for part in parts[x]) for x in SAMPLES]
    if not names:
        fit = CellFit("no_waves", "Every wave is below its threshold. Lower one.", {})
    elif short := shortage(count_parameters(sectors), [_count(parts[x]) for x in SAMPLES], weights):
        fit = CellFit(*short, {})
    elif large := too_large(_bytes(job, sectors, parts), task_memory(job.sharing)):
        write_cell(job.store, GROUP, index, dict(zip(("status", "message"), large, strict=True)))
        return
    else:
        fit = fit_cell(
            cell,
            seed=(job.seed, 1, number),
            starts=job.starts,
            raised_starts=job.raised_starts,
            monte_carlo_errors=job.monte_carlo_errors,
        )
    if fit.arrays:
        fit.arrays["histogram"] = _histograms(job, cell, fit, *samples[:2])
    store_fit(job.store, job.layout, number, cell, fit)


def _layout(reaction: Reaction, grid: Grid, waves: WaveSet, starts: int) -> xr.Dataset:
    variables = reaction.variables(grid.mass_edges[-1])
    low, high = np.array(list(variables.values())).T
    layout = make_layout(grid, waves.sectors, waves.ranks, waves.active(grid.mass), starts, [], {})
    return layout.assign_coords(
        sum=list(KINDS),
        bin=np.arange(BINS),
        variable=list(variables),
        variable_low=("variable", low),
        variable_high=("variable", high),
    )


def make_job(analysis: Binned) -> Job:
    config = analysis.need(analysis.config.stage1, "stage1")
    reaction, grid = make_reaction(analysis), make_grid(analysis)
    waves = make_wave_set(analysis, reaction)
    layout = _layout(reaction, grid, waves, config.starts)
    raised = min(ceil(config.raised_fraction * config.starts - 1e-9), config.starts)
    search = analysis.config.seed, config.starts, raised, config.monte_carlo_errors
    return Job(analysis.output, reaction, grid, waves, layout, *search)


def run_stage1(
    analysis: Binned, executor: Executor, *, overwrite: bool = False, cells: str | None = None
) -> xr.Dataset:
    """Fit the cells that the store lacks; with `cells`, those of one job of an array."""
    job = replace(make_job(analysis), sharing=executor.sharing)

    def plan() -> tuple[dict[str, Any], Callable[[int], Parts]]:
        samples = sort_events(analysis, executor)
        return count_events(samples), partial(cell_parts, samples)

    settings, task = partial(stage1_settings, analysis), (fit_and_store, job)
    return run_cells(
        analysis, executor, settings, job.layout, plan, task, overwrite=overwrite, cells=cells
    )
