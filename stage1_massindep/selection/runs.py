"""The waves of neighbouring mass bins, tied together.

A *run* is one wave's stretch of adjacent bins. The choice minimises

    Σ_bin 2 NLL/κ + 4 · (waves that are on, in all bins) + d · (runs)

So a wave that is too weak for any one bin can be found in several, and a strong one has no holes.
"""

from collections.abc import Callable, MutableMapping
from functools import cache

import numpy as np
from scipy.optimize import brentq

from argand.arrays import Bools, Floats
from argand.stage1_massindep.selection.pool import Choice, PoolCell, fit_set, fit_without, switched
from argand.stage1_massindep.selection.scores import Scores, score_waves

BIN_COST = 4.0  # in q, which is twice what an absent wave gains on average
_GRID = 200  # steps in which the sum over a run is followed
_LEAST_GAIN = 1e-3  # in q

Bins = MutableMapping[int, tuple[Choice, Scores]]  # by the number of each bin that has a fit


def _false_run_chance(cost: float, bins: int) -> float:
    """The chance that χ²₂ values in so many bins hold a run with Σ (q − 4) above the cost.

    The best sum of a run that ends in a bin follows Lindley's recursion s → max(s + q − 4, 0).
    """
    edges = np.linspace(0, cost, _GRID + 1)
    sums = np.append(0, (edges[1:] + edges[:-1]) / 2)
    above = np.exp(-np.maximum(edges - sums[:, None] + BIN_COST, 0) / 2)
    moves = -np.diff(above, prepend=1)
    chances = np.eye(len(sums))[0]
    total = 0.0
    for _ in range(bins):
        total += chances @ above[:, -1]
        chances = chances @ moves
    return total


@cache
def run_cost(candidates: int, false_waves: float, bins: int) -> float:
    """The d at which so many of the absent `candidates` are expected to have a run."""
    target = false_waves / max(candidates, 1)

    def excess(cost: float) -> float:
        return np.log(_false_run_chance(cost, bins) / target)

    return 0.0 if excess(0.0) < 0 else brentq(excess, 0, 4 * np.log(bins / target), xtol=1e-3)


def _runs(pattern: Bools) -> int:
    return int((np.diff(pattern.astype(int), prepend=0) > 0).sum())


def best_pattern(gains: Floats, cost: float) -> Bools:
    """The bins in which a wave is on, if each has a gain and each run this cost."""
    off, on = 0.0, -np.inf  # the best totals of the patterns that end so
    came_from_on = np.empty((len(gains), 2), bool)
    for i, gain in enumerate(gains.tolist()):
        came_from_on[i] = on > off, on > off - cost
        off, on = max(off, on), max(on, off - cost) + gain
    pattern = np.empty(len(gains), bool)
    is_on = on > off
    for i in reversed(range(len(gains))):
        pattern[i] = is_on
        is_on = came_from_on[i, int(is_on)]
    return pattern


def _try_pattern(
    pools: Callable[[int], PoolCell], bins: Bins, wave: int, changed: list[int], saving: float
) -> bool:
    """Switch a wave in the `changed` bins if that lowers the sum, given a `saving` on its runs."""
    gain, new = saving, {}
    for number in changed:
        choice, scores = bins[number]
        if choice.on[wave]:
            fit = fit_without(pools(number), choice, wave)
        else:
            fit = fit_set(pools(number), switched(choice, wave, scores.starts[wave]))
        sign = -1 if choice.on[wave] else 1
        if fit is None:
            scores.q[wave] = -sign * np.inf
            return False
        scores.q[wave] = scores.of_change(wave, sign * (choice.nll - fit.choice.nll))
        if choice.on[wave]:
            scores.starts[wave] = choice.amplitudes[wave]
        gain += sign * (scores.q[wave] - BIN_COST)
        new[number] = fit.choice, scores
    if gain > _LEAST_GAIN:
        bins.update(new)
    return gain > _LEAST_GAIN


def tie(pools: Callable[[int], PoolCell], bins: Bins, free: Bools, cost: float) -> None:
    """Change the choices in `bins` until no wave has a better pattern.

    `free` (bin, wave) says where a wave may be on and need not be. Every change is confirmed by
    fits, so scores are renewed only when the old ones suggest no more.
    """
    tried: set[tuple[int, bytes, bytes]] = set()
    stale: set[int] = set()

    def proposal(wave: int) -> tuple[float, list[int], float, tuple[int, bytes, bytes]]:
        """The gain that the scores promise, the bins to change, the saving on runs, and a key."""
        now, gains = np.zeros(len(free), bool), np.full(len(free), -np.inf)
        for number, (choice, scores) in bins.items():
            if free[number, wave]:
                now[number] = choice.on[wave]
                gains[number] = min(scores.q[wave] - BIN_COST, 2 * cost + 1)
        best = best_pattern(gains, cost)
        changed = np.flatnonzero(best != now).tolist()
        saving = cost * (_runs(now) - _runs(best))
        real = [(bins[i][1].q[wave] - BIN_COST) * (1 if best[i] else -1) for i in changed]
        key = wave, now.tobytes(), best.tobytes()
        return (0.0 if key in tried else saving + sum(real)), changed, saving, key

    while True:
        proposals = {wave: proposal(wave) for wave in range(free.shape[1])}
        while True:
            wave = max(proposals, key=lambda wave: proposals[wave][0])
            promised, changed, saving, key = proposals[wave]
            if promised <= _LEAST_GAIN:
                break
            tried.add(key)
            if _try_pattern(pools, bins, wave, changed, saving):
                stale.update(changed)
            proposals[wave] = proposal(wave)
        if not stale:
            return
        for number in sorted(stale):
            if fit := fit_set(pools(number), bins[number][0]):
                bins[number] = fit.choice, score_waves(pools(number), fit)
        stale.clear()
