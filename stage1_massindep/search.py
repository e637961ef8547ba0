"""The search for the best minimum of one cell: from many descents to a list of distinct minima."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats, Ints
from argand.fitting.newton import Minimum
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.likelihood import Likelihood
from argand.stage1_massindep.likelihood32 import tile
from argand.stage1_massindep.minima import CONTENDER, NOISE_MARGIN, finish, follow, group
from argand.stage1_massindep.rounds import Rounds, run_rounds
from argand.stage1_massindep.solutions import (
    ROUGHLY_EQUAL_NLL,
    Mirrors,
    all_solutions,
    equal_solutions,
)
from argand.stage1_massindep.start_count import StartCount

_MOST_POLISHED = 8  # minima that Newton's method finishes in float64
_FINALIST = 0.02  # in NLL: minima that end this close to the best are polished
_NOTABLE = 5.0  # in NLL: a minimum that only hops have found is listed if it is this close
_KNOWN = 0.01  # in NLL: a hop that ends this close to another descent has found nothing new
_ALL_AGREE = 0.03  # in NLL: ends that all lie this close go straight on to the last descent
_SADDLE_TOLERANCE = 1e-4  # in NLL; takes a start off a saddle
_FINAL_TOLERANCE = 2e-9  # in NLL, of the last descent in float32


@dataclass(frozen=True)
class Search:
    """The distinct minima in order of their NLL, the best one first.

    `solutions` are the best minimum, and all others that give every event the same intensity.
    `start_nll` and `start_minimum` have so many random `starts`, and then the guesses.
    """

    solutions: Sequence[Minimum]
    minima: Floats  # (minimum, parameter)
    minimum_nll: Floats
    start_nll: Floats
    start_minimum: Ints  # which minimum each start found; −1 if it found none
    starts: int

    @property
    def best(self) -> Minimum:
        return self.solutions[0]


def _ends(rounds: Rounds) -> tuple[Floats, Floats, Ints]:
    """The ends of the starts, of the guesses and of the notable hops; their NLL; their origins."""
    rows = rounds.starts + rounds.guesses
    place = {row: i for i, row in enumerate(rows)}
    for row in np.argsort(rounds.values)[: (rounds.values < rounds.lowest + _NOTABLE).sum()]:
        if row not in place and not np.abs(rounds.values[rows] - rounds.values[row]).min() < _KNOWN:
            rows.append(row)
    origins = np.array([place[rounds.origins[row]] for row in rows])
    return rounds.x[rows], rounds.values[rows], origins


def search(
    likelihood: Likelihood,
    seed: Sequence[int],
    starts: StartCount,
    raised: int,
    guesses: Sequence[Floats] = (),
    mirrors: Mirrors | None = None,
    *,
    hop: bool = False,
    ambiguous: bool = False,
) -> Search | None:
    """Run the starts as `run_rounds` does, and finish the lowest minima. None if all fail.

    With `mirrors`, the search goes on until it has all solutions.
    """
    descender = Descender(tile(likelihood), likelihood.shapes)
    rounds = run_rounds(descender, seed, starts, raised, guesses, hop=hop, ambiguous=ambiguous)
    x, values, origins = _ends(rounds)
    own = len(rounds.starts) + len(rounds.guesses)
    if not np.ptp(values) < _ALL_AGREE:  # a start may have stalled on a saddle
        within = _NOTABLE if starts == "auto" and rounds.has_hopped else np.inf
        follow(descender, x, values, within, _SADDLE_TOLERANCE)
    # A float32 gradient is far finer than its NLL. So this spares Newton's method a Hessian.
    follow(descender, x, values, CONTENDER, _FINAL_TOLERANCE)
    finalists, labels = group(descender, x, values, _FINALIST + NOISE_MARGIN * descender.noise)
    if not finalists:
        return None
    polished = []
    for i in finalists[:_MOST_POLISHED]:
        found = finish(likelihood, x[i])
        members = labels == labels[i]
        x[members] = found.x
        values[members] = found.value
        polished.append(found)
    solutions = equal_solutions(likelihood, polished)
    if mirrors:
        solutions = all_solutions(likelihood, descender, seed, solutions, mirrors)
    lowest = np.nanargmin(values)
    if solutions[0].value < values[lowest] - ROUGHLY_EQUAL_NLL:  # found by the further starts
        x[lowest] = solutions[0].x
        values[lowest] = solutions[0].value
    # If only hops have reached the best minimum, it is the end of the start that they came from.
    if not (values[:own] == values[lowest]).any():
        origin = origins[lowest]
        x[[origin, lowest]] = x[[lowest, origin]]
        values[[origin, lowest]] = values[[lowest, origin]]
    leaders, labels = group(descender, x, values)
    return Search(
        solutions, x[leaders], values[leaders], values[:own], labels[:own], len(rounds.starts)
    )
