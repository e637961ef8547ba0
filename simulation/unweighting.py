"""Unweighted events from a weight whose maximum is not known in advance."""

from collections.abc import Callable

import numpy as np

from argand.arrays import Floats

_BATCH = 65_536  # candidates
PILOT = 3000  # candidates, which give the first ceiling
_HEADROOM = 1.05  # a ceiling over the highest weight so far


def thin(
    propose: Callable[[int], tuple[Floats, Floats]],
    rate: float,
    rng: np.random.Generator,
    *,
    pilot: int = PILOT,
) -> Floats:
    """Draw a Poisson number of unweighted events, on average `rate` times the mean weight.

    `propose(n)` makes n candidates, and gives some of them (…, k) with their weights. The others
    count as weight 0. Candidates fill the space below a ceiling evenly, and those below their
    weight are kept. If a weight exceeds the ceiling, a further layer is filled, so no peak is cut
    off. The first ceiling comes from a `pilot` of so many candidates.
    """
    rows, weights = propose(pilot)
    kept = [rows[:0]]  # no rows yet, but their shape
    floor = 0.0
    highest = weights.max(initial=0)
    while highest > floor:
        ceiling = _HEADROOM * highest
        count = rng.poisson(rate * (ceiling - floor))
        for at in range(0, count, _BATCH):
            rows, weights = propose(min(_BATCH, count - at))
            is_below = rng.uniform(floor, ceiling, len(weights)) < weights
            kept.append(rows.compress(is_below, axis=0))
            highest = weights.max(initial=highest)
        floor = ceiling
    return np.concatenate(kept)
