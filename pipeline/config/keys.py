"""The dotted keys of a config, and which of them name events."""

import re
from collections.abc import Sequence

CHANGES = "variants", "hypotheses"  # the tables whose entries hold keys of the config
SAMPLE_KEYS = {"data", "accepted", "generated", "background"}
# The tables whose keys are names of the user's choice, which may well be "sample".
_TABLES_OF_NAMES = {"samples", "backgrounds", "components", "resonances", "isobars", "vetoes"}
# A part of a dotted key is in quotes, or else ends at the next dot.
_PART_OF_KEY = re.compile(r"""\s*"[^"]*"|\s*'[^']*'|[^.]+""")


def dotted(*parts: object) -> str:
    """The parts of a key, joined as TOML writes them. An integer is a place in a list."""
    key = ""
    for part in parts:
        if isinstance(part, int):
            key += f"[{part}]"
        elif re.fullmatch(r"[\w-]+", str(part)):
            key += f".{part}"
        else:
            key += f'."{part}"'
    return key.removeprefix(".")


def split_key(key: str) -> list[str]:
    """The parts of a dotted key. A part needs quotes only if it holds a dot."""
    parts = [part.strip().strip("\"'") for part in _PART_OF_KEY.findall(key)]
    return parts or [key]


def changed_place(place: Sequence[str]) -> tuple[str, ...]:
    """The parts of the key that a key within a variant or hypothesis changes, or else its own."""
    if not place or place[0] not in CHANGES:
        return tuple(place)
    if len(place) <= 2:
        return ()
    return (*split_key(place[2]), *place[3:])


def names_events(place: Sequence[str]) -> bool:
    """Whether the key with these parts is one whose value is event files, or a table of them."""
    match changed_place(place):
        case ["modes", *_]:
            return False
        case ["events", role] | ["samples", _, role] if role in SAMPLE_KEYS:
            return True
        case [*_, table, "sample"]:
            return table not in _TABLES_OF_NAMES
        case [*source, "friend"]:
            return names_events(source)
    return False
