"""An efficiency or a background from a histogram, over the plain or the square Dalitz plot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import map_coordinates

from argand.arrays import Floats
from argand.physics.dalitz.decay import PAIRS, Decay, Pair
from argand.physics.dalitz.quadrature import gauss_nodes, quadrature
from argand.physics.dalitz.square import from_square, to_square


@dataclass(frozen=True, eq=False)
class Histogram:
    """`values` (x, y) between `edges`. It is zero outside them.

    Attributes
    ----------
    pairs : two, whose squared masses are the axes; or one, whose square plot is.
    interpolate : linearly between the bins' centres, leaving out empty bins.
    density : whether the values are per unit area of the axes, as for a background.
    """

    decay: Decay
    pairs: Sequence[Pair]
    edges: Sequence[Floats]
    values: Floats
    interpolate: bool = False
    density: bool = False

    @property
    def square(self) -> bool:
        return len(self.pairs) == 1

    def _axes(self, points: Floats) -> Floats:
        if self.square:
            return to_square(self.decay, self.pairs[0], points)
        return np.array([self.decay.square(points, pair) for pair in self.pairs])

    def _look_up(self, axes: Floats) -> Floats:
        pairs = list(zip(axes, self.edges, strict=True))
        inside = np.all([(x > e[0] - 1e-9) & (x < e[-1] + 1e-9) for x, e in pairs], axis=0)
        value = self.values[tuple(np.searchsorted(e[1:-1], x, "right") for x, e in pairs)]
        if self.interpolate:
            where = [np.interp(x, (e[1:] + e[:-1]) / 2, np.arange(len(e) - 1)) for x, e in pairs]
            total, filled = (
                map_coordinates(v, where, order=1, mode="nearest")
                for v in (self.values, 1.0 * (self.values > 0))
            )
            value = (value > 0) * total / np.maximum(filled, 1e-9)
        return value * inside

    def __call__(self, points: Floats) -> Floats:
        """With identical daughters, the histogram may cover the folded plot or the whole."""
        images = [self._axes(self.decay.exchange(points, p)) for p in self.decay.exchanges]
        values = np.array([self._look_up(axes) for axes in images])
        if not self.density:
            return values.sum(axis=0) / np.maximum((values > 0).sum(axis=0), 1)
        jacobian = from_square(self.decay, self.pairs[0], images[0])[1] if self.square else 1.0
        return values.sum(axis=0) / np.maximum(jacobian, 1e-12)

    def nodes(self) -> tuple[Floats, Floats]:
        """A quadrature of the plot that follows the bins: points and areas."""
        if not self.square:
            own = dict(zip(self.pairs, self.edges, strict=True))
            return quadrature(self.decay, [own.get(pair, np.empty(0)) for pair in PAIRS])
        (x, dx), (y, dy) = (
            gauss_nodes(np.unique(np.r_[e, 1 - e, np.linspace(0, 1, 81)].round(9)), 3)
            for e in self.edges
        )
        square = np.reshape(np.meshgrid(x, y, indexing="ij"), (2, -1))
        points, jacobian = from_square(self.decay, self.pairs[0], square)
        return points, jacobian * np.outer(dx, dy).ravel()

    def per_area(self) -> "Histogram":
        """The density of a histogram of events. Only the part of a bin inside the plot counts."""
        area = np.outer(*map(np.diff, self.edges))
        if not self.square:
            points, weights = self.nodes()
            area = np.histogramdd(self._axes(points).T, list(self.edges), weights=weights)[0]
        return replace(self, values=self.values / np.where(area > 0, area, np.inf), density=True)
