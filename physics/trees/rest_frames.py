"""The masses and momenta of any groups of particles, in the rest frames along a tree.

A frame is reached from that of X by a pure boost into each group of a *path*, one after the other.
The axes are never turned. Momenta have the shape (3, n), in GeV.
"""

from collections.abc import Sequence

import numpy as np

from argand.arrays import Floats
from argand.physics.frames import to_rest_frame, unit_vectors
from argand.physics.kinematics import breakup
from argand.physics.trees.states import Places

Path = tuple[Places, ...]


class RestFrames:
    """The kinematics of some decays. Each quantity is computed once, when it is first asked for."""

    def __init__(self, momenta: Sequence[Floats], masses: Sequence[float]) -> None:
        """Take each particle's momenta in the frame of X, and its mass."""
        self.count = momenta[0].shape[1]
        self._momenta: dict[tuple[Path, Places], Floats] = {}
        self._masses: dict[Places, Floats] = {}
        self._breakups: dict[tuple[Places, Places], Floats] = {}
        self._energies = []
        for place, (p, mass) in enumerate(zip(momenta, masses, strict=True)):
            self._momenta[(), (place,)] = p
            self._masses[place,] = np.full(self.count, mass)
            self._energies.append(np.sqrt(np.einsum("in,in->n", p, p) + mass * mass))

    @classmethod
    def of_decays(cls, decay: Floats, masses: Sequence[float]) -> "RestFrames":
        """From decays (n, k) that begin with the momenta of all particles but the last."""
        given = np.ascontiguousarray(decay[:, : 3 * (len(masses) - 1)].T)
        momenta = given.reshape(len(masses) - 1, 3, len(decay))
        return cls([*momenta, -momenta.sum(axis=0)], masses)

    def mass(self, places: Places) -> Floats:
        """The invariant mass (n,) of a group."""
        if places not in self._masses:
            energy = sum(self._energies[place] for place in places)
            p = self.momentum((), places)
            self._masses[places] = np.sqrt(energy * energy - np.einsum("in,in->n", p, p))
        return self._masses[places]

    def breakup(self, a: Places, b: Places) -> Floats:
        """The momentum q (n,) of either of two groups, in the rest frame of both."""
        if (a, b) not in self._breakups:
            both = tuple(sorted(a + b))
            self._breakups[a, b] = breakup(self.mass(both), self.mass(a), self.mass(b))
        return self._breakups[a, b]

    def momentum(self, path: Path, places: Places) -> Floats:
        """The momentum of a group, in the frame at the end of the path."""
        if (path, places) not in self._momenta:
            if path:
                outer, frame = path[:-1], path[-1]
                found = to_rest_frame(
                    self.momentum(outer, places),
                    self.mass(places),
                    self.momentum(outer, frame),
                    self.mass(frame),
                )
            else:
                found = self.momentum((), places[:-1]) + self.momentum((), places[-1:])
            self._momenta[path, places] = found
        return self._momenta[path, places]

    def direction(self, path: Path, places: Places) -> Floats:
        """The unit vector along `momentum`."""
        return unit_vectors(self.momentum(path, places))

    def normal(self, path: Path, first: int, second: int) -> Floats:
        """The cross product in GeV² of two particles' momenta, in the frame at the path's end."""
        return np.cross(self.momentum(path, (first,)), self.momentum(path, (second,)), axis=0)
