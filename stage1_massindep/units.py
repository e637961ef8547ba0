"""A cell is fitted with its weights in their own unit, so that their scale does not matter.

The search and its tolerances count in events. These functions take the data there and back.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from argand.stage1_massindep.integrals import Chunk
from argand.stage1_massindep.preparation import Cell

# The power of the weights' scale in each array of a fit that depends on it, but for the NLL.
_POWERS = {
    "amplitude": 0.5,
    "minimum_amplitude": 0.5,
    "solution_amplitude": 0.5,
    "rho": 1,
    "intensity_error": 1,
    "covariance": 1,
    "solution_covariance": 1,
    "intensity_floor": 1,
    "moment_value": 1,
    "moment_error": 1,
    "free_moment": 1,
    "free_moment_information": -2,
}


def _divided(data: Callable[[], Iterable[Chunk]], unit: float) -> Iterator[Chunk]:
    return ((psi, weights / unit) for psi, weights in data())


def in_unit(cell: Cell, unit: float) -> Cell:
    """The cell with the weights of its data divided by `unit`."""
    return cell if unit == 1 else replace(cell, data=partial(_divided, cell.data, unit))


def as_given(arrays: Mapping[str, Any], unit: float, sums: Mapping[str, float]) -> dict[str, Any]:
    """The arrays of a fit to weights that were divided by `unit`, for the weights as they were.

    `sums` has the name of each NLL, with the sum of the divided weights that it runs over.
    """
    scaled = dict(arrays)
    for name in _POWERS.keys() & arrays.keys():
        scaled[name] = np.asarray(arrays[name]) * unit ** _POWERS[name]
    for name, total in sums.items():
        scaled[name] = unit * (arrays[name] - total * np.log(unit))
    return scaled | {"weight_unit": unit}
