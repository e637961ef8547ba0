"""Keeping results: what a store already holds, and that nothing finished is lost."""

import json
import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import xarray as xr

from argand.config.load import Analysis
from argand.config.sources import differences, settings_of
from argand.datasets.files import digest, link_or_copy, replacing
from argand.datasets.locks import locked
from argand.datasets.store import (
    DamageError,
    group_attributes,
    open_group,
    rename_group,
    repair_advice,
    require_undamaged,
    require_whole,
)
from argand.datasets.store_records import node_attributes, read_contents
from argand.errors import DataError

log = logging.getLogger("argand")


@contextmanager
def writing(analysis: Analysis, *, shared: bool = False) -> Iterator[None]:
    """Holds off other runs on the same store. The jobs of one array write `shared`."""
    read_contents(analysis.output)  # nothing is written beside a folder that is no store
    with locked(analysis.cache / "lock", analysis.output, shared=shared):
        if _former_folders(analysis):
            with in_turn(analysis):
                _take_over_former_folders(analysis)
        yield


def _former_folders(analysis: Analysis) -> dict[Path, Path]:
    """The folders that a store of the first release lacks, each with the one that it used then.

    That release gave `fit.v1` and `fit.v2` one `fit.cache` and one `fit-variants`.
    """
    output = analysis.output
    groups = [node_attributes(output / name) for name in ("stage1", "stage2")]
    if analysis.nominal or not any(x.get("argand_format") == 1 for x in groups):
        return {}
    cache = output.with_name(f"{output.stem}.cache")
    pairs = {analysis.cache / "cells": cache / "cells"}
    pairs[analysis.beside("variants")] = output.with_name(f"{output.stem}-variants")
    return {new: old for new, old in pairs.items() if old.is_dir() and not new.exists()}


def _take_over_former_folders(analysis: Analysis) -> None:
    """The old folders stay for the other stores. What is in them is named by its settings."""
    for new, old in _former_folders(analysis).items():
        with replacing(new) as temporary:
            shutil.copytree(old, temporary, copy_function=link_or_copy)
        log.info("%s starts with the content of %s.", new, old)


def in_turn(analysis: Analysis) -> AbstractContextManager[None]:
    """Lets one job of an array at a time sort the events and create the store."""
    return locked(analysis.cache / "turn", analysis.output, wait=True)


def provenance(analysis: Analysis, settings: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a group. `settings` is all that its result depends on."""
    config = json.loads(analysis.config.model_dump_json(exclude_none=True))
    return {"config": config, "seed": analysis.config.seed, "settings": settings}


def require_same(
    analysis: Analysis, group: str, settings: dict[str, Any], *, overwrite: bool = False
) -> bool:
    """Whether the group is there with these settings. Others are an error without `overwrite`."""
    stored = group_attributes(analysis.output, group)
    if stored is None:
        return False
    if "events" in settings:  # samples that are gone cannot be compared
        settings = settings | {"events": stored["settings"]["events"] | settings["events"]}
    changed = list(differences(stored["settings"], settings))
    if changed and not overwrite:
        remedy = {
            "stage1": "Set another output, or run stage1 with --overwrite to replace it.",
            "stage2": 'Run "argand stage2", or pass the same --set as then.',
        }[group]
        raise DataError(
            f"{analysis.output}: its {group} was made with another {', '.join(changed[:6])}. "
            + remedy
        )
    return not changed


def variant_stores(analysis: Analysis) -> list[Path]:
    """The stores that hold the fits of the variants."""
    stores = sorted(analysis.beside("variants").glob("*.zarr"))
    return [x for x in stores if re.fullmatch(r"[0-9a-f]{16}|input", x.stem)]


def require_whole_variants(analysis: Analysis) -> None:
    """Refuse damage here, or else it would count as a failed variant and shrink the totals."""
    with writing(analysis):
        for store in variant_stores(analysis):
            try:
                require_undamaged(store)
            except DamageError as error:
                raise DamageError(error.finding, repair_advice("run")) from None


def open_stage1(analysis: Analysis, path: Path) -> xr.Dataset:
    """The stage 1 of some store, which must have been fitted with this analysis's reaction."""
    waves = open_group(path, "stage1")
    theirs, ours = waves.attrs["settings"]["reaction"], settings_of(analysis.config.reaction)
    if changed := list(differences(theirs, ours, "reaction")):
        raise analysis.error(changed[0], f"differs from what {path} was fitted with: {theirs}.")
    return waves


def bring_forward(analysis: Analysis, group: str, settings: dict[str, Any]) -> bool:
    """Whether the store has a result for these settings, which is then the one called `group`."""
    stored = group_attributes(analysis.output, group)
    if stored is not None and stored["settings"] == settings:
        return True
    earlier = f"{group}_{digest(settings)[:8]}"
    if not (analysis.output / earlier).exists():
        return False
    try:
        require_whole(analysis.output, earlier)
    except DamageError as error:
        log.warning("%s", error)
        return False
    set_aside(analysis, group, settings)
    rename_group(analysis.output, earlier, group)
    return True


def set_aside(analysis: Analysis, group: str, settings: dict[str, Any]) -> None:
    """Keep a result of other settings in the store, under a name of its own."""
    stored = group_attributes(analysis.output, group)
    if stored is not None and stored["settings"] != settings:
        name = f"{group}_{digest(stored['settings'])[:8]}"
        rename_group(analysis.output, group, name)
        log.info("The earlier %s result stays in the store as %s.", group, name)
    if group == "stage1" and (stored is None or stored["settings"] != settings):
        set_aside(analysis, "stage2", {})  # it belongs to the earlier stage 1


def retire(analysis: Analysis, group: str) -> None:
    """Keep a result that a correction affects in the store, under a name that no run looks for."""
    settings = open_group(analysis.output, group).attrs["settings"]
    name = f"{group}_outdated_{digest(settings)[:8]}"
    rename_group(analysis.output, group, name)
    log.warning(
        "The stored %s was made before a correction, so it is made again. It stays as %s.",
        group,
        name,
    )
