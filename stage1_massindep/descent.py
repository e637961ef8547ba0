"""The way down from many starts at once, in float32.

Far from a minimum, a few thousand events show the way as well as all. Close to one, BFGS would
spend most of its steps on learning the curvature of the weak waves. The scores of a few thousand
events give that at the price of three steps.
"""

from collections.abc import Sequence
from functools import cached_property
from math import ceil

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.bfgs import BatchObjective, Descent, Tolerance, minimise_batch
from argand.stage1_massindep.likelihood import TYPICAL_CURVATURE, Shapes, spans
from argand.stage1_massindep.likelihood32 import Evaluator, Tiles, amplitudes_of, thinned

BATCH = 48  # starts that advance together
_NOISE = 1e-5  # the rounding error of a float32 NLL, over the root of the number of events

# The events of the first steps, and those whose scores give the curvature: so many for each
# parameter, and no fewer than so many in all.
_SAMPLE_PER_PARAMETER = 25
_SMALLEST_SAMPLE = 2500
_SCORES_PER_PARAMETER = 10
_FEWEST_SCORES = 500
_SCORED_SHARE = 0.06  # of all events, if that is more: their steps cost more too

# What is added to the scores' curvature, whose eigenvalues are about 4, for the free phases and for
# the terms that scores miss. Near a minimum those are noise, which falls as 1/√events.
_DAMPING = 0.1
_LEAST_DAMPING = 0.02
_DAMPING_OF_ONE_EVENT = 7.0

_APPROACH_STEPS = 50
_APPROACH_TOLERANCE = 1.0  # in NLL
_THINNED_TOLERANCE = 3.0  # the same for an approach on a part of the events
_SETTLE_TOLERANCE = 0.01  # in NLL
_SETTLE_STEPS = 60, 100, 100, 300  # of each round, which begins with a new curvature


class Descender:
    """A minimiser of the likelihood in `tiles`, for many points of amplitudes of these `shapes`.

    `size` is the number of parameters, and `noise` the rounding error of the NLL.
    """

    def __init__(self, tiles: Tiles, shapes: Shapes) -> None:
        self.tiles = tiles
        self.shapes = shapes
        self.size = spans(shapes)[-1].stop
        self.noise = _NOISE * max(tiles.scale, float(np.linalg.norm(tiles.weights)))

    @cached_property
    def sample(self) -> Tiles:
        """The events of the first steps."""
        return self.other_sample(0)

    def other_sample(self, number: int) -> Tiles:
        """As many events as the `sample` has. Negative weights need all others to balance them."""
        if self.tiles.weights.min() < 0:
            return self.tiles
        size = max(_SAMPLE_PER_PARAMETER * self.size, _SMALLEST_SAMPLE)
        return thinned(self.tiles, size, shift=number)

    @cached_property
    def _scored(self) -> Evaluator:
        """The events whose scores give the curvature."""
        size = max(_SCORES_PER_PARAMETER * self.size, _FEWEST_SCORES)
        size = max(size, round(_SCORED_SHARE * self.tiles.weights[0].size))
        return Evaluator(thinned(self.tiles, size), self.shapes)

    def random_start(self, seed: Sequence[int]) -> Floats:
        """A point of random direction that expects the observed number of events."""
        x = np.random.default_rng(seed).normal(size=self.size)
        return x * (self.tiles.scale / np.linalg.norm(x))

    def values(self, x: Floats) -> Floats:
        """The NLL (point,) at the points x (point, parameter)."""
        return Evaluator(self.tiles, self.shapes)(x)[0]

    def few_amplitudes(self) -> list[Complexes]:
        """Each sector's Ψ (wave, event and row) at a few of the events, up to a common factor."""
        return np.split(amplitudes_of(self._scored.tiles), np.cumsum(self.shapes, axis=0)[:-1, 0])

    def _bfgs(
        self,
        objective: BatchObjective,
        x: Floats,
        inverse: Floats,
        tolerance: Tolerance,
        steps: int,
    ) -> Descent:
        return minimise_batch(
            objective, x, inverse, tolerance=tolerance, noise=self.noise, iterations=steps
        )

    def _objective(self, tiles: Tiles) -> BatchObjective:
        """The likelihood of the `tiles`, which is the same for every start."""
        evaluate = Evaluator(tiles, self.shapes)
        return lambda points, _: evaluate(points)

    def approach(self, points: Sequence[Floats] | Floats, tolerance: float | None = None) -> Floats:
        """Take each point from afar into a valley. Gives the ends (point, parameter)."""
        if tolerance is None:
            is_thinned = len(self.sample.psi) < len(self.tiles.psi)
            tolerance = _THINNED_TOLERANCE if is_thinned else _APPROACH_TOLERANCE
        inverse = np.eye(self.size) / TYPICAL_CURVATURE
        objective = self._objective(self.sample)
        ends = [np.empty((0, self.size))]
        for x in _batches(points):
            ends.append(self._bfgs(objective, x, inverse, tolerance, _APPROACH_STEPS).x)
        return np.concatenate(ends)

    def settle(
        self,
        points: Sequence[Floats] | Floats,
        tolerance: Tolerance = _SETTLE_TOLERANCE,
        objective: BatchObjective | None = None,
        *,
        near: bool = False,
        inverse: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """Take each point to the bottom of its valley, on all events. Gives ends and their NLL.

        An `objective` replaces the likelihood by one of like curvature, such as that of replicas.
        Points that are `near` their minima are quicker if that is said, and quicker still with a
        first `inverse` Hessian that suits them all.
        """
        damping = _DAMPING
        if near:
            noise = _DAMPING_OF_ONE_EVENT / np.sqrt(np.count_nonzero(self.tiles.weights[0]))
            damping = np.clip(noise, _LEAST_DAMPING, _DAMPING)
        objective = objective or self._objective(self.tiles)
        x = np.array(points, float).reshape(-1, self.size)
        values = np.empty(len(points))
        running = np.arange(len(x))
        for steps in _SETTLE_STEPS:
            stopped = []
            for rows in _batches(running):
                own = inverse
                if own is None:
                    own = np.array([self._scored.inverse_information(y, damping) for y in x[rows]])
                end = self._bfgs(_of_rows(objective, rows), x[rows], own, tolerance, steps)
                x[rows] = end.x
                values[rows] = end.value
                stopped += list(end.converged | ~np.isfinite(end.value))
            running = running[~np.array(stopped, bool)]
            inverse = None
        return x, values


def _of_rows(objective: BatchObjective, rows: Ints) -> BatchObjective:
    """The objective of a batch that has these rows of all points."""
    return lambda points, starts: objective(points, rows[starts])


def _batches(points: Sequence[Floats] | Floats) -> list[Floats]:
    """The points in equal batches of at most `BATCH`."""
    if not len(points):
        return []
    return np.array_split(np.array(points), ceil(len(points) / BATCH))
