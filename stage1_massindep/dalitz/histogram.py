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

_ROUNDING = 1e-9  # by which a point may lie beyond the outer edges
_LEAST_FILLED = 1e-9  # this and the next keep a division finite
_LEAST_JACOBIAN = 1e-12


@dataclass(frozen=True, eq=False)
class Histogram:
    """A map that has the `values` (x, y) between its `edges`, and is zero outside them.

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
        """The histogram's value at each of the coordinates (2, n)."""
        pairs = list(zip(axes, self.edges, strict=True))
        within = [(x > e[0] - _ROUNDING) & (x < e[-1] + _ROUNDING) for x, e in pairs]
        inside = np.all(within, axis=0)
        bins = tuple(np.searchsorted(e[1:-1], x, "right") for x, e in pairs)
        value = self.values[bins]
        if self.interpolate:
            where = [np.interp(x, (e[1:] + e[:-1]) / 2, np.arange(len(e) - 1)) for x, e in pairs]
            total = map_coordinates(self.values, where, order=1, mode="nearest")
            if self.values.all():
                return np.where(inside, total, 0.0)
            is_filled = (self.values > 0).astype(float)
            filled = map_coordinates(is_filled, where, order=1, mode="nearest")
            value = np.where(value > 0, total / np.maximum(filled, _LEAST_FILLED), 0.0)
        return np.where(inside, value, 0.0)

    def __call__(self, points: Floats) -> Floats:
        """The map (n,) at the points (2, n).

        With identical daughters, the histogram may cover the folded plot or the whole. So a point
        is looked up in all its images: a density is their sum, and else the filled ones' mean.
        """
        images = [self.axes(self.decay.exchange(points, p)) for p in self.decay.exchanges]
        values = np.array([self._look_up(axes) for axes in images])
        if not self.density:
            return values.sum(axis=0) / np.maximum((values > 0).sum(axis=0), 1)
        jacobian = from_square(self.decay, self.pairs[0], images[0])[1] if self.square else 1.0
        return values.sum(axis=0) / np.maximum(jacobian, _LEAST_JACOBIAN)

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
        edges = self.edges[axis]
        values = np.moveaxis(self.values, axis, 0)
        stepped = values > 0 if self.interpolate else values
        differs = (stepped[1:] != stepped[:-1]).any(axis=1)
        jumps = edges[np.concatenate([[True], differs, [True]])]  # with both outer edges
        if not self.interpolate:
            return jumps
        centres = (edges[1:] + edges[:-1]) / 2
        return np.concatenate([jumps, centres])

    @cached_property
    def breaks(self) -> Breaks:
        """The lines on the plot along which the map jumps or has a kink."""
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
