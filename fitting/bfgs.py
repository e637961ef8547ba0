"""Dense BFGS for many starts in lockstep, so that one call evaluates them all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from argand.arrays import Bools, Floats, Ints
from argand.jit import vector_kernel

# Points (start, parameter) → values (start,) and gradients (start, parameter).
BatchObjective = Callable[[Floats], tuple[Floats, Floats]]

_RUNNING, _CONVERGED, _STUCK = 0, 1, 2


@dataclass(frozen=True)
class Descent:
    """Where each start ended. The first axis is the start."""

    x: Floats
    value: Floats
    inverse_hessian: Floats
    converged: Bools
    evaluations: int


@vector_kernel
def _update(inverse: Floats, s: Floats, y: Floats, curvature: float) -> None:
    hy = inverse @ y
    u = ((1 + (y @ hy) / curvature) / 2 * s - hy) / curvature
    for i in range(len(s)):
        row, s_i, u_i = inverse[i], s[i], u[i]
        for j in range(len(s)):
            row[j] += s_i * u[j] + u_i * s[j]


@vector_kernel
def _advance(
    running: Ints,
    trial_values: Floats,
    trial_gradients: Floats,
    points: tuple[Floats, Floats, Floats, Floats, Floats],
    state: Ints,
    tolerance: float,
    noise: float,
) -> None:
    """Accept or shorten each trial step, and propose the next."""
    x, value, gradient, step, inverse = points
    for k, i in enumerate(running):
        slope, change = gradient[i] @ step[i], trial_values[k] - value[i]
        if not change <= 1e-4 * slope + noise:
            shrink = -slope / (2 * (change - slope))
            step[i] *= min(shrink, 0.5) if shrink > 0.1 else 0.1
            if not -slope > 1e-6 * tolerance:
                state[i] = _STUCK
            continue
        y = trial_gradients[k] - gradient[i]
        curvature = step[i] @ y
        x[i] += step[i]
        value[i], gradient[i] = trial_values[k], trial_gradients[k]
        if not curvature > -1e-3 * slope:  # no minimum in sight along this line
            step[i] *= 2
            continue
        _update(inverse[i], step[i], y, curvature)
        step[i] = -(inverse[i] @ gradient[i])
        if -(gradient[i] @ step[i]) < 2 * tolerance and -slope < 8 * tolerance:
            state[i] = _CONVERGED


def minimise_batch(
    objective: BatchObjective,
    starts: Floats,
    inverse_hessian: Floats,
    *,
    tolerance: float,
    noise: float = 0.0,
    iterations: int = 2000,
) -> Descent:
    """Minimise from each row of `starts`. A start that has converged leaves the batch.

    Parameters
    ----------
    inverse_hessian : the first guess, one matrix for all starts or one for each.
    tolerance : stop when the estimated distance to the minimum, in the value, is below this.
    noise : the rounding error of the value, by which a step may go uphill.
    """
    x = np.array(starts, float)
    inverse = np.broadcast_to(inverse_hessian, (*x.shape, x.shape[1])).copy()
    value, gradient = objective(x)
    step = -np.einsum("sij,sj->si", inverse, gradient)
    state = np.where(np.isfinite(value), _RUNNING, _STUCK)
    evaluations = len(x)
    for _ in range(iterations):
        running = np.flatnonzero(state == _RUNNING)
        if not len(running):
            break
        evaluations += len(running)
        trial = objective(x[running] + step[running])
        _advance(running, *trial, (x, value, gradient, step, inverse), state, tolerance, noise)
    return Descent(x, value, inverse, state == _CONVERGED, evaluations)
