"""Which stored results of an analysis a later correction affects, given its files too."""

import logging
from contextlib import suppress

import xarray as xr

from argand.config.load import Analysis
from argand.datasets.amplitude_table import former_table_misreadings
from argand.datasets.revisions import is_current, outdated_warning, with_faults
from argand.datasets.store import group_attributes, open_group
from argand.errors import ArgandError, DataError
from argand.variants import variant_analysis


def _event_faults(analysis: Analysis) -> list[str]:
    """How the first release misread those event files of the analysis that are still there."""
    # Imported here, so that looking at a current store needs none of the fits' libraries.
    if analysis.config.reaction.type == "dalitz":
        from argand.dalitz.samples import misreadings
    else:
        from argand.binned.sorting import misreadings  # type: ignore[assignment]
    with suppress(ArgandError):  # the config may have changed since
        return misreadings(analysis)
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


def faults_of(result: xr.Dataset | None) -> list[str]:
    """What a result has been `marked` with."""
    return [] if result is None else result.attrs.get("outdated", [])


def marked(analysis: Analysis, group: str, result: xr.Dataset) -> xr.Dataset:
    """A stored group, with a warning if it or what it rests on was made before a correction."""
    faults = [] if is_current(result) else _own_faults(analysis)
    if group == "systematics" and not is_current(result):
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
