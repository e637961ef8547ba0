"""Which ends of descents are one minimum, and the last steps to its bottom."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from argand.arrays import Floats, Ints
from argand.fitting.newton import Minimum, polish
from argand.fitting.propagation import alignment
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.likelihood import Likelihood, Shapes, split

# Differences of the NLL.
CONTENDER = 0.3  # minima this close to the best are followed further before one is chosen
_BARRIER = 0.01  # a rise between two points that makes them two minima
NOISE_MARGIN = 3  # rounding errors of a float32 NLL, which are allowed for on top

SAME_POINT = 0.005  # a squared distance between whitened points, in which the errors are about 1/2
_FLAT_TOLERANCE = 1e-11  # of Newton's method, where a direction looks flat
_FLAT_ITERATIONS = 5
_LEAST_CURVATURE = 1e-7  # an eigenvalue of the Hessian below this is zero
_BEND_MARGIN = 20  # and so is one below so many times that of a curved valley


def align(x: Floats, target: Floats, shapes: Shapes) -> Floats:
    """The point nearest to `target` that has the ρ of x, which may be a stack of points."""
    pairs = zip(split(x, shapes), split(target, shapes), strict=True)
    parts = [(a @ alignment(a, b)).reshape(*x.shape[:-1], -1) for a, b in pairs]
    return np.concatenate(parts, axis=-1).view(float)


def squared_distance(x: Floats, minima: Sequence[Minimum], shapes: Shapes) -> float:
    """The squared distance from x to the nearest of the minima, whatever their free phases."""
    return min(((align(x, found.x, shapes) - found.x) ** 2).sum() for found in minima)


def group(
    descender: Descender, x: Floats, values: Floats, within: float = np.inf
) -> tuple[list[int], Ints]:
    """The lowest point of each distinct minimum, and the minimum that each point belongs to.

    Two points share a minimum if their NLL are close and no barrier lies between them. Only the
    minima `within` so much of the lowest NLL are looked for; any other point has the label −1.
    """
    leaders: list[int] = []
    shapes = descender.shapes
    labels = np.full(len(x), -1)
    for i in np.argsort(values)[: (values < np.fmin.reduce(values) + within).sum()]:
        if labels[i] >= 0:
            continue
        near = np.flatnonzero((labels < 0) & (values < values[i] + CONTENDER))
        joined = (x[near] == x[i]).all(axis=1)
        if not joined.all():
            halfway = (align(x[near], x[i], shapes) + x[i]) / 2
            joined = ((halfway - x[i]) ** 2).sum(axis=1) < SAME_POINT
        if not joined.all():
            barrier = descender.values(halfway[~joined]) - values[near[~joined]]
            joined[~joined] = barrier < _BARRIER + descender.noise
        labels[near[joined]] = len(leaders)
        leaders.append(i)
    return leaders, labels


def follow(
    descender: Descender, x: Floats, values: Floats, within: float, tolerance: float
) -> None:
    """Descend further from each minimum `within` so much of the lowest NLL.

    All starts that found such a minimum move along: `x` and `values` are changed in place.
    """
    leaders, labels = group(descender, x, values, within)
    ends, end_values = descender.settle(x[leaders], tolerance, near=True)
    for i, end, value in zip(leaders, ends, end_values, strict=True):
        members = labels == labels[i]
        x[members] = end
        values[members] = value


def is_flat(minimum: Minimum) -> bool:
    """Whether the least curvature is zero, as far as the distance to the minimum lets one tell.

    Beside a curved valley of equal likelihood, it is about the gradient over the valley's radius.
    """
    bend = np.linalg.norm(minimum.gradient) / np.linalg.norm(minimum.x)
    return not minimum.eigenvalues[0] > _LEAST_CURVATURE + _BEND_MARGIN * bend


def finish(likelihood: Likelihood, x: Floats) -> Minimum:
    """The exact minimum next to x, by Newton's method in float64."""
    newton = partial(polish, likelihood, likelihood.hessian, directions=likelihood.directions)
    found = newton(x)
    if is_flat(found):  # only close to the minimum does a shallow direction differ from a flat one
        return newton(found.x, tolerance=_FLAT_TOLERANCE, iterations=_FLAT_ITERATIONS)
    return found
