"""The tables of the tests of hypotheses: those to show, and those to export."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from argand.datasets.result_table import Labels, Numbers, Table
from argand.datasets.statuses import cell_name
from argand.reporting.variables import exported

_ABOUT = (
    "delta is the hypothesis's chi2 (stage 2) or -2 ln L (stage 1), less the nominal one. The "
    "significance is that with which the data reject the tested model, in standard deviations."
)
_SHOWN_CELLS = 10  # of each hypothesis, by the commands


def _tests(study: xr.Dataset) -> Table:
    columns: list[Labels | Numbers] = [
        Labels("hypothesis", study["hypothesis"].values),
        Labels("stage", [str(stage or "–") for stage in study["stage"].values]),
        Labels("tested", study["tested"].values),
        Labels("method", study["method"].values),
        Numbers("delta", study["delta"].values, style=".2f"),
        Numbers("delta_ndf", study["delta_ndf"].values, style=".0f"),
        Numbers("threshold_95", study["threshold"].values, style=".2f"),
        Numbers("p_value", study["p_value"].values, style=".2g"),
        Numbers("significance", study["significance"].values, style=".1f"),
    ]
    return Table("Hypotheses", columns, [_ABOUT, *study.attrs["warnings"]], name="comparison")


def _cells(test: xr.Dataset, *, full: bool) -> Table:
    """The cells of one hypothesis; unless it is `full`, those in which it differs most."""
    delta = test["cell_delta"].values.ravel()
    rows = np.flatnonzero(np.isfinite(delta))
    title = f"{test['hypothesis'].item()}, by cell"
    if not full and len(rows) > _SHOWN_CELLS:
        rows = np.sort(rows[np.argsort(-np.abs(delta[rows]))[:_SHOWN_CELLS]])
        title += f": the {_SHOWN_CELLS} largest differences"
    names = [cell_name(m, t) for t in test["tprime"].values for m in test["mass"].values]
    columns: list[Labels | Numbers] = [
        Labels("cell", [names[i] for i in rows]),
        Numbers("delta", delta[rows], style=".2f"),
        Numbers("delta_ndf", test["cell_delta_ndf"].values.ravel()[rows], style=".0f"),
        Numbers("significance", test["cell_significance"].values.ravel()[rows], style=".1f"),
    ]
    return Table(title, columns)


def shown(study: xr.Dataset, *, full: bool) -> list[Table]:
    """The tables that the commands show. The report asks for the `full` ones."""
    tables = [_tests(study)]
    if "cell_delta" in study:
        tests = [study.isel(hypothesis=i) for i in range(study.sizes["hypothesis"])]
        tables += [_cells(test, full=full) for test in tests if test["stage"] == 1]
    return tables


def to_export(study: xr.Dataset) -> Iterator[Table]:
    """The tables that ``argand export`` writes."""
    tests = _tests(study)
    yield replace(tests, title=" ".join(tests.notes), notes=())
    if "cell_delta" in study:
        of_cells = study.isel(hypothesis=study["stage"].values == 1)
        variables = "cell_delta", "cell_delta_ndf", "cell_significance"
        yield exported("comparison_cells", " ".join(tests.notes), of_cells, *variables)
