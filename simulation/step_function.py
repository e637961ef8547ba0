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
    """The function that has these `heights` in boxes that have these `widths` along each axis.

    Attributes
    ----------
    integral : over all boxes.
    """

    def __init__(self, heights: Floats, widths: Sequence[Floats]) -> None:
        self._shape = heights.shape
        contents = reduce(np.multiply.outer, widths).ravel()
        contents *= heights.ravel()
        self._cumulative = np.cumsum(contents, out=contents)
        self.integral = float(self._cumulative[-1])

    def draw(self, size: int, rng: np.random.Generator) -> Ints:
        """The boxes (axis, n) of random points whose density follows the function.

        They come in order, since sorted numbers are much faster to look up.
        """
        contents = np.sort(rng.random(size)) * self.integral
        boxes = np.searchsorted(self._cumulative[:-1], contents, side="right")
        return np.array(np.unravel_index(boxes, self._shape))
