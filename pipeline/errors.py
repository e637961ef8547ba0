"""The errors that argand raises for bad input. The command prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class ArgandError(Exception):
    """Something that the user can mend. The message says what, and how."""


class ConfigError(ArgandError):
    """A key or value of the configuration is wrong."""


class DataError(ArgandError):
    """An input file or a store is missing, damaged or not what the configuration says."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `word`, or else lists the choices."""
    known = list(choices)
    if close := get_close_matches(word, known, n=1):
        return f'Did you mean "{close[0]}"?'
    listed = ", ".join(f'"{name}"' for name in known[:12])
    return f"Choose from {listed}{', …' if len(known) > 12 else '.'}"
