"""The solutions of an ambiguous cell: all minima that give every event the same intensity."""

from collections.abc import Callable, Sequence

import numpy as np

from argand.arrays import Floats
from argand.fitting.newton import Minimum
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.likelihood import Likelihood
from argand.stage1_massindep.minima import (
    CONTENDER,
    NOISE_MARGIN,
    SAME_POINT,
    finish,
    is_flat,
    squared_distance,
)

MOST_SOLUTIONS = 64
_EQUAL_NLL = 1e-4  # of two solutions
ROUGHLY_EQUAL_NLL = 1e-3  # the same before they are polished
_SOLUTION_TOLERANCE = 1e-7  # in NLL, of a descent that may end in a further solution
_NEW_SOLUTION = 0.05  # a squared distance from all known solutions; only such a point is polished
_SAME_INTENSITY = 1e-3  # of the largest, by which two solutions may differ at any event

# A round has a few starts, and more for each known solution.
_SOLUTION_ROUNDS = 8
_STARTS_PER_ROUND = 8
_STARTS_PER_SOLUTION = 4
_SOLUTION_STREAM = 1  # the last number of a seed, which keeps these starts apart from the first

Mirrors = Callable[[Floats], list[Floats]]  # a point → others that a symmetry makes of it


def equal_solutions(likelihood: Likelihood, polished: Sequence[Minimum]) -> list[Minimum]:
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
        is_distinct = squared_distance(other.x, solutions, likelihood.shapes) > SAME_POINT
        if matches and is_distinct:
            solutions.append(other)
    return solutions


def _add_solutions(
    likelihood: Likelihood,
    solutions: list[Minimum],
    points: Sequence[Floats] | Floats,
    mirrors: Mirrors,
) -> list[Minimum]:
    """The `solutions`, with the new ones among the `points` and among those ones' mirror images."""
    for x in points:
        if squared_distance(x, solutions, likelihood.shapes) > _NEW_SOLUTION:
            known = len(solutions)
            solutions = equal_solutions(likelihood, [*solutions, finish(likelihood, x)])
            if known < len(solutions) < MOST_SOLUTIONS:
                solutions = _add_solutions(likelihood, solutions, mirrors(x), mirrors)
    return solutions


def all_solutions(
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
    highest = best.value + ROUGHLY_EQUAL_NLL + NOISE_MARGIN * descender.noise
    for turn in range(_SOLUTION_ROUNDS):
        known = len(solutions)
        count = _STARTS_PER_ROUND + _STARTS_PER_SOLUTION * known
        starts = [descender.random_start((*seed, turn, i, _SOLUTION_STREAM)) for i in range(count)]
        points, values = descender.settle(descender.approach(starts))
        contenders = points[values < best.value + CONTENDER]
        points, values = descender.settle(contenders, _SOLUTION_TOLERANCE)
        solutions = _add_solutions(likelihood, solutions, points[values < highest], mirrors)
        if not known < len(solutions) < MOST_SOLUTIONS:
            break
    return solutions[:MOST_SOLUTIONS]
