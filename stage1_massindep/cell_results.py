"""The `stage1` group of fits in cells: its coordinates, and one cell's arrays in it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from argand.arrays import Bools, Complexes
from argand.datasets.grid import Grid
from argand.datasets.spin_density import coordinates, parameter_indices, variables_of
from argand.datasets.store import CELL
from argand.stage1_massindep.cell import CellFit
from argand.stage1_massindep.preparation import Cell
from argand.stage1_massindep.solutions import MOST_SOLUTIONS
from argand.stage1_massindep.start_count import StartCount, most_starts

_AUTO_MINIMA = 30  # the lowest ones that a cell keeps, if its starts are "auto"


def make_layout(
    grid: Grid,
    sectors: Mapping[str, str],
    ranks: Mapping[str, int],
    active: Bools,
    starts: StartCount,
    samples: Sequence[str],
    moments: Mapping[str, Complexes],
) -> xr.Dataset:
    """The coordinates of the group. `active` is (t′, bin, wave), and a moment (wave, wave)."""
    tprime_bins = np.column_stack([grid.tprime_edges[:-1], grid.tprime_edges[1:]])
    mass_bins = np.column_stack([grid.mass_edges[:-1], grid.mass_edges[1:]])
    minima = _AUTO_MINIMA if starts == "auto" else starts
    layout = xr.Dataset(
        {"active": ((*CELL, "wave"), np.broadcast_to(active, (*grid.shape, len(sectors))))},
        coordinates(tprime_bins, mass_bins, sectors, ranks)
        | {"start": np.arange(most_starts(starts)), "minimum": np.arange(minima)},
    )
    if any(samples):
        layout = layout.assign_coords(sample=list(samples))
    if moments:
        labels = np.array(list(sectors.values()))
        matrix = np.array(list(moments.values()), complex) * (labels[:, None] == labels)
        layout = layout.assign(moment_matrix=(("moment", "wave", "wave_b"), matrix))
        layout = layout.assign_coords(
            moment=list(moments), moment_b=list(moments), solution=np.arange(MOST_SOLUTIONS)
        )
    return layout


def _places(layout: xr.Dataset, cell: Cell) -> dict[str, list[int]]:
    """For each dimension of waves or parameters, where the cell's own lie among all of them."""
    names = list(layout["wave"].values)
    waves = [names.index(name) for name in cell.waves]
    parameters = []
    for sector in cell.sectors:
        members = [cell.waves[w] for w in sector.waves]
        parameters += parameter_indices(layout["parameter_wave"].values, members, sector.rank)
    return {"wave": waves, "wave_b": waves, "parameter": parameters, "parameter_b": parameters}


def cell_arrays(layout: xr.Dataset, cell: Cell, fit: CellFit) -> dict[str, Any]:
    """A fit's arrays over all waves of the analysis. A wave that is off has zeros."""
    places = _places(layout, cell)
    arrays: dict[str, Any] = {"status": fit.status, "message": fit.message}
    for name, (dims, fill, _) in variables_of(layout).items():
        if name in arrays:
            continue
        whole = np.full([layout.sizes[dim] for dim in dims], fill)
        arrays[name] = whole
        if name not in fit.arrays:
            continue
        stored_part = tuple(slice(size) for size in whole.shape)
        values = np.asarray(fit.arrays[name])[stored_part]
        runs_over_waves = any(dim in places for dim in dims)
        if name == "integral":
            whole[...] = np.eye(len(whole))
        elif runs_over_waves and name != "phase_error":
            if dims[0] in places:
                whole[...] = 0
            else:  # a list of minima or solutions, whose unused entries stay NaN
                whole[: len(values)] = 0
        indices = [places.get(dim, range(n)) for dim, n in zip(dims, values.shape, strict=True)]
        whole[np.ix_(*indices)] = values
    return arrays
