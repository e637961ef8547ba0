"""A file to read, and what is wanted from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from argand.arrays import Value
from argand.datasets.formats.table import Column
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


class EventArrays(str):
    """Events in memory, which stand in a config where the name of a file would.

    As text they are a name that is made from their content. So a config that holds them is
    compared, copied and recorded like any other. The `columns` are never changed.
    """

    sha256: str
    columns: Mapping[str, Column]

    def __new__(cls, sha256: str, columns: Mapping[str, Column]) -> Self:
        arrays = super().__new__(cls, f"<arrays {sha256}>")
        arrays.sha256 = sha256
        arrays.columns = columns
        return arrays

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.sha256, self.columns)

    def __deepcopy__(self, memo: object) -> Self:
        return self


@dataclass(frozen=True)
class EventFile:
    """One file, and how to read it.

    The members are the keys of an ``[events]`` table, and `key` is that table's own, for messages.
    Events in memory have `arrays`, and their `path` is no file but their name in messages.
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
    arrays: EventArrays | None = None

    @property
    def size(self) -> int:
        """The bytes of the file, or about those of the arrays."""
        if self.arrays is None:
            return self.path.stat().st_size
        return sum(8 * len(column) for column in self.arrays.columns.values())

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
