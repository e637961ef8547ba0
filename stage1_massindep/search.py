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
from argand.fitting.fit import SAME_MINIMUM
from argand.fitting.newton import Minimum, polish
from argand.fitting.propagation import alignment
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.likelihood import Likelihood, Shapes, join, split
from argand.stage1_massindep.likelihood32 import tile

MOST_SOLUTIONS = 64
_MOST_POLISHED = 8  # minima that Newton's method finishes in float64

# Differences of the NLL.
_CONTENDER = 0.3  # minima this close to the best are followed further before one is chosen
_FINALIST = 0.02  # and those that are then this close are polished
_BARRIER = 0.01  # a rise between two points that makes them two minima
_EQUAL_NLL = 1e-4  # of two solutions of an ambiguous cell
_ROUGHLY_EQUAL_NLL = 1e-3  # the same before they are polished
_NOISE_MARGIN = 3  # rounding errors of a float32 NLL, which are allowed for on top

# Tolerances of a descent, in NLL.
_RAISED_TOLERANCE = 0.05  # at the raised rank, if it runs on all events
_SADDLE_TOLERANCE = 1e-4  # takes a start off a saddle
_SOLUTION_TOLERANCE = 1e-7  # of a start that may be a further solution
_FINAL_TOLERANCE = 2e-9  # of the last descent in float32
_FLAT_TOLERANCE = 1e-11  # of Newton's method, where a direction looks flat
_FLAT_ITERATIONS = 5

# Squared distances between whitened points, in which the errors are about 1/2.
_SAME_POINT = 0.005
_NEW_SOLUTION = 0.05  # from all known solutions; only such a point is polished

_SAME_INTENSITY = 1e-3  # of the largest, by which two solutions may differ at any event
_SMALLEST_COLUMN = 1e-3  # of the norm of a point whose rank is cut back
_LEAST_CURVATURE = 1e-7  # an eigenvalue of the Hessian below this is zero
_BEND_MARGIN = 20  # and so is one below so many times that of a curved valley

# The search for further solutions. A round has a few starts, and more for each known solution.
_SOLUTION_ROUNDS = 8
_STARTS_PER_ROUND = 8
_STARTS_PER_SOLUTION = 4

# The hops.
_SHAKES = 0.35, 0.45, 0.6  # the shares of the intensity that hops draw anew
_HOPPING_MINIMA = 4
_HOP_ROUNDS = 16
_IDLE_ROUNDS = 3  # in a row, that end the hops
_AGREEMENT = 1 / 3  # the share of the starts at the best minimum that ends them too
_HOP_GAIN = 0.05  # in NLL, by which a hop must lead lower, and to a minimum of its own

# The last number of a seed, which keeps further starts apart from the first ones.
_SOLUTION_STREAM = 1
_HOP_STREAM = 2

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
    """The point x of the `raised` shapes, with only the strongest columns that `shapes` allow."""
    parts = []
    for part, (_, rank) in zip(split(x, raised), shapes, strict=True):
        left, singular, _ = np.linalg.svd(part, full_matrices=False)
        # A column at zero is a stationary point that no gradient would leave.
        parts.append(
            left[:, :rank] * np.maximum(singular[:rank], _SMALLEST_COLUMN * np.linalg.norm(x))
        )
    return join(parts)


def _align(x: Floats, target: Floats, shapes: Shapes) -> Floats:
    """The point nearest to `target` that has the ρ of x."""
    pairs = zip(split(x, shapes), split(target, shapes), strict=True)
    return join([a @ alignment(a, b) for a, b in pairs])


def _squared_distance(x: Floats, minima: Sequence[Minimum], shapes: Shapes) -> float:
    """The squared distance from x to the nearest of the minima, whatever their free phases."""
    return min(((_align(x, found.x, shapes) - found.x) ** 2).sum() for found in minima)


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
        joined = ((halfway - x[i]) ** 2).sum(axis=1) < _SAME_POINT
        if not joined.all():
            barrier = descender.values(halfway[~joined]) - values[near[~joined]]
            joined[~joined] = barrier < _BARRIER + descender.noise
        labels[near[joined]] = len(leaders)
        leaders.append(i)
    return leaders, labels


def is_flat(minimum: Minimum) -> bool:
    """Whether the least curvature is zero, as far as the distance to the minimum lets one tell.

    Beside a curved valley of equal likelihood, it is about the gradient over the valley's radius.
    """
    bend = np.linalg.norm(minimum.gradient) / np.linalg.norm(minimum.x)
    return not minimum.eigenvalues[0] > _LEAST_CURVATURE + _BEND_MARGIN * bend


def _solutions(likelihood: Likelihood, polished: Sequence[Minimum]) -> list[Minimum]:
    """The best of some minima, and the distinct ones among the rest that match its intensity."""
    best, *others = sorted(polished, key=lambda found: found.value)

    def intensities(found: Minimum) -> Floats:
        """The intensity of each event of the first block."""
        _, _, total, _ = next(likelihood.terms(found.x))
        return total

    solutions = [best]
    for other in others:
        if not other.value < best.value + _EQUAL_NLL:
            continue
        of_best = intensities(best)
        matches = np.abs(of_best - intensities(other)).max() < _SAME_INTENSITY * of_best.max()
        is_distinct = _squared_distance(other.x, solutions, likelihood.shapes) > _SAME_POINT
        if matches and is_distinct:
            solutions.append(other)
    return solutions


def _polish(likelihood: Likelihood, x: Floats) -> Minimum:
    """The exact minimum next to x, by Newton's method in float64."""
    newton = partial(polish, likelihood, likelihood.hessian, directions=likelihood.directions)
    found = newton(x)
    if is_flat(found):  # only close to the minimum does a shallow direction differ from a flat one
        return newton(found.x, tolerance=_FLAT_TOLERANCE, iterations=_FLAT_ITERATIONS)
    return found


def _add_solutions(
    likelihood: Likelihood,
    solutions: list[Minimum],
    points: Sequence[Floats] | Floats,
    mirrors: Mirrors,
) -> list[Minimum]:
    """The `solutions`, with the new ones among the `points` and among those ones' mirror images."""
    for x in points:
        if _squared_distance(x, solutions, likelihood.shapes) > _NEW_SOLUTION:
            known = len(solutions)
            solutions = _solutions(likelihood, [*solutions, _polish(likelihood, x)])
            if known < len(solutions) < MOST_SOLUTIONS:
                solutions = _add_solutions(likelihood, solutions, mirrors(x), mirrors)
    return solutions


def _all_solutions(
    likelihood: Likelihood,
    descender: Descender,
    seed: Sequence[int],
    solutions: list[Minimum],
    mirrors: Mirrors,
) -> list[Minimum]:
    """Look for further solutions of an ambiguous cell, until a round of starts finds no new one."""
    best = solutions[0]
    if is_flat(best):
        return solutions
    if len(solutions) == 1 and not mirrors(best.x):  # nothing shows an ambiguity
        return solutions
    images = [x for found in solutions for x in mirrors(found.x)]
    solutions = _add_solutions(likelihood, solutions, images, mirrors)
    highest = best.value + _ROUGHLY_EQUAL_NLL + _NOISE_MARGIN * descender.noise
    for turn in range(_SOLUTION_ROUNDS):
        known = len(solutions)
        count = _STARTS_PER_ROUND + _STARTS_PER_SOLUTION * known
        starts = [descender.random_start((*seed, turn, i, _SOLUTION_STREAM)) for i in range(count)]
        points, values = descender.settle(descender.approach(starts))
        contenders = points[values < best.value + _CONTENDER]
        points, values = descender.settle(contenders, _SOLUTION_TOLERANCE)
        solutions = _add_solutions(likelihood, solutions, points[values < highest], mirrors)
        if not known < len(solutions) < MOST_SOLUTIONS:
            break
    return solutions[:MOST_SOLUTIONS]


def _raised_starts(descender: Descender, seed: Sequence[int], count: int) -> list[Floats]:
    """Minima of the sample at a rank raised by one, cut back to the true rank."""
    shapes = descender.shapes
    wider = Descender(descender.sample, [(n, min(rank + 1, n)) for n, rank in shapes])
    points = wider.approach([wider.random_start((*seed, i)) for i in range(count)])
    tolerance = _RAISED_TOLERANCE * len(descender.tiles.psi) / len(descender.sample.psi)
    minima, _ = wider.settle(points, tolerance)
    return [_lower_rank(x, wider.shapes, shapes) for x in minima]


def _follow(
    descender: Descender, x: Floats, values: Floats, within: float, tolerance: float
) -> None:
    """Descend further from each minimum `within` so much of the lowest NLL.

    All starts that found such a minimum move along: `x` and `values` are changed in place.
    """
    leaders, labels = _group(descender, x, values)
    close = [i for i in leaders if values[i] < values[leaders[0]] + within]
    ends, end_values = descender.settle(x[close], tolerance)
    for i, end, value in zip(close, ends, end_values, strict=True):
        members = labels == labels[i]
        x[members] = end
        values[members] = value


def _hop_points(
    descender: Descender, seed: Sequence[int], x: Floats, lowest: Ints
) -> tuple[list[int], list[Floats]]:
    """Points near those of the `lowest` starts, and for each the start that it may replace.

    Each start is shaken, by mixing it with a random point, and averaged with each of the others.
    """
    owners, points = [], []
    for k, (i, share) in enumerate(product(lowest, _SHAKES)):
        random_point = descender.random_start((*seed, k, _HOP_STREAM))
        points.append(np.sqrt(1 - share) * x[i] + np.sqrt(share) * random_point)
        owners.append(i)
    for lower, higher in combinations(lowest, 2):
        points.append((x[lower] + _align(x[higher], x[lower], descender.shapes)) / 2)
        owners.append(higher)
    return owners, points


def _hop(descender: Descender, seed: Sequence[int], x: Floats, values: Floats) -> None:
    """Move the starts of the lowest minima to any lower ones near them, again and again.

    It ends when a few rounds gain nothing, or when enough of the starts agree. `x` and `values`
    are changed in place.
    """
    idle = 0
    for turn in range(_HOP_ROUNDS):
        best = values.min()
        agreeing = (values < best + SAME_MINIMUM).mean()
        if idle == _IDLE_ROUNDS or agreeing >= _AGREEMENT or not np.isfinite(values).all():
            return
        order = np.argsort(values)
        is_distinct = np.diff(values[order], prepend=-np.inf) > SAME_MINIMUM
        lowest = order[is_distinct][:_HOPPING_MINIMA]
        owners, points = _hop_points(descender, (*seed, turn), x, lowest)
        ends, end_values = descender.settle(descender.approach(points))
        for i, end, value in zip(owners, ends, end_values, strict=True):
            is_lower = value < values[i] - _HOP_GAIN
            is_lowest = value < values.min() - _HOP_GAIN
            is_new = np.abs(values - value).min() > _HOP_GAIN
            if is_lower and (is_lowest or is_new):
                x[i] = end
                values[i] = value
        if values.min() < best - SAME_MINIMUM:
            idle = 0
        else:
            idle += 1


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
    if points:
        points = list(descender.approach(points))
    x, values = descender.settle([*points, *guesses])
    _follow(descender, x, values, np.inf, _SADDLE_TOLERANCE)  # a start may have stalled on a saddle
    if hop:
        _hop(descender, seed, x, values)
    # A float32 gradient is far finer than its NLL. So this spares Newton's method a Hessian.
    _follow(descender, x, values, _CONTENDER, _FINAL_TOLERANCE)
    leaders, labels = _group(descender, x, values)
    if not leaders:
        return None
    highest = values[leaders[0]] + _FINALIST + _NOISE_MARGIN * descender.noise
    finalists = [i for i in leaders if values[i] < highest]
    polished = []
    for i in finalists[:_MOST_POLISHED]:
        found = _polish(likelihood, x[i])
        members = labels == labels[i]
        x[members] = found.x
        values[members] = found.value
        polished.append(found)
    leaders, labels = _group(descender, x, values)
    solutions = _solutions(likelihood, polished)
    if mirrors:
        solutions = _all_solutions(likelihood, descender, seed, solutions, mirrors)
    if solutions[0].value < values[leaders[0]] - _ROUGHLY_EQUAL_NLL:  # found by the further starts
        x[leaders[0]] = solutions[0].x
        values[leaders[0]] = solutions[0].value
        leaders, labels = _group(descender, x, values)
    return Search(solutions, x[leaders], values[leaders], values, labels)
