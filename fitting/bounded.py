"""Minimising an NLL with an analytic gradient over `Parameters`, and its covariance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from argand.arrays import Bools, Floats, Ints
from argand.fitting.bfgs import minimise_batch
from argand.fitting.newton import polish
from argand.fitting.parameters import Parameters

Objective = Callable[[Floats], tuple[float, Floats]]
Information = Callable[[Floats], Floats]  # an estimate of the Hessian that is never negative

_MOST_REFLECTIONS = 100  # after which a point that is still outside its limits is clipped
_LEAST_CURVATURE = 1e-12  # over the square of a parameter's size
_PRESSING = 0.1  # of its expected step: a parameter that is nearer to a limit is put on it
_ROUNDING = 1e-9  # of an NLL
_ROUND_ITERATIONS = 50  # of BFGS, before it starts again from the information
# The least eigenvalue of the information, scaled to a unit diagonal, that sets a step's length.
_DESCENT_FLOOR = 1e-6
_HESSIAN_FLOOR = 1e-8
# What the descent's tolerance is multiplied by, for two tests of convergence.
_PROMISED_DROP = 100  # the drop that the information still promises, once BFGS has settled
_ROUND_DROP = 10  # the drop in a whole round in which BFGS converged
_DIFFERENCE_STEP = 1e-3  # standard deviations
_NEWTON_TOLERANCE = 1e-3  # in the NLL
_NEWTON_ITERATIONS = 4
_LEAST_EIGENVALUE = 1e-5  # of a positive Hessian, in units in which the information is 1


def _reflect(y: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Fold y into its limits as between two mirrors. Returns that x, and dx/dy, which is ±1."""
    x = y.copy()
    slope = np.ones(len(y))
    for _ in range(_MOST_REFLECTIONS):
        outside = (x < low) | (x > high)
        if not outside.any():
            break
        mirrored = 2 * np.clip(x, low, high) - x
        x[outside] = mirrored[outside]
        slope[outside] = -slope[outside]
    return np.clip(x, low, high), slope


def curvatures(information: Floats, x: Floats) -> Floats:
    """The diagonal, kept above zero on each parameter's own scale, which may be a huge yield."""
    return np.maximum(np.diag(information), _LEAST_CURVATURE / np.maximum(np.abs(x), 1) ** 2)


def _steps(information: Floats, x: Floats, floor: float) -> Floats:
    """Columns that each raise the estimated NLL by ½. The weakest directions get `floor`."""
    scale = np.sqrt(curvatures(information, x))
    eigenvalues, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    return vectors / np.sqrt(np.maximum(eigenvalues, floor)) / scale[:, None]


def _pressing(x: Floats, gradient: Floats, information: Floats, parameters: Parameters) -> Bools:
    """Whether each parameter is free, and close to the limit that its gradient drives it to."""
    low, high = parameters.limits
    # The Newton step of each parameter alone, but at most one standard deviation.
    reach = np.minimum(np.abs(gradient), np.sqrt(np.diag(information))) / curvatures(information, x)
    distance = np.where(gradient > 0, x - low, high - x)
    return parameters.free & (distance < _PRESSING * reach)


def _bfgs_round(
    objective: Objective, x: Floats, moving: Bools, limits: Floats, steps: Floats, tolerance: float
) -> tuple[Floats, float, bool]:
    """Run BFGS over the `moving` parameters. Returns their values, the NLL and its convergence."""
    low, high = limits[:, moving]

    def batch_of_one(y: Floats, _: Ints) -> tuple[Floats, Floats]:
        trial = x.copy()
        trial[moving], slope = _reflect(y[0], low, high)
        value, gradient = objective(trial)
        return np.array([value]), (gradient[moving] * slope)[None]

    end = minimise_batch(
        batch_of_one,
        x[moving][None],
        steps @ steps.T,
        tolerance=tolerance,
        noise=_ROUNDING,
        iterations=_ROUND_ITERATIONS,
    )
    inside, _ = _reflect(end.x[0], low, high)
    return inside, float(end.value[0]), bool(end.converged[0])


def descend(
    objective: Objective,
    information: Information,
    parameters: Parameters,
    x: Floats,
    tolerance: float,
    *,
    rounds: int = 12,
) -> tuple[Floats, float, bool]:
    """Run BFGS, anew from the `information` in each round. Returns x, the NLL and convergence.

    A parameter that presses against a limit is put on it, and held for that round.
    """

    def nll(x: Floats) -> float:
        value, _ = objective(x)
        return value

    x = x.copy()
    low, high = parameters.limits
    settled = False
    for _ in range(rounds):
        value, gradient = objective(x)
        if not np.isfinite(value):
            return x, np.inf, False
        matrix = information(x)
        if not np.isfinite(matrix).all():
            return x, np.inf, False

        pressing = _pressing(x, gradient, matrix, parameters)
        x[pressing] = np.where(gradient > 0, low, high)[pressing]
        moving = parameters.free & ~pressing
        if not moving.any():
            return x, nll(x), True

        steps = _steps(matrix[np.ix_(moving, moving)], x[moving], _DESCENT_FLOOR)
        promised = ((gradient[moving] @ steps) ** 2).sum() / 2
        if settled and promised < _PROMISED_DROP * tolerance:
            return x, nll(x), True

        found, lowest, converged = _bfgs_round(
            objective, x, moving, parameters.limits, steps, tolerance
        )
        x[moving] = found
        drop = value - lowest
        if converged and drop < _ROUND_DROP * tolerance:
            return x, lowest, True
        settled = converged or drop < tolerance
    return x, nll(x), False


@dataclass(frozen=True)
class Finished:
    """A minimum, with its estimated distance `edm` from the true one, and its covariance.

    The covariance is zero for fixed parameters, and NaN if the Hessian is not positive.
    """

    x: Floats
    nll: float
    edm: float
    covariance: Floats


def finish(
    objective: Objective, information: Information, parameters: Parameters, x: Floats
) -> Finished:
    """Take Newton steps, on a Hessian from central differences of the analytic gradient."""
    free = parameters.free
    covariance = np.zeros((len(x), len(x)))
    value, _ = objective(x)
    if not np.isfinite(value):
        return Finished(x, value, 0.0, covariance * np.nan)
    if not free.any():
        return Finished(x, value, 0.0, covariance)
    # The coordinates y count these steps from x, so that their Hessian is near the unit matrix.
    steps = _steps(information(x)[np.ix_(free, free)], x[free], _HESSIAN_FLOOR)

    def point(y: Floats) -> Floats:
        moved = x.copy()
        moved[free] += steps @ y
        return moved

    def scaled(y: Floats) -> tuple[float, Floats]:
        value, gradient = objective(point(y))
        return value, gradient[free] @ steps

    def hessian(y: Floats) -> Floats:
        differences = np.empty((len(y), len(y)))
        for i, shift in enumerate(_DIFFERENCE_STEP * np.eye(len(y))):
            _, above = scaled(y + shift)
            _, below = scaled(y - shift)
            differences[i] = above - below
        return (differences + differences.T) / (4 * _DIFFERENCE_STEP)

    origin = np.zeros(free.sum())
    if parameters.limit_flags(x):  # Newton steps know no limits, so only the Hessian is taken
        found = polish(scaled, hessian, origin, tolerance=np.inf, iterations=1)
    else:
        found = polish(
            scaled, hessian, origin, tolerance=_NEWTON_TOLERANCE, iterations=_NEWTON_ITERATIONS
        )
    positive = found.eigenvalues[0] > _LEAST_EIGENVALUE
    covariance[np.ix_(free, free)] = steps @ found.covariance @ steps.T if positive else np.nan
    return Finished(point(found.x), found.value, found.edm, covariance)
