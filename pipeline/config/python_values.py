"""From the Python values of a dict or an override to those that a TOML file would give.

Events in memory become `EventArrays`, which stand where the name of a file would.
"""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from argand.config.keys import CHANGES, changed_place, dotted, names_events
from argand.errors import ConfigError

Place = tuple[str, ...]  # the parts of a key

_OPTIONS = "cut", "select", "friend"  # the keys of a source that one might give an array


def plain_value(value: Any, place: Place = ()) -> Any:
    """A copy of the value at this `place` of the config, in plain dicts, lists and numbers."""
    if _are_events(value, place):
        from argand.datasets.formats.memory import copy_events  # awkward is slow to load

        return copy_events(value, dotted(*place))
    if isinstance(value, Mapping):
        return _plain_table(value, place)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # an array, or one of NumPy's numbers
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain_value(entry, place) for entry in value]
    return value


def _plain_table(table: Mapping[Any, Any], place: Place) -> dict[str, Any]:
    """A plain copy of a table. A key that is None is left out, unless it changes another."""
    is_change = bool(place) and place[0] in CHANGES
    plain = {}
    for key, value in table.items():
        if not isinstance(key, str):
            raise ConfigError(f"{dotted(*place, str(key))}: a key must be a string. Quote it.")
        if value is not None or is_change:
            plain[str(key)] = plain_value(value, (*place, key))
    return plain


def _are_events(value: Any, place: Place) -> bool:
    """Whether the value is events in memory, at a place where the config names event files."""
    place = changed_place(place)
    is_path = place[-1:] == ("path",) and names_events(place[:-1])
    if not (is_path or names_events(place)):
        return False
    if not isinstance(value, Mapping):
        return _is_array(value)
    if is_path:
        return True
    # A mapping holds either columns, or the keys that say how to read the events.
    if "path" in value:
        return False
    if not any(_is_column(value[name]) for name in value if name != "friend"):
        return False
    options = [name for name in _OPTIONS if name in value]
    if options:
        raise ConfigError(
            f'{dotted(*place)}: "{options[0]}" would be taken for a column, and have no effect. '
            'Put the columns under "path", as in {"path": columns, "cut": "chi2 < 10"}.'
        )
    return True


def _is_array(value: Any) -> bool:
    """Whether the value is an array or a table of any library, and no array of names."""
    if isinstance(value, np.generic):
        return False
    if isinstance(value, np.ndarray) and value.size:
        return not isinstance(value.flat[0], str | os.PathLike)
    return hasattr(value, "__array__") or hasattr(value, "__arrow_c_stream__")


def _is_column(value: Any) -> bool:
    """Whether the value is an array, or a list that is no list of names."""
    if isinstance(value, list | tuple):
        return not any(isinstance(entry, str) for entry in value)
    return _is_array(value)
