"""The tables of any fit from many starts, and of what a model predicts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.datasets.exports import error_name
from argand.datasets.result_table import Labels, Numbers, Table
from argand.datasets.roles import is_headline
from argand.fitting.spread import pulls
from argand.reporting.variables import PER_CENT, exported, listed
from argand.stage1_massindep.summaries import (
    blinded_asymmetries,
    is_blinded,
    mode_sums,
    named_asymmetries,
    of_all_combinations,
)

Truth = Mapping[str, float]  # the simulated parameters by name; empty for measured events
_TITLES = {"stage1": "Stage 1", "stage2": "Stage 2", "refit": "Refit to the events"}


def _quality(fit: xr.Dataset) -> str:
    """The −ln L of a fit to events, and the χ² of any fit. That of events is a histogram's."""
    parts = [f"−ln L = {float(fit['nll']):.2f}"] if "nll" in fit else []
    if fit["ndf"] > 0:
        parts.append(f"χ² = {float(fit['chi2']):.1f} for {int(fit['ndf'])} degrees of freedom")
    elif "nll" in fit:
        parts.append("with too few events for a χ²")
    else:
        parts.append(f"χ² = {float(fit['chi2']):.1f}, with too few points for a goodness of fit")
    return ", ".join(parts)


def fit_table(fit: xr.Dataset, truth: Truth, group: str) -> Table:
    """The table of the main parameters, beside the truth if the data are simulated."""
    headline = is_headline(fit)
    if is_blinded(fit):  # beside a known truth, a value would show its hidden offset
        differences = fit["parameter"].values[fit["blinded"].values]
        truth = {name: value for name, value in truth.items() if name not in differences}
    names = fit["parameter"].values[headline]
    values = fit["value"].values[headline]
    errors = fit["error"].values[headline]
    columns: list[Labels | Numbers] = [
        Labels("parameter [GeV, degrees]", names),
        Numbers("fitted", values, errors, error_header="error"),
    ]
    if truth:
        true = np.array([truth.get(name, np.nan) for name in names], float)
        columns.append(Numbers("true (simulated)", true, rounded_like=errors, missing=""))
        columns.append(Numbers("pull", pulls(values, errors, true), style="+.1f", missing=""))
    method = "the Hessian" if fit.attrs["error_method"] == "hessian" else "resampling"
    if group == "refit":
        method += ", or with weights from the sandwich formula"
    search = (
        f"{int(fit['starts_at_best'])} of {fit.sizes['start']} starts found this minimum. "
        f"Errors are statistical, from {method}."
    )
    title = f"{_TITLES[group]}: {fit['status'].item()}, {_quality(fit)}"
    return Table(title, columns, [search, *fit.attrs["warnings"]])


def exported_parameters(fit: xr.Dataset, group: str) -> Iterator[Table]:
    """The tables of all parameters, and of the covariance of the free ones.

    After stage 1 the covariance is that of the main parameters alone, which `is_headline` selects.
    """
    remarks = [*fit.attrs["warnings"], *fit.attrs.get("conventions", [])]
    about = f"Status: {fit['status'].item()}. " + " ".join(remarks)
    title = f"Parameters in GeV and degrees, with statistical errors. {about}"
    yield exported(f"{group}_parameters", title, fit, "value")
    chosen = fit["free"].values
    if group != "stage1":
        chosen = chosen & is_headline(fit)
    names = list(fit["parameter"].values[chosen])
    if names:
        part = fit[["covariance"]].sel(parameter=names, parameter_b=names)
        title = f"Statistical covariance. {about}"
        yield exported(f"{group}_covariance", title, part, "covariance")


def _fractions_table(result: xr.Dataset) -> Table:
    """The fit fractions in per cent, with errors if they are fitted, and their sum in each mode."""
    sum_labels = [f"{mode} sum".strip() for mode in dict.fromkeys(result["mode"].values)]

    def column(
        header: str, name: str, *, all_combinations: bool = False, summed: bool = True
    ) -> Numbers:
        def read(variable: str) -> Floats:
            if all_combinations:
                return of_all_combinations(result, variable)
            return result[variable].values

        fractions = read(name)
        if summed:
            sums = list(mode_sums(result, fractions).values())
        else:
            sums = [np.nan for _ in sum_labels]
        errors = None
        if error_name(name) in result:
            no_errors = [None for _ in sums]
            errors = [*(PER_CENT * read(error_name(name))), *no_errors]
        return Numbers(header, PER_CENT * np.append(fractions, sums), errors, missing="")

    columns: list[Labels | Numbers] = [
        Labels("component", [*result["component"].values, *sum_labels])
    ]
    if result["combinations"].max() == 1:
        columns.append(column("fraction", "fit_fraction"))
    else:
        single = "fit_fraction_per_combination"
        columns.append(column("symmetrised", "fit_fraction"))
        columns.append(column("one combination", single, summed=False))
        columns.append(column("all combinations", single, all_combinations=True))
    return Table("Fit fractions [%]", columns)


def asymmetry_table(result: xr.Dataset, factor: float = 1.0) -> Table:
    """The CP asymmetry of each component that may have one, and the overall one, times `factor`."""
    differs = result["cp_differs"].values
    modes = result["cp_mode"].values if "cp_mode" in result.coords else [""]
    names = [*result["component"].values[differs], *(f"{mode} overall".strip() for mode in modes)]
    values, errors = factor * np.array(list(named_asymmetries(result).values())).T
    has_errors = "cp_asymmetry_error" in result
    columns: list[Labels | Numbers] = [
        Labels("component", names),
        Numbers("cp_asymmetry", values, errors if has_errors else None),
    ]
    if is_blinded(result):
        hidden = blinded_asymmetries(result)
        columns.append(
            Labels("remark", ["blinded by a hidden offset" if x else "" for x in hidden])
        )
    note = "(Γ₋ − Γ₊)/(Γ₋ + Γ₊) over the whole plot, by the sign of cp.charge."
    return Table("CP asymmetries [%]", columns, [note])


def exported_fractions(result: xr.Dataset) -> Iterator[Table]:
    """The tables of a Dalitz fit's fractions, of their covariance, and of any CP asymmetries."""
    fractions = "fit_fraction", "fit_fraction_per_combination"
    yield exported("fit_fractions", "As parts of 1.", result, *fractions)
    if "fit_fraction_covariance" in result:
        title = "Statistical covariance of the fit fractions, as parts of 1."
        yield exported("fit_fraction_covariance", title, result, "fit_fraction_covariance")
    yield from exported_asymmetries(result, "cp_asymmetries")


def exported_asymmetries(result: xr.Dataset, name: str) -> Iterator[Table]:
    """The table of a result's CP asymmetries, if it has any."""
    if "cp_asymmetry" in result:
        title = "CP asymmetries (negative - positive)/(sum) over the whole plot, as parts of 1."
        yield Table(title, asymmetry_table(result).columns, name=name)


def prediction_tables(result: xr.Dataset) -> list[Table]:
    """The fractions, asymmetries and coherence of a result, as far as it has them."""
    tables = []
    if "fit_fraction" in result:
        tables.append(_fractions_table(result))
    if "cp_asymmetry" in result:
        tables.append(asymmetry_table(result, PER_CENT))
    tables += listed(result, "coherence", "Coherence (phases in degrees)")
    tables += listed(result, "branching_fraction", "Branching fractions [%]", PER_CENT)
    if result.attrs.get("conventions"):
        tables.append(Table("Conventions", notes=result.attrs["conventions"]))
    return tables


def prediction_json(result: xr.Dataset) -> dict[str, Any]:
    """A prediction as plain data, with fractions as parts of 1."""
    content = dict(result.attrs)
    for key, name in (("coherence", "coherence"), ("branching_fractions", "branching_fraction")):
        if name in result:
            (dim,) = result[name].dims
            content[key] = dict(zip(result[dim].values, result[name].values.tolist(), strict=True))
    if "fit_fraction" not in result:
        return content
    names = list(result["component"].values)
    forms = {
        "symmetrised": result["fit_fraction"].values,
        "per_combination": result["fit_fraction_per_combination"].values,
        "all_combinations": of_all_combinations(result, "fit_fraction_per_combination"),
    }
    content["fit_fractions"] = {
        form: dict(zip(names, fractions.tolist(), strict=True)) for form, fractions in forms.items()
    }
    if "cp_asymmetry" in result:
        content["cp_asymmetries"] = {name: x for name, (x, _) in named_asymmetries(result).items()}
    matrix = result["interference_fraction"].values
    content["interference_fractions"] = {
        name: dict(zip(names[i + 1 :], matrix[i, i + 1 :].tolist(), strict=True))
        for i, name in enumerate(names[:-1])
    }
    return content
