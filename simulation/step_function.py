"""A function that is constant in each box of a grid, and random points that follow it."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from argand.arrays import Floats, Ints
from argand.jit import kernel

_LEAP = 16  # boxes that a walk passes at a time


def highest_corners(values: Floats, axes: Sequence[int]) -> Floats:
    """For each box of a grid along these `axes`, the largest of the `values` at its corners."""
    for axis in axes:
        before = (slice(None),) * axis
        values = np.maximum(values[*before, :-1], values[*before, 1:])
    return values


@kernel
def _boxes_of(contents: Floats, cumulative: Floats, shape: Ints) -> Ints:
    """The boxes (axis, n) in which a flattened `cumulative` sum passes the rising `contents`."""
    boxes = np.empty((len(shape), len(contents)), np.int64)
    place = 0
    for e in range(len(contents)):
        while place + _LEAP < len(cumulative) and cumulative[place + _LEAP - 1] <= contents[e]:
            place += _LEAP
        first = place
        for ahead in range(first, min(first + _LEAP, len(cumulative) - 1)):
            place += cumulative[ahead] <= contents[e]
        rest = place
        for axis in range(len(shape) - 1, -1, -1):
            boxes[axis, e] = rest % shape[axis]
            rest //= shape[axis]
    return boxes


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

        They come in order, so that one walk through the boxes finds them all.
        """
        contents = np.sort(rng.random(size)) * self.integral
        return _boxes_of(contents, self._cumulative, np.array(self._shape))
