"""Events from the user's files, in chunks, checked, in GeV and float64."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from argand.arrays import Floats
from argand.datasets.npz import read_npz
from argand.errors import DataError

CHUNK = 200_000
TO_GEV = {"GeV": 1.0, "MeV": 1e-3}


@dataclass(frozen=True)
class EventFile:
    """One file, and how to read it."""

    path: Path
    units: str = "GeV"


@dataclass(frozen=True)
class Events:
    """beam (n, 4) and final (n, k, 4) as (E, px, py, pz), and weight (n,).

    `first` is the row of the first event in its file, counted from 0.
    """

    beam: Floats
    final: Floats
    weight: Floats
    first: int


def require_finite(path: Path, first: int, arrays: dict[str, Floats]) -> None:
    """Refuse NaN and infinity, naming the row."""
    for name, values in arrays.items():
        if not np.isfinite(values).all():
            row = first + np.argwhere(~np.isfinite(values))[0, 0]
            raise DataError(
                f"{path}: {name} is NaN or infinite in row {row} (counted from 0). "
                "Remove or mend that event."
            )


def read_events(file: EventFile, particles: int) -> Iterator[Events]:
    """The events of a reaction with a beam and `particles` final-state particles."""
    first, scale = 0, TO_GEV[file.units]
    shapes = {"beam": (4,), "final": (particles, 4), "weight": ()}
    for arrays in read_npz(file.path, ["beam", "final"], ["weight"], CHUNK):
        for name, values in arrays.items():
            if values.shape[1:] != shapes[name]:
                found, needed = (
                    ", ".join(map(str, ("n", *s))) for s in (values.shape[1:], shapes[name])
                )
                raise DataError(
                    f"{file.path}: {name} has the shape ({found}), but needs ({needed})."
                )
        require_finite(file.path, first, arrays)
        size = len(arrays["beam"])
        weight = arrays.get("weight", np.ones(size))
        yield Events(arrays["beam"] * scale, arrays["final"] * scale, weight, first)
        first += size


def require_plausible(path: Path, events: Events, beam_momentum: float, masses: Floats) -> None:
    """Refuse four-vectors whose units or order cannot be those of the reaction."""
    beam, final = events.beam[:2000], events.final[:2000]
    energy_first = np.abs(final).argmax(axis=2) == 0
    squares = final[..., 0] ** 2 - (final[..., 1:] ** 2).sum(axis=2)
    if energy_first.mean() < 0.5 and np.median(squares) < 0:
        raise DataError(f"{path}: the first component is not the energy. Write (E, px, py, pz).")
    momentum = np.median(np.linalg.norm(beam[:, 1:], axis=1))
    if not 0.5 < momentum / beam_momentum < 2:
        raise DataError(
            f"{path}: the beam has {momentum:.4g} GeV, but reaction.beam_momentum is "
            f'{beam_momentum:g}. Mend that key, or the file\'s units ("GeV" or "MeV").'
        )
    for i, (square, mass) in enumerate(zip(np.median(squares, axis=0), masses, strict=True)):
        if abs(square - mass**2) > 0.01 + 0.2 * mass**2:
            raise DataError(
                f"{path}: final-state particle {i + 1} has a mass of {np.sqrt(abs(square)):.3f} "
                f"GeV, not {mass:.3f}. List the particles in the order of reaction.final_state."
            )
