"""The order of an event's tracks, from their charges."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np

from argand.arrays import Bools, Floats
from argand.datasets.formats.expressions import Expression
from argand.datasets.formats.request import Particles
from argand.datasets.formats.table import Chunk, Integers
from argand.errors import DataError


class UnsortedTracks(DataError):
    """The tracks come in varying order, and the config does not ask for them to be sorted."""


def charge_of(name: str) -> int:
    """The charge of a particle with a PDG name."""
    if name in ("p", "p~"):
        return 1 if name == "p" else -1
    signs = name[len(name.rstrip("+-")) :]
    return signs.count("+") - signs.count("-")


def _wanted_charges(particles: Particles) -> Integers:
    """The charges (k,) of the final state, in the config's order."""
    return np.array([charge_of(name) for name in particles.names])


def why_charge_cannot_sort(particles: Particles) -> str | None:
    """The reason, if an event's charges do not settle which track is which particle."""
    wanted = _wanted_charges(particles)
    names = particles.names
    for i, j in combinations(range(len(names)), 2):
        if wanted[i] == wanted[j] and names[i] != names[j]:
            return f"{names[i]} and {names[j]} have the same charge"
    if particles.dalitz and wanted.sum() == 0:
        masses = np.array(particles.masses)
        if set(zip(wanted, masses, strict=True)) != set(zip(-wanted, masses, strict=True)):
            return "the parent is neutral, so that the conjugate decay has the same charges"
    return None


def _as_written(charges: Floats, particles: Particles) -> Floats:
    """The charges (n, k), conjugated in the decays of a parent of the other charge."""
    total = _wanted_charges(particles).sum()
    if not particles.dalitz or total == 0:
        return charges
    return np.where(charges.sum(axis=1, keepdims=True) == -total, -charges, charges)


def _read_charges(columns: Sequence[Expression], chunk: Chunk) -> Floats:
    """The charges (n, k) of the tracks, as the file has them."""
    return np.column_stack([column.numbers(chunk) for column in columns])


def _have_charges(charges: Floats, wanted: Integers) -> Bools:
    """Whether each event has the `wanted` charges, in any order."""
    return np.asarray((np.sort(charges, axis=1) == np.sort(wanted)).all(axis=1))


def track_order(columns: Sequence[Expression], particles: Particles, chunk: Chunk) -> Integers:
    """The track (n, k) that is each particle of the final state. Equal charges keep their order."""
    wanted = _wanted_charges(particles)
    found = _read_charges(columns, chunk)
    charges = _as_written(found, particles)
    fit = _have_charges(charges, wanted)
    if not fit.all():
        listed = ", ".join(f"{charge:g}" for charge in found[np.argmin(fit)])
        conjugate = " or its conjugate" if particles.dalitz else ""
        fault = f"the charges {listed} do not fit {' '.join(particles.names)}{conjugate}"
        raise chunk.error(~fit, fault, "Check columns.charge, or remove such events with a cut.")
    rank = np.argsort(np.argsort(wanted, kind="stable"))
    return np.argsort(charges, axis=1, kind="stable")[:, rank]


@dataclass
class OrderWatch:
    """Refuses tracks whose order varies, in a file with charge columns that the config omits."""

    path: Path
    particles: Particles
    columns: Sequence[Expression]
    first: list[float] = field(default_factory=list)

    def check(self, chunk: Chunk) -> None:
        """Refuse a chunk with tracks in another order than the `first` event that fits had."""
        wanted = _wanted_charges(self.particles)
        try:
            charges = _read_charges(self.columns, chunk)
        except DataError:
            return  # columns that the config does not ask for need not hold charges
        charges = _as_written(charges, self.particles)
        if self.particles.dalitz and wanted.sum() == 0:  # either flavour may be written
            conjugate = (charges == -wanted).all(axis=1)
            charges[conjugate] = wanted
        fit = _have_charges(charges, wanted)
        if not fit.any():
            return
        self.first = self.first or charges[fit][0].tolist()
        other = fit & (charges != self.first).any(axis=1)
        if other.any():
            error = chunk.error(other, "the charges show tracks in varying order", self._remedy())
            raise UnsortedTracks(str(error))

    def warnings(self) -> list[str]:
        """A sentence if all tracks come in one order that is not the config's.

        That is no error, since it may be meant, as in a wrong-sign sample.
        """
        if not self.first or self.first == _wanted_charges(self.particles).tolist():
            return []
        listed = ", ".join(f"{charge:g}" for charge in self.first)
        return [
            f"{self.path}: its tracks have the charges {listed}, which is not the order of "
            f"{' '.join(self.particles.names)}. Check columns.final."
        ]

    def _remedy(self) -> str:
        if reason := why_charge_cannot_sort(self.particles):
            return f"Charge cannot sort them, since {reason}. Keep one order with a cut."
        listed = ", ".join(f'"{column.text}"' for column in self.columns)
        return f"Sort them with columns.charge = [{listed}]."
