"""The tables of stage 2: those to show, and those to export."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from argand.datasets.exports import error_name
from argand.datasets.result_table import Labels, Numbers, Table
from argand.reporting.fits import Truth, exported_parameters, fit_table, prediction_tables
from argand.reporting.variables import exported


def _finite_entries(fit: xr.Dataset, name: str, title: str) -> list[Table]:
    """The table of the finite entries of a derived variable; none if it has no such entry."""
    (dim,) = fit[name].dims
    known = np.isfinite(fit[name].values)
    if not known.any():
        return []
    values = Numbers("value", fit[name].values[known], fit[error_name(name)].values[known], "error")
    return [Table(title, [Labels("component", fit[dim].values[known]), values])]


def pole_tables(fit: xr.Dataset) -> list[Table]:
    """The table of the pole positions; none if no shape has one."""
    if "pole_mass" not in fit:
        return []
    columns: list[Labels | Numbers] = [Labels("resonance", fit["resonance"].values)]
    for header, name in (("M", "pole_mass"), ("Γ", "pole_width")):
        columns.append(Numbers(header, fit[name].values, fit[error_name(name)].values))
    lost = fit["resonance"].values[np.isnan(fit["pole_mass"].values)]
    notes = [f"No pole of {name} was found next to the physical axis." for name in lost]
    return [Table("Poles at √s = M − iΓ/2 [GeV]", columns, notes)]


def _channel_tables(fit: xr.Dataset) -> list[Table]:
    """The table of each channel's part of the χ²; none for a fit of one input."""
    if "channel" not in fit.dims:
        return []
    columns: list[Labels | Numbers] = [
        Labels("channel", fit["channel"].values),
        Numbers("points", fit["channel_points"].values, style="d"),
        Numbers("χ²", fit["channel_chi2"].values, style=".1f"),
    ]
    return [Table("Channels", columns)]


def shown(fit: xr.Dataset, truth: Truth, *, full: bool) -> list[Table]:
    """The tables that the commands show. The report asks for the `full` set."""
    tables = [fit_table(fit, truth, "stage2"), *prediction_tables(fit)]
    tables += [*pole_tables(fit), *_channel_tables(fit)]
    if full and "term" in fit.coords:
        tables += _finite_entries(fit, "slope", "Slopes in t' [1/GeV²]")
        tables += _finite_entries(fit, "branching_ratio", "Ratios of yields")
    return tables


def exported_poles(fit: xr.Dataset, name: str) -> Iterator[Table]:
    """The exported table of the pole positions, if any shape has one."""
    if "pole_mass" in fit:
        title = "Poles at sqrt(s) = pole_mass - i pole_width/2, in GeV, with statistical errors."
        yield exported(name, title, fit, "pole_mass", "pole_width")


def _exported_steps(fit: xr.Dataset) -> Table:
    """The fitted steps of the freed waves, beside the model."""
    t, m, step, rank = places = np.nonzero(np.nan_to_num(fit["step_amplitude"].values))
    columns: list[Labels | Numbers] = []
    for axis, bins in (("tprime", t), ("mass", m)):
        columns += [Labels(x, fit[x].values[bins]) for x in (f"{axis}_low", f"{axis}_high")]
    columns += [Labels("step", fit["step"].values[step]), Labels("rank", rank)]
    measured, model = (fit[name].values[places] for name in ("step_amplitude", "step_model"))
    for i, (name, part) in enumerate((("re", np.real), ("im", np.imag))):
        variances = fit["step_covariance"].values[t, m, step, 2 * rank + i, 2 * rank + i]
        columns.append(Numbers(name, part(measured), np.sqrt(np.abs(variances))))
        columns.append(Numbers(f"model_{name}", part(model)))
    title = "Steps of the freed waves, with the zero modes of this fit. They are correlated."
    return Table(title, columns, name="steps")


def to_export(fit: xr.Dataset) -> Iterator[Table]:
    """The tables that ``argand export`` writes."""
    yield from exported_parameters(fit, "stage2")
    yield from exported_poles(fit, "poles")
    if "step" in fit.dims:
        yield _exported_steps(fit)
    if "channel" in fit.dims:
        title = "The fitted points of each channel, and their part of the chi^2."
        yield exported("channels", title, fit, "channel_points", "channel_chi2")
    if "branching_fraction" in fit:
        yield exported("branching_fractions", "As parts of 1.", fit, "branching_fraction")
    if "term" in fit.coords:
        title = "Events in the fit range, and coupling phases in degrees."
        yield exported("tprime_spectra", title, fit, "term_yield", "coupling_phase")
        yield exported("tprime_slopes", "b of t'^|M| exp(-b t'), in 1/GeV^2.", fit, "slope")
        title = "Ratios of yields, with no isospin correction."
        yield exported("branching_ratios", title, fit, "branching_ratio")
