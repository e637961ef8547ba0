"""A variant: the analysis again, with a few keys changed or removed."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from argand.config.keys import dotted, split_key
from argand.config.load import Analysis, from_content, open_up
from argand.errors import ConfigError, suggest

# The keys that belong to the nominal analysis alone. A variant can change none of them.
_NOMINAL_ONLY = (
    "output",
    "variants",
    "systematics",
    "bootstrap",
    "simulate",
    "cluster",
    "hypotheses",
    "compare",
    "toys",
)


def _merge(content: dict[str, Any], changes: dict[str, Any], place: tuple[str, ...] = ()) -> None:
    """Apply `changes` to the table `content`, which lies at the key `place` of the config.

    Tables merge key by key. At the top, a quoted key with dots in it sets that key whole.
    """
    for key, value in changes.items():
        parts = [key] if place else split_key(key)
        *path, last = parts
        table = content
        for depth, part in enumerate(path, 1):
            open_up(table, path[:depth])
            table = table.setdefault(part, {})
            if not isinstance(table, dict):
                raise ConfigError(f"cannot set {key}: {part} is no table. Set it whole.")
        merges = not path and isinstance(value, dict)
        if merges:
            open_up(table, (*place, last))
        if merges and isinstance(table.get(last), dict):
            _merge(table[last], value, (*place, last))
        else:
            table[last] = deepcopy(value)


def _remove(content: dict[str, Any], key: str) -> None:
    """Delete a dotted key from the config's `content`."""
    parent = content
    entry: Any = content
    for part in split_key(key):
        if not isinstance(entry, dict) or part not in entry:
            known = entry if isinstance(entry, dict) else []
            raise ConfigError(f'cannot remove {key}: there is no "{part}". {suggest(part, known)}')
        parent = entry
        entry = parent[part]
    del parent[part]


def _is_list_of_keys(value: object) -> bool:
    if not isinstance(value, list):
        return False
    return all(isinstance(key, str) and key.strip(".") for key in value)


def without_path(analysis: Analysis, error: Exception) -> str:
    """The error's message without the config's path, so that it can go inside another message."""
    return str(error).replace(f"{analysis.path}: ", "")


def variant_analysis(analysis: Analysis, name: str) -> Analysis:
    """The analysis that a variant describes. It shares the nominal one's sorted events."""
    return changed_analysis(analysis, analysis.config.variants[name], dotted("variants", name))


def hypothesis_analysis(analysis: Analysis, name: str) -> Analysis:
    """The analysis that one of the ``[hypotheses]`` describes."""
    return changed_analysis(analysis, analysis.config.hypotheses[name], dotted("hypotheses", name))


def changed_analysis(analysis: Analysis, table: Mapping[str, Any], place: str) -> Analysis:
    """The analysis with the changes of a `table`, which messages name by its `place`."""
    changes = dict(table)
    content = {
        key: deepcopy(value) for key, value in analysis.content.items() if key not in _NOMINAL_ONLY
    }
    try:
        removed = changes.pop("remove", [])
        if not _is_list_of_keys(removed):
            raise ConfigError('remove takes a list of keys, like ["stage2.resonances.a1(1640)"].')
        if not (changes or removed) or any(split_key(key)[0] in _NOMINAL_ONLY for key in changes):
            raise ConfigError(f"must change some keys, but none of {', '.join(_NOMINAL_ONLY)}.")
        for key in removed:
            _remove(content, key)
        _merge(content, changes)
        return replace(from_content(content, analysis.path), nominal=analysis)
    except ConfigError as error:
        raise analysis.error(place, without_path(analysis, error)) from None
