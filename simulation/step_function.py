"""A function that is constant in each box of a grid, and random points that follow it."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from argand.arrays import Floats


def highest_corners(values: Floats) -> Floats:
    """For each box of a grid, the largest of the `values` at its corners."""
    for axis in range(values.ndim):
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
        self._heights = heights
        shares = [np.diff(own) / np.ptp(own) for own in edges]
        contents = reduce(np.multiply.outer, shares).ravel()
        contents *= heights.ravel()
        self._cumulative = np.cumsum(contents, out=contents)
        self.mean = float(self._cumulative[-1])

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Points (axis, n) whose density follows the function, and its height (n,) at each.

        They come in the order of their boxes, since sorted numbers are much faster to look up.
        """
        contents = np.sort(rng.random(size)) * self.mean
        boxes = np.searchsorted(self._cumulative[:-1], contents, side="right")
        points = rng.random((len(self._edges), size))
        steps = np.unravel_index(boxes, self._heights.shape)
        for own, edges, step in zip(points, self._edges, steps, strict=True):
            own *= np.diff(edges)[step]
            own += edges[step]
        return points, self._heights.ravel()[boxes]
