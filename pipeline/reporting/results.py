"""The stored results that belong to a config, and the report and the export of them."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import xarray as xr

from argand.analyses.corrections import faults_of, with_outdated_warning
from argand.analyses.kind import Figures, kind
from argand.analyses.repair import unrepaired_warnings
from argand.analyses.study_settings import study_settings
from argand.config.load import Analysis
from argand.datasets.exports import superseded_tables, write_tables
from argand.datasets.output_folders import shown_state, updating
from argand.datasets.spin_density import PENDING
from argand.datasets.statuses import failures, unverified
from argand.datasets.store import (
    STUDIES,
    DamageError,
    group_attributes,
    open_group,
    reading,
    require_undamaged,
    stored_state,
)
from argand.errors import DataError
from argand.execution.executor import Executor
from argand.execution.stored import log, require_same
from argand.execution.toy_files import simulated_truth
from argand.reporting.contents import report_of
from argand.reporting.groups import exported_tables
from argand.reporting.page import superseded_figures, write_page
from argand.reporting.redrawing import EarlierFigures
from argand.stage1_massindep.summaries import rank_notes

_MOST_WARNINGS = 20  # in the comment of a HEPData submission


def _stored_stages(analysis: Analysis) -> dict[str, xr.Dataset]:
    """The stages that the store has. One of other settings is an error."""
    steps = kind(analysis)
    store = analysis.output
    config = analysis.config
    stages = {}
    if config.fits_events:
        is_stored = require_same(analysis, "stage1", steps.stage1_settings(may_be_gone=True))
        if is_stored:
            stages["stage1"] = open_group(store, "stage1")
    if config.stage2 and group_attributes(store, "stage2") is not None:
        fit = open_group(store, "stage2").load()
        settings = steps.plan_stage2().settings
        if not config.fits_events and faults_of(with_outdated_warning(analysis, "stage2", fit)):
            settings["input"] = fit.attrs["settings"]["input"]  # its table is read differently now
        require_same(analysis, "stage2", settings)
        stages["stage2"] = fit
    return stages


def _cell_warnings(waves: xr.Dataset) -> list[str]:
    """The warnings about pending, ambiguous, lowered and loose cells of stage 1."""
    warnings = []
    pending = int((waves["status"] == PENDING).sum())
    if pending:
        warnings.append(
            f'{pending} cells are not fitted yet, and are left out. Run "argand stage1".'
        )
    if "solutions" in waves and (waves["solutions"] > 1).any():
        warnings.append("Some cells have several solutions of equal likelihood.")
    if "tprime" in waves.coords:
        warnings += rank_notes(waves)
    return warnings


def stored_results(analysis: Analysis) -> tuple[dict[str, xr.Dataset], list[str]]:
    """The groups that belong to this config, and all warnings about them."""
    store = analysis.output
    require_undamaged(store)
    results = _stored_stages(analysis)
    if not results and not any(group_attributes(store, x) for x in ("moments", "selection")):
        raise DataError(f'{store}: there are no results yet. "argand run" makes them.')
    waves = results.get("stage1")
    fit = results.get("stage2")
    warnings = []
    if simulated_truth(analysis):
        warnings.append("The events are simulated.")
    warnings += unverified(analysis.config.unverified)
    warnings += unrepaired_warnings(analysis)
    for group in STUDIES:
        attributes = group_attributes(store, group)
        if not attributes:
            continue
        # The component of a spin scan is no part of the config.
        settings = {key: x for key, x in attributes["settings"].items() if key != "component"}
        if group == "selection":
            belongs = kind(analysis).has_selection()
        else:
            belongs = settings == study_settings(analysis, group, waves, fit)
        if belongs:
            results[group] = open_group(store, group)
        else:
            warnings.append(f"The stored {group} belongs to other settings, and is left out.")
    if waves is not None:
        warnings += _cell_warnings(waves)
    results = {
        group: with_outdated_warning(analysis, group, result) for group, result in results.items()
    }
    for group, result in results.items():
        lines = [*failures(result), *result.attrs.get("warnings", [])]
        warnings += [f"{group}: {line}" for line in lines]
    return results, warnings


def _figures(analysis: Analysis, results: Mapping[str, xr.Dataset]) -> Figures:
    """The figures of both stages, the selected waves, and the Legendre moments of each sample."""
    figures: Figures = {}
    if "stage1" in results or "stage2" in results:
        figures = kind(analysis).figures(results.get("stage2"))
    if "selection" in results:
        from argand.plot import wave_map

        for t in range(results["selection"].sizes["tprime"]):
            figures[f"wave_map_t{t + 1}"] = partial(
                wave_map, results["selection"].isel(tprime=[t]).load()
            )
    if "moments" in results:
        from argand.plot import moments

        for k in range(results["moments"].sizes["sample"]):
            of_sample = results["moments"].isel(sample=[k]).load()
            figures[f"legendre_moments_{k + 1}"] = partial(moments, of_sample)
    return figures


def run_report(analysis: Analysis, executor: Executor) -> Path:
    """Write the page and the figures, and return their folder."""
    from argand.plot.themes import theme_of

    theme = theme_of(analysis)
    folder = analysis.beside("report")
    earlier = EarlierFigures(folder, analysis.cache / f"{folder.name}.json")
    state = stored_state(analysis.output)
    with reading(analysis.output):
        results, warnings = stored_results(analysis)
        report = report_of(analysis, results, warnings, simulated_truth(analysis))
        figures = _figures(analysis, results)
        with updating(folder, analysis.output, state, superseded_figures) as new:
            write_page(new, report, figures, theme, executor, earlier)
    return folder


def run_export(analysis: Analysis) -> Path:
    """Write the tables, and return their folder."""
    folder = analysis.beside("export")
    state = stored_state(analysis.output)
    with reading(analysis.output):
        results, warnings = stored_results(analysis)
        tables = exported_tables(results, analysis.config.unverified)
    for line in warnings:
        log.warning("%s", line)
    comment = " ".join(["Written by argand.", *warnings[:_MOST_WARNINGS]])
    with updating(folder, analysis.output, state, superseded_tables) as new:
        write_tables(new, tables, comment)
    submitted = {"submission", *(table.name for table in tables)}
    for path in sorted((folder / "hepdata").glob("*.yaml")):
        if path.stem not in submitted:
            log.warning("%s is no table of these results. HEPData refuses unlisted files.", path)
    return folder


def export_reminder(analysis: Analysis) -> list[str]:
    """A reminder to export again, if the store has changed since the last export; else none."""
    folder = analysis.beside("export")
    if shown_state(folder, analysis.output) in (None, stored_state(analysis.output)):
        return []
    try:
        require_undamaged(analysis.output)
    except DamageError:  # the store has changed, but the tables may well be right
        return []
    return [f'{folder} is older than the stored results. Run "argand export" again.']
