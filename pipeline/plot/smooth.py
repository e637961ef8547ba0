"""Smooth curves through a model's values in the bins.

The values are what the fit compared with the data, which is mostly the mean over each bin. So the
curve is what a bin at any mass would hold, and its distance from a point is the fit's residual.
"""

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator

from argand.arrays import Complexes, Floats, Ints

_STEPS = 8  # of the curve from one bin to the next
_TOUCHING = 1e-6  # GeV between the edges of two bins
_MOST_BEND = 0.8  # second difference over range, as of a peak that is two bins wide
_MOST_OVERSHOOT = 0.1  # of the range of the values


def _turning_points(y: Floats) -> int:
    """The number of peaks and dips."""
    rises = np.diff(y) > 0
    return int(np.count_nonzero(rises[1:] != rises[:-1]))


def _through(x: Floats, y: Floats, fine: Floats) -> Floats:
    """A cubic spline; or a curve with no overshoot, where a spline would ring."""
    spline: Floats = CubicSpline(x, y)(fine)
    monotone: Floats = PchipInterpolator(x, y)(fine)
    rings = _turning_points(spline) > _turning_points(y)
    rings |= np.abs(spline - monotone).max() > _MOST_OVERSHOOT * np.ptp(y)
    changes_sign = y.min() >= 0 > spline.min()
    return monotone if rings or changes_sign else spline


def _runs(low: Floats, high: Floats, values: Floats | Complexes) -> list[Ints]:
    """The bins that have values, in rising order, split at each bin that has none."""
    order = np.argsort(low + high)
    places = np.flatnonzero(np.isfinite(values[order]))
    known = order[places]
    is_gap = (np.diff(places) > 1) & (low[known[1:]] > high[known[:-1]] + _TOUCHING)
    is_gap &= (high > low)[known[1:]]  # a table's points have no width, and so no gaps
    return np.split(known, np.flatnonzero(is_gap) + 1) if len(known) else []


def _spline(x: Floats, y: Floats) -> Floats:
    """The x and y (2, n) of a curve through these points."""
    if len(x) == 1:
        return np.array([x, y])
    places = np.linspace(0, len(x) - 1, _STEPS * (len(x) - 1) + 1)
    fine = np.interp(places, np.arange(len(x)), x)
    return np.array([fine, _through(x, y, fine)])


def _is_resolved(values: Floats) -> bool:
    """Whether the values bend gently enough to tell what lies between them."""
    bends = np.abs(np.diff(values, 2))
    return len(values) > 1 and bool(bends.max(initial=0) <= _MOST_BEND * np.ptp(values))


def _joined(parts: list[Floats]) -> tuple[Floats, Floats]:
    """The x and y of one line that breaks between these parts (2, n)."""
    gap = np.full((2, 1), np.nan)
    x, y = np.hstack([gap, *(piece for part in parts for piece in (part, gap))])[:, 1:-1]
    return x, y


def smooth_curve(low: Floats, high: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The x and y of a curve through the values at the centres of the bins from `low` to `high`.

    It breaks at a bin whose value is NaN. It is a histogram if the bins are too coarse for its
    shape, since a curve would then pass for a line shape that the model does not have.
    """
    parts = []
    for run in _runs(low, high, values):
        if _is_resolved(values[run]) or (high == low)[run].all():
            parts.append(_spline((low + high)[run] / 2, values[run]))
        else:
            edges = np.column_stack([low[run], high[run]]).ravel()
            parts.append(np.array([edges, np.repeat(values[run], 2)]))
    return _joined(parts)


def smooth_path(low: Floats, high: Floats, values: Complexes) -> tuple[Floats, Floats]:
    """The real and imaginary parts of a curve through the complex values of these bins."""
    parts = []
    for run in _runs(low, high, values):
        centres, own = (low + high)[run] / 2, values[run]
        parts.append(np.array([_spline(centres, part)[1] for part in (own.real, own.imag)]))
    return _joined(parts)
