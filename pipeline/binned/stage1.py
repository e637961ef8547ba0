"""Stage 1 over all cells. Each worker reads its own events and writes its own chunks."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.binned.memory import KEPT_BYTES, TOO_LARGE, cell_bytes, too_large
from argand.binned.quality import BINS, KINDS, fitted_weights, histograms
from argand.binned.setup import Binned, WaveSet, make_grid, make_reaction, make_wave_set
from argand.binned.sorting import SAMPLES, Sorted, count_events, sample_names, sort_events
from argand.cluster import Executor, task_memory
from argand.datasets.cells import Grid, Slices, read_cell
from argand.datasets.spin_density import PENDING, VARIABLES, coordinates, parameter_indices
from argand.datasets.store import CELL, damaged_cells, open_group, reading, write_cell, write_group
from argand.errors import ArgandError, DataError
from argand.inputs import describe_events, settings_of
from argand.physics.reaction import Reaction
from argand.records import in_turn, provenance, require_same, set_aside, writing
from argand.stage1_massindep.cell import CellFit, count_parameters, fit_cell, shortage
from argand.stage1_massindep.integrals import Chunk, Sector
from argand.stage1_massindep.preparation import Cell

GROUP = "stage1"
CRASHED = "crashed"
_UNFINISHED = PENDING, CRASHED, TOO_LARGE  # a rerun tries these again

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
    write_cell(job.store, GROUP, index, _spread(job, cell, fit))


def _layout(reaction: Reaction, grid: Grid, waves: WaveSet, starts: int) -> xr.Dataset:
    bins = [
        np.column_stack([edges[:-1], edges[1:]]) for edges in (grid.tprime_edges, grid.mass_edges)
    ]
    variables = reaction.variables(grid.mass_edges[-1])
    low, high = np.array(list(variables.values())).T
    return xr.Dataset(
        coords=coordinates(bins[0], bins[1], waves.sectors, waves.ranks)
        | {
            "start": np.arange(starts),
            "minimum": np.arange(starts),
            "sum": list(KINDS),
            "bin": np.arange(BINS),
        }
        | {
            "variable": list(variables),
            "variable_low": ("variable", low),
            "variable_high": ("variable", high),
        }
    )


def make_job(analysis: Binned) -> Job:
    config = analysis.need(analysis.config.stage1, "stage1")
    reaction, grid = make_reaction(analysis), make_grid(analysis)
    waves = make_wave_set(analysis, reaction)
    layout = _layout(reaction, grid, waves, config.starts)
    raised = min(ceil(config.raised_fraction * config.starts - 1e-9), config.starts)
    search = analysis.config.seed, config.starts, raised, config.monte_carlo_errors
    return Job(analysis.output, reaction, grid, waves, layout, *search)


def unfinished(waves: xr.Dataset) -> list[int]:
    """The cells that a run would fit."""
    return [i for i, x in enumerate(waves["status"].values.ravel()) if x in _UNFINISHED]


def _prepare_store(
    analysis: Binned, job: Job, executor: Executor, *, overwrite: bool
) -> list[tuple[int, Parts]]:
    """Sort the events and create the group, if need be. Gives the cells to fit, largest first."""
    store, grid, settings = job.store, job.grid, stage1_settings(analysis)
    resume = require_same(analysis, GROUP, settings, overwrite=overwrite)
    todo = unfinished(open_group(store, GROUP)) if resume else list(range(grid.size))
    if resume and overwrite:
        todo = sorted({*todo, *damaged_cells(store, GROUP, VARIABLES)})
    if not todo:
        return []
    samples = sort_events(analysis, executor)
    counts = count_events(samples)
    if not resume:
        active = np.broadcast_to(job.waves.active(grid.mass), (*grid.shape, len(job.waves.names)))
        numbers = {f"{name}_events": (CELL, x.reshape(grid.shape)) for name, x in counts.items()}
        content = job.layout.assign(numbers).assign(active=((*CELL, "wave"), active))
        content.attrs = provenance(analysis, settings) | {"errors": "fit"}
        set_aside(analysis, "stage2", {})
        write_group(store, GROUP, content, VARIABLES)
    return [(n, cell_parts(samples, n)) for n in sorted(todo, key=lambda n: -counts["data"][n])]


def parse_cells(text: str, size: int) -> set[int]:
    """Cell numbers from ``7``, ``0-99``, ``3/20`` (3, 23, 43, …), or several with commas."""
    cells: set[int] = set()
    for word in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,9})|/(\d{1,9}))?\s*", word)
        first, last, step = (int(x or -1) for x in match.groups()) if match else (size, size, -1)
        if (max(first, last) >= size and step < 0) or 0 <= last < first or 0 <= step <= first:
            raise ArgandError(
                f"--cells {text}: write 7, 0-99, or 3/20 for every 20th cell from 3 on. "
                f"Cells count from 0 to {size - 1}, and K/N takes K from 0 to N - 1."
            )
        cells |= set(range(first, size, step) if step > 0 else range(first, max(first, last) + 1))
    return cells


def run_stage1(
    analysis: Binned, executor: Executor, *, overwrite: bool = False, cells: str | None = None
) -> xr.Dataset:
    """Fit the cells that the store lacks; with `cells`, those of one job of an array."""
    job = replace(make_job(analysis), sharing=executor.sharing)
    own = set(range(job.grid.size)) if cells is None else parse_cells(cells, job.grid.size)
    if cells is not None and overwrite:
        raise ArgandError(
            "With --cells, --overwrite would undo the other jobs. Set another output."
        )
    with writing(analysis, shared=cells is not None), reading(job.store):
        with in_turn(analysis):
            items = [
                x
                for x in _prepare_store(analysis, job, executor, overwrite=overwrite)
                if x[0] in own
            ]
        for i, error in executor.each("Stage 1: cells", fit_and_store, job, items):
            if isinstance(error, OSError):
                raise DataError(
                    f"{job.store}: {error}. Finished cells are kept; mend this and rerun."
                )
            if error is not None:
                failure = {"status": CRASHED, "message": f"{type(error).__name__}: {error}"}
                write_cell(job.store, GROUP, divmod(items[i][0], job.grid.shape[1]), failure)
        return open_group(job.store, GROUP)
