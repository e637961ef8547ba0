"""Telling polarisation angles in radians from angles in degrees, by their values."""

from typing import Literal

import numpy as np

from argand.arrays import Floats

FULL_TURN = 6.3  # 2π, however it was rounded
_DIGITS = 0.006  # radians; how far two decimals are from the number
_ALIGNMENT = np.radians(5)  # how far a radiator may be from its nominal orientation
_MOST_SETTINGS = 20  # distinct angles; more come from a plane that varies from event to event
_WIDE_SPREAD = 0.7  # more than the angles of one plane differ by, in degrees
_USUAL_PLANES = {-2, -1, 1, 2, 3}  # multiples of π/4 other than 0


def _steps(angles: Floats, step: float, tolerance: float) -> set[int]:
    """The multiples of `step` at which the angles lie; none unless all of them do."""
    nearest = np.round(angles / step)
    if (np.abs(angles - nearest * step) > tolerance).any():
        return set()
    return set(nearest.astype(int).tolist())


def look_like_radians(angles: Floats) -> Literal["surely", "perhaps", "no"]:
    """Whether the distinct `angles` of a sample, which are said to be degrees, are radians.

    A plane that is a few degrees off the x axis, like GlueX's at 1.8°, is an ordinary one.
    """
    if not len(angles) or np.abs(angles).max() > FULL_TURN:
        return "no"
    exact = _steps(angles, np.pi / 4, _DIGITS) | _steps(angles, np.pi / 6, _DIGITS)
    aligned = _steps(angles, np.pi / 4, _ALIGNMENT)
    if exact - {0} or len(aligned) > 2:
        return "surely"
    is_continuous = len(angles) > _MOST_SETTINGS
    # Angles that fill half a turn or more begin and end at multiples of π/2.
    ends = _steps(np.array([angles.min(), angles.max()]), np.pi / 2, _ALIGNMENT / 2)
    if is_continuous and len(ends) == 2 and max(ends) - min(ends) > 1:
        return "surely"
    spread = np.ptp(np.percentile(angles, [10, 90])) / 2 if is_continuous else np.ptp(angles)
    if aligned & _USUAL_PLANES or spread > _WIDE_SPREAD:
        return "perhaps"
    return "no"
