"""Stage 1 in independent cells, for any kind of analysis: the store's layout, and resuming."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from argand.arrays import Bools, Complexes, Ints
from argand.config.load import Analysis
from argand.datasets.cells import Grid
from argand.datasets.revisions import is_current, known_faults, outdated_warning
from argand.datasets.spin_density import PENDING, coordinates, parameter_indices, variables_of
from argand.datasets.store import (
    CELL,
    clear_cells,
    has_group,
    open_group,
    reading,
    require_whole,
    restore_frame,
    write_cell,
    write_group,
)
from argand.datasets.store_checks import find_damage
from argand.errors import ArgandError, DataError
from argand.execution.executor import Executor, Task
from argand.execution.stored import in_turn, log, provenance, require_same, set_aside, writing
from argand.stage1_massindep.cell import CellFit
from argand.stage1_massindep.preparation import Cell
from argand.stage1_massindep.search import MOST_SOLUTIONS

GROUP = "stage1"
CRASHED, TOO_LARGE = "crashed", "too_large"
_UNFINISHED = PENDING, CRASHED, TOO_LARGE  # a rerun tries these again

# Reads the events. Gives their numbers in each cell by name, and cell → what its task needs.
Plan = Callable[[], tuple[Mapping[str, Ints], Callable[[int], Any]]]
Misreadings = Callable[[], list[str]]  # how the first release misread the event files


def make_layout(
    grid: Grid,
    sectors: Mapping[str, str],
    ranks: Mapping[str, int],
    active: Bools,
    starts: int,
    samples: Sequence[str],
    moments: Mapping[str, Complexes],
) -> xr.Dataset:
    """The coordinates of the group. `active` is (bin, wave), and each moment a matrix of waves."""
    bins = [np.column_stack([e[:-1], e[1:]]) for e in (grid.tprime_edges, grid.mass_edges)]
    layout = xr.Dataset(
        {"active": ((*CELL, "wave"), np.broadcast_to(active, (*grid.shape, len(sectors))))},
        coordinates(bins[0], bins[1], sectors, ranks)
        | {"start": np.arange(starts), "minimum": np.arange(starts)},
    )
    if any(samples):
        layout = layout.assign_coords(sample=list(samples))
    if moments:
        labels = np.array(list(sectors.values()))
        matrix = np.array(list(moments.values()), complex) * (labels[:, None] == labels)
        layout = layout.assign(moment_matrix=(("moment", "wave", "wave_b"), matrix)).assign_coords(
            moment=list(moments), moment_b=list(moments), solution=np.arange(MOST_SOLUTIONS)
        )
    return layout


def store_fit(store: Path, layout: xr.Dataset, number: int, cell: Cell, fit: CellFit) -> None:
    """Write a fit's arrays over all waves of the analysis. A wave that is off has zeros."""
    owners, names = layout["parameter_wave"].values, list(layout["wave"].values)
    waves = [names.index(name) for name in cell.waves]
    parameters = [
        i
        for s in cell.sectors
        for i in parameter_indices(owners, [cell.waves[w] for w in s.waves], s.rank)
    ]
    places = {"wave": waves, "wave_b": waves, "parameter": parameters, "parameter_b": parameters}
    arrays: dict[str, Any] = {"status": fit.status, "message": fit.message}
    for name, (dims, fill, _) in variables_of(layout).items():
        if name in arrays:
            continue
        out = arrays[name] = np.full([layout.sizes[dim] for dim in dims], fill)
        if name in fit.arrays:
            values = np.asarray(fit.arrays[name])[tuple(map(slice, out.shape))]
            if name == "integral":
                out[...] = np.eye(len(out))
            elif places.keys() & dims and name != "phase_error":
                out[: None if dims[0] in places else len(values)] = 0
            indices = [places.get(dim, range(n)) for dim, n in zip(dims, values.shape, strict=True)]
            out[np.ix_(*indices)] = values
    write_cell(store, GROUP, divmod(number, layout.sizes["mass"]), arrays)


def unfinished(waves: xr.Dataset) -> list[int]:
    """The cells that a run would fit."""
    return [i for i, x in enumerate(waves["status"].values.ravel()) if x in _UNFINISHED]


def _may_resume(analysis: Analysis, misreadings: Misreadings, *, overwrite: bool) -> bool:
    """Whether the stored cells may stay. Those from before a correction must not get new ones."""
    waves = open_group(analysis.output, GROUP)
    faults = [] if is_current(waves) else [*known_faults(waves), *misreadings()]
    if faults and not overwrite and unfinished(waves):
        raise DataError(f"{analysis.output}: stage 1 cannot be resumed. {outdated_warning(faults)}")
    return not (faults and overwrite)


def _cells_to_fit(store: Path) -> list[int]:
    """The unfinished cells, and those whose writer was killed before it had recorded them."""
    waves = open_group(store, GROUP)
    interrupted = require_whole(store, GROUP).interrupted
    return sorted({*unfinished(waves), *(t * waves.sizes["mass"] + m for t, m in interrupted)})


def _clear_cells_without_status(store: Path) -> None:
    """A cell with no status is not finished, so it needs no --overwrite. Other damage does."""
    damage = find_damage(store / GROUP)
    if damage.cells and len(damage.without_status) == len(damage.cells):
        log.warning("%s lacks %s. Those cells are fitted again.", store, ", ".join(damage.files))
        clear_cells(store, GROUP, damage.cells)


def _prepare_store(
    analysis: Analysis,
    settings: dict[str, Any],
    layout: xr.Dataset,
    plan: Plan,
    misreadings: Misreadings,
    *,
    overwrite: bool,
) -> list[tuple[int, Any]]:
    """Read the events and create the group, if need be. Gives the cells to fit, largest first."""
    store, shape, variables = analysis.output, layout["active"].shape[:2], variables_of(layout)
    resume = require_same(analysis, GROUP, settings, overwrite=overwrite)
    if resume:
        _clear_cells_without_status(store)
        resume = _may_resume(analysis, misreadings, overwrite=overwrite)
    if resume and not _cells_to_fit(store):
        return []
    counts, item = plan()
    if not resume:
        content = layout.assign(
            {f"{k}_events": (CELL, x.reshape(shape)) for k, x in counts.items()}
        )
        content.attrs = provenance(analysis, settings) | {"errors": "fit"} | layout.attrs
        restored = not has_group(store, GROUP) and restore_frame(store, GROUP, content, variables)
        if not (restored and _may_resume(analysis, misreadings, overwrite=True)):
            set_aside(analysis, "stage2", {})
            write_group(store, GROUP, content, variables)
    return [(n, item(n)) for n in sorted(_cells_to_fit(store), key=lambda n: -counts["data"][n])]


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


def run_cells(
    analysis: Analysis,
    executor: Executor,
    settings: Callable[[], dict[str, Any]],
    layout: xr.Dataset,
    plan: Plan,
    task: tuple[Task, Any],
    *,
    misreadings: Misreadings,
    overwrite: bool,
    cells: str | None,
) -> xr.Dataset:
    """Fit the cells that the store lacks; with `cells`, those of one job of an array.

    `task` is a function of (shared, (cell, item)) that stores its fit, and what is shared.
    """
    store, size = analysis.output, layout.sizes["tprime"] * layout.sizes["mass"]
    own = set(range(size)) if cells is None else parse_cells(cells, size)
    if cells is not None and overwrite:
        raise ArgandError(
            "With --cells, --overwrite would undo the other jobs. Set another output."
        )
    with writing(analysis, shared=cells is not None), reading(store):
        with in_turn(analysis):
            items = _prepare_store(
                analysis, settings(), layout, plan, misreadings, overwrite=overwrite
            )
        items = [item for item in items if item[0] in own]
        for i, error in executor.each("Stage 1: cells", *task, items):
            if isinstance(error, OSError):
                raise DataError(f"{store}: {error}. Finished cells are kept; mend this and rerun.")
            if error is not None:
                failure = {"status": CRASHED, "message": f"{type(error).__name__}: {error}"}
                write_cell(store, GROUP, divmod(items[i][0], layout.sizes["mass"]), failure)
        return open_group(store, GROUP)
