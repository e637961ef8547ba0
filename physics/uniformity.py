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
_BINNINGS = _BINS, _BINS // 3, _BINS // 9  # the numbers of bins in which a histogram is tested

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


class _Test(NamedTuple):
    """The χ² test of one histogram, whose bins hold these sums of `weights`."""

    p_value: float
    excess: float  # of χ² over the number of bins
    variable: str
    weights: Floats


def fill_histograms(coordinates: Coordinates, mass_range: Ints, weights: Floats) -> Histograms:
    """The histograms of each coordinate, and of each pair of independent ones."""
    bins = {
        name: np.clip((_BINS * values).astype(int), 0, _BINS - 1)
        for name, values in {**coordinates.independent, **coordinates.further}.items()
    }
    coarse = {name: bins[name] // _SIDE for name in coordinates.independent}
    for a, b in combinations(coarse, 2):
        bins[f"{a} against {b}"] = _SIDE * coarse[a] + coarse[b]
    first = _BINS * mass_range  # the first bin of each event's mass range
    squares = weights**2
    is_unweighted = (weights == 1).all()
    histograms = {}
    for name, own in bins.items():
        places = first + own
        sums = np.bincount(places, weights, MASS_RANGES * _BINS)
        of_squares = sums if is_unweighted else np.bincount(places, squares, len(sums))
        histograms[name] = np.reshape([sums, of_squares], (2, MASS_RANGES, _BINS))
    return histograms


def add_histograms(total: Histograms, more: Histograms) -> Histograms:
    """The histograms of both sets of events."""
    return total | {name: total.get(name, 0) + sums for name, sums in more.items()}


def _chi2(sums: Floats, squares: Floats) -> float:
    """The χ² of a histogram against its mean; 0 if it has too few events, or is flat enough.

    `sums` and `squares` are Σw and Σw² of each bin.
    """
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
            for bins in _BINNINGS:
                weights, squares = sums.reshape(2, bins, -1).sum(axis=2)
                chi2 = _chi2(weights, repeats * squares)
                tests.append(_Test(chdtrc(bins - 1, chi2), chi2 - bins, name, weights))
    if not tests:
        return None
    # The excess decides among p-values that have underflowed to zero.
    worst = min(tests, key=lambda test: (test.p_value, -test.excess))
    if worst.p_value * len(tests) > FALSE_ALARMS:
        return None
    mean = worst.weights.mean()
    return Ripple(worst.variable, worst.weights.min() / mean, worst.weights.max() / mean)
