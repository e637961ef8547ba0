"""MINOS intervals. iminuit finds the crossings of a profile that our own minimisers supply."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from iminuit import Minuit

from argand.arrays import Floats
from argand.fitting.parameters import Parameters

# A start and the parameters to vary → the minimum, and χ² or −2 ln L there.
Refit = Callable[[Floats, Parameters], tuple[Floats, float]]


@dataclass(frozen=True)
class Profile:
    """The offsets at which Δχ² = 1, NaN where a limit or a failure comes first, and a scan."""

    lower: float
    upper: float
    values: Floats
    delta_chi2: Floats


def profile(
    refit: Refit, parameters: Parameters, x: Floats, covariance: Floats, name: str, points: int
) -> Profile:
    """Scan `points` values within ±2.5σ, and find the MINOS interval."""
    i, others = parameters.names.index(name), parameters.holding([name])
    error, lowest = np.sqrt(covariance[i, i]), refit(x, others)[1]
    known = {x[i]: (x, 0.0)}

    def delta(value: float) -> float:
        if value not in known:
            nearest = known[min(known, key=lambda other: abs(other - value))][0]
            start = nearest + covariance[i] / covariance[i, i] * (value - nearest[i])
            start = np.clip(start, *parameters.limits)
            start[i] = value
            found, chi2 = refit(start, others)
            known[value] = found, chi2 - lowest
        return known[value][1]

    values = np.unique(
        np.clip(x[i] + error * np.linspace(-2.5, 2.5, points), *parameters.limits[:, i])
    )
    for value in sorted(values, key=lambda other: abs(other - x[i])):
        delta(value)
    minuit = Minuit(delta, x[i])
    minuit.errors, minuit.limits, minuit.precision = [error], [parameters.limits[:, i]], 1e-6
    ends = [np.nan, np.nan]
    if minuit.migrad().valid:
        found, shift = minuit.minos().merrors[0], minuit.values[0] - x[i]
        valid = (
            found.lower_valid and not found.at_lower_limit,
            found.upper_valid and not found.at_upper_limit,
        )
        ends = [
            end + shift if ok else np.nan
            for end, ok in zip((found.lower, found.upper), valid, strict=True)
        ]
    return Profile(ends[0], ends[1], values, np.array([delta(value) for value in values]))
