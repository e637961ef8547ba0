"""A function that is constant in each box of a grid, and random points that follow it."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from argand.arrays import Floats, Ints


def highest_corners(values: Floats, axes: Sequence[int]) -> Floats:
    """For each box of a grid along these `axes`, the largest of the `values` at its corners."""
    for axis in axes:
        before = (slice(None),) * axis
        values = np.maximum(values[*before, :-1], values[*before, 1:])
    return values


class StepFunction:
    """The function that has these `heights` between the rising `edges` of each axis.

    Attributes
    ----------
    mean : its mean over the whole grid.
    """

    def __init__(self, edges: Sequence[Floats], heights: Floats) -> None:
        self._edges = edges
        self.heights = heights
        shares = [np.diff(own) / np.ptp(own) for own in edges]
        contents = reduce(np.multiply.outer, shares).ravel()
        contents *= heights.ravel()
        self._cumulative = np.cumsum(contents, out=contents)
        self.mean = float(self._cumulative[-1])

    def draw_steps(self, size: int, rng: np.random.Generator) -> Ints:
        """The boxes (axis, n) of random points whose density follows the function.

        They come in order, since sorted numbers are much faster to look up.
        """
        contents = np.sort(rng.random(size)) * self.mean
        boxes = np.searchsorted(self._cumulative[:-1], contents, side="right")
        return np.array(np.unravel_index(boxes, self.heights.shape))

    def draw_within(self, axis: int, steps: Ints, rng: np.random.Generator) -> Floats:
        """A random value (n,) in each of these steps of an axis."""
        edges = self._edges[axis]
        return edges[steps] + rng.random(len(steps)) * np.diff(edges)[steps]
