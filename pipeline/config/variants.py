"""A variant: the analysis again, with a few keys changed or removed."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from argand.config.load import Analysis, dotted, from_content, open_up, split_key
from argand.errors import ConfigError, suggest

_SHARED = "output", "variants", "systematics", "bootstrap", "simulate", "cluster"


def _merge(content: dict[str, Any], changes: dict[str, Any], place: tuple[str, ...] = ()) -> None:
    """Tables merge key by key. At the top, a quoted key with dots in it sets that key whole."""
    for key, value in changes.items():
        *path, last = [key] if place else split_key(key)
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
    table: Any = content
    for part in split_key(key):
        if not isinstance(table, dict) or part not in table:
            known = table if isinstance(table, dict) else []
            raise ConfigError(f'cannot remove {key}: there is no "{part}". {suggest(part, known)}')
        content, table = table, table[part]
    del content[part]


def variant_analysis(analysis: Analysis, name: str) -> Analysis:
    """The analysis that a variant describes. It shares the nominal one's sorted events."""
    changes = dict(analysis.config.variants[name])
    content = {
        key: deepcopy(value) for key, value in analysis.content.items() if key not in _SHARED
    }
    try:
        removed = changes.pop("remove", [])
        if not (
            isinstance(removed, list)
            and all(isinstance(key, str) and key.strip(".") for key in removed)
        ):
            raise ConfigError('remove takes a list of keys, like ["stage2.resonances.a1(1640)"].')
        if not (changes or removed) or any(split_key(key)[0] in _SHARED for key in changes):
            raise ConfigError(f"must change some keys, but none of {', '.join(_SHARED)}.")
        for key in removed:
            _remove(content, key)
        _merge(content, changes)
        return replace(from_content(content, analysis.path), nominal=analysis)
    except ConfigError as error:
        raise analysis.error(
            dotted("variants", name), str(error).replace(f"{analysis.path}: ", "")
        ) from None
