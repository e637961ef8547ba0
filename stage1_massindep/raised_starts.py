"""Starts that take their first steps at a rank raised by one, and are then cut back.

The likelihood is concave in ρ, so only the limit on the rank makes local minima.
"""

from collections.abc import Sequence

import numpy as np

from argand.arrays import Bools, Floats
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.likelihood import Shapes, join, split

_TOLERANCE = 0.05  # in NLL, at the raised rank, if it runs on all events
_SMALLEST_COLUMN = 1e-3  # of the norm of a point whose rank is cut back
_LEAST_THINNING = 3  # all events over those of the sample, from which lifting saves time
_STRANDED = 50.0  # in the NLL of the sample's own events, above the lowest start
_NEW_COLUMN = 0.2  # the share of the intensity that a lifted start draws anew
_LIFT_STREAM = 4  # the last number of a seed, which keeps the new column apart from the start


def _raised(shapes: Shapes) -> Shapes:
    return [(waves, min(rank + 1, waves)) for waves, rank in shapes]


def _cut_back(x: Floats, shapes: Shapes) -> Floats:
    """The point x of the raised rank, with only the strongest columns that `shapes` allow."""
    parts = []
    for part, (_, rank) in zip(split(x, _raised(shapes)), shapes, strict=True):
        left, singular, _ = np.linalg.svd(part, full_matrices=False)
        # A column at zero is a stationary point that no gradient would leave.
        parts.append(
            left[:, :rank] * np.maximum(singular[:rank], _SMALLEST_COLUMN * np.linalg.norm(x))
        )
    return join(parts)


def _thinning(descender: Descender) -> float:
    """All events over those of the sample."""
    return len(descender.tiles.psi) / len(descender.sample.psi)


def raised_starts(descender: Descender, seeds: Sequence[Sequence[int]]) -> list[Floats]:
    """Minima of the sample at a rank raised by one, cut back to the true rank."""
    if not seeds:
        return []
    wider = Descender(descender.sample, _raised(descender.shapes))
    points = wider.approach([wider.random_start(seed) for seed in seeds])
    minima, _ = wider.settle(points, _TOLERANCE * _thinning(descender))
    return [_cut_back(x, descender.shapes) for x in minima]


def _lifted(descender: Descender, x: Floats, seed: Sequence[int], number: int) -> Floats:
    """The point x after an approach at the raised rank and one at its own, on another sample."""
    sample = descender.other_sample(number)
    wider = Descender(sample, _raised(descender.shapes))
    parts = split(np.sqrt(_NEW_COLUMN) * wider.random_start(seed), wider.shapes)
    for part, own in zip(parts, split(x, descender.shapes), strict=True):
        part[:, : own.shape[1]] = np.sqrt(1 - _NEW_COLUMN) * own
    tolerance = _thinning(descender)
    (higher,) = wider.approach([join(parts)], tolerance)
    (end,) = Descender(sample, descender.shapes).approach(
        [_cut_back(higher, descender.shapes)], tolerance
    )
    return end


def is_stranded(descender: Descender, x: Floats, low: Floats) -> Bools:
    """Whether each end x (start, parameter) of an approach lies far above the `low` points.

    On all events, such a start would creep along a plateau for many steps.
    """
    thinning = _thinning(descender)
    if thinning < _LEAST_THINNING or not len(x):
        return np.zeros(len(x), bool)
    on_sample = Descender(descender.sample, descender.shapes)
    return on_sample.values(x) > np.fmin.reduce(on_sample.values(low)) + _STRANDED * thinning


def without_stranded(descender: Descender, x: Floats, seed: Sequence[int], first: int) -> Floats:
    """The ends x (start, parameter) of an approach, of which those far above the best are lifted.

    Each is lifted on events of its own, so it does not just follow the others. `first` is the
    number of the first start.
    """
    x = x.copy()
    for i in np.flatnonzero(is_stranded(descender, x, x)).tolist():
        x[i] = _lifted(descender, x[i], (*seed, first + i, _LIFT_STREAM), number=1 + first + i)
    return x
