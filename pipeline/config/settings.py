"""Settings: the plain data that a stored result depends on, and how two sets of them differ."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from argand.config.load import dotted

Settings = dict[str, Any]


def settings_of(table: Any, **options: Any) -> Settings:
    """A config table as plain data, without the keys that are at their default.

    So a key that a later release adds does not make a stored result look changed.
    """
    return json.loads(table.model_dump_json(exclude_defaults=True, **options))


def differences(old: Any, new: Any, *key: str) -> Iterator[str]:
    """The dotted keys at which two sets of settings differ."""
    old_table = old or {}  # a table that is absent counts as empty
    new_table = new or {}
    are_tables = isinstance(old_table, Mapping) and isinstance(new_table, Mapping)
    if are_tables and (old_table or new_table):
        for name in {**old_table, **new_table}:
            yield from differences(old_table.get(name), new_table.get(name), *key, name)
    elif old != new:
        yield dotted(*key)
