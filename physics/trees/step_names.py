"""The names of a freed wave's steps. Reading a store needs them, and none of the amplitudes."""

import re
from typing import NamedTuple

_STEP = re.compile(r"(.+) \(([\d.]+) to ([\d.]+)\)")


class Step(NamedTuple):
    """One step of a freed wave, between two masses of the isobar."""

    wave: str
    low: float
    high: float

    @property
    def name(self) -> str:
        return f"{self.wave} ({self.low:g} to {self.high:g})"


def as_step(name: str) -> Step | None:
    """The step that has this name, if it is one."""
    match = _STEP.fullmatch(name)
    return Step(match[1], float(match[2]), float(match[3])) if match else None
