"""MINOS intervals. iminuit finds the crossings of a profile that our own minimisers supply."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from iminuit import Minuit

from argand.arrays import Floats
from argand.fitting.parameters import Parameters

# A start and the parameters to vary → the minimum, and χ² or −2 ln L there.
Refit = Callable[[Floats, Parameters], tuple[Floats, float]]

_SCAN_RANGE = 2.5  # standard deviations to either side
_PRECISION = 1e-6  # that Minuit is to assume of a refitted χ²


@dataclass(frozen=True)
class Profile:
    """A MINOS interval, and a scan of Δχ² at some `values` of the parameter.

    `lower` and `upper` are the offsets at which Δχ² = 1, or NaN if a limit or failure comes first.
    """

    lower: float
    upper: float
    values: Floats
    delta_chi2: Floats


def _minos_interval(
    delta_chi2: Callable[[float], float], best: float, error: float, limits: Floats
) -> tuple[float, float]:
    """The offsets from `best` at which Δχ² = 1, each NaN if MINOS does not find it."""
    minuit = Minuit(delta_chi2, best)
    minuit.errors = [error]
    minuit.limits = [limits]
    minuit.precision = _PRECISION
    lower = upper = np.nan
    if minuit.migrad().valid:
        found = minuit.minos().merrors[0]
        shift = minuit.values[0] - best  # MINOS counts from MIGRAD's own minimum
        if found.lower_valid and not found.at_lower_limit:
            lower = found.lower + shift
        if found.upper_valid and not found.at_upper_limit:
            upper = found.upper + shift
    return lower, upper


def profile(
    refit: Refit, parameters: Parameters, x: Floats, covariance: Floats, name: str, points: int
) -> Profile:
    """Scan `points` values within ±2.5σ, and find the MINOS interval."""
    i = parameters.names.index(name)
    error = np.sqrt(covariance[i, i])
    limits = parameters.limits[:, i]
    others = parameters.holding([name])
    _, lowest = refit(x, others)
    # By the value at which the parameter was held: the other parameters' minimum, and its Δχ².
    minima = {x[i]: x}
    rises = {x[i]: 0.0}

    def delta_chi2(value: float) -> float:
        if value not in minima:
            # Start from the nearest known minimum, moved along the parameter's correlations.
            nearest = minima[min(minima, key=lambda other: abs(other - value))]
            start = nearest + covariance[i] / covariance[i, i] * (value - nearest[i])
            start = np.clip(start, *parameters.limits)
            start[i] = value
            minima[value], chi2 = refit(start, others)
            rises[value] = chi2 - lowest
        return rises[value]

    offsets = error * np.linspace(-_SCAN_RANGE, _SCAN_RANGE, points)
    values = np.unique(np.clip(x[i] + offsets, *limits))
    # Going outwards gives each refit a close start.
    for value in sorted(values, key=lambda other: abs(other - x[i])):
        delta_chi2(value)
    lower, upper = _minos_interval(delta_chi2, x[i], error, limits)
    return Profile(lower, upper, values, np.array([delta_chi2(value) for value in values]))
