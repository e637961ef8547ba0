"""The tables of the comparison."""

from collections.abc import Iterator

import xarray as xr

from argand.datasets.result_table import Table


def shown(study: xr.Dataset, *, full: bool) -> list[Table]:
    return []


def to_export(study: xr.Dataset) -> Iterator[Table]:
    yield from ()
