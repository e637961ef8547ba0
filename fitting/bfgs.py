"""Dense BFGS for many starts in lockstep, so that one call evaluates them all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from argand.arrays import Bools, Floats, Ints
from argand.jit import vector_kernel

# Points (start, parameter) → values (start,) and gradients (start, parameter).
BatchObjective = Callable[[Floats], tuple[Floats, Floats]]

_RUNNING, _CONVERGED, _STUCK = 0, 1, 2

_SUFFICIENT_DECREASE = 1e-4  # of the drop that the slope promises: Armijo's condition
_SHORTEST, _LONGEST = 0.1, 0.5  # the parts of a rejected step that the next trial may have
_NEGLIGIBLE_DROP = 1e-6  # of the tolerance; a start is stuck if even such a step is rejected
_LEAST_CURVATURE = 1e-3  # the part by which the slope must flatten along a step, for an update
_LAST_DROP = 8  # tolerances that the slope of the last step may have promised at convergence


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
    """Apply the BFGS update H += s uᵀ + u sᵀ to the inverse Hessian H, in place.

    s is the step, y the change of the gradient along it, and `curvature` is s·y.
    """
    hy = inverse @ y
    u = ((1 + (y @ hy) / curvature) / 2 * s - hy) / curvature
    for i in range(len(s)):
        row = inverse[i]
        s_i, u_i = s[i], u[i]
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
    """Accept or shorten the trial step of each `running` start, and propose the next.

    `points` and `state` cover all starts, and are changed in place.
    """
    x, value, gradient, step, inverse = points
    for k, i in enumerate(running):
        slope = gradient[i] @ step[i]
        change = trial_values[k] - value[i]
        # The comparisons are negated, so that a NaN counts as a failure.
        if not change <= _SUFFICIENT_DECREASE * slope + noise:
            shrink = -slope / (2 * (change - slope))  # to the minimum of a parabola
            step[i] *= min(shrink, _LONGEST) if shrink > _SHORTEST else _SHORTEST
            if not -slope > _NEGLIGIBLE_DROP * tolerance:
                state[i] = _STUCK
            continue
        y = trial_gradients[k] - gradient[i]
        curvature = step[i] @ y
        x[i] += step[i]
        value[i] = trial_values[k]
        gradient[i] = trial_gradients[k]
        if not curvature > -_LEAST_CURVATURE * slope:  # no minimum in sight along this line
            step[i] *= 2
            continue
        _update(inverse[i], step[i], y, curvature)
        step[i] = -(inverse[i] @ gradient[i])
        twice_edm = -(gradient[i] @ step[i])
        if twice_edm < 2 * tolerance and -slope < _LAST_DROP * tolerance:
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
        trial_values, trial_gradients = objective(x[running] + step[running])
        points = x, value, gradient, step, inverse
        _advance(running, trial_values, trial_gradients, points, state, tolerance, noise)
    return Descent(x, value, inverse, state == _CONVERGED, evaluations)
