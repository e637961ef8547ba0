"""The errors that argand raises for bad input. The command prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES = 12  # that a message lists


class ArgandError(Exception):
    """Something that the user can mend. The message says what, and how."""


class ConfigError(ArgandError):
    """A key or value of the configuration is wrong."""


class DataError(ArgandError):
    """An input file or a store is missing, damaged or not what the configuration says."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `word`, or else lists the choices."""
    known = list(choices)
    close = get_close_matches(word, known, n=1)
    if close:
        return f'Did you mean "{close[0]}"?'
    listed = ", ".join(f'"{name}"' for name in known[:_MOST_CHOICES])
    if len(known) > _MOST_CHOICES:
        return f"Choose from {listed}, …"
    return f"Choose from {listed}."
