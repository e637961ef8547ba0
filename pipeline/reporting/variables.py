"""Stored variables as tables, one row for each of their elements."""

import numpy as np
import xarray as xr

from argand.datasets.acceptance import is_corrected
from argand.datasets.exports import error_name
from argand.datasets.result_table import Labels, Numbers, Table
from argand.datasets.spin_density import OK

PER_CENT = 100


def listed(result: xr.Dataset, name: str, title: str, factor: float = 1.0) -> list[Table]:
    """The table to show of a variable of one dimension, times `factor`; none if it is absent."""
    if name not in result:
        return []
    (dim,) = result[name].dims
    errors = None
    if error_name(name) in result:
        errors = factor * result[error_name(name)].values
    values = Numbers("value", factor * result[name].values, errors, error_header="error")
    return [Table(title, [Labels(str(dim), result[dim].values), values])]


def exported(name: str, title: str, result: xr.Dataset, *variables: str) -> Table:
    """The table to export of variables that share their dimensions, with any errors they have."""
    dims = result[variables[0]].dims
    grids = np.meshgrid(*(result[dim].values for dim in dims), indexing="ij")
    columns: list[Labels | Numbers] = []
    for dim, grid in zip(dims, grids, strict=True):
        columns.append(Labels(str(dim), grid.ravel()))
    for variable in variables:
        errors = None
        if error_name(variable) in result:
            errors = result[error_name(variable)].values.ravel()
        columns.append(Numbers(variable, result[variable].values.ravel(), errors))
    return Table(title, columns, name=name)


def exported_moments(name: str, result: xr.Dataset) -> Table:
    """The table to export of angular moments. Those of a failed cell are NaN."""
    good = result["status"] == OK
    moments = xr.Dataset({key: result[f"moment_{key}"].where(good) for key in ("value", "error")})
    events = "corrected events" if is_corrected(result) else "events"
    return exported(name, f"In {events} for each bin. Masses in GeV.", moments, "value")
