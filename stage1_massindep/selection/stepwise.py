"""The stepwise search for the waves of one cell.

It adds the wave that gains most, drops any that has lost its worth, and goes on until neither is
possible. An absent wave's q follows χ² with two degrees of freedom, so that α false waves are
expected among n if the threshold is q* = 2 ln(n/α).
"""

from collections.abc import Iterator

import numpy as np

from argand.arrays import Floats
from argand.stage1_massindep.preparation import Unfittable
from argand.stage1_massindep.selection.pool import (
    Choice,
    PoolCell,
    SetFit,
    fit_set,
    fit_without,
    from_random_starts,
    switched,
)
from argand.stage1_massindep.selection.scores import Scores, excesses, score_waves

_MOST_TRIED = 5  # candidates that are fitted in one step
_PROMISING = 0.6  # of the threshold: the least score of a candidate that is fitted
_MOST_DOUBTED = 3  # waves that are tried for dropping in one step
_DOUBTFUL = 2  # thresholds, below which a wave's own score casts doubt on it
_EXACT = 4  # thresholds, below which a stored q comes from a fit without the wave
_LOWER = 0.2  # in q, by which a fit from random starts must be better
_RECONSIDERED = 5  # waves with the best score, and as many with the largest excess
_SMALL_POOL = 40  # waves, up to which a search begins with each of a pool's in turn
_MOST_TURNS = 10  # in which a fit from random starts is taken


def threshold(candidates: int, false_waves: float) -> float:
    """The q* at which so many of the absent `candidates` are expected to pass."""
    return 2 * np.log(max(candidates, 1) / false_waves)


def first_fits(pool: PoolCell) -> Iterator[SetFit]:
    """Fits of the waves that must be on with one other, from the one that the data hold most of."""
    norms = np.diag(pool.integral(pool.shares)).real
    free = np.flatnonzero(pool.allowed & ~pool.kept)
    strengths = pool.squares[free] @ pool.weights / norms[free]
    rng = np.random.default_rng(0)
    for wave in [*free[np.argsort(-strengths)], None]:
        on = pool.kept | (np.arange(len(norms)) == wave)
        shape = len(on), pool.ranks.max()
        amplitudes = np.exp(2j * np.pi * rng.random(shape)) * on[:, None]
        amplitudes *= np.sqrt(pool.counts.sum() / max(on.sum(), 1) / shape[1])
        if on.any() and (fit := fit_set(pool, Choice(on, amplitudes, pool.shares, np.inf))):
            yield fit


def loss(pool: PoolCell, choice: Choice, scores: Scores, wave: int) -> tuple[float, SetFit | None]:
    """The q of a wave that is on, from the fit without it, and that fit."""
    fit = fit_without(pool, choice, wave)
    return (scores.of_change(wave, fit.choice.nll - choice.nll) if fit else np.inf), fit


def _with_next_wave(
    pool: PoolCell, fit: SetFit, scores: Scores, least: float, seen: set[bytes]
) -> SetFit | None:
    """The fit with the first of the best candidates that gains enough; None if none does."""
    choice = fit.choice
    promising = np.flatnonzero(~choice.on & (scores.q > _PROMISING * least))
    for wave in promising[np.argsort(-scores.q[promising])][:_MOST_TRIED]:
        start = switched(choice, wave, scores.starts[wave])
        larger = None if start.on.tobytes() in seen else fit_set(pool, start)
        if larger and scores.of_change(wave, choice.nll - larger.choice.nll) > least:
            seen.add(start.on.tobytes())
            return larger
    return None


def without_weak_waves(pool: PoolCell, fit: SetFit, least: float, *, thorough: bool) -> SetFit:
    """The fit that is left when no wave can be dropped for less than the threshold.

    A `thorough` look doubts every wave that may be ambiguous, however strong it seems.
    """
    scores = score_waves(pool, fit, candidates=False)
    free = np.flatnonzero(fit.choice.on & ~pool.kept)
    free = free[np.argsort(scores.q[free])]
    weakest = free[scores.q[free] < _DOUBTFUL * least][:_MOST_DOUBTED]
    for wave in dict.fromkeys([*weakest, *free[pool.real[free] & thorough]]):
        q, smaller = loss(pool, fit.choice, scores, wave)
        if smaller and q < least:
            return without_weak_waves(pool, smaller, least, thorough=thorough)
    return fit


def is_better(new: Choice, old: Choice, scores: Scores, least: float) -> bool:
    """Whether a choice beats the `old` one of these `scores`, if each wave costs the threshold."""
    gain = 2 * (old.nll - new.nll) / np.median(scores.inflation[old.on])
    return bool(gain > least * (new.on.sum() - old.on.sum()) + _LOWER)


def _reconsidered(pool: PoolCell, fit: SetFit, scores: Scores, least: float) -> SetFit | None:
    """A better fit than one that no single step improves; None if none is found.

    Random starts may find a lower minimum of the same waves. Or false waves stand in for a true one
    whose gradient is small, as at a phase of 90°. Then they go once that has joined in a new fit.
    """
    choice = fit.choice
    wider = choice.on.copy()
    for merits in (excesses(pool, fit), scores.q * ~choice.on):
        best = np.argsort(-merits)[:_RECONSIDERED]
        wider[best[merits[best] > 0]] = True
    for on in (choice.on, wider):
        if found := from_random_starts(pool, on, choice.shares):
            found = without_weak_waves(pool, found, least, thorough=True)
            if is_better(found.choice, choice, scores, least):
                return found
    return None


def _end_of_steps(
    pool: PoolCell, fit: SetFit, least: float, passed: set[tuple[bytes, int]]
) -> SetFit | None:
    """The fit that no single step improves. None if the way joins one that was `passed` before."""
    seen: set[bytes] = set()
    while (place := (fit.choice.on.tobytes(), round(fit.choice.nll))) not in passed:
        passed.add(place)
        larger = _with_next_wave(pool, fit, score_waves(pool, fit), least, seen)
        if larger is None:
            return fit
        fit = without_weak_waves(pool, larger, least, thorough=False)
    return None


def search_waves(pool: PoolCell, least: float) -> tuple[Choice, Scores]:
    """The waves of a cell at the threshold `least`, and the scores of all at that fit.

    A false first wave can lead to a whole set of false ones. So a small pool tries each as first.
    """
    fits = first_fits(pool)
    first = next(fits, None)
    if first is None:
        raise Unfittable("degenerate", "The waves that must be on cannot be fitted. Drop some.")
    choice, scores = search_from(pool, first, least)
    if pool.allowed.sum() <= _SMALL_POOL:
        passed: set[tuple[bytes, int]] = set()
        for fit in fits:
            other = _end_of_steps(pool, fit, least, passed)
            if other and is_better(other.choice, choice, scores, least):
                choice, scores = search_from(pool, other, least)
    return choice, scores


def search_from(pool: PoolCell, fit: SetFit, least: float) -> tuple[Choice, Scores]:
    """The waves at which the steps from a fit end, and the scores of all there."""
    seen: set[bytes] = set()  # the sets that an addition has led to, so that none comes twice
    turns = 0
    while True:
        scores = score_waves(pool, fit)
        if larger := _with_next_wave(pool, fit, scores, least, seen):
            fit = without_weak_waves(pool, larger, least, thorough=False)
        elif turns < _MOST_TURNS and (better := _reconsidered(pool, fit, scores, least)):
            fit = better
            seen.clear()
            turns += 1
        else:
            return fit.choice, scores


def confirmed(pool: PoolCell, choice: Choice, scores: Scores, least: float) -> Floats:
    """The q (wave,) of the scores, with that of each doubtful wave from a fit without it."""
    q = scores.q.copy()
    for wave in np.flatnonzero(choice.on & ((q < _EXACT * least) | pool.real)).tolist():
        exact, fit = loss(pool, choice, scores, wave)
        if fit:
            q[wave] = exact
    return q
