"""Which stored results were made by an earlier release with a bug that affects them.

A fault is a phrase that says what that release got wrong. `argand.datasets.revisions` finds the
faults that a result shows by itself, and this module those that need the config or its files.
"""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import xarray as xr

from argand.analyses.kind import kind
from argand.config.load import Analysis
from argand.config.settings import settings_of
from argand.config.variants import variant_analysis
from argand.datasets.amplitude_table import former_table_misreadings
from argand.datasets.revisions import is_current, outdated_warning, with_faults
from argand.datasets.store import group_attributes, open_group, require_whole
from argand.datasets.store_records import is_store
from argand.errors import ArgandError, DataError


def _event_faults(analysis: Analysis) -> list[str]:
    """How the first release misread those event files of the analysis that are still there."""
    with suppress(ArgandError):  # the config may have changed since
        return kind(analysis).misreadings()
    return []


def _input_paths(analysis: Analysis) -> list[Path]:
    """The stores and tables that stage 2, or any of its channels, names as its whole input."""
    stage2 = analysis.config.stage2
    tables = [stage2, *getattr(stage2, "channels", {}).values()] if stage2 else []
    return [analysis.resolve(table.input) for table in tables if isinstance(table.input, str)]


def _own_faults(analysis: Analysis) -> list[str]:
    """How the first release misread what the analysis starts from: its events, or a table."""
    if analysis.config.fits_events:
        return _event_faults(analysis)
    tables = [path for path in _input_paths(analysis) if path.is_file()]
    return [fault for path in tables for fault in former_table_misreadings(path)]


def stored_stage1_faults(analysis: Analysis, store: Path) -> list[str]:
    """The faults of the stage 1 in this `store`, which need not be the analysis's own."""
    attributes = group_attributes(store, "stage1")
    if attributes is None:
        return []
    waves = xr.Dataset(attrs=attributes)
    if is_current(waves):  # then the attributes tell all, and opening the arrays is slow
        require_whole(store, "stage1")
        return faults_of(waves)
    waves = open_group(store, "stage1")
    if store == analysis.output:
        waves = with_outdated_warning(analysis, "stage1", waves)
    return faults_of(waves)


def _stage1_faults(analysis: Analysis) -> list[str]:
    """The faults of the stage 1 that the later groups rest on, which may lie in another store."""
    paths = [analysis.output] if analysis.config.fits_events else _input_paths(analysis)
    stores = [path for path in paths if (path / "zarr.json").exists()]
    return [fault for store in stores for fault in stored_stage1_faults(analysis, store)]


def _degeneracy_faults(analysis: Analysis, waves: xr.Dataset) -> list[str]:
    """The fault of a Dalitz fit that passed as good, though no data can fix its model.

    This can be told only while the config still has that model.
    """
    if "projection_data" not in waves or waves["status"] != "ok":
        return []
    tables = {"reaction", "components", "modes"}
    stored = {key: x for key, x in waves.attrs["settings"].items() if key in tables}
    if stored != settings_of(analysis.config, include=tables):
        return []
    from argand.analyses.dalitz.stage1 import amplitude_model_degeneracy

    with suppress(ArgandError):
        if amplitude_model_degeneracy(analysis):
            return ["couplings that no data can fix were given errors"]
    return []


def _anchor_faults(analysis: Analysis, fit: xr.Dataset) -> list[str]:
    """The fault of a stage 2 whose χ² took stage 1's anchored covariance to second order."""
    if fit.attrs.get("chi2_form") not in ("lambda", "2x2"):
        return []
    source = fit.attrs["config"]["stage2"].get("input")
    if source and not is_store(analysis.resolve(source)):
        return []
    return [f'the "{fit.attrs["chi2_form"]}" χ² depended on the order of stage1.waves']


def _table_order(config: Mapping[str, Any], group: str) -> list[list[str]]:
    """The order of the tables that decide where each value of a stage's fit lies."""
    if group == "stage1":
        return [list(config.get(key, {})) for key in ("components", "modes", "samples")]
    return [list(config.get("stage2", {}).get(key, {})) for key in ("resonances", "waves")]


def _order_faults(analysis: Analysis, group: str, study: xr.Dataset) -> list[str]:
    """The fault of a study that took a fit's values in another order than the stored one."""
    stages = ["stage1"] if study.attrs["config"]["reaction"]["type"] == "dalitz" else []
    if group == "bootstrap":
        stages.append("stage2")
    for stage in stages:
        stored = group_attributes(analysis.output, stage)
        if not stored:
            continue
        of_study = _table_order(study.attrs["config"], stage)
        of_fit = _table_order(stored["config"], stage)
        same_names = [sorted(names) for names in of_study] == [sorted(names) for names in of_fit]
        if same_names and of_study != of_fit:
            return ["stored values were taken by their place, though tables had been swapped"]
    return []


def _stage2_faults(analysis: Analysis) -> list[str]:
    """The faults of the stored stage 2, which the bootstrap and the variants rest on."""
    stored = group_attributes(analysis.output, "stage2")
    if stored is None or "revision" in stored:
        return []
    return faults_of(
        with_outdated_warning(analysis, "stage2", open_group(analysis.output, "stage2"))
    )


def faults_of(result: xr.Dataset | None) -> list[str]:
    """The faults that are noted in a result's attributes; none if there is no result."""
    return [] if result is None else result.attrs.get("outdated", [])


def with_outdated_warning(analysis: Analysis, group: str, result: xr.Dataset) -> xr.Dataset:
    """The stored group, with a warning if it or its input was made before a correction."""
    faults = []
    if not is_current(result):
        faults += _own_faults(analysis)
        faults += _degeneracy_faults(analysis, result) + _anchor_faults(analysis, result)
        if group in ("bootstrap", "moments", "model_building"):
            faults += _order_faults(analysis, group, result)
        if group in ("bootstrap", "systematics"):
            faults += _stage2_faults(analysis)
        if group == "systematics":
            for name in analysis.config.variants:
                faults += _own_faults(variant_analysis(analysis, name))
    if group not in ("stage1", "spin_scan"):
        faults += _stage1_faults(analysis)
    return with_faults(result, faults)


def warn_if_outdated(analysis: Analysis, group: str, result: xr.Dataset) -> xr.Dataset:
    """The stored group with any warning that it is outdated, which also goes to the log."""
    result = with_outdated_warning(analysis, group, result)
    if faults := faults_of(result):
        message = outdated_warning(faults)
        logging.getLogger("argand").warning("%s: %s: %s", analysis.output, group, message)
    return result


def require_current(analysis: Analysis, *nominal: xr.Dataset | None) -> None:
    """Refuse to compare new fits with results that were made before a correction."""
    for result in nominal:
        if faults := faults_of(result):
            raise DataError(
                f"{analysis.output}: no study can build on the nominal fit. "
                + outdated_warning(faults)
            )
