"""Unweighted events from a weight whose maximum is not known in advance."""

from collections.abc import Callable

import numpy as np

from argand.arrays import Floats

_BATCH = 16_384


def thin(
    propose: Callable[[int], tuple[Floats, Floats]], rate: float, rng: np.random.Generator
) -> Floats:
    """A Poisson number of events, on average `rate` times the mean weight.

    `propose(n)` gives n candidates (n, k) and their weights. Candidates fill the space below a
    ceiling evenly, and those below their weight are kept. If a weight exceeds the ceiling, a
    further layer is filled, so no peak is cut off.
    """
    rows, weights = propose(1000)
    kept, floor, highest = [rows[:0]], 0.0, weights.max()
    while highest > floor:
        ceiling = 1.05 * highest
        count = rng.poisson(rate * (ceiling - floor))
        for at in range(0, count, _BATCH):
            rows, weights = propose(min(_BATCH, count - at))
            kept.append(rows[rng.uniform(floor, ceiling, len(weights)) < weights])
            highest = max(highest, weights.max())
        floor = ceiling
    return np.concatenate(kept)
