"""Stored results that a later correction affects, as far as the store itself tells.

Each group carries the `revision` of the corrections with which it was made. Those of the first
release carry none.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import xarray as xr

REVISION = 1
_MAP_TABLES = "efficiency", "background", "samples", "stage1"
_INEXACT = "histograms, kernel estimates and the edge cut were not integrated exactly"
_NO_CUSHION = "negative weights had no cushion"


def is_current(result: xr.Dataset) -> bool:
    """Whether a stored result was made with all corrections."""
    return bool(result.attrs.get("revision", 0) >= REVISION)


def _leaves(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each key of a nested table with its value. Of a dotted key, the last part counts."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _leaves(value)
        else:
            yield key.rpartition(".")[2], value


def _has_rough_maps(tables: Mapping[str, Any]) -> bool:
    return any(
        (key == "shape" and value in ("histogram", "kernel")) or (key == "edge_cut" and value != 1)
        for key, value in _leaves(tables)
    )


def known_faults(result: xr.Dataset) -> list[str]:
    """What was wrong with the fit behind a stored result; empty if nothing was."""
    config = result.attrs.get("config", {})
    if is_current(result) or config.get("reaction", {}).get("type") != "dalitz":
        return []
    tables = {name: config.get(name, {}) for name in _MAP_TABLES}
    if config.get("stage2", {}).get("input"):
        tables = {}
    if "variant" in result.dims:
        tables["variants"] = config["variants"]
    faults = [_INEXACT] if _has_rough_maps(tables) else []
    if "start_flags" in result and any("a spike" in x for x in result["start_flags"].values):
        faults.append(_NO_CUSHION)
    return faults


def outdated_warning(faults: Sequence[str]) -> str:
    """The sentences that every output of an affected result shows."""
    return (
        f"This result may be wrong. It comes from an earlier argand, in which {'; '.join(faults)}. "
        'Refit it: "argand run --overwrite".'
    )


def with_faults(result: xr.Dataset, faults: Sequence[str]) -> xr.Dataset:
    """The result with these faults in its attribute `outdated`, and their warning first."""
    known = result.attrs.get("outdated", [])
    if set(faults) <= set(known):
        return result
    warnings = [x for x in result.attrs.get("warnings", []) if x != outdated_warning(known)]
    faults = list(dict.fromkeys([*known, *faults]))
    return result.assign_attrs(outdated=faults, warnings=[outdated_warning(faults), *warnings])
