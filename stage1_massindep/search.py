"""The search for the best minimum of one cell, from many random starts.

The likelihood is concave in ρ, so only the limit on the rank makes local minima. Some starts are
therefore fitted at a rank raised by one first, and then cut back. Plain starts do better in other
cells, so the two kinds are mixed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from argand.arrays import Floats, Ints
from argand.fitting.bfgs import Descent, minimise_batch
from argand.fitting.newton import Minimum, polish
from argand.fitting.propagation import alignment
from argand.stage1_massindep.batch import Tiles, evaluate, tile
from argand.stage1_massindep.likelihood import Likelihood, Shapes, join, spans, split

_CONTENDER = 0.3  # minima this close to the best NLL are polished before one is chosen
_NOISE = 1e-5  # the rounding error of a float32 NLL, over the root of the number of events
_MOST_POLISHED = 8
MOST_SOLUTIONS = 64
_BATCH = 48  # starts that advance together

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


def random_start(shapes: Shapes, events: float, seed: Sequence[int]) -> Floats:
    """A point of random direction that expects the observed number of events."""
    x = np.random.default_rng(seed).normal(size=spans(shapes)[-1].stop)
    return x * np.sqrt(events / (x @ x))


def descend(tiles: Tiles, shapes: Shapes, starts: Floats, tolerance: float = 1e-3) -> Descent:
    """BFGS in float32. In whitened amplitudes the Hessian is close to 4 times the unit matrix."""
    return minimise_batch(
        partial(evaluate, tiles, shapes),
        starts,
        np.eye(starts.shape[1]) / 4,
        tolerance=tolerance,
        noise=_NOISE * tiles.scale,
    )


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


def _group(tiles: Tiles, shapes: Shapes, x: Floats, values: Floats) -> tuple[list[int], Ints]:
    """The lowest point of each distinct minimum, and the minimum that each point belongs to.

    Two points share a minimum if their NLL are close and no barrier lies between them.
    """
    leaders: list[int] = []
    labels = np.full(len(x), -1)
    for i in np.argsort(values)[: np.isfinite(values).sum()]:
        if labels[i] >= 0:
            continue
        near = np.flatnonzero((labels < 0) & (values < values[i] + _CONTENDER))
        halfway = np.array([(_align(x[j], x[i], shapes) + x[i]) / 2 for j in near])
        joined = ((halfway - x[i]) ** 2).sum(axis=1) < 0.005
        if not joined.all():
            barrier = evaluate(tiles, shapes, halfway[~joined])[0] - values[near[~joined]]
            joined[~joined] = barrier < 0.01 + _NOISE * tiles.scale
        labels[near[joined]] = len(leaders)
        leaders.append(i)
    return leaders, labels


def _batches(points: Sequence[Floats]) -> list[Floats]:
    return np.array_split(np.array(points), -(-len(points) // _BATCH)) if points else []


def is_flat(minimum: Minimum) -> bool:
    """Whether the error in some direction exceeds the size of all amplitudes together."""
    return not minimum.eigenvalues[0] > max(1e-7, 1 / (minimum.x @ minimum.x))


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
    return polish(likelihood, likelihood.hessian, x, directions=likelihood.directions)


def _complete(
    likelihood: Likelihood,
    tiles: Tiles,
    seed: Sequence[int],
    solutions: list[Minimum],
    mirrors: Mirrors,
) -> list[Minimum]:
    """Look for further solutions of an ambiguous cell, until a round of starts finds no new one."""
    shapes, best = likelihood.shapes, solutions[0]
    for turn in range(8):
        known, ends = len(solutions), [x for found in solutions for x in mirrors(found.x)]
        if is_flat(best) or known >= MOST_SOLUTIONS or not (ends or known > 1):
            break
        points = [
            random_start(shapes, tiles.scale**2, (*seed, turn, i, 1)) for i in range(8 + 4 * known)
        ]
        for end in (descend(tiles, shapes, batch) for batch in _batches(points)):
            ends += list(end.x[end.value < best.value + 0.05])
        for x in ends:
            if (
                min(((_align(x, found.x, shapes) - found.x) ** 2).sum() for found in solutions)
                > 0.05
            ):
                solutions = _solutions(likelihood, [*solutions, _polish(likelihood, x)])
        if len(solutions) == known:
            break
    return solutions[:MOST_SOLUTIONS]


def search(
    likelihood: Likelihood,
    seed: Sequence[int],
    starts: int,
    raised: int,
    guesses: Sequence[Floats] = (),
    mirrors: Mirrors | None = None,
) -> Search | None:
    """Run `starts` starts, the first `raised` of them at a raised rank. None if all fail.

    Start i draws from the seed (*seed, i). The `guesses` are further starts. With `mirrors`, the
    search goes on until it has all solutions.
    """
    shapes, tiles = likelihood.shapes, tile(likelihood)
    events = tiles.scale**2
    wider = [(n, min(rank + 1, n)) for n, rank in shapes]
    points = [
        _lower_rank(x, wider, shapes)
        for batch in _batches([random_start(wider, events, (*seed, i)) for i in range(raised)])
        for x in descend(tiles, wider, batch, tolerance=0.05).x
    ]
    points += [random_start(shapes, events, (*seed, i)) for i in range(raised, starts)]
    ends = [descend(tiles, shapes, batch) for batch in _batches([*points, *guesses])]
    x, values = np.concatenate([e.x for e in ends]), np.concatenate([e.value for e in ends])
    leaders, labels = _group(tiles, shapes, x, values)
    if not leaders:
        return None
    contenders = [i for i in leaders if values[i] < values[leaders[0]] + _CONTENDER]
    polished = []
    for i in contenders[:_MOST_POLISHED]:
        found = _polish(likelihood, x[i])
        x[labels == labels[i]], values[labels == labels[i]] = found.x, found.value
        polished.append(found)
    leaders, labels = _group(tiles, shapes, x, values)
    solutions = _solutions(likelihood, polished)
    if mirrors:
        solutions = _complete(likelihood, tiles, seed, solutions, mirrors)
    return Search(solutions, x[leaders], values[leaders], values, labels)
