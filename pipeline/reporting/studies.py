"""The tables of the studies: those to show, and those to export."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.datasets.result_table import Labels, Numbers, Table
from argand.datasets.roles import is_headline
from argand.reporting.variables import PER_CENT, exported, exported_moments, listed

# The stored variables of each choice of ``systematics.total``.
_TOTALS = {
    "envelope": ("envelope_low", "envelope_high"),
    "rms": ("mean", "rms"),
    "quadrature": ("quadrature",),
}


def _beside_fit(
    title: str,
    study: xr.Dataset,
    errors: Floats,
    others: Iterable[tuple[str, Floats]],
    notes: Sequence[str],
) -> Table:
    """The nominal values with their `errors`, and further columns with as many digits."""
    columns: list[Labels | Numbers] = [
        Labels("parameter", study["parameter"].values),
        Numbers("fitted", study["value"].values, errors, error_header="error"),
    ]
    columns += [Numbers(header, values, rounded_like=errors) for header, values in others]
    return Table(title, columns, notes)


def _bootstrap_table(study: xr.Dataset) -> Table:
    """The spread and the bias of the headline parameters that float."""
    study = study.isel(parameter=is_headline(study) & (study["fit_error"].values != 0))
    notes = []
    if "intensity_error" in study:
        notes.append(
            "The spread of each cell's intensities is stored, and exported, as intensity_error."
        )
    notes += study.attrs["warnings"]
    others = [("bootstrap error", study["error"].values), ("bias", study["bias"].values)]
    title = f"Bootstrap: {study.sizes['replica']} replicas"
    return _beside_fit(title, study, study["fit_error"].values, others, notes)


def _shifts_table(study: xr.Dataset, *, full: bool) -> Table:
    """Each variant's shifts and their total; unless it is `full`, of the headline parameters."""
    if not full:
        study = study.isel(parameter=is_headline(study))
    others = list(zip(study["variant"].values, study["shift"].values, strict=True))
    for name in _TOTALS[study.attrs["config"]["systematics"]["total"]]:
        others.append((f"({name.replace('_', ' ')})", study[name].values))
    return _beside_fit(
        "Systematic shifts", study, study["error"].values, others, study.attrs["warnings"]
    )


def variants_table(study: xr.Dataset) -> list[Table]:
    """How well the nominal model and each variant fit; nothing if an earlier release stored it."""
    if "variant_chi2" not in study:
        return []

    def column(header: str, key: str, style: str) -> Numbers:
        values = np.append(study[f"nominal_{key}"].values, study[f"variant_{key}"].values)
        return Numbers(header, values, style=style)

    columns: list[Labels | Numbers] = [
        Labels("variant", ["(nominal)", *study["variant"].values]),
        Labels("status", ["ok", *study["variant_status"].values]),
        column("chi2", "chi2", ".1f"),
        column("ndf", "ndf", ".0f"),
    ]
    if np.isfinite(study["nominal_nll"]):
        columns.append(column("-ln L", "nll", ".2f"))
    return [Table("The fits of the variants", columns, name="systematic_fits")]


def _yield_table(study: xr.Dataset) -> Table:
    """The table of each sample's efficiency-corrected yield."""
    (table,) = listed(study, "corrected_yield", "Efficiency-corrected yield")
    notes = ["The moments are stored, and drawn in the report.", *study.attrs["warnings"]]
    return replace(table, notes=notes)


def _spin_table(study: xr.Dataset) -> Table:
    """The table of Δ(−2 ln L) for each spin of the scanned component."""
    columns: list[Labels | Numbers] = [
        Labels("spin", study["hypothesis"].values),
        Numbers("Δ(−2 ln L)", study["delta"].values, style=".1f"),
        Labels("flags", study["flags"].values),
    ]
    return Table(f"Spin of {study['component'].item()}", columns, study.attrs["warnings"])


def _building_table(study: xr.Dataset) -> Table:
    """The table of each component's gain in −2 ln L, and of whether it was kept."""
    verdicts = [f"dropped in step {step}" if step else "kept" for step in study["step"].values]
    columns: list[Labels | Numbers] = [
        Labels("component", study["component"].values),
        Numbers("gain in −2 ln L", study["gain"].values, style=".1f"),
        Labels("verdict", verdicts),
    ]
    notes = list(study.attrs["warnings"])
    if not study["kept"].all():
        notes.append("To fit this model, remove the dropped components from the config.")
    per_cent = PER_CENT * float(study["interference"])
    return Table(f"Model building: the summed interference is {per_cent:.1f} %", columns, notes)


def profile_table(profile: xr.Dataset) -> Table:
    """The MINOS interval of `argand.profile`, over its scan."""
    value = float(profile["value"])
    error = float(profile["error"])
    lower = float(profile["lower"])
    upper = float(profile["upper"])
    title = (
        f"{profile['parameter'].item()} = {value:.6g} {upper:+.3g} {lower:+.3g} (MINOS), "
        f"± {error:.3g} (Hessian)"
    )
    columns = [
        Numbers("value", profile["scan"].values, style=".6g"),
        Numbers("Δχ²", profile["delta_chi2"].values, style=".2f"),
    ]
    return Table(title, columns, profile.attrs.get("warnings", []))


def shown(group: str, study: xr.Dataset, *, full: bool) -> Table:
    """The table that the commands show of a stored study. The report asks for the `full` one."""
    if group == "bootstrap":
        return _bootstrap_table(study)
    if group == "systematics":
        return _shifts_table(study, full=full)
    if group == "moments":
        return _yield_table(study)
    if group == "spin_scan":
        return _spin_table(study)
    return _building_table(study)


def to_export(group: str, study: xr.Dataset) -> Iterator[Table]:
    """The tables that ``argand export`` writes of a stored study."""
    if group == "bootstrap":
        title = "Nominal values, with the spread of the replicas as errors."
        yield exported("bootstrap", title, study, "value")
        if "intensity_error" in study:
            title = "The spread of the replicas' intensities, in events."
            yield exported("bootstrap_intensities", title, study, "intensity_error")
    elif group == "systematics":
        yield exported("systematic_shifts", "Each variant minus the nominal fit.", study, "shift")
        remarks = " ".join(study.attrs["warnings"])
        for table in variants_table(study):
            yield replace(table, title=f"{table.title}. {remarks}".strip())
        totals = chain.from_iterable(_TOTALS.values())
        yield exported("systematic_totals", "Totals over the variants.", study, "value", *totals)
    elif group == "moments":
        yield exported_moments("legendre_moments", study)
        title = " ".join(["In events.", *study.attrs["warnings"]])
        yield exported("corrected_yield", title, study, "corrected_yield")
    elif group == "spin_scan":
        title = f"-2 ln L above the best, for {study['component'].item()}."
        yield exported("spin_scan", title, study, "delta")
    else:
        title = "Gain in -2 ln L, and the step of removal."
        yield exported("model_building", title, study, "gain", "step")
