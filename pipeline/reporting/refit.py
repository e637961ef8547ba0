"""The tables of the refit: those to show, and those to export."""

from collections.abc import Iterator
from dataclasses import replace

import xarray as xr

from argand.datasets.result_table import Numbers, Table
from argand.datasets.roles import is_headline
from argand.reporting.fits import (
    Truth,
    exported_asymmetries,
    exported_parameters,
    fit_table,
    prediction_tables,
)
from argand.reporting.stage2 import exported_poles, pole_tables
from argand.reporting.variables import exported


def shown(refit: xr.Dataset, truth: Truth) -> list[Table]:
    """The headline parameters beside those of stage 2, and any fit fractions and poles."""
    headline = is_headline(refit)
    errors = refit["error"].values[headline]
    beside = [
        Numbers(header, refit[name].values[headline], rounded_like=errors, missing="")
        for header, name in (("stage 2", "stage2_value"), ("its error", "stage2_error"))
    ]
    table = fit_table(refit, truth, "refit")
    table = replace(table, columns=[*table.columns, *beside])
    return [table, *prediction_tables(refit), *pole_tables(refit)]


def to_export(refit: xr.Dataset) -> Iterator[Table]:
    """The tables that ``argand export`` writes."""
    yield from exported_parameters(refit, "refit")
    yield from exported_poles(refit, "refit_poles")
    if "fit_fraction" in refit:
        yield exported("refit_fractions", "As parts of 1.", refit, "fit_fraction")
    yield from exported_asymmetries(refit, "refit_cp_asymmetries")
