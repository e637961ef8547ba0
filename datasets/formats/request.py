"""A file to read, and what is wanted from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from argand.arrays import Value
from argand.errors import DataError

CHUNK = 200_000  # rows that are read at a time
BEAM_DEGREE = "beam:degree"
BEAM_VECTOR = BEAM_DEGREE, "beam:angle"  # stand-ins for columns: AmpTools' polarisation
SQUARES = "m12_sq", "m13_sq", "m23_sq"  # the names of a Dalitz plot's variables in a chunk
METRIC = np.array([1, -1, -1, -1])
TO_GEV = {"GeV": 1.0, "MeV": 1e-3}
_SQUARE_SLACK = 0.01  # GeV²
_RELATIVE_SQUARE_SLACK = 0.2  # of the true mass squared, in addition

Arrays = dict[str, NDArray[Any]]  # a chunk of events, as `read.read_arrays` describes it


@dataclass(frozen=True)
class EventFile:
    """One file, and how to read it.

    The members are the keys of an ``[events]`` table, and `key` is that table's own, for messages.
    """

    path: Path
    units: str = "GeV"
    format: str | None = None
    tree: str | None = None
    columns: Mapping[str, Any] | None = None
    weight: str | float | bool | None = None
    select: Mapping[str, float] | None = None
    weight_file: Path | None = None
    extra: Mapping[str, str | float] | None = None
    constrain_mass: bool | None = None
    cut: str | None = None
    friend: "EventFile | None" = None
    event_id: str | Sequence[str] | None = None
    key: str = field(default="", compare=False)

    @property
    def extra_columns(self) -> list[str]:
        """The expressions of the reaction's extras. A chunk has them as "extra:NAME"."""
        names = (x for x in (self.extra or {}).values() if isinstance(x, str))
        return [x for x in dict.fromkeys(names) if x not in BEAM_VECTOR]

    def column(self, key: str) -> Any:
        """The entry of `columns` under this key, or None."""
        return (self.columns or {}).get(key)

    def full_key(self, key: str) -> str:
        """The place in the config of one of this file's keys."""
        return f"{self.key}.{key}" if self.key else key

    def error(self, message: str) -> DataError:
        """The error with this message, which names the file."""
        return DataError(f"{self.path}: {message}")


@dataclass(frozen=True)
class Particles:
    """The final state in the config's order, with masses in GeV.

    `beam` is the beam's mass, or None if there is no beam. A `dalitz` plot may be given by squared
    masses instead.
    """

    names: Sequence[str]
    masses: Sequence[float]
    beam: float | None = None
    dalitz: bool = False

    @property
    def has_photon_beam(self) -> bool:
        """Whether there is a beam, and it has no mass."""
        return self.beam == 0


def mass_square_tolerance(square: Value) -> Value:
    """How far a particle's measured mass squared may lie from the true `square`, in GeV²."""
    return _SQUARE_SLACK + _RELATIVE_SQUARE_SLACK * square
