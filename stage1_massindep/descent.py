"""The way down from many starts at once, in float32.

Far from a minimum, a few thousand events show the way as well as all. Close to one, BFGS would
spend most of its steps on learning the curvature of the weak waves. The scores of a few thousand
events give that at the price of three steps.
"""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from argand.arrays import Floats
from argand.fitting.bfgs import Descent, minimise_batch
from argand.stage1_massindep.likelihood import Shapes, spans
from argand.stage1_massindep.likelihood32 import Tiles, evaluate, inverse_information, thinned

_BATCH = 48  # starts that advance together
_NOISE = 1e-5  # the rounding error of a float32 NLL, over the root of the number of events


class Descender:
    """Of the likelihood in `tiles`, for amplitudes of these `shapes`."""

    def __init__(self, tiles: Tiles, shapes: Shapes) -> None:
        self.tiles, self.shapes, self.size = tiles, shapes, spans(shapes)[-1].stop
        self.noise = _NOISE * max(tiles.scale, float(np.linalg.norm(tiles.weights)))

    @cached_property
    def sample(self) -> Tiles:
        """The events of the first steps. Negative weights need all the others to balance them."""
        return (
            self.tiles
            if self.tiles.weights.min() < 0
            else thinned(self.tiles, max(25 * self.size, 2500))
        )

    @cached_property
    def _few(self) -> Tiles:
        return thinned(self.tiles, max(10 * self.size, 500))

    def random_start(self, seed: Sequence[int]) -> Floats:
        """A point of random direction that expects the observed number of events."""
        x = np.random.default_rng(seed).normal(size=self.size)
        return x * (self.tiles.scale / np.linalg.norm(x))

    def values(self, x: Floats) -> Floats:
        return evaluate(self.tiles, self.shapes, x)[0]

    def _bfgs(
        self, tiles: Tiles, x: Floats, inverse: Floats, tolerance: float, steps: int
    ) -> Descent:
        objective = partial(evaluate, tiles, self.shapes)
        return minimise_batch(
            objective, x, inverse, tolerance=tolerance, noise=self.noise, iterations=steps
        )

    def approach(self, points: Sequence[Floats] | Floats) -> Floats:
        """From afar into a valley. In whitened amplitudes the Hessian is close to 4."""
        rough = 3.0 if len(self.sample.psi) < len(self.tiles.psi) else 1.0
        unit = np.eye(self.size) / 4
        return np.concatenate(
            [self._bfgs(self.sample, x, unit, rough, 50).x for x in _batches(points)]
        )

    def settle(
        self, points: Sequence[Floats] | Floats, tolerance: float = 0.01
    ) -> tuple[Floats, Floats]:
        """To the bottom of each valley, on all events. Gives the points and their NLL."""
        x, values = np.array(points), np.empty(len(points))
        running = np.arange(len(x))
        for steps in (30, 40, 60, 100, 300):
            stopped = []
            for rows in _batches(running):
                inverse = np.array(
                    [inverse_information(self._few, self.shapes, y) for y in x[rows]]
                )
                end = self._bfgs(self.tiles, x[rows], inverse, tolerance, steps)
                x[rows], values[rows] = end.x, end.value
                stopped += list(end.converged | ~np.isfinite(end.value))
            running = running[~np.array(stopped, bool)]
        return x, values


def _batches(points: Sequence[Floats] | Floats) -> list[Floats]:
    return np.array_split(np.array(points), -(-len(points) // _BATCH)) if len(points) else []
