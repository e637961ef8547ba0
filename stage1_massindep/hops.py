"""Hops: new points to descend from, made of the lowest minima that are known.

Near threshold the isobars' phases hardly vary, so the decay amplitudes are almost real. Each
minimum then has a mirror image of nearly the same NLL, and there are hundreds of such pairs. A
random start finds the lowest about once in a hundred times. But the low ones resemble each other.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.likelihood import join, split
from argand.stage1_massindep.minima import align

_PARENTS = 6  # the lowest minima, of which hops are made
_DISTINCT = 0.05  # in NLL, between two parents
_CROSSINGS = 6  # in a round
_CROSSING_SHAKE = 0.02  # the share of the intensity that a crossing draws anew
_SHAKES = 9  # in a round
_SHAKEN = 3  # the lowest parents
_SHAKE_SHARES = 0.3, 0.6  # the least and the most of the intensity that a shake draws anew
_HOP_STREAM = 2  # the last number of a seed, which keeps hops apart from starts


class Hopper:
    """Makes the hops of one search. It mirrors no minimum twice."""

    def __init__(self, descender: Descender, seed: Sequence[int]) -> None:
        self._descender = descender
        self._rng = np.random.default_rng((*seed, 0, _HOP_STREAM))
        self._mirrored: list[float] = []  # by their NLL

    @cached_property
    def _conjugations(self) -> list[Complexes]:
        """For each sector, the C such that C x* comes closest to the conjugate amplitude of x."""
        matrices = []
        for psi in self._descender.few_amplitudes():
            dual = psi.conj()
            matrices.append(np.linalg.lstsq(dual @ psi.T, dual @ dual.T, rcond=None)[0])
        return matrices

    def _mirror(self, x: Floats) -> Floats:
        """The point whose summed amplitudes are closest to the conjugates of those of x."""
        pairs = zip(self._conjugations, split(x, self._descender.shapes), strict=True)
        return self._scaled(join([matrix @ part.conj() for matrix, part in pairs]))

    def _scaled(self, x: Floats) -> Floats:
        """The point of this direction that expects the observed number of events."""
        return x * (self._descender.tiles.scale / np.linalg.norm(x))

    def _shaken(self, x: Floats, share: float) -> Floats:
        """The point x, with this share of its intensity drawn anew."""
        noise = self._scaled(self._rng.normal(size=len(x)))
        return np.sqrt(1 - share) * x + np.sqrt(share) * noise

    def _crossed(self, x: Floats, other: Floats) -> Floats:
        """The point halfway from x to the other one, or to its mirror image if that is nearer."""
        images = [align(y, x, self._descender.shapes) for y in (other, self._mirror(other))]
        nearest = max(images, key=lambda y: y @ x)
        return self._shaken(self._scaled(x + nearest), _CROSSING_SHAKE)

    def mirrors(self, x: Floats, values: Floats, parents: Ints) -> list[tuple[int, Floats]]:
        """Each of the `parents` that was not yet mirrored, with its image."""
        images = []
        for i in parents:
            if all(abs(values[i] - known) > _DISTINCT for known in self._mirrored):
                self._mirrored.append(values[i])
                images.append((i, self._mirror(x[i])))
        return images

    def round(self, x: Floats, values: Floats) -> list[tuple[int, Floats]]:
        """A round of hops from the minima x with these NLL, each with the row of its parent."""
        order = np.argsort(values)[: np.isfinite(values).sum()]
        parents = order[np.diff(values[order], prepend=-np.inf) > _DISTINCT][:_PARENTS]
        hops = self.mirrors(x, values, parents)
        for _ in range(_CROSSINGS if len(parents) > 1 else 0):
            i, j = self._rng.choice(parents, 2, replace=False)
            hops.append((i, self._crossed(x[i], x[j])))
        for i in np.resize(parents[:_SHAKEN], _SHAKES).tolist():
            point = self._mirror(x[i]) if self._rng.random() < 0.5 else x[i]
            hops.append((i, self._shaken(point, self._rng.uniform(*_SHAKE_SHARES))))
        return hops
