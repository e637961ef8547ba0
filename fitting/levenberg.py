"""Levenberg-Marquardt inside limits, for a χ² that supplies its own normal equations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from argand.arrays import Bools, Floats, Ints

_PROBE = 0.1  # the part of a step at which the residuals' curvature is measured


class Linear(NamedTuple):
    """χ² = |r|² near a point: Jᵀr, JᵀJ, and y → Jᵀr(y) with the J of this point."""

    chi2: float
    gradient: Floats
    normal: Floats
    project: Callable[[Floats], Floats]


@dataclass(frozen=True)
class Solution:
    """`edm` is the drop in χ² that a full Gauss-Newton step still promises."""

    x: Floats
    chi2: float
    edm: float
    converged: bool
    iterations: int


def _solver(normal: Floats, damping: float) -> Callable[[Floats], Floats] | None:
    try:
        factor = cho_factor(normal + damping * np.diag(np.diag(normal)), check_finite=False)
    except LinAlgError:
        return None
    return lambda gradient: -cho_solve(factor, gradient, check_finite=False)


def _trial(
    here: Linear, x: Floats, moving: Ints, limits: Floats, damping: float
) -> tuple[Floats, float]:
    """The next point to try, and the drop in χ² that the linear model promises."""
    gradient, normal = here.gradient[moving], here.normal[np.ix_(moving, moving)]
    solve = _solver(normal, damping)
    if solve is None:
        return x, 0.0
    step = np.zeros_like(x)
    step[moving] = solve(gradient)
    step = np.clip(x + step, *limits) - x
    promised = -step @ (2 * here.gradient + here.normal @ step)
    slope = (here.project(x + _PROBE * step) - here.gradient) / _PROBE
    bend = solve((slope - here.normal @ step)[moving] / _PROBE)
    if np.diag(normal) @ bend**2 < np.diag(normal) @ step[moving] ** 2:
        step[moving] += bend
    return np.clip(x + step, *limits), promised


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
    damping, edm, value = 1e-3, np.inf, np.inf
    for iteration in range(int(iterations)):
        here = linearise(x)
        if not (np.isfinite(here.chi2) and np.isfinite(here.normal).all()):
            return Solution(x, np.inf, np.inf, False, iteration)
        pressing = np.where(here.gradient > 0, x <= limits[0], x >= limits[1])
        moving = np.flatnonzero(free & ~pressing & (np.diag(here.normal) > 0))
        gain, growth = 0.0, 2.0
        while damping < 1e12:
            trial, promised = _trial(here, x, moving, limits, damping)
            if promised > 0 and (drop := here.chi2 - chi2(trial)) > 0:
                x, gain = trial, drop
                damping *= max(0.15, 1 - (2 * min(gain / promised, 1) - 1) ** 3)
                break
            damping, growth = damping * growth, 2 * growth
        value = here.chi2 - gain
        if gain < tolerance:
            gradient = here.gradient[moving]
            solve = _solver(here.normal[np.ix_(moving, moving)], 1e-10)
            edm = float(-gradient @ solve(gradient)) if solve else np.inf
            # In a curved valley the linear model promises a little more than there is.
            if edm < tolerance or gain < min(tolerance, 1e-4) / 100:
                return Solution(x, value, edm, edm < max(0.1, tolerance), iteration + 1)
    return Solution(x, value, edm, False, int(iterations))


def invert_normal(normal: Floats, free: Bools) -> Floats:
    """The covariance: zero for held parameters, and NaN for those that the data do not fix."""
    covariance = np.zeros_like(normal)
    part = normal[np.ix_(free, free)]
    scale = np.sqrt(np.where(np.diag(part) > 0, np.diag(part), 1))
    eigenvalues, vectors = np.linalg.eigh(part / np.outer(scale, scale))
    known = eigenvalues > 1e-13
    inverse = (vectors[:, known] / eigenvalues[known]) @ vectors[:, known].T
    loose = (vectors[:, ~known] ** 2).sum(axis=1) > 1e-6
    inverse[loose], inverse[:, loose] = np.nan, np.nan
    covariance[np.ix_(free, free)] = inverse / np.outer(scale, scale)
    return covariance
