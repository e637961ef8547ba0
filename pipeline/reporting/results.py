"""What the API and the commands do for any kind of analysis."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import xarray as xr

from argand.analyses.corrections import faults_of, marked
from argand.config.load import Analysis, dotted
from argand.config.sources import settings_of
from argand.config.variants import variant_analysis
from argand.datasets.exports import superseded_tables, write_tables
from argand.datasets.files import digest
from argand.datasets.output_folders import shown_state, updating
from argand.datasets.spin_density import PENDING
from argand.datasets.store import (
    STUDIES,
    DamageError,
    discard_damage,
    discarded_groups,
    group_attributes,
    has_group,
    open_group,
    reading,
    require_undamaged,
    stored_state,
)
from argand.datasets.store_checks import find_damage
from argand.datasets.store_records import GROUPS, sound_attributes
from argand.errors import ArgandError, ConfigError, DataError
from argand.execution.executor import Executor
from argand.execution.stored import log, require_same, variant_stores, writing
from argand.execution.toy_files import simulated_truth
from argand.reporting.exported import result_tables
from argand.reporting.page import superseded_figures, write_page
from argand.reporting.summary import Section, failures, group_sections, unverified


def kind(analysis: Analysis) -> Any:
    """The module that holds the steps of this kind of analysis."""
    config = analysis.config
    if config.reaction.type == "dalitz":
        return import_module(f"argand.analyses.dalitz{'_bins' if config.stage1.bins else '.kind'}")
    family = "fat" if config.reaction.type == "fat" else "binned"
    return import_module(f"argand.analyses.{family}.kind")


def truth(analysis: Analysis) -> dict[str, float]:
    """The true parameters, if what was fitted is a toy of argand's."""
    return simulated_truth(analysis) if analysis.config.fits_events else {}


def validate(analysis: Analysis) -> list[Section]:
    """Resolve the config and its variants without reading events, so a typo costs no fit."""
    sections = kind(analysis).validate(analysis)
    for name in analysis.config.variants:
        variant = variant_analysis(analysis, name)
        try:
            kind(variant).validate(variant)
        except ConfigError as error:
            raise analysis.error(
                dotted("variants", name), str(error).replace(f"{analysis.path}: ", "")
            ) from None
    return sections


def result_key(result: xr.Dataset | None) -> str:
    """A short name for all that a stored result depends on, the corrections it has included."""
    if result is None:
        return ""
    if "revision" not in result.attrs:
        return digest(result.attrs["settings"])
    # A search that may go on has the settings of one that may not.
    return digest([result.attrs["settings"], result.attrs["revision"], result.sizes.get("start")])


def study_settings(
    analysis: Analysis, group: str, waves: xr.Dataset | None, fit: xr.Dataset | None
) -> dict[str, Any]:
    fits = {"fits": [result_key(waves), result_key(fit)]}
    if group == "moments":
        events = digest(kind(analysis).stage1_settings(analysis, may_be_gone=True))
        return settings_of(analysis.config, include={group}) | {"fits": [result_key(waves), events]}
    if group == "spin_scan":  # it rests on the settings of stage 1, and not on its result
        return {"fits": ["" if waves is None else digest(waves.attrs["settings"])]}
    if group == "model_building":
        return settings_of(analysis.config, include={group}) | {"fits": [result_key(waves)]}
    if group == "bootstrap":
        return settings_of(analysis.config, include={group}) | fits
    inputs = [_inputs(variant_analysis(analysis, name)) for name in analysis.config.variants]
    return settings_of(analysis.config, include={"variants"}) | fits | {"inputs": inputs}


def _inputs(variant: Analysis) -> str:
    """A short name for the content of a variant's files."""
    steps = kind(variant)
    try:
        return digest(
            (steps.stage1_settings if variant.config.fits_events else steps.stage2_settings)(
                variant
            )
        )
    except ArgandError:
        return "missing"


def give_up_damaged(analysis: Analysis, groups: Sequence[str]) -> bool:
    """What --overwrite does first, so that the run makes again what is damaged. Whether any was.

    With "systematics" go the stores of the variants.
    """
    store, groups = analysis.output, list(groups)
    with writing(analysis):
        if "stage1" in groups and analysis.config.fits_events:
            if find_damage(store / "stage1").cells:
                kind(analysis).stage1_settings(analysis)  # no events, no refit: nothing is given up
            if sound_attributes(store / "stage2") is None:
                groups.append("stage2")  # a new stage 1 could not set it aside
        found = discard_damage(store, groups)
        if "systematics" in groups:
            for variant in variant_stores(analysis):
                found += discard_damage(variant, GROUPS)
    return bool(found)


def is_sound_fit(analysis: Analysis, group: str) -> bool:
    """Whether the store has this group as one fit, not in cells, that no correction affects."""
    if not has_group(analysis.output, group):
        return False
    fit = open_group(analysis.output, group)
    return not fit["status"].ndim and not faults_of(marked(analysis, group, fit))


def unrepaired(analysis: Analysis) -> list[str]:
    """A line for each group that was given up, and whose files are still there."""
    return [
        f'{group} is not made again yet, and is left out. Run "argand run --overwrite", or delete '
        f"{analysis.output / group}."
        for group in discarded_groups(analysis.output)
        if (analysis.output / group).exists()
    ]


def stored_results(analysis: Analysis) -> tuple[dict[str, xr.Dataset], list[str]]:
    """The groups that belong to this config, and the warnings. Other fits are refused."""
    steps, store, results = kind(analysis), analysis.output, {}
    require_undamaged(store)
    if analysis.config.fits_events and require_same(
        analysis, "stage1", steps.stage1_settings(analysis, may_be_gone=True)
    ):
        results["stage1"] = open_group(store, "stage1")
    if analysis.config.stage2 and group_attributes(store, "stage2") is not None:
        results["stage2"] = open_group(store, "stage2").load()
        settings = steps.stage2_settings(analysis)
        if not analysis.config.fits_events and faults_of(
            marked(analysis, "stage2", results["stage2"])
        ):  # its table is read differently now
            settings["input"] = results["stage2"].attrs["settings"]["input"]
        require_same(analysis, "stage2", settings)
    if not results and not group_attributes(store, "moments"):
        raise DataError(f'{store}: there are no results yet. "argand run" makes them.')
    warnings = []
    if truth(analysis):
        warnings.append("The events are simulated.")
    warnings += unverified(analysis.config.unverified)
    warnings += unrepaired(analysis)
    for group in STUDIES:
        if stored := group_attributes(store, group):
            current = study_settings(analysis, group, results.get("stage1"), results.get("stage2"))
            if {k: x for k, x in stored["settings"].items() if k != "component"} == current:
                results[group] = open_group(store, group)
            else:
                warnings.append(f"The stored {group} belongs to other settings, and is left out.")
    if "stage1" in results and (pending := int((results["stage1"]["status"] == PENDING).sum())):
        warnings.append(
            f'{pending} cells are not fitted yet, and are left out. Run "argand stage1".'
        )
    if "solutions" in results.get("stage1", {}) and (results["stage1"]["solutions"] > 1).any():
        warnings.append("Some cells have several solutions of equal likelihood.")
    results = {group: marked(analysis, group, result) for group, result in results.items()}
    for group, result in results.items():
        warnings += [
            f"{group}: {line}" for line in (*failures(result), *result.attrs.get("warnings", []))
        ]
    return results, warnings


def run_report(analysis: Analysis, executor: Executor) -> Path:
    """Write the page and the figures, and return their folder."""
    folder, state = analysis.beside("report"), stored_state(analysis.output)
    with reading(analysis.output):
        results, warnings = stored_results(analysis)
        sections = [
            x
            for name, result in results.items()
            for x in group_sections(name, result, truth(analysis), full=True)
        ]
        figures = {}
        if results.keys() & {"stage1", "stage2"}:
            figures = kind(analysis).figures(analysis, results.get("stage2"))
        for k in range(results["moments"].sizes["sample"] if "moments" in results else 0):
            from argand.plot import moments

            figures[f"legendre_moments_{k + 1}"] = partial(
                moments, results["moments"].isel(sample=[k]).load()
            )
        title = f"argand: {analysis.path.parent.name}/{analysis.path.name}"
        with updating(folder, analysis.output, state, superseded_figures) as new:
            write_page(new, title, warnings, sections, figures, executor)
    return folder


def run_export(analysis: Analysis) -> Path:
    """Write the tables, and return their folder."""
    folder, state = analysis.beside("export"), stored_state(analysis.output)
    with reading(analysis.output):
        results, warnings = stored_results(analysis)
        label = unverified(analysis.config.unverified)
        tables = [
            replace(x, description=" ".join([x.description, *label]))
            for x in result_tables(results)
            if x.rows
        ]
    for line in warnings:
        log.warning("%s", line)
    with updating(folder, analysis.output, state, superseded_tables) as new:
        write_tables(new, tables, " ".join(["Written by argand.", *warnings[:20]]))
    submitted = {"submission", *(table.name for table in tables)}
    for path in sorted((folder / "hepdata").glob("*.yaml")):
        if path.stem not in submitted:
            log.warning("%s is no table of these results. HEPData refuses unlisted files.", path)
    return folder


def export_reminder(analysis: Analysis) -> list[str]:
    """A line that says so, if the store has changed since its tables were exported."""
    folder = analysis.beside("export")
    if shown_state(folder, analysis.output) in (None, stored_state(analysis.output)):
        return []
    try:
        require_undamaged(analysis.output)
    except DamageError:  # the store has changed, but the tables may well be right
        return []
    return [f'{folder} is older than the stored results. Run "argand export" again.']
