"""An efficiency or a background from a histogram, over the plain or the square Dalitz plot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import map_coordinates

from argand.arrays import Bools, Floats
from argand.physics.dalitz.breaks import Breaks, angles, lines
from argand.physics.dalitz.decay import Decay, Pair
from argand.physics.dalitz.square import from_square, to_square
from argand.stage1_massindep.dalitz.region import NO_EDGES, Region


@dataclass(frozen=True, eq=False)
class Histogram:
    """`values` (x, y) between `edges`. It is zero outside them.

    Attributes
    ----------
    pairs : two, whose squared masses are the axes; or one, whose square plot is.
    interpolate : linearly between the bins' centres, leaving out empty bins.
    density : whether the values are per unit area of the axes, as for a background.
    mended : the bins (x, y) that were negative or NaN in the file, and are empty here.
    """

    decay: Decay
    pairs: Sequence[Pair]
    edges: Sequence[Floats]
    values: Floats
    interpolate: bool = False
    density: bool = False
    mended: Bools | None = None

    @property
    def square(self) -> bool:
        return len(self.pairs) == 1

    def axes(self, points: Floats) -> Floats:
        """The histogram's two coordinates (2, n) of each point."""
        if self.square:
            return to_square(self.decay, self.pairs[0], points)
        return np.array([self.decay.square(points, pair) for pair in self.pairs])

    def _look_up(self, axes: Floats) -> Floats:
        pairs = list(zip(axes, self.edges, strict=True))
        inside = np.all([(x > e[0] - 1e-9) & (x < e[-1] + 1e-9) for x, e in pairs], axis=0)
        value = self.values[tuple(np.searchsorted(e[1:-1], x, "right") for x, e in pairs)]
        if self.interpolate:
            where = [np.interp(x, (e[1:] + e[:-1]) / 2, np.arange(len(e) - 1)) for x, e in pairs]
            total = map_coordinates(self.values, where, order=1, mode="nearest")
            if self.values.all():
                return total * inside
            filled = map_coordinates(1.0 * (self.values > 0), where, order=1, mode="nearest")
            value = (value > 0) * total / np.maximum(filled, 1e-9)
        return value * inside

    def __call__(self, points: Floats) -> Floats:
        """With identical daughters, the histogram may cover the folded plot or the whole."""
        images = [self.axes(self.decay.exchange(points, p)) for p in self.decay.exchanges]
        values = np.array([self._look_up(axes) for axes in images])
        if not self.density:
            return values.sum(axis=0) / np.maximum((values > 0).sum(axis=0), 1)
        jacobian = from_square(self.decay, self.pairs[0], images[0])[1] if self.square else 1.0
        return values.sum(axis=0) / np.maximum(jacobian, 1e-12)

    def indicator(self, bins: Bools) -> "Histogram":
        """The map that is 1 in these bins (x, y), and 0 in the others."""
        return Histogram(self.decay, self.pairs, self.edges, bins.astype(float))

    @cached_property
    def has_zeros(self) -> bool:
        """Whether it vanishes anywhere on the plot."""
        points, _ = Region(self.decay).nodes(NO_EDGES, 2, self.indicator(self.values > 0))
        return not self(points).all()

    def _rough_places(self, axis: int) -> Floats:
        """Where the map jumps along an axis, or has a kink."""
        edges, values = self.edges[axis], np.moveaxis(self.values, axis, 0)
        stepped = values > 0 if self.interpolate else values
        jumps = edges[np.r_[True, (stepped[1:] != stepped[:-1]).any(axis=1), True]]
        return np.r_[jumps, (edges[1:] + edges[:-1]) / 2] if self.interpolate else jumps

    @cached_property
    def breaks(self) -> Breaks:
        places = [self._rough_places(axis) for axis in (0, 1)]
        if self.square:
            low, high = self.decay.mass_range(self.pairs[0])
            masses = low + (high - low) * (1 + np.cos(np.pi * places[0])) / 2
            cosines = np.cos(np.pi * places[1])
            return lines(self.pairs[0], masses**2) | angles(self.pairs[0], cosines)
        found = Breaks()
        for own, squares in zip(self.pairs, places, strict=True):
            for pair in self.decay.combinations(own):
                found |= lines(pair, squares)
        return found

    def bin_areas(self, region: Region) -> Floats:
        """The area (x, y) of each bin that lies in the region, in the units of the axes."""
        numbers = 1.0 + np.arange(self.values.size).reshape(self.values.shape)
        every_edge = Histogram(self.decay, self.pairs, self.edges, numbers)
        points, areas = region.nodes(NO_EDGES, 4, every_edge)
        axes = self.axes(points)
        if self.square:
            areas = areas / from_square(self.decay, self.pairs[0], axes)[1]
        return np.histogramdd(axes.T, list(self.edges), weights=areas)[0]

    def per_area(self, areas: Floats) -> "Histogram":
        """The density of a histogram of events that were counted in the `areas` (x, y)."""
        values = self.values / np.where(areas > 0, areas, np.inf)
        return replace(self, values=values, density=True)
