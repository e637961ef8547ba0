"""How many random starts a cell gets."""

from typing import Literal

StartCount = int | Literal["auto"]

SET = 6  # "auto" takes its starts in sets of so many, and so many must agree
MOST_STARTS = 24 * SET  # of "auto"


def most_starts(starts: StartCount) -> int:
    """How many starts a cell may get."""
    return MOST_STARTS if starts == "auto" else starts
