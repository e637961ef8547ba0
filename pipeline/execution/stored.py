"""Keeping results: what a store already holds, and that nothing finished is lost."""

import json
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

from argand.config.load import Analysis
from argand.config.settings import Settings, differences, settings_of
from argand.datasets.files import digest
from argand.datasets.store import (
    DamageError,
    group_attributes,
    open_group,
    rename_group,
    repair_advice,
    require_undamaged,
    require_whole,
    write_group,
)
from argand.errors import DataError
from argand.execution.writing import writing

log = logging.getLogger("argand")
_MOST_NAMED_KEYS = 6  # of the changed settings, in one message
_HASH_LENGTH = 8  # characters in the name of a result that is set aside


def provenance(analysis: Analysis, settings: Settings) -> dict[str, Any]:
    """The attributes of a group. `settings` is all that its result depends on."""
    config = json.loads(analysis.config.model_dump_json(exclude_none=True))
    return {"config": config, "seed": analysis.config.seed, "settings": settings}


def require_same(
    analysis: Analysis, group: str, settings: Settings, *, overwrite: bool = False
) -> bool:
    """Whether the group is there with these settings. Others are an error without `overwrite`."""
    attributes = group_attributes(analysis.output, group)
    if attributes is None:
        return False
    if "events" in settings:  # samples that are gone cannot be compared
        settings = settings | {"events": attributes["settings"]["events"] | settings["events"]}
    changed = list(differences(attributes["settings"], settings))
    if changed and not overwrite:
        remedy = {
            "stage1": "Set another output, or run stage1 with --overwrite to replace it.",
            "stage2": 'Run "argand stage2", or pass the same --set as then.',
        }[group]
        keys = ", ".join(changed[:_MOST_NAMED_KEYS])
        raise DataError(f"{analysis.output}: its {group} was made with another {keys}. {remedy}")
    return not changed


def variant_stores(analysis: Analysis) -> list[Path]:
    """The stores that hold the fits of the variants."""
    stores = sorted(analysis.beside("variants").glob("*.zarr"))
    return [store for store in stores if re.fullmatch(r"[0-9a-f]{16}|input", store.stem)]


def require_whole_variants(analysis: Analysis) -> None:
    """Refuse a damaged store of a variant, which would count as failed and shrink the totals."""
    with writing(analysis):
        for store in variant_stores(analysis):
            try:
                require_undamaged(store)
            except DamageError as error:
                raise DamageError(error.finding, repair_advice("run")) from None


def open_stage1(analysis: Analysis, path: Path) -> xr.Dataset:
    """The stage 1 of some store, which must have been fitted with this analysis's reaction."""
    waves = open_group(path, "stage1")
    theirs = waves.attrs["settings"]["reaction"]
    ours = settings_of(analysis.config.reaction)
    changed = list(differences(theirs, ours, "reaction"))
    if changed:
        raise analysis.error(changed[0], f"differs from what {path} was fitted with: {theirs}.")
    return waves


def kept_name(group: str, settings: Settings) -> str:
    """The name under which a result stays in the store when it is no longer the current one."""
    return f"{group}_{digest(settings)[:_HASH_LENGTH]}"


def _make_current(analysis: Analysis, group: str, settings: Settings) -> bool:
    """Make any stored result of these settings the one called `group`. True if there is one."""
    attributes = group_attributes(analysis.output, group)
    if attributes is not None and attributes["settings"] == settings:
        return True
    earlier = kept_name(group, settings)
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


def set_aside(analysis: Analysis, group: str, settings: Settings) -> None:
    """Keep a result of other settings in the store, under a name of its own."""
    attributes = group_attributes(analysis.output, group)
    if attributes is not None and attributes["settings"] != settings:
        name = kept_name(group, attributes["settings"])
        rename_group(analysis.output, group, name)
        store = "the store" if analysis.nominal is None else analysis.output
        log.info("The earlier %s result stays in %s as %s.", group, store, name)
    if group == "stage1" and (attributes is None or attributes["settings"] != settings):
        set_aside(analysis, "stage2", {})  # it belongs to the earlier stage 1


def stored(
    analysis: Analysis,
    group: str,
    settings: Settings,
    compute: Callable[[], xr.Dataset],
    *,
    overwrite: bool = False,
    why_rejected: Callable[[xr.Dataset], str] | None = None,
) -> xr.Dataset:
    """The store's `group` for these settings, which is computed and written now if there is none.

    A result of other settings stays in the store under a name of its own. So does one for which
    `why_rejected` gives a reason, such as "outdated", which goes into that name. The caller must be
    inside `writing`.
    """
    store = analysis.output
    is_stored = _make_current(analysis, group, settings)
    if is_stored and why_rejected is not None:
        existing = open_group(store, group)
        reason = why_rejected(existing)
        if reason:
            rename_group(store, group, kept_name(f"{group}_{reason}", settings))
            is_stored = False
        elif not overwrite:
            return existing.load()
    if overwrite or not is_stored:
        result = compute().assign_attrs(provenance(analysis, settings))
        set_aside(analysis, group, settings)
        write_group(store, group, result)
    return open_group(store, group).load()
