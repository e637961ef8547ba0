"""The tables of the toys."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from argand.datasets.result_table import Labels, Numbers, Table
from argand.datasets.roles import DETAILS
from argand.fitting.coverage import OUTLIER, pooled_statistics
from argand.reporting.variables import PER_CENT, exported

_TITLES = {"stage1": "Stage 1", "stage2": "Stage 2", "refit": "Refit"}
_TRUTHS = {
    "stage1": "the result of stage 1",
    "stage2": "the result of stage 2",
    "refit": "the result of the refit",
    "simulate": "the truth of [simulate]",
}
# Long lists, of which a table shows one row with all their pulls together.
_POOLED = {
    "intensity": "all intensities",
    "phase": "all phases",
    "moment": "all moments",
    "knot": "all knots",
    "wave_coupling": "all couplings",
    "nonresonant": "all nonresonant terms",
    "slope": "all slopes",
    "ratio": "all branching ratios",
}
_STATISTICS = "bias", "spread", "mean_fit_error", "pull_mean", "pull_width", "coverage"


def _overview(study: xr.Dataset) -> Table:
    """How many toys each fit has, with the way in which they were made and the warnings."""
    is_ok = study["toy_status"] == "ok"
    columns: list[Labels | Numbers] = [
        Labels("fit", [_TITLES[fit] for fit in study["fit"].values]),
        Numbers("ok", is_ok.sum("toy").values, style="d"),
        Numbers("failed", (~is_ok).sum("toy").values, style="d"),
        Numbers("ok, with warnings", (is_ok & study["toy_warned"]).sum("toy").values, style="d"),
    ]
    notes = []
    if "stage1" not in study["fit"].values:
        notes.append(
            "There are no events, so each toy is the model with noise of the input's errors."
        )
    if study.attrs["scale"] != 1:
        notes.append(f"A toy has {study.attrs['scale']:.3g} times as many events as the data.")
    if study.attrs["search"] == "truth":
        notes.append(
            "The fits start from the truth, and from few other points. To test the config's own "
            'search too, set toys.search = "full".'
        )
    notes += [f"Warning: {line}" for line in study.attrs["warnings"]]
    title = f"Toys: {study.sizes['toy']} of {_TRUTHS[study.attrs['truth_source']]}"
    return Table(title, columns, notes)


def _pull_columns(statistics: xr.Dataset | dict[str, np.ndarray]) -> list[Numbers]:
    """The columns of the pulls' mean, width and coverage, and of how many are far off."""

    def column(header: str, name: str, factor: float = 1.0) -> Numbers:
        values, errors = np.asarray(statistics[name]), np.asarray(statistics[f"{name}_error"])
        # A few toys may all agree, which does not make their mean a fixed number.
        return Numbers(header, factor * values, factor * np.where(errors == 0, np.nan, errors))

    return [
        column("pull mean", "pull_mean"),
        column("pull width", "pull_width"),
        column("% in 1σ", "coverage", PER_CENT),
        Numbers(f"beyond {OUTLIER:g}σ", np.asarray(statistics["outliers"]), style="d"),
    ]


def _listed_table(title: str, fit: xr.Dataset) -> Table:
    """A row for each parameter of one fit."""
    columns: list[Labels | Numbers] = [
        Labels("parameter", fit["parameter"].values),
        Numbers("truth", fit["truth"].values, rounded_like=fit["bias_error"].values),
        Numbers("bias", fit["bias"].values, fit["bias_error"].values),
    ]
    return Table(title, [*columns, *_pull_columns(fit)])


def _pooled_table(title: str, fit: xr.Dataset) -> Table:
    """A row for all parameters of each role in one fit.

    The pulls of one toy are correlated, so the errors are those of a jackknife over the toys.
    """
    roles = list(dict.fromkeys(fit["role"].values))
    rows = [pooled_statistics(fit["toy_pull"].values[:, fit["role"].values == x]) for x in roles]
    statistics = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    labels = Labels("parameters", [_POOLED[role] for role in roles])
    return Table(title, [labels, *_pull_columns(statistics)])


def shown(study: xr.Dataset, *, full: bool) -> list[Table]:
    """The overview, and the pulls of each fit. Unless they are `full`, long lists are pooled."""
    tables = [_overview(study)]
    for name in study["fit"].values:
        fit = study.sel(fit=name)
        has_pulls = fit["pull_count"].values > 0
        is_pooled = np.isin(fit["role"].values, list(_POOLED))
        is_listed = ~is_pooled | (full & np.isin(fit["role"].values, DETAILS))
        if (has_pulls & is_listed).any():
            title = f"Toys, {_TITLES[name].lower()}"
            tables.append(_listed_table(title, fit.isel(parameter=has_pulls & is_listed)))
        if (has_pulls & is_pooled).any():
            title = f"Toys, {_TITLES[name].lower()}, pooled"
            tables.append(_pooled_table(title, fit.isel(parameter=has_pulls & is_pooled)))
    unknown = study["mean_fit_error"].notnull() & study["truth"].isnull()
    count = int(unknown.any("fit").sum())
    if count:
        tables.append(
            Table(f"{count} parameters lack a true value in some fit, and have no pulls there.")
        )
    return tables


def to_export(study: xr.Dataset) -> Iterator[Table]:
    """A table of the statistics of each fit, and one of what became of each toy."""
    overview = _overview(study)
    about = " ".join([f"{overview.title}.", *overview.notes])
    for name in study["fit"].values:
        fit = study.sel(fit=name)
        fit = fit.isel(parameter=fit["pull_count"].values > 0)
        yield exported(f"toys_{name}", about, fit, "truth", *_STATISTICS, "pull_count", "outliers")
    columns: list[Labels | Numbers] = [Numbers("toy", study["toy"].values, style="d")]
    for name in study["fit"].values:
        columns.append(Labels(f"{name}_status", study["toy_status"].sel(fit=name).values))
        warned = study["toy_warned"].sel(fit=name).values
        columns.append(Numbers(f"{name}_warned", warned.astype(int), style="d"))
    yield Table(
        "The status of each toy's fits, and whether they had warnings.", columns, name="toys"
    )
