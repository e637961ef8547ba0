"""Stage 1 over all cells. Each worker reads its own events and writes its own chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from argand.binned.setup import Binned, WaveSet, make_grid, make_reaction, make_wave_set
from argand.binned.sorting import SAMPLES, count_events, sort_events
from argand.cluster import Executor
from argand.datasets.cells import Grid, Slices, read_cell
from argand.datasets.spin_density import PENDING, VARIABLES, coordinates, parameter_indices
from argand.datasets.store import CELL, damaged_cells, open_group, reading, write_cell, write_group
from argand.errors import DataError
from argand.inputs import describe_events, settings_of
from argand.physics.reaction import Reaction
from argand.records import provenance, require_same, set_aside, writing
from argand.stage1_massindep.cell import Cell, CellFit, count_parameters, fit_cell, shortage
from argand.stage1_massindep.integrals import Chunk

GROUP = "stage1"
CRASHED = "crashed"  # the only failure that a rerun tries again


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
    return settings | {"events": describe_events(analysis, SAMPLES, may_be_gone=may_be_gone)}


def _chunks(reaction: Reaction, waves: Sequence[str], parts: Sequence[Slices]) -> Iterator[Chunk]:
    return ((reaction.amplitudes(decay, waves), weights) for decay, weights in read_cell(parts))


def _spread(job: Job, cell: Cell, fit: CellFit) -> dict[str, Any]:
    """A fit's arrays over all waves of the analysis. A wave that is off has zeros."""
    owners = job.layout["parameter_wave"].values
    waves = [job.waves.names.index(name) for name in cell.waves]
    parameters = [
        i
        for s in cell.sectors
        for i in parameter_indices(owners, [cell.waves[w] for w in s.waves], s.rank)
    ]
    places = {"wave": waves, "wave_b": waves, "parameter": parameters, "parameter_b": parameters}
    arrays: dict[str, Any] = {"status": fit.status, "message": fit.message}
    for name, (dims, fill, _) in VARIABLES.items():
        if name in arrays:
            continue
        out = arrays[name] = np.full([job.layout.sizes[dim] for dim in dims], fill)
        if name in fit.arrays:
            values = np.asarray(fit.arrays[name])
            if name == "integral":
                out[...] = np.eye(len(out))
            elif name == "minimum_amplitude":
                out[: len(values)] = 0
            elif dims and dims[0] in places and name != "phase_error":
                out[...] = 0
            indices = [places.get(dim, range(n)) for dim, n in zip(dims, values.shape, strict=True)]
            out[np.ix_(*indices)] = values
    return arrays


def fit_and_store(job: Job, item: tuple[int, dict[str, list[Slices]]]) -> None:
    """Fit one cell. Its result depends on its events, the seed and its place, and on no other."""
    number, parts = item
    index = divmod(number, job.grid.shape[1])
    names, sectors = job.waves.at(job.grid.mass[index[1]])
    cell = Cell(names, sectors, *(partial(_chunks, job.reaction, names, parts[x]) for x in SAMPLES))
    counts = [sum(part.sizes.sum() for part in parts[x]) for x in SAMPLES]
    if not names:
        fit = CellFit("no_waves", "Every wave is below its threshold. Lower one.", {})
    elif short := shortage(count_parameters(sectors), *counts):
        fit = CellFit(*short, {})
    else:
        seed = job.seed, 1, number
        fit = fit_cell(cell, seed=seed, starts=job.starts, raised_starts=job.raised_starts)
    write_cell(job.store, GROUP, index, _spread(job, cell, fit))


def _layout(grid: Grid, waves: WaveSet, starts: int) -> xr.Dataset:
    bins = [
        np.column_stack([edges[:-1], edges[1:]]) for edges in (grid.tprime_edges, grid.mass_edges)
    ]
    coords = coordinates(bins[0], bins[1], waves.sectors, waves.ranks)
    return xr.Dataset(coords=coords | {"start": np.arange(starts), "minimum": np.arange(starts)})


def unfinished(waves: xr.Dataset) -> list[int]:
    """The cells that a run would fit."""
    return [i for i, x in enumerate(waves["status"].values.ravel()) if x in (PENDING, CRASHED)]


def run_stage1(analysis: Binned, executor: Executor, *, overwrite: bool = False) -> xr.Dataset:
    """Fit the cells that the store lacks, the largest first."""
    config, store = analysis.need(analysis.config.stage1, "stage1"), analysis.output
    reaction, grid = make_reaction(analysis), make_grid(analysis)
    waves = make_wave_set(analysis, reaction)
    layout = _layout(grid, waves, config.starts)
    with writing(analysis), reading(store):
        settings = stage1_settings(analysis)
        resume = require_same(analysis, GROUP, settings, overwrite=overwrite)
        todo = unfinished(open_group(store, GROUP)) if resume else list(range(grid.size))
        if resume and overwrite:
            todo = sorted({*todo, *damaged_cells(store, GROUP, VARIABLES)})
        if not todo:
            return open_group(store, GROUP)
        samples = sort_events(analysis, executor)
        counts = count_events(samples)
        if not resume:
            active = np.broadcast_to(waves.active(grid.mass), (*grid.shape, len(waves.names)))
            numbers = {
                f"{name}_events": (CELL, x.reshape(grid.shape)) for name, x in counts.items()
            }
            content = layout.assign(numbers).assign(active=((*CELL, "wave"), active))
            content.attrs = provenance(analysis, settings) | {"errors": "fit"}
            set_aside(analysis, "stage2", {})
            write_group(store, GROUP, content, VARIABLES)

        raised = min(ceil(config.raised_fraction * config.starts - 1e-9), config.starts)
        job = Job(store, reaction, grid, waves, layout, analysis.config.seed, config.starts, raised)
        todo.sort(key=lambda number: -counts["data"][number])
        items = [(n, {x: [file.slices(n) for file in samples[x]] for x in SAMPLES}) for n in todo]
        for i, error in executor.each("Stage 1: cells", fit_and_store, job, items):
            if isinstance(error, OSError):
                raise DataError(f"{store}: {error}. Finished cells are kept; mend this and rerun.")
            if error is not None:
                failure = {"status": CRASHED, "message": f"{type(error).__name__}: {error}"}
                write_cell(store, GROUP, divmod(todo[i], grid.shape[1]), failure)
        return open_group(store, GROUP)
