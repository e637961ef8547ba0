"""Boxes that cover half of a three-pion Dalitz plot, and are narrow where an isobar's shape turns.

A place is given by two numbers x between 0 and 1, which stand for the masses of the π⁻π⁺ pairs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from argand.arrays import Bools, Floats, Ints
from argand.physics.kinematics import PION
from argand.physics.reaction import FLAT
from argand.physics.three_pion.orientation import limits_of_other_pair
from argand.physics.three_pion.phase_space import THRESHOLD
from argand.physics.trees.states import IsobarModel
from argand.physics.trees.terms import own_channel, symmetrised
from argand.physics.trees.waves import parse_wave

_NARROW_RANGE = 0.25  # of the height above threshold; in such a range, x means one mass throughout
_SCAN = np.linspace(0, 1, 2001)  # the x at which line shapes are looked at
_EVEN_STEPS = 12  # along x, beside those for the line shapes
_STEPS_PER_TURN = 7  # for a line shape that runs through a whole circle
_SAMPLES = 5  # along each side of a box and in the 3π mass, to see whether it touches the plot
_MARGIN = 0.003  # in x, for what lies between those samples


@dataclass(frozen=True)
class PairScale:
    """The meaning of x for 3π masses between `low` and `high`, in GeV.

    Isobars' bands stay at their x, unless the plot grows so much that x must grow with it.
    """

    low: float
    high: float

    def length(self, m: Floats) -> Floats:
        """The GeV that x spans at these 3π masses."""
        if self.high - self.low < _NARROW_RANGE * (self.high - THRESHOLD):
            return np.full_like(m, self.high - THRESHOLD)
        return m - THRESHOLD

    def pairs(self, m: Floats, x: Floats) -> Floats:
        """The pairs' masses at x."""
        return 2 * PION + x * self.length(m)

    def masses(self, count: int) -> Floats:
        """The centres of so many equal parts of the range."""
        return self.low + (self.high - self.low) * (np.arange(count) + 0.5) / count


def pair_edges(
    model: IsobarModel, waves: Sequence[str], scale: PairScale, fineness: float
) -> Floats:
    """Edges in x, between which the line shapes of these waves' isobars change about equally."""
    mass = scale.pairs(scale.masses(1), (_SCAN[1:] + _SCAN[:-1]) / 2)
    states = {parse_wave(model, name).state for name in waves if name != FLAT}
    turns = np.zeros(len(mass))
    for state in {state.daughters: state for state in states}.values():
        (isobar,) = symmetrised(state, model.particles)[0].tree.isobars()
        if isobar.state.shape:
            shape = isobar.state.shape(mass, own_channel(isobar, model.particles))
            turns = np.maximum(turns, np.abs(np.gradient(shape)) / (np.pi * np.abs(shape).max()))
    steps = np.append(0, np.cumsum(_STEPS_PER_TURN * turns + _EVEN_STEPS / len(mass)))
    return np.interp(np.linspace(0, steps[-1], ceil(fineness * steps[-1]) + 1), steps, _SCAN)


def _touching(edges: Floats, scale: PairScale) -> Bools:
    """Whether each box (first x, second x) has a part in the Dalitz plot at some 3π mass."""
    m = np.linspace(max(scale.low, scale.masses(100)[0]), scale.high, _SAMPLES)[:, None, None]
    pair = np.minimum(scale.pairs(m, np.linspace(edges[:-1], edges[1:], _SAMPLES)), m - PION)
    middle, half_range = limits_of_other_pair(m, pair)
    lowest, highest = (
        (np.sqrt(middle + sign * half_range) - 2 * PION) / scale.length(m) for sign in (-1, 1)
    )
    is_above = edges[1:] > lowest.min(axis=(0, 1))[:, None] - _MARGIN
    is_below = edges[:-1] < highest.max(axis=(0, 1))[:, None] + _MARGIN
    return is_above & is_below


class DalitzBoxes:
    """All boxes in which the first x is not below the second, with the same `edges` along both.

    Attributes
    ----------
    lows, widths : (2, box), in x.
    areas : (box,), in x, with that of each box's mirror image.
    touches : (box,), whether it has a part in the Dalitz plot.
    corners : (2, corner), the x of all corners of the boxes that do.
    own_corners : (4, box), places in those. Any other box has the place after the last one.
    """

    def __init__(self, edges: Floats, scale: PairScale) -> None:
        steps = np.array(np.tril_indices(len(edges) - 1))
        self.lows, self.widths = edges[steps], np.diff(edges)[steps]
        self.areas = self.widths.prod(axis=0) * np.where(steps[0] == steps[1], 1, 2)
        self.touches = _touching(edges, scale)[*steps]
        first, second = steps[:, self.touches]
        numbers = [(first + i) * len(edges) + second + j for i in (0, 1) for j in (0, 1)]
        distinct, places = np.unique(numbers, return_inverse=True)
        self.corners = edges[np.array(np.divmod(distinct, len(edges)))]
        self.own_corners = np.full((4, len(self.areas)), len(distinct))
        self.own_corners[:, self.touches] = places.reshape(4, -1)

    def places(self, boxes: Ints, within: Floats) -> Floats:
        """The x (2, n) in these boxes, of points that run from 0 to 1 `within` each."""
        return self.lows.take(boxes, axis=1) + within * self.widths.take(boxes, axis=1)
