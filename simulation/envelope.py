"""Candidates for three-pion events that already follow the intensity roughly.

Of candidates from phase space, about one in twenty is kept. So the intensity is first tabulated in
all five coordinates of the decay, which is cheap, since a few rotations give all others. Points are
drawn by the highest corner of each box of that table, and thinned to the value that is interpolated
between the corners. Of those candidates, about every second one is kept.

The table only saves time. Each candidate is weighed with its own, exact intensity.
"""

from functools import reduce
from math import ceil

import numpy as np

from argand.arrays import Floats, Ints
from argand.jit import kernel
from argand.physics.three_pion.orientation import (
    dalitz_density,
    decays_of,
    is_in_plot,
    nearest_in_plot,
)
from argand.physics.trees.states import IsobarModel
from argand.simulation.dalitz_boxes import DalitzBoxes, PairScale, pair_edges
from argand.simulation.intensity import TrueIntensity
from argand.simulation.intensity_table import tabulate
from argand.simulation.mass_ranges import LEAST_EVENTS, MassRange
from argand.simulation.step_function import StepFunction, highest_corners

# The steps of a table for `_USUAL_EVENTS`. The number of its boxes follows that of the events.
_USUAL_EVENTS = 50_000
_MOST_EVENTS = 400_000  # beyond which it grows no more
_ROTATION_STEPS = 4, 14, 19  # in α, β and γ
_FLOOR = 0.25  # of the mean intensity, which is added everywhere, for what the corners miss


def _rotation_edges(fineness: float) -> list[Floats]:
    """The edges of a table in α, cos β and γ. They are even in the angles."""
    alpha, beta, gamma = (np.linspace(0, np.pi, ceil(fineness * x) + 1) for x in _ROTATION_STEPS)
    return [alpha, -np.cos(beta), 2 * gamma]


@kernel
def _interpolate(
    table: Floats, corners: Ints, steps: Ints, within: Floats
) -> tuple[Floats, Floats]:
    """The `table` (α, corner, β, γ) between the 32 corners of each point's box, and their highest.

    `steps` (4, n) are those in α, box, β and γ, and `corners` (4, box) those of `DalitzBoxes`.
    `within` (5, n) runs from 0 to 1 across the steps in α, β and γ, and across the box.
    """
    values, highest = np.empty(steps.shape[1]), np.empty(steps.shape[1])
    for e in range(len(values)):
        alpha, box, beta, gamma = steps[0, e], steps[1, e], steps[2, e], steps[3, e]
        total = top = 0.0
        for corner in range(4):
            place = corners[corner, box]
            share = within[3, e] if corner >= 2 else 1 - within[3, e]
            share *= within[4, e] if corner % 2 else 1 - within[4, e]
            for a in range(2):
                of_alpha = within[0, e] if a else 1 - within[0, e]
                for b in range(2):
                    of_beta = within[1, e] if b else 1 - within[1, e]
                    low = table[alpha + a, place, beta + b, gamma]
                    high = table[alpha + a, place, beta + b, gamma + 1]
                    total += share * of_alpha * of_beta * (low + within[2, e] * (high - low))
                    top = max(top, low, high)
        values[e], highest[e] = total, top
    return values, highest


def _unfolded(decay: Floats, rng: np.random.Generator) -> Floats:
    """The decays, with half of them mirrored in the production plane, and the π⁻ swapped in half.

    Neither changes an intensity. They lead from α > 0 and half a Dalitz plot to all decays.
    """
    is_mirrored, is_swapped = rng.integers(2, size=(2, len(decay)), dtype=np.uint8)
    sign = 1.0 - 2.0 * is_mirrored
    decay[:, 1] *= sign
    decay[:, 4] *= sign
    pions = np.arange(2 * len(decay)) ^ np.repeat(is_swapped, 2)
    return decay.reshape(-1, 3).take(pions, axis=0).reshape(-1, 6)


class Envelope:
    """The candidates of one range of masses, with a table that suits so many `events`."""

    def __init__(
        self, model: IsobarModel, intensity: TrueIntensity, masses: MassRange, events: float
    ) -> None:
        fineness = (np.clip(events, LEAST_EVENTS, _MOST_EVENTS) / _USUAL_EVENTS) ** (1 / 5)
        self._scale = scale = PairScale(masses.low, masses.high)
        self._boxes = boxes = DalitzBoxes(
            pair_edges(model, intensity.waves, scale, fineness), scale
        )
        self._edges = _rotation_edges(fineness)
        centre = scale.masses(1)
        corners = nearest_in_plot(centre, scale.pairs(centre, boxes.corners))
        table = tabulate(model, intensity, centre[0], corners, self._edges, masses.mean or 1.0)
        # Even a box that seems to lie outside the plot gets the floor, so nothing rests on that.
        self._table = np.pad(table, [(0, 0), (0, 1), (0, 0), (0, 0)])
        self._table += _FLOOR
        highest = highest_corners(self._table, axes=(0, 2, 3))
        highest = reduce(np.maximum, (highest.take(x, axis=1) for x in boxes.own_corners))

        # Phase space is proportional to the product of the pairs' masses.
        self._densities = scale.pairs(centre, boxes.lows + boxes.widths / 2).prod(axis=0)
        alpha, cos_beta, gamma = (np.diff(own) / np.ptp(own) for own in self._edges)
        volumes = [alpha, boxes.areas * self._densities, cos_beta, gamma]
        self._steps = StepFunction(highest, volumes)

    def propose(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """The masses and decays that are left of so many candidates, as in `Reaction.propose`.

        The last array is the density of such decays over that of phase space.
        """
        steps = self._steps.draw(size, rng)
        within = rng.random((5, size))
        mass = rng.uniform(self._scale.low, self._scale.high, size)
        pairs = self._scale.pairs(mass, self._boxes.places(steps[1], within[3:]))
        value, highest = _interpolate(self._table, self._boxes.own_corners, steps, within)
        is_below = rng.random(size) * highest < value
        kept = np.flatnonzero(is_below & is_in_plot(mass, pairs))

        mass, value = mass[kept], value[kept]
        pairs, steps, within = (x.take(kept, axis=1) for x in (pairs, steps, within))
        rotation = np.array(
            [
                edges[step] + part * np.diff(edges)[step]
                for edges, step, part in zip(self._edges, steps[[0, 2, 3]], within[:3], strict=True)
            ]
        )
        decay = _unfolded(decays_of(mass, pairs, rotation), rng)
        in_x = value * self._densities[steps[1]] / self._steps.integral
        return mass, decay, in_x / (self._scale.length(mass) ** 2 * dalitz_density(mass, pairs))
