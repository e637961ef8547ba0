"""Smooth curves through a model's values in the bins.

The values are what the fit compared with the data, which is mostly the mean over each bin. So the
curve is what a bin at any mass would hold, and its distance from a point is the fit's residual.
"""

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator

from argand.arrays import Complexes, Floats

_STEPS = 8  # of the curve from one bin to the next
_TOUCHING = 1e-6  # GeV between the edges of two bins
_MOST_OVERSHOOT = 0.1  # of the range of the values


def _turning_points(y: Floats) -> int:
    """The number of peaks and dips."""
    rises = np.diff(y) > 0
    return int(np.count_nonzero(rises[1:] != rises[:-1]))


def _through(x: Floats, y: Floats, fine: Floats) -> Floats:
    """A cubic spline; or a curve with no overshoot, if the bins are too coarse for a spline."""
    spline: Floats = CubicSpline(x, y)(fine)
    monotone: Floats = PchipInterpolator(x, y)(fine)
    rings = _turning_points(spline) > _turning_points(y)
    rings |= np.abs(spline - monotone).max() > _MOST_OVERSHOOT * np.ptp(y)
    changes_sign = y.min() >= 0 > spline.min()
    return monotone if rings or changes_sign else spline


def smooth_curve(low: Floats, high: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The x and y of a curve through the values at the centres of the bins from `low` to `high`.

    It breaks at a bin whose value is NaN. A value with no neighbour is a level line across its bin.
    """
    order = np.argsort(low + high)
    low, high, values = low[order], high[order], values[order]
    centres = (low + high) / 2
    known = np.flatnonzero(np.isfinite(values))
    xs: list[float] = []
    ys: list[float] = []
    is_gap = (np.diff(known) > 1) & (low[known[1:]] > high[known[:-1]] + _TOUCHING)
    is_gap &= (high > low)[known[1:]]  # a table's points have no width, and so no gaps
    for run in np.split(known, np.flatnonzero(is_gap) + 1):
        if xs:
            xs.append(np.nan)
            ys.append(np.nan)
        if len(run) == 1:
            xs += [low[run[0]], high[run[0]]]
            ys += [values[run[0]]] * 2
        elif len(run):
            places = np.linspace(0, len(run) - 1, _STEPS * (len(run) - 1) + 1)
            fine = np.interp(places, np.arange(len(run)), centres[run])
            xs += list(fine)
            ys += list(_through(centres[run], values[run], fine))
    return np.array(xs), np.array(ys)


def smooth_path(low: Floats, high: Floats, values: Complexes) -> tuple[Floats, Floats]:
    """The real and imaginary parts of a `smooth_curve` through complex values."""
    values = np.where(np.isfinite(values), values, complex(np.nan, np.nan))
    return smooth_curve(low, high, values.real)[1], smooth_curve(low, high, values.imag)[1]
