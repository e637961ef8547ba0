"""The Poisson bootstrap."""

from collections.abc import Sequence

import numpy as np
from scipy.special import pdtr

from argand.arrays import Ints


def multiplicities(keys: np.ndarray, seed: Sequence[int]) -> Ints:
    """How often each event enters a replica: Poisson numbers of mean 1.

    The number is a hash (SplitMix64) of the event's key. So it does not depend on the order of the
    events, and an event that is in two samples enters both equally often. `keys` (n,) are
    floats, or event ids as uint64.
    """
    if keys.dtype != np.uint64:
        keys = np.ascontiguousarray(keys, float).view(np.uint64)
    z = keys ^ np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)) * 2:
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return np.searchsorted(pdtr(np.arange(20), 1.0), (z >> np.uint64(11)) / 2.0**53)
