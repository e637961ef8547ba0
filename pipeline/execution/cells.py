"""Stage 1 in independent cells, for any kind of analysis: running them, and resuming."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import xarray as xr

from argand.arrays import Ints
from argand.config.load import Analysis
from argand.config.settings import Settings
from argand.datasets.revisions import is_current, known_faults, outdated_warning
from argand.datasets.spin_density import variables_of
from argand.datasets.statuses import CRASHED, unfinished
from argand.datasets.store import (
    CELL,
    clear_cells,
    has_group,
    open_group,
    reading,
    require_whole,
    restore_frame,
    write_group,
)
from argand.datasets.store_checks import find_damage
from argand.errors import ArgandError, DataError
from argand.execution.cell_tasks import GROUP, fit_and_store, store_cell
from argand.execution.executor import Executor
from argand.execution.stored import log, provenance, require_same, set_aside
from argand.execution.writing import one_job_at_a_time, writing
from argand.stage1_massindep.cell import CellFit
from argand.stage1_massindep.preparation import Cell

_CELL_RANGE = re.compile(r"\s*(?P<first>\d{1,9})(?:-(?P<last>\d{1,9})|/(?P<step>\d{1,9}))?\s*")

Input = TypeVar("Input")  # what the task of one cell is given


@dataclass(frozen=True)
class CellPlan(Generic[Input]):
    """What is known once the events have been read.

    Attributes
    ----------
    layout : the group's coordinates, now with any warnings about the events.
    counts : the rows in each cell, for each role such as "data".
    input_of : gives the input of the cell with some number.
    """

    layout: xr.Dataset
    counts: Mapping[str, Ints]
    input_of: Callable[[int], Input]


@dataclass(frozen=True)
class CellRun(Generic[Input]):
    """Stage 1 of some kind of analysis. Each function is called only if it is needed.

    Attributes
    ----------
    settings : gives all that the result depends on.
    plan : reads the events.
    fit : fits the cell with some number and input. It is sent to the workers.
    misreadings : says how the first release misread the event files.
    """

    layout: xr.Dataset
    settings: Callable[[], Settings]
    plan: Callable[[], CellPlan[Input]]
    fit: Callable[[int, Input], tuple[Cell, CellFit]]
    misreadings: Callable[[], list[str]]


def _may_resume(
    analysis: Analysis, run: CellRun[Input], waves: xr.Dataset, *, overwrite: bool
) -> bool:
    """Whether the stored cells `waves` may stay.

    Cells that a later correction affects are never mixed with new ones.
    """
    if is_current(waves):
        return True
    faults = [*known_faults(waves), *run.misreadings()]
    if not faults:
        return True
    if overwrite:
        return False
    if unfinished(waves):
        raise DataError(f"{analysis.output}: stage 1 cannot be resumed. {outdated_warning(faults)}")
    return True


def _cells_to_fit(store: Path, waves: xr.Dataset) -> list[int]:
    """The unfinished cells, and those whose writer was killed before it had recorded them."""
    interrupted = [t * waves.sizes["mass"] + m for t, m in require_whole(store, GROUP).interrupted]
    return sorted({*unfinished(waves), *interrupted})


def _clear_cells_without_status(store: Path) -> None:
    """Clear the cells that lack a status, unless others are damaged, which needs --overwrite."""
    damage = find_damage(store / GROUP)
    if damage.cells and len(damage.without_status) == len(damage.cells):
        log.warning("%s lacks %s. Those cells are fitted again.", store, ", ".join(damage.files))
        clear_cells(store, GROUP, damage.cells)


def _cell_range(word: str, size: int) -> range | None:
    """The cells of one word such as ``7``, ``0-99`` or ``3/20``; None if it is not valid."""
    match = _CELL_RANGE.fullmatch(word)
    if match is None:
        return None
    first = int(match["first"])
    if match["step"] is not None:
        step = int(match["step"])
        return range(first, size, step) if first < step else None
    last = first if match["last"] is None else int(match["last"])
    return range(first, last + 1) if first <= last < size else None


def parse_cells(text: str, size: int) -> set[int]:
    """Cell numbers from ``7``, ``0-99``, ``3/20`` (3, 23, 43, …), or several with commas."""
    cells: set[int] = set()
    for word in text.split(","):
        numbers = _cell_range(word, size)
        if numbers is None:
            raise ArgandError(
                f"--cells {text}: write 7, 0-99, or 3/20 for every 20th cell from 3 on. "
                f"Cells count from 0 to {size - 1}, and K/N takes K from 0 to N - 1."
            )
        cells.update(numbers)
    return cells


def _create_group(
    analysis: Analysis, run: CellRun[Input], plan: CellPlan[Input], settings: Settings
) -> None:
    """Write the group with all cells pending.

    If its cells are still there, and only its coordinates or attributes were lost, put those back.
    """
    store = analysis.output
    shape = plan.layout["active"].shape[:2]
    counts = {f"{role}_events": (CELL, rows.reshape(shape)) for role, rows in plan.counts.items()}
    content = plan.layout.assign(counts)
    content.attrs = provenance(analysis, settings) | {"errors": "fit"} | plan.layout.attrs
    variables = variables_of(run.layout)
    restored = not has_group(store, GROUP) and restore_frame(store, GROUP, content, variables)
    if restored and _may_resume(analysis, run, open_group(store, GROUP), overwrite=True):
        return
    set_aside(analysis, "stage2", {})
    write_group(store, GROUP, content, variables)


def _prepare_store(
    analysis: Analysis, run: CellRun[Input], *, overwrite: bool
) -> list[tuple[int, Input]]:
    """Create the group if need be, and list the cells to fit with their inputs, largest first."""
    store = analysis.output
    settings = run.settings()
    resume = require_same(analysis, GROUP, settings, overwrite=overwrite)
    if resume:
        _clear_cells_without_status(store)
        waves = open_group(store, GROUP)
        resume = _may_resume(analysis, run, waves, overwrite=overwrite)
        if resume and not _cells_to_fit(store, waves):
            return []
    plan = run.plan()
    if not resume:
        _create_group(analysis, run, plan, settings)
    numbers = _cells_to_fit(store, open_group(store, GROUP))
    numbers.sort(key=lambda number: -plan.counts["data"][number])
    return [(number, plan.input_of(number)) for number in numbers]


def run_cells(
    analysis: Analysis,
    executor: Executor,
    run: CellRun[Input],
    *,
    overwrite: bool,
    cells: str | None,
) -> xr.Dataset:
    """Fit the cells that the store lacks; with `cells`, those of one job of an array."""
    store = analysis.output
    layout = run.layout
    size = layout.sizes["tprime"] * layout.sizes["mass"]
    own = set(range(size)) if cells is None else parse_cells(cells, size)
    if cells is not None and overwrite:
        raise ArgandError(
            "With --cells, --overwrite would undo the other jobs. Set another output."
        )
    with writing(analysis, shared=cells is not None), reading(store):
        with one_job_at_a_time(analysis):
            missing = _prepare_store(analysis, run, overwrite=overwrite)
        items = [(number, cell_input) for number, cell_input in missing if number in own]
        shared = store, layout, run.fit
        for i, error in executor.each("Stage 1: cells", fit_and_store, shared, items):
            if isinstance(error, OSError):
                raise DataError(f"{store}: {error}. Finished cells are kept; mend this and rerun.")
            if error is not None:
                number, _ = items[i]
                failure = {"status": CRASHED, "message": f"{type(error).__name__}: {error}"}
                store_cell(store, layout, number, failure)
        return open_group(store, GROUP)
