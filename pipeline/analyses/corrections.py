"""Which stored results of an analysis a later correction affects, given its files too."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import xarray as xr

from argand.analyses.kind import kind
from argand.config.load import Analysis
from argand.config.settings import settings_of
from argand.config.variants import variant_analysis
from argand.datasets.amplitude_table import former_table_misreadings
from argand.datasets.revisions import is_current, outdated_warning, with_faults
from argand.datasets.store import group_attributes, open_group
from argand.datasets.store_records import is_store
from argand.errors import ArgandError, DataError


def _event_faults(analysis: Analysis) -> list[str]:
    """How the first release misread those event files of the analysis that are still there."""
    with suppress(ArgandError):  # the config may have changed since
        return kind(analysis).misreadings()
    return []


def _own_faults(analysis: Analysis) -> list[str]:
    """How the first release misread what the analysis starts from: its events, or a table."""
    if analysis.config.fits_events:
        return _event_faults(analysis)
    stage2 = analysis.config.stage2
    if stage2 and analysis.resolve(stage2.input).is_file():
        return former_table_misreadings(analysis.resolve(stage2.input))
    return []


def _stage1_faults(analysis: Analysis) -> list[str]:
    """Those of the stage 1 that the later groups rest on, which may lie in another store."""
    stage2, store = analysis.config.stage2, analysis.output
    if not analysis.config.fits_events:
        store = analysis.resolve(stage2.input) if stage2 else store
    if not (store / "zarr.json").exists() or group_attributes(store, "stage1") is None:
        return []
    waves = open_group(store, "stage1")
    if store == analysis.output:
        waves = marked(analysis, "stage1", waves)
    return faults_of(waves)


def _degeneracy_faults(analysis: Analysis, waves: xr.Dataset) -> list[str]:
    """That of a good Dalitz fit whose model, which is still the config's, no data can fix."""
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
    """That of a stage 2 whose χ² took the anchored covariance of a stage 1 to second order."""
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
    """That of a study which took the values of a fit in another order than they were stored in."""
    stages = ["stage1"] if study.attrs["config"]["reaction"]["type"] == "dalitz" else []
    if group == "bootstrap":
        stages.append("stage2")
    for stage in stages:
        if stored := group_attributes(analysis.output, stage):
            own, fitted = (_table_order(x["config"], stage) for x in (study.attrs, stored))
            if own != fitted and list(map(sorted, own)) == list(map(sorted, fitted)):
                return ["stored values were taken by their place, though tables had been swapped"]
    return []


def _stage2_faults(analysis: Analysis) -> list[str]:
    """Those of the stored stage 2, which the bootstrap and the variants rest on."""
    stored = group_attributes(analysis.output, "stage2")
    if stored is None or "revision" in stored:
        return []
    return faults_of(marked(analysis, "stage2", open_group(analysis.output, "stage2")))


def faults_of(result: xr.Dataset | None) -> list[str]:
    """What a result has been `marked` with."""
    return [] if result is None else result.attrs.get("outdated", [])


def marked(analysis: Analysis, group: str, result: xr.Dataset) -> xr.Dataset:
    """A stored group, with a warning if it or what it rests on was made before a correction."""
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


def announced(analysis: Analysis, group: str, result: xr.Dataset) -> xr.Dataset:
    """`marked`, with the warning in the log as well."""
    result = marked(analysis, group, result)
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
