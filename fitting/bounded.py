"""Minimising an NLL with an analytic gradient over `Parameters`, and its covariance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats
from argand.fitting.bfgs import minimise_batch
from argand.fitting.newton import polish
from argand.fitting.parameters import Parameters

Objective = Callable[[Floats], tuple[float, Floats]]
Information = Callable[[Floats], Floats]  # an estimate of the Hessian that is never negative


def _reflect(y: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Fold y into its limits as between two mirrors, and give the slope, ±1."""
    x, slope = y.copy(), np.ones(len(y))
    for _ in range(100):
        outside = (x < low) | (x > high)
        if not outside.any():
            break
        x[outside], slope[outside] = (2 * np.clip(x, low, high) - x)[outside], -slope[outside]
    return np.clip(x, low, high), slope


def curvatures(information: Floats, x: Floats) -> Floats:
    """The diagonal, kept above zero on each parameter's own scale, which may be a huge yield."""
    return np.maximum(np.diag(information), 1e-12 / np.maximum(np.abs(x), 1) ** 2)


def _steps(information: Floats, x: Floats, floor: float) -> Floats:
    """Columns that each raise the estimated NLL by ½. The weakest directions get `floor`."""
    scale = np.sqrt(curvatures(information, x))
    eigenvalues, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    return vectors / np.sqrt(np.maximum(eigenvalues, floor)) / scale[:, None]


def descend(
    objective: Objective,
    information: Information,
    parameters: Parameters,
    x: Floats,
    tolerance: float,
    *,
    rounds: int = 12,
) -> tuple[Floats, float, bool]:
    """BFGS, started again from the `information` in each round. Gives x, NLL and convergence.

    A parameter that presses against a limit is put on it, and held for that round.
    """
    x, (low, high), settled = x.copy(), parameters.limits, False
    for _ in range(rounds):
        value, gradient = objective(x)
        matrix = information(x) if np.isfinite(value) else np.full((1, 1), np.nan)
        if not np.isfinite(matrix).all():
            return x, np.inf, False
        reach = np.minimum(np.abs(gradient), np.sqrt(np.diag(matrix))) / curvatures(matrix, x)
        pressing = parameters.free & (np.where(gradient > 0, x - low, high - x) < 0.1 * reach)
        x[pressing] = np.where(gradient > 0, low, high)[pressing]
        moving = parameters.free & ~pressing
        if not moving.any():
            return x, objective(x)[0], True
        steps = _steps(matrix[np.ix_(moving, moving)], x[moving], 1e-6)
        promised = ((gradient[moving] @ steps) ** 2).sum() / 2
        if settled and promised < 100 * tolerance:
            return x, objective(x)[0], True

        def evaluate(y: Floats, moving: Floats = moving) -> tuple[Floats, Floats]:
            trial = x.copy()
            trial[moving], slope = _reflect(y[0], low[moving], high[moving])
            value, gradient = objective(trial)
            return np.array([value]), (gradient[moving] * slope)[None]

        end = minimise_batch(
            evaluate,
            x[moving][None],
            steps @ steps.T,
            tolerance=tolerance,
            noise=1e-9,
            iterations=50,
        )
        x[moving], settled = (
            _reflect(end.x[0], low[moving], high[moving])[0],
            bool(end.converged[0]),
        )
        if settled and value - end.value[0] < 10 * tolerance:
            return x, float(end.value[0]), True
        settled |= value - end.value[0] < tolerance
    return x, objective(x)[0], False


@dataclass(frozen=True)
class Finished:
    """The covariance is zero for fixed parameters, and NaN if the Hessian is not positive."""

    x: Floats
    nll: float
    edm: float
    covariance: Floats


def finish(
    objective: Objective, information: Information, parameters: Parameters, x: Floats
) -> Finished:
    """Newton steps, on a Hessian from central differences of the analytic gradient."""
    free, covariance = parameters.free, np.zeros((len(x), len(x)))
    value = objective(x)[0]
    if not (free.any() and np.isfinite(value)):
        return Finished(x, value, 0.0, covariance if np.isfinite(value) else covariance * np.nan)
    steps = _steps(information(x)[np.ix_(free, free)], x[free], 1e-8)

    def point(y: Floats) -> Floats:
        moved = x.copy()
        moved[free] += steps @ y
        return moved

    def scaled(y: Floats) -> tuple[float, Floats]:
        value, gradient = objective(point(y))
        return value, gradient[free] @ steps

    def hessian(y: Floats) -> Floats:
        rows = np.array([scaled(y + h)[1] - scaled(y - h)[1] for h in 1e-3 * np.eye(len(y))])
        return (rows + rows.T) / 4e-3

    stay = bool(parameters.limit_flags(x))  # Newton steps know no limits
    found = polish(
        scaled,
        hessian,
        np.zeros(free.sum()),
        tolerance=np.inf if stay else 1e-3,
        iterations=1 if stay else 4,
    )
    positive = found.eigenvalues[0] > 1e-5
    covariance[np.ix_(free, free)] = steps @ found.covariance @ steps.T if positive else np.nan
    return Finished(point(found.x), found.value, found.edm, covariance)
