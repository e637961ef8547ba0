"""Each mass bin's trial of the waves and amplitudes of the bins beside it.

A search can end at false waves that mimic the true ones together. No change of a single wave leads
away from there, and a tie would spread them. Their neighbours seldom fall into the same trap.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from argand.stage1_massindep.selection.pool import Choice, PoolCell, SetFit, fit_set
from argand.stage1_massindep.selection.runs import Bins
from argand.stage1_massindep.selection.stepwise import is_better, search_from, without_weak_waves

_FAINT = 0.1  # of its amplitude, at which a wave starts that the neighbour lacks


def _fits_like(pool: PoolCell, own: Choice, neighbour: Choice) -> Iterator[SetFit]:
    """Fits from a neighbour's amplitudes: of its waves alone, and with the cell's own ones."""
    theirs = (neighbour.on & pool.allowed) | pool.kept
    taken = neighbour.on & theirs
    if not neighbour.amplitudes[taken].any():
        return
    scale = np.linalg.norm(own.amplitudes) / np.linalg.norm(neighbour.amplitudes[taken])
    amplitudes = np.where(taken[:, None], scale * neighbour.amplitudes, _FAINT * own.amplitudes)
    sets = [theirs]
    if (own.on & ~theirs).any():
        sets.append(theirs | own.on)
    for on in sets:
        if fit := fit_set(pool, Choice(on, amplitudes * on[:, None], own.shares, np.inf)):
            yield fit


def try_neighbours(pools: Callable[[int], PoolCell], bins: Bins, least: float) -> None:
    """Change the choices in `bins` until none gains from a neighbour's, at the threshold `least`.

    A bin's neighbours are the nearest bins that have a fit.
    """
    upwards = list(pairwise(sorted(bins)))
    downwards = [(upper, lower) for lower, upper in reversed(upwards)]
    tried: set[tuple[int, int, bytes]] = set()
    changed = True
    while changed:
        changed = False
        for source, number in upwards + downwards:
            neighbour, _ = bins[source]
            key = source, number, neighbour.on.tobytes()
            if key in tried:
                continue
            tried.add(key)
            pool = pools(number)
            for fit in _fits_like(pool, bins[number][0], neighbour):
                pruned = without_weak_waves(pool, fit, least, thorough=False)
                if is_better(pruned.choice, *bins[number], least):
                    bins[number] = search_from(pool, pruned, least)
                    changed = True
