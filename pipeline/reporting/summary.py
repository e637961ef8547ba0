"""Stored results as tables of text, for the terminal and the report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from argand.datasets.exports import rounded
from argand.datasets.roles import is_headline
from argand.datasets.spin_density import ANY_TPRIME, FLAT_DIRECTION, OK, PENDING, VETOED
from argand.errors import ArgandError

TOTALS = {
    "envelope": ("envelope_low", "envelope_high"),
    "rms": ("mean", "rms"),
    "quadrature": ("quadrature",),
}
_RIVAL = 9  # in −2 ln L: a minimum this close to the best is worth a look


@dataclass(frozen=True)
class Section:
    """A titled table, with remarks below it."""

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    notes: Sequence[str] = ()


def cell_name(mass: float, tprime: float) -> str:
    return f"m = {mass:.4g} GeV" + f", t' = {tprime:.4g} GeV²" * bool(tprime != np.mean(ANY_TPRIME))


def unverified(label: str | None) -> list[str]:
    return [f"Unverified inputs: {label}"] if label else []


def usable_statuses(waves: xr.Dataset) -> list[str]:
    """Moments are known even where the amplitudes are not."""
    return [OK, *[FLAT_DIRECTION] * ("moment" in waves.dims)]


def is_usable(waves: xr.Dataset) -> bool:
    """Whether stage 2 has anything to fit."""
    return bool(np.isin(waves["status"].values, usable_statuses(waves)).any())


def describe_parameters(parameters: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} {'≈' if p.free else '='} {p.start:g}" for key, p in parameters.items())


def failures(result: xr.Dataset) -> list[str]:
    """A line for each cell, or for the one fit, whose status is a failure."""
    status, message = result["status"].values, result["message"].values
    if not status.ndim:
        return [] if status == OK else [f"{status}. {message}"]
    tprime, mass = result["tprime"].values, result["mass"].values
    return [
        f"{cell_name(mass[m], tprime[t])}: {status[t, m]}. {message[t, m]}"
        for t, m in np.argwhere(~np.isin(status, [PENDING, VETOED, *usable_statuses(result)]))
    ]


def _count_contested(waves: xr.Dataset) -> int:
    """The good cells whose second minimum is close to the best, and is no equal solution."""
    if waves.sizes["minimum"] < 2:
        return 0
    nll = waves["minimum_nll"].values
    close = 2 * (nll[..., 1] - nll[..., 0]) < _RIVAL * np.asarray(waves.get("weight_unit", 1.0))
    return int((close & (waves["status"].values == OK) & (waves["solutions"].values == 1)).sum())


def cells_section(waves: xr.Dataset) -> Section:
    """A map of the cells, and how many have each status."""
    status, mass = waves["status"].values, waves["mass"].values
    rows = [
        [
            f"{tprime:.4g}" if tprime != np.mean(ANY_TPRIME) else "any",
            "".join({OK: "#", PENDING: ".", VETOED: "v"}.get(x, "x") for x in row),
        ]
        for tprime, row in zip(waves["tprime"].values, status, strict=True)
    ]
    counts = ", ".join(f"{n} {name}" for name, n in Counter(status.ravel().tolist()).most_common())
    notes = [f"Warning: {line}" for line in waves.attrs.get("warnings", [])]
    if lonely := int(((waves["starts_at_best"].values == 1) & (status == OK)).sum()):
        notes.append(
            f"In {lonely} cells only one start found the best minimum. Raise stage1.starts."
        )
    if contested := _count_contested(waves):
        notes.append(
            f"In {contested} cells another minimum lies less than {_RIVAL} above the best in "
            "−2 ln L. The errors do not cover it: see argand.plot.local_minima."
        )
    if cushioned := int((waves["intensity_floor"].values > 0).sum()):
        notes.append(
            f"{cushioned} cells keep the cushion against negative weights; see intensity_floor."
        )
    if (flat := int((status == FLAT_DIRECTION).sum())) and "moment" in waves.dims:
        notes.append(
            f"Warning: {flat} cells have a flat direction (x). The data fix their moments, but "
            "not their amplitudes. If there are many, lower the rank or drop waves."
        )
    if ambiguous := int((waves["solutions"].values > 1).sum()):
        notes.append(
            f"{ambiguous} cells have up to {waves['solutions'].values.max()} solutions of equal "
            "likelihood. Their moments are unique, but rho is any one of them: see select_branch."
        )
    header = ["t'", f"m = {mass[0]:.4g} to {mass[-1]:.4g} GeV  (# ok, . pending, x failed)"]
    return Section(f"Stage 1: {status.size} cells: {counts}", header, rows, notes)


def fit_section(fit: xr.Dataset, truth: Mapping[str, float], stage: int = 2) -> Section:
    """The resonance parameters, beside the truth if the data are simulated."""
    rows = []
    columns = (fit[x].values[is_headline(fit)] for x in ("parameter", "value", "error"))
    for name, value, error in zip(*columns, strict=True):
        row = [name, *rounded(value, error)]
        if name in truth:
            row += [
                rounded(truth[name], error)[0],
                f"{(value - truth[name]) / error:+.1f}" if error > 0 else "",
            ]
        rows.append(row)
    header = [
        "parameter [GeV, degrees]",
        "fitted",
        "error",
        *(["true (simulated)", "pull"] if truth else []),
    ]
    quality = f"χ² = {float(fit['chi2']):.1f} for {int(fit['ndf'])} degrees of freedom"
    if fit["ndf"] <= 0:
        quality = f"with too few {'events' if stage == 1 else 'points'} for a χ²"
    title = f"Stage {stage}: {fit['status'].item()}, {quality}"
    found = f"{int(fit['starts_at_best'])} of {fit.sizes['start']} starts found this minimum."
    method = "the Hessian" if fit.attrs["error_method"] == "hessian" else "resampling"
    errors = f"Errors are statistical, from {method}."
    return Section(title, header, rows, [f"{found} {errors}", *fit.attrs["warnings"]])


def fractions_section(result: xr.Dataset) -> Section:
    """Fit fractions in per cent, with their errors if they are fitted."""

    def entry(name: str, i: int, factor: int = 1) -> str:
        value = 100 * factor * result[name].values[i]
        if f"{name}_error" not in result:
            return f"{value:.4g}"
        return " ± ".join(rounded(value, 100 * factor * result[f"{name}_error"].values[i]))

    single, counts = "fit_fraction_per_combination", result["combinations"].values
    rows = [
        [name, entry("fit_fraction", i), entry(single, i), entry(single, i, counts[i])]
        for i, name in enumerate(result["component"].values)
    ]
    for mode in dict.fromkeys(result["mode"].values):
        own = result["mode"].values == mode
        sums = result["fit_fraction"].values @ own, result[single].values @ (counts * own)
        rows.append([f"{mode} sum".strip(), f"{100 * sums[0]:.4g}", "", f"{100 * sums[1]:.4g}"])
    if counts.max() == 1:
        return Section("Fit fractions [%]", ["component", "fraction"], [row[:2] for row in rows])
    header = ["component", "symmetrised", "one combination", "all combinations"]
    return Section("Fit fractions [%]", header, rows)


def _listing(result: xr.Dataset, name: str, title: str, factor: float = 1.0) -> list[Section]:
    """A variable of one dimension, with its errors if it has any; nothing if it is absent."""
    if name not in result:
        return []
    dim, values = result[name].dims[0], factor * result[name].values
    if f"{name}_error" in result:
        columns = list(map(rounded, values, factor * result[f"{name}_error"].values))
    else:
        columns = [(f"{value:.4g}",) for value in values]  # type: ignore[misc]
    rows = [[label, *entries] for label, entries in zip(result[dim].values, columns, strict=True)]
    return [Section(title, [str(dim), "value", "error"][: len(rows[0])], rows)]


def _predicted_sections(result: xr.Dataset) -> list[Section]:
    conventions = result.attrs.get("conventions")
    return [
        *([fractions_section(result)] if "fit_fraction" in result else []),
        *_listing(result, "coherence", "Coherence (phases in degrees)"),
        *_listing(result, "branching_fraction", "Branching fractions [%]", 100),
        *([Section("Conventions", notes=conventions)] if conventions else []),
    ]


def _minima_section(result: xr.Dataset) -> Section:
    part = result.isel(minimum=slice(5))
    nll = part["minimum_nll"].values / float(result.get("weight_unit", 1.0))
    rows = [
        ["Δ(−2 ln L)", *(f"{2 * x:.1f}" for x in nll - nll[0])],
        ["starts", *part["minimum_starts"].values],
    ]
    for name, fractions in zip(
        part["component"].values, part["minimum_fit_fraction"].values.T, strict=True
    ):
        rows.append([f"{name} [%]", *(f"{100 * x:.1f}" for x in fractions)])
    return Section("The lowest minima", ["", *map(str, range(1, len(rows[0])))], rows)


def _model_study_sections(group: str, result: xr.Dataset) -> list[Section]:
    notes = result.attrs["warnings"]
    if group == "moments":
        (section,) = _listing(result, "corrected_yield", "Efficiency-corrected yield")
        return [
            replace(section, notes=["The moments are stored, and drawn in the report.", *notes])
        ]
    if group == "spin_scan":
        columns = zip(*(result[x].values for x in ("hypothesis", "delta", "flags")), strict=True)
        rows = [[spin, f"{delta:.1f}", flags] for spin, delta, flags in columns]
        return [
            Section(
                f"Spin of {result['component'].item()}",
                ["spin", "Δ(−2 ln L)", "flags"],
                rows,
                notes,
            )
        ]
    rows = [
        [
            name,
            f"{gain:.1f}" if np.isfinite(gain) else "–",
            f"dropped in step {step}" if step else "kept",
        ]
        for name, gain, step in zip(
            *(result[x].values for x in ("component", "gain", "step")), strict=True
        )
    ]
    title = (
        f"Model building: the summed interference is {100 * float(result['interference']):.1f} %"
    )
    remedy = ["To fit this model, remove the dropped components from the config."] * (
        not result["kept"].all()
    )
    return [Section(title, ["component", "gain in −2 ln L", "verdict"], rows, [*notes, *remedy])]


def _stage1_sections(result: xr.Dataset, truth: Mapping[str, float]) -> list[Section]:
    if "tprime" in result.coords:
        return [cells_section(result)]
    sections = [fit_section(result, truth, 1), *_predicted_sections(result)]
    if result.sizes["minimum"] > 1:
        sections.append(_minima_section(result))
    if result.sizes["detector_parameter"]:
        columns = (result[f"detector_{x}"].values for x in ("parameter", "value", "error"))
        rows = [[name, *rounded(*pair)] for name, *pair in zip(*columns, strict=True)]
        sections.append(
            Section("Fitted to their own samples", ["parameter", "fitted", "error"], rows)
        )
    return sections


def _derived_sections(fit: xr.Dataset) -> list[Section]:
    sections = []
    for dim, name, title in (
        ("term", "slope", "Slopes in t' [1/GeV²]"),
        ("ratio", "branching_ratio", "Ratios of yields"),
    ):
        columns = zip(fit[dim].values, fit[name].values, fit[f"{name}_error"].values, strict=True)
        if rows := [[label, *rounded(x, error)] for label, x, error in columns if np.isfinite(x)]:
            sections.append(Section(title, ["component", "value", "error"], rows))
    return sections


def _study_section(group: str, result: xr.Dataset, *, full: bool) -> Section:
    """Couplings, knots and nonresonant terms are left to the store, unless the table is `full`."""
    table = result if full and group != "bootstrap" else result.isel(parameter=is_headline(result))
    if group == "bootstrap":
        table, title = (
            table.isel(parameter=table["fit_error"].values != 0),
            f"Bootstrap: {result.sizes['replica']} replicas",
        )
        errors, columns = (
            table["fit_error"].values,
            {"bootstrap error": table["error"].values, "bias": table["bias"].values},
        )
    else:
        total = result.attrs["config"]["systematics"]["total"]
        errors, title = table["error"].values, "Systematic shifts"
        columns = dict(zip(table["variant"].values, table["shift"].values, strict=True))
        columns |= {f"({name.replace('_', ' ')})": table[name].values for name in TOTALS[total]}
    rows = [
        [
            name,
            *rounded(table["value"].values[i], errors[i]),
            *(rounded(x[i], errors[i])[0] if np.isfinite(x[i]) else "–" for x in columns.values()),
        ]
        for i, name in enumerate(table["parameter"].values)
    ]
    notes = ["The spread of each cell's intensities is stored, and exported, as intensity_error."]
    notes = notes * ("intensity_error" in result) + result.attrs["warnings"]
    return Section(title, ["parameter", "fitted", "error", *columns], rows, notes)


def group_sections(
    group: str, result: xr.Dataset, truth: Mapping[str, float], *, full: bool = False
) -> list[Section]:
    """The tables of one group of the store. The report asks for the `full` set."""
    if group == "stage1":
        sections = _stage1_sections(result, truth)
    elif group == "stage2":
        sections = [fit_section(result, truth), *_predicted_sections(result)]
        sections += _derived_sections(result) if full and "term" in result.coords else []
    elif group in ("bootstrap", "systematics"):
        sections = [_study_section(group, result, full=full)]
    else:
        sections = _model_study_sections(group, result)
    label = None if full else result.attrs.get("config", {}).get("unverified")
    return [*sections, *map(Section, unverified(label))]


def result_sections(result: xr.Dataset) -> list[Section]:
    """The tables and the failures of any result, whose kind is read off its variables."""
    if "status" not in result:
        if not (sections := _predicted_sections(result)):
            raise ArgandError("Give a whole result of a fit, a study or a prediction.")
        return [*sections, *map(Section, unverified(result.attrs.get("unverified")))]
    marks = {
        "start_chi2": "stage2",
        "replica_value": "bootstrap",
        "shift": "systematics",
        "corrected_yield": "moments",
        "gain": "model_building",
        "delta": "spin_scan",
    }
    group = next((group for name, group in marks.items() if name in result), "stage1")
    failed = failures(result)
    return [*group_sections(group, result, {}), *[Section("Failed", notes=failed)] * bool(failed)]


def prediction_json(result: xr.Dataset) -> dict[str, Any]:
    """Fractions as parts of 1."""
    found = dict(result.attrs)
    for key, name in (("coherence", "coherence"), ("branching_fractions", "branching_fraction")):
        if name in result:
            labels = result[result[name].dims[0]].values
            found[key] = dict(zip(labels, result[name].values.tolist(), strict=True))
    if "fit_fraction" not in result:
        return found
    names, single = list(result["component"].values), result["fit_fraction_per_combination"]
    forms = {
        "symmetrised": result["fit_fraction"],
        "per_combination": single,
        "all_combinations": single * result["combinations"],
    }
    matrix = result["interference_fraction"].values
    return found | {
        "fit_fractions": {
            form: dict(zip(names, x.values.tolist(), strict=True)) for form, x in forms.items()
        },
        "interference_fractions": {
            a: dict(zip(names[i + 1 :], matrix[i, i + 1 :].tolist(), strict=True))
            for i, a in enumerate(names[:-1])
        },
    }
