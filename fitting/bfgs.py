"""Dense BFGS for many starts in lockstep, so that one call evaluates them all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from argand.arrays import Bools, Floats, Ints
from argand.jit import vector_kernel

# Points (k, parameter), and the start (k,) that each belongs to → values (k,) and gradients.
BatchObjective = Callable[[Floats, Ints], tuple[Floats, Floats]]
Tolerance = float | Callable[[Floats], Floats]  # one for all starts, or one for each value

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
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@vector_kernel
def _update(inverse: Floats, newton: Floats, gradient: Floats, s: Floats, y: Floats) -> None:
    """Apply the BFGS update H += s uᵀ + u sᵀ to the inverse Hessian H, in place.

    s is the step that led to the `gradient` g, and y the change of g along it. `newton` is H g
    from before the step, and is renewed.
    """
    u = np.empty(len(s))
    for i in range(len(s)):
        renewed = _dot(inverse[i], gradient)
        u[i] = renewed - newton[i]  # H y
        newton[i] = renewed
    curvature = _dot(s, y)
    along = (1 + _dot(y, u) / curvature) / 2
    for i in range(len(s)):
        u[i] = (along * s[i] - u[i]) / curvature
    u_g, s_g = _dot(u, gradient), _dot(s, gradient)
    for i in range(len(s)):
        row = inverse[i]
        s_i, u_i = s[i], u[i]
        newton[i] += s_i * u_g + u_i * s_g
        for j in range(len(s)):
            row[j] += s_i * u[j] + u_i * s[j]


@vector_kernel
def _advance(
    running: Ints,
    trial_values: Floats,
    trial_gradients: Floats,
    points: tuple[Floats, Floats, Floats, Floats, Floats, Floats],
    state: Ints,
    tolerances: Floats,
    noise: float,
) -> None:
    """Accept or shorten the trial step of each `running` start, and propose the next.

    `points` and `state` cover all starts, and are changed in place.
    """
    x, value, gradients, steps, inverses, newtons = points
    size = x.shape[1]
    y = np.empty(size)
    for k in range(len(running)):
        i, tolerance = running[k], tolerances[k]
        gradient, step, inverse, newton = gradients[i], steps[i], inverses[i], newtons[i]
        slope = _dot(gradient, step)
        change = trial_values[k] - value[i]
        # The comparisons are negated, so that a NaN counts as a failure.
        if not change <= _SUFFICIENT_DECREASE * slope + noise:
            shrink = -slope / (2 * (change - slope))  # to the minimum of a parabola
            shrink = min(shrink, _LONGEST) if shrink > _SHORTEST else _SHORTEST
            for j in range(size):
                step[j] *= shrink
            if not -slope > _NEGLIGIBLE_DROP * tolerance:
                state[i] = _STUCK
            continue
        value[i] = trial_values[k]
        for j in range(size):
            y[j] = trial_gradients[k, j] - gradient[j]
            x[i, j] += step[j]
            gradient[j] = trial_gradients[k, j]
        if not _dot(step, y) > -_LEAST_CURVATURE * slope:  # no minimum in sight along this line
            for j in range(size):
                step[j] *= 2
                newton[j] = _dot(inverse[j], gradient)
            continue
        _update(inverse, newton, gradient, step, y)
        for j in range(size):
            step[j] = -newton[j]
        twice_edm = _dot(gradient, newton)
        if twice_edm < 2 * tolerance and -slope < _LAST_DROP * tolerance:
            state[i] = _CONVERGED


def minimise_batch(
    objective: BatchObjective,
    starts: Floats,
    inverse_hessian: Floats,
    *,
    tolerance: Tolerance,
    noise: float = 0.0,
    iterations: int = 2000,
) -> Descent:
    """Minimise from each row of `starts`. A start that has converged leaves the batch.

    Parameters
    ----------
    inverse_hessian : the first guess, one matrix for all starts or one for each.
    tolerance : stop when the estimated distance to the minimum, in the value, is below this.
        A function gives it for the values that the running starts have reached.
    noise : the rounding error of the value, by which a step may go uphill.
    """
    x = np.array(starts, float)
    inverse = np.broadcast_to(inverse_hessian, (*x.shape, x.shape[1])).astype(float, order="C")
    value, gradient = objective(x, np.arange(len(x)))
    newton = np.einsum("sij,sj->si", inverse, gradient)
    step = -newton
    state = np.where(np.isfinite(value), _RUNNING, _STUCK)
    evaluations = len(x)
    for _ in range(iterations):
        running = np.flatnonzero(state == _RUNNING)
        if not len(running):
            break
        evaluations += len(running)
        trial_values, trial_gradients = objective(x[running] + step[running], running)
        points = x, value, gradient, step, inverse, newton
        own = tolerance(value[running]) if callable(tolerance) else np.full(len(running), tolerance)
        _advance(running, trial_values, trial_gradients, points, state, own, noise)
    return Descent(x, value, inverse, state == _CONVERGED, evaluations)
