"""What a report opens with: the verdict, and one row for each resonance or component."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Literal

import xarray as xr

from argand.datasets.result_table import Labels, Table, rounded
from argand.datasets.roles import roles_of
from argand.datasets.spin_density import OK, PENDING
from argand.datasets.statuses import failures
from argand.fitting.verdict import POOR_CHI2
from argand.reporting.fits import Truth
from argand.reporting.variables import PER_CENT

Results = Mapping[str, xr.Dataset]  # by the name of the group
STEPS = {
    "selection": "Selection of waves",
    "stage1": "Stage 1",
    "moments": "Legendre moments",
    "model_building": "Model building",
    "spin_scan": "Spin scan",
    "stage2": "Stage 2",
    "refit": "Refit to the events",
    "systematics": "Systematic studies",
    "comparison": "Tests of hypotheses",
    "bootstrap": "Bootstrap",
    "toys": "Toys",
}
_FITS = "stage1", "stage2", "refit"


@dataclass(frozen=True)
class Verdict:
    """One sentence on the whole analysis, and a line on each fit by the name of its step."""

    level: Literal["good", "doubtful", "failed"]
    sentence: str
    fits: Mapping[str, str]


def counted(number: int, noun: str) -> str:
    """A number with its noun, in the plural unless it is 1."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def _cells_line(waves: xr.Dataset) -> str:
    """The size of a binned stage 1, and how many of its cells have each status."""
    counts = Counter(waves["status"].values.ravel().tolist()).most_common()
    statuses = ", ".join(f"{n} {status.replace('_', ' ')}" for status, n in counts)
    cells = counted(waves["status"].size, "cell")
    return f"{counted(waves.sizes['wave'], 'wave')} in {cells}: {statuses}."


def _fit_line(fit: xr.Dataset) -> str:
    """The status of one fit, its χ², and how many starts agree on it."""
    status = fit["status"].item()
    parts = ["converged" if status == OK else status.replace("_", " ")]
    if fit["ndf"] > 0:
        parts.append(f"χ²/ndf = {float(fit['chi2']):.1f}/{int(fit['ndf'])}")
    starts = counted(fit.sizes["start"], "start")
    parts.append(f"{int(fit['starts_at_best'])} of {starts} found this minimum")
    return "; ".join(parts) + "."


def verdict(results: Results, warnings: Sequence[str], missing: Sequence[str] = ()) -> Verdict:
    """The verdict on the stored results. `missing` names the stages that are not stored yet."""
    fits = {}
    for group in _FITS:
        if group in missing:
            fits[STEPS[group]] = "not fitted yet."
        elif group in results:
            describe = _cells_line if results[group]["status"].ndim else _fit_line
            fits[STEPS[group]] = describe(results[group])
    failed = []
    for group, result in results.items():
        if lines := failures(result):
            where = f" in {counted(len(lines), 'cell')}" if result["status"].ndim else ""
            failed.append(f"{STEPS[group]} failed{where}.")
    if failed:
        return Verdict("failed", " ".join(failed), fits)
    if missing or any((result["status"] == PENDING).any() for result in results.values()):
        return Verdict("doubtful", "The analysis is not finished.", fits)
    if warnings:
        read = f"Read the {counted(len(warnings), 'warning')} before you quote a number."
        if any(POOR_CHI2 in result.attrs.get("warnings", []) for result in results.values()):
            return Verdict("doubtful", f"No fit failed, but a χ² is too high. {read}", fits)
        return Verdict("doubtful", f"No fit failed. {read}", fits)
    return Verdict("good", "No fit failed, and there are no warnings.", fits)


def _with_error(value: float, error: float) -> str:
    """A value with its error, or with the remark that it is fixed."""
    if not isfinite(value):
        return "–"
    shown, uncertainty = rounded(value, error)
    return f"{shown} (fixed)" if error == 0 else f"{shown} ± {uncertainty}"


def _shape_parameters(fit: xr.Dataset) -> dict[str, dict[str, tuple[float, float]]]:
    """The value and error of each parameter of a line shape, by its owner and its key."""
    shapes = fit[["value", "error"]].isel(parameter=roles_of(fit) == "shape")
    owners: dict[str, dict[str, tuple[float, float]]] = {}
    for name, value, error in zip(
        shapes["parameter"].values, shapes["value"].values, shapes["error"].values, strict=True
    ):
        owner, _, key = str(name).rpartition(".")
        owners.setdefault(owner, {})[key] = value, error
    return owners


def _shape_columns(fit: xr.Dataset, names: Sequence[str], truth: Truth) -> list[Labels]:
    """The mass, the width and any other floating parameters of each named line shape."""
    owners = _shape_parameters(fit)
    shapes = [owners.get(name, {}) for name in names]
    columns = []
    for key in ("mass", "width"):
        entries = [_with_error(*shape[key]) if key in shape else "" for shape in shapes]
        columns.append(Labels(f"{key} [GeV]", entries))
        true = [truth.get(f"{name}.{key}") for name in names]
        columns.append(Labels(f"true {key}", ["" if x is None else f"{x:.5g}" for x in true]))
    others = []
    for shape in shapes:
        floating = [key for key in shape if key not in ("mass", "width") and shape[key][1] != 0]
        others.append(", ".join(f"{key} = {_with_error(*shape[key])}" for key in floating))
    return [*columns, Labels("other parameters", others)]


def _entries(fit: xr.Dataset, variable: str, factor: float = 1.0) -> dict[str, str]:
    """Each value of a variable of one dimension with its error, by name; none if it is absent."""
    if variable not in fit:
        return {}
    (dim,) = fit[variable].dims
    values, errors = factor * fit[variable].values, factor * fit[f"{variable}_error"].values
    return dict(zip(fit[dim].values.tolist(), map(_with_error, values, errors), strict=True))


def _asymmetries(fit: xr.Dataset) -> dict[str, str]:
    """The CP asymmetry of each component in per cent. Of a blinded one, no number is given."""
    entries = _entries(fit, "cp_asymmetry", PER_CENT)
    for name in entries:
        own = fit.sel(component=name)
        if own.get("cp_blinded", False):
            entries[name] = "blinded"
        elif not own.get("cp_differs", True):
            entries[name] = "0 (fixed)"
    return entries


def _overall_asymmetries(fit: xr.Dataset) -> list[str]:
    """A sentence on the overall CP asymmetry of each mode; none for a fit without charges."""
    if "overall_cp_asymmetry" not in fit:
        return []
    sentences = []
    for mode in dict.fromkeys(fit["mode"].values.tolist()):
        own = fit.sel(cp_mode=mode) if mode else fit
        value, error = (PER_CENT * float(own[f"overall_cp_asymmetry{x}"]) for x in ("", "_error"))
        is_blinded = fit["cp_blinded"].values[fit["mode"].values == mode].any()
        shown = "blinded" if is_blinded else _with_error(value, error).replace("-", "−")
        sentences.append(f"Overall CP asymmetry{f' of {mode}' if mode else ''} [%]: {shown}.")
    return sentences


def _summary_table(
    title: str, fit: xr.Dataset, columns: Sequence[Labels], notes: Sequence[str] = ()
) -> Table:
    """The table of the columns that have any entry, with a note on how far its numbers hold."""
    note = "Errors are statistical."
    if fit["status"] != OK:
        note = f"This fit ended as {fit['status'].item()}. Do not quote these numbers."
    return Table(title, [column for column in columns if any(column.values)], [*notes, note])


def _component_table(fit: xr.Dataset, truth: Truth) -> Table:
    """A row for each component of a Dalitz fit."""
    names = fit["component"].values.tolist()
    fractions = _entries(fit, "fit_fraction", PER_CENT)
    asymmetries = _asymmetries(fit)
    # A component has one line shape in all modes, whose parameters are named without the mode.
    modes = fit["mode"].values.tolist()
    shapes = [name.removeprefix(f"{mode}/") for name, mode in zip(names, modes, strict=True)]
    kind = "symmetrised fit fraction" if fit["combinations"].max() > 1 else "fit fraction"
    columns = [
        Labels("component", names),
        Labels(f"{kind} [%]", [fractions[name] for name in names]),
        Labels("CP asymmetry [%]", [asymmetries.get(name, "") for name in names]),
        *_shape_columns(fit, shapes, truth),
    ]
    return _summary_table("Components of the Dalitz fit", fit, columns, _overall_asymmetries(fit))


def _resonance_table(fit: xr.Dataset, truth: Truth, origin: str) -> Table:
    """A row for each resonance of stage 2 or of its refit."""
    listed = fit.attrs.get("config", {}).get("stage2", {}).get("resonances", {})
    with_mass = [name for name, shape in _shape_parameters(fit).items() if "mass" in shape]
    names = list(dict.fromkeys([*with_mass, *listed]))
    columns = [Labels("resonance", names), *_shape_columns(fit, names, truth)]
    for key in ("mass", "width"):
        poles = _entries(fit, f"pole_{key}")
        columns.append(Labels(f"pole {key} [GeV]", [poles.get(name, "") for name in names]))
    return _summary_table(f"Resonances, from {origin}", fit, columns)


def summary_tables(results: Results, truth: Truth) -> list[Table]:
    """The components of a Dalitz fit, and the resonances. Those of a good refit take precedence."""
    tables = []
    if "stage1" in results and "fit_fraction" in results["stage1"]:
        tables.append(_component_table(results["stage1"], truth))
    if "refit" in results and results["refit"]["status"] == OK:
        tables.append(_resonance_table(results["refit"], truth, "the refit to the events"))
    elif "stage2" in results:
        tables.append(_resonance_table(results["stage2"], truth, "stage 2"))
    return [table for table in tables if table.rows]
