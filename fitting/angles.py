"""Phases in degrees, which are known only up to whole turns."""

import numpy as np

from argand.arrays import Complexes, Floats

_SMALLEST_ERROR = 3  # degrees; a few precise phases must not decide a mean alone


def nearest_turn(degrees: Floats, reference: Floats | float) -> Floats:
    """The same phases, each within half a turn of its reference."""
    return reference + (degrees - reference + 180) % 360 - 180


def capped_errors(errors: Floats) -> Floats:
    """The errors of phases, cut off at half a turn, where a phase is wholly unknown."""
    return np.minimum(errors, 180)


def continuous_phase(values: Complexes) -> Floats:
    """The phase in degrees of complex values (n,) along a curve, with no jumps of a whole turn."""
    return np.degrees(np.unwrap(np.angle(values)))


def around_their_mean(degrees: Floats, errors: Floats) -> Floats:
    """The same phases (n,), within half a turn of their circular mean, weighted by 1/error."""
    weights = 1 / np.maximum(errors, _SMALLEST_ERROR)
    mean = np.angle((weights * np.exp(1j * np.radians(degrees))).sum(), deg=True)
    return nearest_turn(degrees, mean)


def along_curve(x: Floats, degrees: Floats, curve_x: Floats, curve: Floats) -> Floats:
    """The same phases at the places x, each within half a turn of a continuous curve there."""
    return nearest_turn(degrees, np.interp(x, curve_x, curve))
