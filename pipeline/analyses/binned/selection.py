"""The selection of waves in a binned analysis: running it, resuming it, and storing it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from argand.analyses.binned.build import make_wave_set
from argand.analyses.binned.events import sort_events
from argand.analyses.binned.file_checks import file_warnings
from argand.analyses.binned.reactions import Binned, make_reaction
from argand.analyses.binned.selected import GROUP, stored_selection, thin_cell_warnings
from argand.analyses.binned.settings import selection_settings
from argand.analyses.binned.stage1 import job_of
from argand.analyses.binned.wave_sources import pool_waves
from argand.arrays import Ints
from argand.config.order import with_stored_samples
from argand.datasets.files import digest, remove, replacing
from argand.datasets.statuses import cell_name
from argand.datasets.store import CELL, reading
from argand.errors import DataError
from argand.execution.executor import Executor, task_memory
from argand.execution.stored import stored
from argand.execution.writing import writing
from argand.stage1_massindep.cell_events import Parts, cell_parts, cell_totals
from argand.stage1_massindep.selection.scores import in_sigmas
from argand.stage1_massindep.selection.tasks import (
    SelectedRow,
    SelectionJob,
    is_whole,
    search_cell,
    tie_row,
)

_MOST_AMPLITUDES = 1e9  # that wait on disk at one time, unless one t′ bin has more
_NEAR = 2  # thresholds, below which the selection has biased a wave upwards
_COORDINATES = "tprime", "tprime_low", "tprime_high", "mass", "mass_low", "mass_high"


def _search(shared: tuple[SelectionJob, int], item: tuple[int, Parts, Path]) -> str:
    job, sharing = shared
    number, parts, path = item
    return "" if is_whole(path) else search_cell(job, number, parts, task_memory(sharing), path)


def _tie(shared: tuple[SelectionJob, int], paths: list[Path]) -> SelectedRow:
    job, sharing = shared
    return tie_row(job, paths, task_memory(sharing))


def _batches(amplitudes: Ints) -> Iterator[list[int]]:
    """The t′ bins that are done together, if each has so many amplitudes."""
    batch: list[int] = []
    for t in range(len(amplitudes)):
        if batch and amplitudes[[*batch, t]].sum() > _MOST_AMPLITUDES:
            yield batch
            batch = []
        batch.append(t)
    yield batch


def _save_row(path: Path, row: SelectedRow) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **row._asdict())


def _select_rows(
    analysis: Binned, job: SelectionJob, folder: Path, executor: Executor
) -> tuple[list[SelectedRow], list[str]]:
    """Each t′ bin's result, and the warnings about the files. What is done waits in `folder`."""
    grid = job.cells.grid
    samples = sort_events(analysis, executor)
    counts = cell_totals(samples, job.cells.phase_space, "counts")["data"].reshape(grid.shape)
    row_paths = [folder / f"tprime-{t}.npz" for t in range(grid.shape[0])]
    cell_paths = np.array([folder / f"cell-{number}.npz" for number in range(grid.size)])
    numbers = np.arange(grid.size).reshape(grid.shape)
    shared = job, executor.sharing
    for batch in _batches(counts.sum(axis=1) * len(job.kept)):
        batch = [t for t in batch if not is_whole(row_paths[t])]
        largest_first = sorted(numbers[batch].ravel().tolist(), key=lambda n: -counts.flat[n])
        items = [(n, cell_parts(samples, n), cell_paths[n]) for n in largest_first]
        reasons = executor.map("Selection: cells", _search, shared, items)
        for number, reason in zip(largest_first, reasons, strict=True):
            if reason:
                t, m = divmod(number, grid.shape[1])
                raise DataError(f"{cell_name(grid.mass[m], grid.tprime[t])}: {reason}")
        files = [cell_paths[numbers[t]].tolist() for t in batch]
        tied = executor.map("Selection: runs", _tie, shared, files)
        for t, row, paths in zip(batch, tied, files, strict=True):
            _save_row(row_paths[t], row)
            for path in paths:
                remove(path)
    rows = []
    for path in row_paths:
        with np.load(path) as file:
            rows.append(SelectedRow(*(file[name] for name in SelectedRow._fields)))
    return rows, file_warnings(samples)


def _select(analysis: Binned, folder: Path, executor: Executor) -> xr.Dataset:
    """The content of the group."""
    config = analysis.need(analysis.config.selection, "selection")
    reaction = make_reaction(analysis)
    pool = make_wave_set(analysis, reaction, pool=True)
    _, kept = pool_waves(analysis, reaction)
    cells = job_of(analysis, reaction, replace(pool, freed={}), with_moments=False)
    job = SelectionJob(cells, np.isin(pool.names, kept), config.false_waves)
    rows, about_events = _select_rows(analysis, job, folder, executor)
    on, q, effective_events, status, message = map(np.array, zip(*rows, strict=True))
    by_wave = (*CELL, "wave")
    result = xr.Dataset(
        {
            "selected": (by_wave, on),
            "q": (by_wave, q),
            "significance": (by_wave, in_sigmas(q)),
            "near_threshold": (by_wave, on & ~job.kept & (q < _NEAR * job.threshold)),
            "always_on": ("wave", job.kept),
            "q_threshold": job.threshold,
            "run_cost": job.run_cost,
            "false_waves": job.false_waves,
            "effective_events": (CELL, effective_events),
            "status": (CELL, status),
            "message": (CELL, message),
        },
        {name: cells.layout[name].variable for name in (*_COORDINATES, "wave", "sector")},
    )
    attributes = cells.layout.attrs
    warnings = [*attributes["warnings"], *about_events, *thin_cell_warnings(result)]
    return result.assign_attrs(attributes, warnings=warnings)


def run_selection(analysis: Binned, executor: Executor, *, overwrite: bool = False) -> xr.Dataset:
    """The stored selection of these settings, which is made now if there is none."""
    analysis = with_stored_samples(analysis)
    if analysis.need(analysis.config.selection, "selection").input:
        return stored_selection(analysis)
    with writing(analysis), reading(analysis.output):
        settings = selection_settings(analysis)
        folder = analysis.cache / "selection" / digest(settings)
        compute = partial(_select, analysis, folder, executor)
        result = stored(analysis, GROUP, settings, compute, overwrite=overwrite)
        for path in folder.glob("tprime-*.npz"):
            remove(path)
        return result
