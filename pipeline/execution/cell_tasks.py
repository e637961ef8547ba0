"""What workers run in a stage 1 of cells. They start sooner, since this imports no config."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

from argand.datasets.cells import sort_file
from argand.datasets.formats.request import EventFile
from argand.datasets.grid import Grid
from argand.datasets.store import write_cell
from argand.execution.executor import task_memory
from argand.physics.reaction import Reaction
from argand.stage1_massindep.cell import CellFit
from argand.stage1_massindep.cell_events import Parts
from argand.stage1_massindep.cell_job import CellJob, fit_sorted_cell
from argand.stage1_massindep.cell_results import cell_arrays
from argand.stage1_massindep.preparation import Cell

GROUP = "stage1"


def sort_on_worker(shared: tuple[Reaction, Grid, set[Path]], item: tuple[EventFile, Path]) -> bool:
    """`sort_file`, with histograms if its path is among those of the generated Monte Carlo."""
    reaction, grid, generated = shared
    file, path = item
    return sort_file(file, path, reaction, grid, histograms=path in generated)


def fit_on_worker(job: CellJob, sharing: int, number: int, parts: Parts) -> tuple[Cell, CellFit]:
    """Fit one cell, in the memory that is left if so many workers are `sharing` the machine."""
    return fit_sorted_cell(job, number, parts, task_memory(sharing))


def store_cell(store: Path, layout: xr.Dataset, number: int, arrays: dict[str, Any]) -> None:
    """Write the arrays of the cell with this number."""
    write_cell(store, GROUP, divmod(number, layout.sizes["mass"]), arrays)


def fit_and_store(
    shared: tuple[Path, xr.Dataset, Callable[[int, Any], tuple[Cell, CellFit]]],
    item: tuple[int, Any],
) -> None:
    """The task of one cell. Each worker writes its own chunks."""
    store, layout, fit = shared
    number, cell_input = item
    cell, result = fit(number, cell_input)
    store_cell(store, layout, number, cell_arrays(layout, cell, result))
