"""Levenberg-Marquardt inside limits, for a χ² that supplies its own normal equations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from argand.arrays import Bools, Floats

# x → χ², half its gradient (Jᵀr), and the normal matrix (JᵀJ).
Linearise = Callable[[Floats], tuple[float, Floats, Floats]]


@dataclass(frozen=True)
class Solution:
    """`edm` is the drop in χ² that a full Gauss-Newton step still promises."""

    x: Floats
    chi2: float
    edm: float
    converged: bool
    iterations: int


def _step(normal: Floats, gradient: Floats, damping: Floats) -> Floats | None:
    try:
        factor = cho_factor(normal + np.diag(damping), check_finite=False)
    except LinAlgError:
        return None
    return -cho_solve(factor, gradient, check_finite=False)


def levenberg_marquardt(
    chi2: Callable[[Floats], float],
    linearise: Linearise,
    x: Floats,
    free: Bools,
    limits: Floats,
    *,
    tolerance: float = 1e-4,
    iterations: int = 500,
) -> Solution:
    """Minimise over the `free` parameters, with the damping rule of Nielsen (1999).

    A parameter that presses against one of its `limits` (2, parameter) is held for that step.
    """
    damping, edm, value = 1e-3, np.inf, np.inf
    for iteration in range(iterations):
        value, gradient, normal = linearise(x)
        if not (np.isfinite(value) and np.isfinite(normal).all()):
            return Solution(x, np.inf, np.inf, False, iteration)
        pressing = ((x <= limits[0]) & (gradient > 0)) | ((x >= limits[1]) & (gradient < 0))
        moving = np.flatnonzero(free & ~pressing & (np.diag(normal) > 0))
        gradient, normal = gradient[moving], normal[np.ix_(moving, moving)]
        scale, growth = np.diag(normal), 2.0
        while True:
            step = _step(normal, gradient, damping * scale)
            if step is not None:
                trial = x.copy()
                trial[moving] = np.clip(x[moving] + step, *limits[:, moving])
                step = (trial - x)[moving]
                promised = -step @ (2 * gradient + normal @ step)
                gain = value - chi2(trial)
                if promised > 0 and gain > 0:
                    damping *= max(0.2, 1 - (2 * min(gain / promised, 1) - 1) ** 3)
                    break
            damping, growth = damping * growth, 2 * growth
            if damping > 1e12:
                trial, gain = x, 0.0
                break
        x, value = trial, value - gain
        if gain < tolerance:
            full = _step(normal, gradient, 1e-10 * scale)
            edm = np.inf if full is None else float(-gradient @ full)
            # In a curved valley the linear model promises a little more than there is.
            if edm < tolerance or gain < tolerance / 100:
                return Solution(x, value, edm, edm < max(0.1, tolerance), iteration + 1)
    return Solution(x, value, edm, False, iterations)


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
