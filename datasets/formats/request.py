"""A file to read, and what is wanted from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from argand.arrays import Floats
from argand.errors import DataError

CHUNK = 200_000
BEAM_VECTOR = "beam:degree", "beam:angle"  # stand-ins for columns: AmpTools' polarisation
TO_GEV = {"GeV": 1.0, "MeV": 1e-3}

# In the file's units: beam (n, 4) and final (n, k, 4), or m12_sq and m13_sq; and weight.
Arrays = dict[str, Floats]


@dataclass(frozen=True)
class EventFile:
    """One file, and how to read it. The members are the keys of an ``[events]`` table."""

    path: Path
    units: str = "GeV"
    format: str | None = None
    tree: str | None = None
    columns: Mapping[str, Any] | None = None
    weight: str | float | None = None
    select: Mapping[str, float] | None = None
    weight_file: Path | None = None
    extra: Mapping[str, str | float] | None = None
    constrain_mass: bool | None = None

    @property
    def extra_columns(self) -> list[str]:
        """The columns that the reaction's extras come from. A chunk has them as "extra:NAME"."""
        names = (x for x in (self.extra or {}).values() if isinstance(x, str))
        return [x for x in dict.fromkeys(names) if x not in BEAM_VECTOR]

    def column(self, key: str) -> Any:
        return (self.columns or {}).get(key)

    def error(self, message: str) -> DataError:
        return DataError(f"{self.path}: {message}")


@dataclass(frozen=True)
class Particles:
    """The final state in the config's order, with masses in GeV. There may be no beam.

    A `dalitz` plot may be given by squared masses instead.
    """

    names: Sequence[str]
    masses: Sequence[float]
    beam: float | None = None
    dalitz: bool = False


def four_vectors(file: EventFile, components: Sequence[Floats], mass: float) -> Floats:
    """(n, 4) from (E, px, py, pz), or from (px, py, pz) and a mass hypothesis in GeV."""
    if len(components) == 3:
        energy = np.sqrt(sum(p * p for p in components) + (mass / TO_GEV[file.units]) ** 2)
        components = [energy, *components]
    return np.column_stack(components)


def places(file: EventFile, key: str, default: Sequence[int], count: int) -> list[int]:
    """Which of an event's `count` particles `columns[key]` picks. It counts from 1, this from 0."""
    given = file.column(key)
    if given is None:
        return list(default)
    given = given if isinstance(given, list) else [given]
    if not all(isinstance(x, int) and 1 <= x <= count for x in given) or len(set(given)) != len(
        default
    ):
        raise file.error(
            f"here, columns.{key} takes {len(default)} different places from 1 to {count}."
        )
    return [x - 1 for x in given]
