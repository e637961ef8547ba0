"""Levenberg-Marquardt inside limits, for a χ² that supplies its own normal equations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from argand.arrays import Bools, Floats, Ints
from argand.fitting.correlation import correlation_axes

_PROBE = 0.1  # the part of a step at which the residuals' curvature is measured
# The damping is the part of the diagonal of JᵀJ that is added to it.
_FIRST_DAMPING = 1e-3
_MOST_DAMPING = 1e12  # at which the search for a step downhill is given up
_EDM_DAMPING = 1e-10  # just enough to solve a singular JᵀJ
_FASTEST_EASING = 0.15  # the least factor on the damping after a good step
_STALLED = 1e-4  # a fit has stalled if χ² drops by under 1 % of this, and of the tolerance
_ACCEPTABLE_EDM = 0.1  # in χ², at which a fit that has stalled counts as converged
_FLAT = 1e-13  # an eigenvalue of the scaled JᵀJ below which the data do not fix a direction
_TAKES_PART = 1e-6  # a parameter's share of those directions above which it has no error


class Linear(NamedTuple):
    """The linear model of χ² = |r|² near a point, where the residuals r have the Jacobian J.

    Attributes
    ----------
    gradient : Jᵀr, which is half the gradient of χ².
    normal : JᵀJ.
    project : the function y → Jᵀr(y), with the J of this point.
    """

    chi2: float
    gradient: Floats
    normal: Floats
    project: Callable[[Floats], Floats]


@dataclass(frozen=True)
class Solution:
    """Where a fit ended. `edm` is the drop in χ² that a full Gauss-Newton step still promises."""

    x: Floats
    chi2: float
    edm: float
    converged: bool
    iterations: int


def _solver(normal: Floats, damping: float) -> Callable[[Floats], Floats] | None:
    """The function from Jᵀr to the damped Gauss-Newton step; None if the matrix is not positive."""
    try:
        factor = cho_factor(normal + damping * np.diag(np.diag(normal)), check_finite=False)
    except LinAlgError:
        return None
    return lambda gradient: -cho_solve(factor, gradient, check_finite=False)


def _trial(
    here: Linear, x: Floats, moving: Ints, limits: Floats, damping: float
) -> tuple[Floats, float]:
    """The next point to try, and the drop in χ² that the linear model promises."""
    gradient = here.gradient[moving]
    normal = here.normal[np.ix_(moving, moving)]
    solve = _solver(normal, damping)
    if solve is None:
        return x, 0.0
    step = np.zeros_like(x)
    step[moving] = solve(gradient)
    step = np.clip(x + step, *limits) - x
    promised = -step @ (2 * here.gradient + here.normal @ step)
    # The residuals' curvature along the step bends it, unless the bend would exceed the step.
    slope = (here.project(x + _PROBE * step) - here.gradient) / _PROBE
    bend = solve((slope - here.normal @ step)[moving] / _PROBE)
    if np.diag(normal) @ bend**2 < np.diag(normal) @ step[moving] ** 2:
        step[moving] += bend
    return np.clip(x + step, *limits), promised


def _damped_step(
    chi2: Callable[[Floats], float],
    here: Linear,
    x: Floats,
    moving: Ints,
    limits: Floats,
    damping: float,
) -> tuple[Floats, float, float]:
    """Raise the damping until a step lowers χ². Returns the point, the drop and the next damping.

    If no step does, x stays and the drop is zero.
    """
    growth = 2.0
    while damping < _MOST_DAMPING:
        trial, promised = _trial(here, x, moving, limits, damping)
        if promised > 0:
            drop = here.chi2 - chi2(trial)
            if drop > 0:
                achieved = min(drop / promised, 1)
                return trial, drop, damping * max(_FASTEST_EASING, 1 - (2 * achieved - 1) ** 3)
        damping *= growth
        growth *= 2
    return x, 0.0, damping


def _edm(here: Linear, moving: Ints) -> float:
    """The drop in χ² that a full Gauss-Newton step promises; infinite if there is no such step."""
    solve = _solver(here.normal[np.ix_(moving, moving)], _EDM_DAMPING)
    if solve is None:
        return np.inf
    gradient = here.gradient[moving]
    return float(-gradient @ solve(gradient))


def levenberg_marquardt(
    chi2: Callable[[Floats], float],
    linearise: Callable[[Floats], Linear],
    x: Floats,
    free: Bools,
    limits: Floats,
    *,
    tolerance: float = 1e-4,
    iterations: float = 400,
) -> Solution:
    """Minimise over the `free` parameters.

    Steps bend along curved valleys (Transtrum and Sethna, arXiv:1201.5885). A parameter that
    presses against one of its `limits` (2, parameter) is held for that step.
    """
    low, high = limits
    damping = _FIRST_DAMPING
    edm = np.inf
    value = np.inf
    for iteration in range(int(iterations)):
        here = linearise(x)
        if not (np.isfinite(here.chi2) and np.isfinite(here.normal).all()):
            return Solution(x, np.inf, np.inf, False, iteration)
        pressing = np.where(here.gradient > 0, x <= low, x >= high)
        moving = np.flatnonzero(free & ~pressing & (np.diag(here.normal) > 0))
        x, drop, damping = _damped_step(chi2, here, x, moving, limits, damping)
        value = here.chi2 - drop
        if drop < tolerance:
            edm = _edm(here, moving)
            # In a curved valley the linear model promises a little more than there is.
            stalled = drop < min(tolerance, _STALLED) / 100
            if edm < tolerance or stalled:
                converged = edm < max(_ACCEPTABLE_EDM, tolerance)
                return Solution(x, value, edm, converged, iteration + 1)
    return Solution(x, value, edm, False, int(iterations))


def invert_normal(normal: Floats, free: Bools) -> Floats:
    """The covariance (JᵀJ)⁻¹: zero for held parameters, NaN for those that the data do not fix."""
    scale, eigenvalues, vectors = correlation_axes(normal[np.ix_(free, free)])
    known = eigenvalues > _FLAT
    inverse = (vectors[:, known] / eigenvalues[known]) @ vectors[:, known].T
    loose = (vectors[:, ~known] ** 2).sum(axis=1) > _TAKES_PART
    inverse[loose] = np.nan
    inverse[:, loose] = np.nan
    covariance = np.zeros_like(normal)
    covariance[np.ix_(free, free)] = inverse / np.outer(scale, scale)
    return covariance
