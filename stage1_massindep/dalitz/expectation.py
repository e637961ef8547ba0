"""The events that a fitted Dalitz model expects: at any points, or on a quadrature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from argand.arrays import Floats
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.region import Map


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

    def decays(self, points: Floats, i: int = 0) -> Floats:
        """The decays (n,) per GeV⁴ of the sample's mode i, before the efficiency."""
        table = self._tables.sum(axis=1)
        intensity = self.likelihood.model.intensity(table, points, self.detector.modes[i])
        return self._scales[i] * intensity

    def component_decays(self, points: Floats) -> Floats:
        """The same (term, n) for each term of the signal alone."""
        intensity = self.likelihood.model.intensity(self._tables, points, self.detector.modes[0])
        return self._scales[0] * intensity.T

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
        parts = [
            Expected(points, weights * self.decays(points, i), bool(detector.accepted))
            for i in range(len(detector.modes))
        ]
        for scale, background in self._scaled_backgrounds():
            own, areas = nodes(background)
            parts.append(Expected(own, scale * areas * background(own)))
        return parts, weights * self.component_decays(points)
