"""Which tables belong to each group of a store, and the caveats that go with all of them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import xarray as xr

from argand.analyses.corrections import faults_of
from argand.datasets.acceptance import NOT_CORRECTED, is_corrected
from argand.datasets.result_table import Table
from argand.datasets.revisions import outdated_warning
from argand.datasets.statuses import failures, unverified
from argand.errors import ArgandError
from argand.reporting import comparison, refit, selection, stage1, stage2, studies, toys
from argand.reporting.fits import Truth, prediction_tables
from argand.stage1_massindep.summaries import is_blinded

_EXPORT_ORDER = (
    "selection",
    "stage1",
    "moments",
    "model_building",
    "spin_scan",
    "stage2",
    "refit",
    "systematics",
    "comparison",
    "bootstrap",
    "toys",
)
# A variable that only this group has. A result with none of them is a stage 1.
_GROUP_OF_VARIABLE = {
    "selected": "selection",
    "stage2_value": "refit",
    "significance": "comparison",
    "toy_value": "toys",
    "start_chi2": "stage2",
    "replica_value": "bootstrap",
    "shift": "systematics",
    "corrected_yield": "moments",
    "gain": "model_building",
    "delta": "spin_scan",
}


def _unverified_tables(label: str | None) -> list[Table]:
    return [Table(line) for line in unverified(label)]


def group_tables(
    group: str, result: xr.Dataset, truth: Truth, *, full: bool = False
) -> list[Table]:
    """The tables of a group. The report, which has its own caveats, takes the `full` set."""
    if group == "stage1":
        tables = stage1.shown(result, truth)
    elif group == "stage2":
        tables = stage2.shown(result, truth, full=full)
    elif group == "systematics":
        tables = [*studies.variants_table(result), studies.shown(group, result, full=full)]
    elif group == "selection":
        tables = selection.shown(result)
    elif group == "refit":
        tables = refit.shown(result, truth)
    elif group == "comparison":
        tables = comparison.shown(result, full=full)
    elif group == "toys":
        tables = toys.shown(result, full=full)
    else:
        tables = [studies.shown(group, result, full=full)]
    if not full:
        tables += _unverified_tables(result.attrs.get("config", {}).get("unverified"))
    return tables


def _group_of(result: xr.Dataset) -> str:
    """The name of the group that a result comes from, as its variables tell."""
    for variable, group in _GROUP_OF_VARIABLE.items():
        if variable in result:
            return group
    return "stage1"


def result_tables(result: xr.Dataset) -> list[Table]:
    """The tables and the failures of any result or prediction."""
    if "status" not in result:
        tables = prediction_tables(result)
        if not tables:
            raise ArgandError("Give a whole result of a fit, a study or a prediction.")
        return tables + _unverified_tables(result.attrs.get("unverified"))
    tables = group_tables(_group_of(result), result, {})
    failed = failures(result)
    if failed:
        tables.append(Table("Failed", notes=failed))
    return tables


def _caveats(results: Mapping[str, xr.Dataset]) -> dict[str, str]:
    """What holds for all tables of these results: each caveat in a few words, and as a sentence."""
    caveats = {}
    faults = [fault for result in results.values() for fault in faults_of(result)]
    if faults:
        sentence = outdated_warning(list(dict.fromkeys(faults)))
        caveats["may be wrong: made before a correction"] = sentence
    if not all(is_corrected(result) for result in results.values()):
        caveats["not acceptance-corrected"] = NOT_CORRECTED
    if any(is_blinded(result) for result in results.values()):
        caveats["blinded"] = "Blinded: CP asymmetries and differences have hidden offsets."
    return caveats


def _to_export(group: str, result: xr.Dataset) -> Iterator[Table]:
    if group == "stage1":
        return stage1.to_export(result)
    if group == "stage2":
        return stage2.to_export(result)
    if group == "selection":
        return selection.to_export(result)
    if group == "refit":
        return refit.to_export(result)
    if group == "comparison":
        return comparison.to_export(result)
    if group == "toys":
        return toys.to_export(result)
    return studies.to_export(group, result)


def exported_tables(results: Mapping[str, xr.Dataset], label: str | None) -> list[Table]:
    """The groups' tables that have any rows, each with all caveats and unverified inputs."""
    caveats = _caveats(results)
    tables = []
    for group in sorted(results, key=_EXPORT_ORDER.index):
        for table in _to_export(group, results[group]):
            if table.rows:
                missing = [sentence for sentence in caveats.values() if sentence not in table.title]
                title = " ".join([table.title, *missing, *unverified(label)])
                tables.append(replace(table, title=title, caveat="; ".join(caveats)))
    return tables
