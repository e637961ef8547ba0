"""Whether events are uniform in phase space.

A reaction maps each decay to coordinates that phase space fills evenly between 0 and 1, at any
mass and t′. Their histograms add up over chunks and files.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from argand.arrays import Floats, Ints

FALSE_ALARMS = 1e-6  # the chance that a uniform sample fails any of its tests
MASS_RANGES = 8
_SIDE = 6  # bins on each axis of a pair of coordinates
_BINS = _SIDE**2
_LEAST_RIPPLE = 0.01  # r.m.s.; rounding stays far below it, however many events there are
_FEWEST = 10  # effective events in a bin, for the χ² to hold

Histograms = dict[str, Floats]  # by name: Σw and Σw², of shape (2, mass range, bin)


class Coordinates(NamedTuple):
    """By name, values (n,) that phase space makes uniform between 0 and 1.

    Those that are `independent` are uniform in pairs too.
    """

    independent: Mapping[str, Floats]
    further: Mapping[str, Floats]


@dataclass(frozen=True)
class Ripple:
    """The lowest and the highest density in one variable, as parts of that of phase space."""

    variable: str
    lowest: float
    highest: float


def fill_histograms(coordinates: Coordinates, mass_range: Ints, weights: Floats) -> Histograms:
    """The histograms of each coordinate, and of each pair of independent ones."""
    bins = {
        name: np.clip((_BINS * values).astype(int), 0, _BINS - 1)
        for name, values in {**coordinates.independent, **coordinates.further}.items()
    }
    coarse = {name: bins[name] // _SIDE for name in coordinates.independent}
    for a, b in combinations(coarse, 2):
        bins[f"{a} against {b}"] = _SIDE * coarse[a] + coarse[b]
    histograms, first, powers = {}, _BINS * mass_range, (weights, weights**2)
    for name, own in bins.items():
        sums = [np.bincount(first + own, x, MASS_RANGES * _BINS) for x in powers]
        histograms[name] = np.reshape(sums, (2, MASS_RANGES, _BINS))
    return histograms


def add_histograms(total: Histograms, more: Histograms) -> Histograms:
    """The histograms of both sets of events."""
    return total | {name: total.get(name, 0) + sums for name, sums in more.items()}


def _chi2(sums: Floats, squares: Floats) -> float:
    """Of one histogram against its mean; 0 if it has too few events, or is flat enough."""
    mean = sums.mean()
    if not mean > 0 or mean**2 < _FEWEST * squares.mean():
        return 0.0
    # A bin may be low because it lacks a few events of the largest weight.
    largest = (squares / np.maximum(sums, mean / 2)).max()
    variance = np.maximum(squares + largest * np.maximum(mean - sums, 0), squares.mean())
    if ((sums - mean) ** 2 - variance).mean() < (_LEAST_RIPPLE * mean) ** 2:
        return 0.0
    return float(((sums - mean) ** 2 / variance).sum())


def strongest_ripple(histograms: Histograms, repeats: float = 1.0) -> Ripple | None:
    """The most significant departure from phase space, or None if there is none.

    Each histogram is tested over all masses and in each range, and in three binnings. Events that
    come `repeats` times have that many times the variance.
    """
    tests = []
    for name, by_range in histograms.items():
        for sums in (by_range.sum(axis=1), *by_range.swapaxes(0, 1)):
            for bins in (_BINS, _BINS // 3, _BINS // 9):
                weights, squares = sums.reshape(2, bins, -1).sum(axis=2)
                chi2 = _chi2(weights, repeats * squares)
                tests.append((chdtrc(bins - 1, chi2), bins - chi2, name, weights))
    if not tests:
        return None
    chance, _, name, weights = min(tests, key=lambda test: test[:2])
    if chance * len(tests) > FALSE_ALARMS:
        return None
    return Ripple(name, weights.min() / weights.mean(), weights.max() / weights.mean())
