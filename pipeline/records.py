"""Keeping results: what a store already holds, and that nothing finished is lost."""

import json
import logging
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import xarray as xr

from argand.config.load import Analysis
from argand.datasets.files import digest, locked
from argand.datasets.store import group_attributes, open_group, remove_group
from argand.errors import DataError
from argand.inputs import differences, settings_of

log = logging.getLogger("argand")


def writing(analysis: Analysis, *, shared: bool = False) -> AbstractContextManager[None]:
    """Holds off other runs on the same store. The jobs of one array write `shared`."""
    return locked(analysis.cache / "lock", analysis.output, shared=shared)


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
    earlier = analysis.output / f"{group}_{digest(settings)[:8]}"
    if not earlier.exists():
        return False
    set_aside(analysis, group, settings)
    earlier.rename(analysis.output / group)
    return True


def set_aside(analysis: Analysis, group: str, settings: dict[str, Any]) -> None:
    """Keep a result of other settings in the store, under a name of its own."""
    stored = group_attributes(analysis.output, group)
    if stored is not None and stored["settings"] != settings:
        name = f"{group}_{digest(stored['settings'])[:8]}"
        (analysis.output / group).rename(analysis.output / name)
        log.info("The earlier %s result stays in the store as %s.", group, name)
    if group == "stage1" and (stored is None or stored["settings"] != settings):
        set_aside(analysis, "stage2", {})  # it belongs to the earlier stage 1


def retire(analysis: Analysis, group: str) -> None:
    """Keep a result that a correction affects in the store, under a name that no run looks for."""
    settings = open_group(analysis.output, group).attrs["settings"]
    name = f"{group}_outdated_{digest(settings)[:8]}"
    remove_group(analysis.output, name)
    (analysis.output / group).rename(analysis.output / name)
    log.warning(
        "The stored %s was made before a correction, so it is made again. It stays as %s.",
        group,
        name,
    )
