"""The search for the best minimum of one cell, from many random starts.

The likelihood is concave in ρ, so only the limit on the rank makes local minima. Some starts are
therefore fitted at a rank raised by one first, and then cut back. Plain starts do better in other
cells, so the two kinds are mixed. Where few starts agree, as near threshold, the lowest ones then
hop: they are shaken, and descend again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np

from argand.arrays import Floats, Ints
from argand.fitting.newton import Minimum, polish
from argand.fitting.propagation import alignment
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.likelihood import Likelihood, Shapes, join, split
from argand.stage1_massindep.likelihood32 import tile

_CONTENDER = 0.3  # minima this close to the best NLL are followed further before one is chosen
_SHAKES = 0.35, 0.45, 0.6  # the shares of the intensity that hops draw anew
_MOST_POLISHED = 8
MOST_SOLUTIONS = 64

Mirrors = Callable[[Floats], list[Floats]]  # a point → others that a symmetry makes of it


@dataclass(frozen=True)
class Search:
    """The distinct minima in order of their NLL, the best one first.

    `solutions` are the best minimum, and all others that give every event the same intensity.
    """

    solutions: Sequence[Minimum]
    minima: Floats  # (minimum, parameter)
    minimum_nll: Floats
    start_nll: Floats
    start_minimum: Ints  # which minimum each start found; −1 if it found none

    @property
    def best(self) -> Minimum:
        return self.solutions[0]


def _lower_rank(x: Floats, raised: Shapes, shapes: Shapes) -> Floats:
    parts = []
    for part, (_, rank) in zip(split(x, raised), shapes, strict=True):
        left, singular, _ = np.linalg.svd(part, full_matrices=False)
        # A column at zero is a stationary point that no gradient would leave.
        parts.append(left[:, :rank] * np.maximum(singular[:rank], 1e-3 * np.linalg.norm(x)))
    return join(parts)


def _align(x: Floats, target: Floats, shapes: Shapes) -> Floats:
    """The point nearest to `target` that has the ρ of x."""
    pairs = zip(split(x, shapes), split(target, shapes), strict=True)
    return join([a @ alignment(a, b) for a, b in pairs])


def _group(descender: Descender, x: Floats, values: Floats) -> tuple[list[int], Ints]:
    """The lowest point of each distinct minimum, and the minimum that each point belongs to.

    Two points share a minimum if their NLL are close and no barrier lies between them.
    """
    leaders: list[int] = []
    shapes = descender.shapes
    labels = np.full(len(x), -1)
    for i in np.argsort(values)[: np.isfinite(values).sum()]:
        if labels[i] >= 0:
            continue
        near = np.flatnonzero((labels < 0) & (values < values[i] + _CONTENDER))
        halfway = np.array([(_align(x[j], x[i], shapes) + x[i]) / 2 for j in near])
        joined = ((halfway - x[i]) ** 2).sum(axis=1) < 0.005
        if not joined.all():
            barrier = descender.values(halfway[~joined]) - values[near[~joined]]
            joined[~joined] = barrier < 0.01 + descender.noise
        labels[near[joined]] = len(leaders)
        leaders.append(i)
    return leaders, labels


def is_flat(minimum: Minimum) -> bool:
    """Whether the least curvature is zero, as far as the distance to the minimum lets one tell.

    Beside a curved valley of equal likelihood, it is about the gradient over the valley's radius.
    """
    bend = np.linalg.norm(minimum.gradient) / np.linalg.norm(minimum.x)
    return not minimum.eigenvalues[0] > 1e-7 + 20 * bend


def _solutions(likelihood: Likelihood, polished: Sequence[Minimum]) -> list[Minimum]:
    """The best of some minima, and the distinct ones among the rest that match its intensity."""
    best, *others = sorted(polished, key=lambda found: found.value)
    solutions, shapes = [best], likelihood.shapes
    for other in (x for x in others if x.value < best.value + 1e-4):
        first, second = (next(likelihood.terms(found.x))[2] for found in (best, other))
        nearest = min(((_align(other.x, x.x, shapes) - x.x) ** 2).sum() for x in solutions)
        if np.abs(first - second).max() < 1e-3 * first.max() and nearest > 0.005:
            solutions.append(other)
    return solutions


def _polish(likelihood: Likelihood, x: Floats) -> Minimum:
    newton = partial(polish, likelihood, likelihood.hessian, directions=likelihood.directions)
    found = newton(x)
    # Only close to the minimum does a shallow direction differ from a flat one.
    return newton(found.x, tolerance=1e-11, iterations=5) if is_flat(found) else found


def _complete(
    likelihood: Likelihood,
    descender: Descender,
    seed: Sequence[int],
    solutions: list[Minimum],
    mirrors: Mirrors,
) -> list[Minimum]:
    """Look for further solutions of an ambiguous cell, until a round of starts finds no new one."""
    shapes, best = likelihood.shapes, solutions[0]

    def add(points: Sequence[Floats] | Floats) -> None:
        for x in points:
            if (
                min(((_align(x, found.x, shapes) - found.x) ** 2).sum() for found in solutions)
                > 0.05
            ):
                known, solutions[:] = (
                    len(solutions),
                    _solutions(likelihood, [*solutions, _polish(likelihood, x)]),
                )
                add(mirrors(x) if known < len(solutions) < MOST_SOLUTIONS else [])

    if is_flat(best) or not (len(solutions) > 1 or mirrors(best.x)):
        return solutions
    add([x for found in solutions for x in mirrors(found.x)])
    for turn in range(8):
        known = len(solutions)
        starts = [descender.random_start((*seed, turn, i, 1)) for i in range(8 + 4 * known)]
        points, values = descender.settle(descender.approach(starts))
        points, values = descender.settle(points[values < best.value + _CONTENDER], 1e-7)
        add(points[values < best.value + 1e-3 + 3 * descender.noise])
        if not known < len(solutions) < MOST_SOLUTIONS:
            break
    return solutions[:MOST_SOLUTIONS]


def _raised_starts(descender: Descender, seed: Sequence[int], count: int) -> list[Floats]:
    """Minima of the sample at a rank raised by one, cut back to the true rank."""
    shapes = descender.shapes
    wider = Descender(descender.sample, [(n, min(rank + 1, n)) for n, rank in shapes])
    points = wider.approach([wider.random_start((*seed, i)) for i in range(count)])
    tolerance = 0.05 * len(descender.tiles.psi) / len(descender.sample.psi)
    return [_lower_rank(x, wider.shapes, shapes) for x in wider.settle(points, tolerance)[0]]


def _follow(
    descender: Descender, x: Floats, values: Floats, within: float, tolerance: float
) -> None:
    """Descend further from each minimum `within` so much of the lowest, with all its starts."""
    leaders, labels = _group(descender, x, values)
    close = [i for i in leaders if values[i] < values[leaders[0]] + within]
    for i, end, value in zip(close, *descender.settle(x[close], tolerance), strict=True):
        x[labels == labels[i]], values[labels == labels[i]] = end, value


def _hop(descender: Descender, seed: Sequence[int], x: Floats, values: Floats) -> None:
    """Move the starts of the four lowest minima to any lower ones near them, again and again.

    Each is shaken, and averaged with the other three. It ends when three rounds gain nothing, or
    when a third of the starts agree.
    """
    idle = 0
    for turn in range(16):
        if (
            idle == 3
            or (values < values.min() + 0.1).mean() >= 1 / 3
            or not np.isfinite(values).all()
        ):
            return
        order = np.argsort(values)
        lowest, best = order[np.diff(values[order], prepend=-np.inf) > 0.1][:4], values.min()
        owners = [*np.repeat(lowest, len(_SHAKES)), *(j for i, j in combinations(lowest, 2))]
        points = [
            np.sqrt(1 - share) * x[i] + np.sqrt(share) * descender.random_start((*seed, turn, k, 2))
            for k, (i, share) in enumerate(product(lowest, _SHAKES))
        ]
        points += [
            (x[i] + _align(x[j], x[i], descender.shapes)) / 2 for i, j in combinations(lowest, 2)
        ]
        for i, end, value in zip(
            owners, *descender.settle(descender.approach(points)), strict=True
        ):
            if value < values[i] - 0.05 and (
                value < values.min() - 0.05 or np.abs(values - value).min() > 0.05
            ):
                x[i], values[i] = end, value
        idle = 0 if values.min() < best - 0.1 else idle + 1


def search(
    likelihood: Likelihood,
    seed: Sequence[int],
    starts: int,
    raised: int,
    guesses: Sequence[Floats] = (),
    mirrors: Mirrors | None = None,
    *,
    hop: bool = False,
) -> Search | None:
    """Run `starts` starts, the first `raised` of them at a raised rank. None if all fail.

    Start i draws from the seed (*seed, i). The `guesses` are further starts. With `mirrors`, the
    search goes on until it has all solutions.
    """
    descender = Descender(tile(likelihood), likelihood.shapes)
    points = _raised_starts(descender, seed, raised) if raised else []
    points += [descender.random_start((*seed, i)) for i in range(raised, starts)]
    x, values = descender.settle([*(descender.approach(points) if points else []), *guesses])
    _follow(descender, x, values, np.inf, 1e-4)  # a start may have stalled on a saddle
    if hop:
        _hop(descender, seed, x, values)
    # A float32 gradient is far finer than its NLL. So this spares Newton's method a Hessian.
    _follow(descender, x, values, _CONTENDER, 2e-9)
    leaders, labels = _group(descender, x, values)
    if not leaders:
        return None
    polished = []
    for i in [i for i in leaders if values[i] < values[leaders[0]] + 0.02 + 3 * descender.noise][
        :_MOST_POLISHED
    ]:
        found = _polish(likelihood, x[i])
        x[labels == labels[i]], values[labels == labels[i]] = found.x, found.value
        polished.append(found)
    leaders, labels = _group(descender, x, values)
    solutions = _solutions(likelihood, polished)
    if mirrors:
        solutions = _complete(likelihood, descender, seed, solutions, mirrors)
    if solutions[0].value < values[leaders[0]] - 1e-3:  # found by the further starts
        x[leaders[0]], values[leaders[0]] = solutions[0].x, solutions[0].value
        leaders, labels = _group(descender, x, values)
    return Search(solutions, x[leaders], values[leaders], values, labels)
