"""The outcomes of many starts, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass

from argand.arrays import Floats


@dataclass(frozen=True)
class Attempt:
    """Where a start ended, its χ² or NLL, and why that may not be physical; no flags if it is."""

    x: Floats
    value: float
    flags: tuple[str, ...]


def choose(attempts: Sequence[Attempt]) -> Attempt:
    """The lowest value without a flag, or the lowest of all if every attempt has one."""
    return min(attempts, key=lambda attempt: (bool(attempt.flags), attempt.value))
