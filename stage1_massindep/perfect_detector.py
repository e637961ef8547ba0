"""The Monte Carlo of a detector that sees every event: phase space at the data's own masses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats, Ints
from argand.physics.reaction import Reaction

_FEWEST_ROWS = 2000  # a cell with less data gets as much Monte Carlo as one of this size
_CHUNK = 8192


@dataclass(frozen=True)
class PhaseSpace:
    """The samples whose Monte Carlo argand draws, and how many events for each row of data."""

    samples: tuple[str, ...] = ()
    factor: float = 0.0


def monte_carlo_size(data_rows: Ints | int, factor: float) -> Ints:
    """How many events to draw for so many rows of data, in one cell or in each of many."""
    return np.ceil(factor * np.maximum(data_rows, _FEWEST_ROWS)).astype(int)


def follow_distribution(values: Floats, weights: Floats, size: int, offset: float) -> Floats:
    """`size` of the `values` (n, …), at evenly spaced quantiles of their weighted distribution.

    The weights must have a positive sum. Negative ones are subtracted, so that the result follows
    the signal and not the background. Where they make the cumulative sum fall, it is rearranged to
    rise. `offset`, between 0 and 1, places the quantiles within their steps.
    """
    distinct, places = np.unique(values, return_inverse=True, axis=0 if values.ndim > 1 else None)
    cumulative = np.cumsum(np.bincount(places.ravel(), weights))
    rising = np.sort(np.clip(cumulative / cumulative[-1], 0, 1))
    quantiles = (np.arange(size) + offset) / size
    return distinct[np.searchsorted(rising, quantiles)]


def draw_monte_carlo(
    reaction: Reaction, conditions: Floats, weights: Floats, size: int, seed: Sequence[int]
) -> Iterator[Floats]:
    """Chunks of decays (n, k) of weight 1, `size` in all, that are uniform in phase space.

    `conditions` and `weights` are those of the data, see `Reaction.conditions`. Their order does
    not matter, and neither does the scale of the weights.
    """
    rng = np.random.default_rng(seed)
    offset = rng.random()
    if conditions.ndim > 1 and weights.min(initial=0) < 0:  # only single numbers can be subtracted
        columns = [follow_distribution(column, weights, size, offset) for column in conditions.T]
        chosen = np.column_stack([columns[0], *map(rng.permutation, columns[1:])])
        chosen = reaction.at_masses(chosen, chosen[:, 0])
    else:
        chosen = follow_distribution(conditions, weights, size, offset)
    for first in range(0, size, _CHUNK):
        yield reaction.decays_at(chosen[first : first + _CHUNK], rng)
