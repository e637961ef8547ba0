"""Toys whose detector is known only by a sample of Monte Carlo.

That sample stands for all events that the detector could see, as in a bootstrap. A toy draws its
data from it, weighted by the truth, and also a Monte Carlo sample of its own, of the same size.
The original would fit such data too well: it has no noise against the very events they came from.
"""

from collections.abc import Sequence

import numpy as np

from argand.arrays import Floats, Hashes, Ints, mix
from argand.fitting.resampling import multiplicities

# An id is made of the upper bits of a hash of the event's key, and of the number of its copy.
# Together they have 53 bits, which any column holds exactly.
_DROPPED_BITS = np.uint64(16)
_COPIES = 32


def resampled_rows(keys: Hashes, seed: Sequence[int]) -> tuple[Ints, Ints]:
    """The rows of a toy's Monte Carlo among those with these `keys`, and an event id for each.

    An event that is drawn twice is there twice, as two events. A weight of 2 would count its noise
    once more in the errors.
    """
    times = multiplicities(keys, seed)
    rows = np.repeat(np.arange(len(keys)), times)
    copies = np.arange(len(rows)) - np.repeat(np.cumsum(times) - times, times)
    return rows, (mix(keys[rows]) >> _DROPPED_BITS).astype(np.int64) * _COPIES + copies


def drawn_rows(expected: Floats, rng: np.random.Generator) -> Ints:
    """The rows of a toy's data, where each row is `expected` (n,) so many times."""
    return np.repeat(np.arange(len(expected)), rng.poisson(expected))
