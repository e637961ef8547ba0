"""The events that a fitted Dalitz model expects: at any points, or on a quadrature."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from argand.arrays import Floats
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.region import Map
from argand.stage1_massindep.dalitz.sparse import intensity


class Expected(NamedTuple):
    """Weighted points that follow a part of the fitted distribution. `noisy` marks Monte Carlo."""

    points: Floats
    events: Floats
    noisy: bool = False


class Expectation:
    """The fitted distribution of sample k at the parameters x, scaled to the sample's events.

    `events` has the number in each of its modes, and then in each of its backgrounds.
    """

    def __init__(self, likelihood: DalitzLikelihood, x: Floats, k: int) -> None:
        sample = likelihood.samples[k]
        shares = likelihood.shares(x, k)
        self.likelihood = likelihood
        self.k = k
        self.detector = sample.detector
        self.events = shares / shares.sum() * sample.weights.sum()
        self._tables = likelihood.model.term_tables(x)
        self._scales = self.events / [*likelihood.signal_norms(x, k), *likelihood.totals[k]]

    def _matrices(self, points: Floats, i: int) -> list[Any]:
        return self.likelihood.model.matrices(points, self.detector.modes[i])

    def _decays(self, matrices: Sequence[Any], i: int) -> Floats:
        return self._scales[i] * intensity(matrices, self._tables.sum(axis=1))

    def _component_decays(self, matrices: Sequence[Any]) -> Floats:
        return self._scales[0] * intensity(matrices, self._tables).T

    def decays(self, points: Floats, i: int = 0) -> Floats:
        """The decays (n,) per GeV⁴ of the sample's mode i, before the efficiency."""
        return self._decays(self._matrices(points, i), i)

    def component_decays(self, points: Floats) -> Floats:
        """The same (term, n) for each term of the signal alone."""
        return self._component_decays(self._matrices(points, 0))

    def backgrounds(self, points: Floats) -> Floats:
        """The events (n,) per GeV⁴ of all backgrounds."""
        density = np.zeros(points.shape[1])
        for scale, background in self._scaled_backgrounds():
            density += scale * background(points)
        return density

    def _scaled_backgrounds(self) -> list[tuple[float, Map]]:
        scales = self._scales[len(self.detector.modes) :]
        return list(zip(scales, self.detector.backgrounds.values(), strict=True))

    def parts(self, nodes: Callable[[Map], tuple[Floats, Floats]]) -> tuple[list[Expected], Floats]:
        """The signal, any mistags and the backgrounds; and the events (term, n) of each term alone.

        `nodes(map)` gives the points and areas of a quadrature that follows this map.
        """
        detector = self.detector
        if detector.accepted:  # their kernel estimate would blur the efficiency
            points, weights = self.likelihood.accepted(self.k)
        else:
            points, areas = nodes(detector.efficiency)
            weights = areas * detector.efficiency(points)
        by_mode = [self._matrices(points, i) for i in range(len(detector.modes))]
        parts = [
            Expected(points, weights * self._decays(matrices, i), bool(detector.accepted))
            for i, matrices in enumerate(by_mode)
        ]
        for scale, background in self._scaled_backgrounds():
            own, areas = nodes(background)
            parts.append(Expected(own, scale * areas * background(own)))
        return parts, weights * self._component_decays(by_mode[0])
