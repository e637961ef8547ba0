"""The search in a cell with freed waves: a fit with fixed shapes, and then Newton's method.

Random starts of all steps seldom find the best minimum. A start from fixed shapes does.
"""

from collections.abc import Sequence

import numpy as np

from argand.arrays import Complexes, Floats
from argand.fitting.fit import SAME_MINIMUM
from argand.fitting.newton import polish
from argand.stage1_massindep.freed.likelihood import SparseLikelihood
from argand.stage1_massindep.freed.steps import CellSteps
from argand.stage1_massindep.likelihood import join, split
from argand.stage1_massindep.search import Search, search
from argand.stage1_massindep.start_count import StartCount, most_starts

_INDEPENDENT = 1e-3  # the least singular value of shapes with a length of 1
_MOST_FOLLOWED = 3  # minima of the fit with fixed shapes
_FOLLOWED = 30.0  # in NLL, by which such a minimum may lie above the best


def _directions(likelihood: SparseLikelihood, steps: CellSteps) -> list[Complexes]:
    """For each sector, an orthonormal basis of the whitened points that have fixed shapes."""
    directions = []
    for sector, basis in zip(likelihood.sectors, likelihood.bases, strict=True):
        shapes = steps.shapes[sector.waves]
        points = np.linalg.solve(basis, shapes[:, shapes.any(axis=0)])
        axes, sizes, _ = np.linalg.svd(points / np.linalg.norm(points, axis=0), full_matrices=False)
        directions.append(axes[:, sizes > _INDEPENDENT])
    return directions


def search_steps(
    likelihood: SparseLikelihood,
    steps: CellSteps,
    seed: Sequence[int],
    starts: StartCount,
    raised: int,
    guesses: Sequence[Floats],
) -> Search | None:
    """Follow the lowest minima of fixed shapes, and the `guesses`, to those of the free steps."""
    points: list[Floats] = []
    point_of_start = np.full(most_starts(starts), -1)
    directions = _directions(likelihood, steps)
    fixed = likelihood.dense(directions)
    if starts and (found := search(fixed, seed, starts, raised, hop=True)):
        close = found.minimum_nll < found.minimum_nll[0] + _FOLLOWED
        for y in found.minima[close][:_MOST_FOLLOWED]:
            pairs = zip(directions, split(y, fixed.shapes), likelihood.ranks, strict=True)
            parts = [np.pad(d @ own, [(0, 0), (0, rank - own.shape[1])]) for d, own, rank in pairs]
            points.append(join(parts))
        point_of_start = np.where(found.start_minimum < len(points), found.start_minimum, -1)
    count = len(point_of_start)
    point_of_start = np.append(point_of_start, len(points) + np.arange(len(guesses)))

    ends = [
        polish(likelihood, likelihood.hessian, x, directions=likelihood.directions)
        for x in [*points, *guesses]
    ]
    values = np.array([*(end.value for end in ends), np.nan])
    leaders: list[int] = []
    labels = np.full(len(values), -1)
    for i in np.argsort(values)[: np.isfinite(values).sum()]:
        if not leaders or values[i] > values[leaders[-1]] + SAME_MINIMUM:
            leaders.append(i)
        labels[i] = len(leaders) - 1
    if not leaders:
        return None
    minima = np.array([ends[i].x for i in leaders])
    best = [ends[leaders[0]]]
    return Search(
        best, minima, values[leaders], values[point_of_start], labels[point_of_start], count
    )
