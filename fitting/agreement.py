"""Whether a quick estimate agrees with a better one from the same data."""

import numpy as np

from argand.arrays import Bools, Floats

_LEAST_SHIFT = 1.0  # errors of the quick estimate
_SCATTERS = 3.0  # standard deviations of the difference that is expected
_LARGER_ERROR = 1.5


def is_shifted(shift: Floats, quick_error: Floats, better_error: Floats) -> Bools:
    """Whether two estimates differ by more than the quick one's loss of information explains.

    The difference from an efficient estimate has the variance σ_quick² − σ_better² (Hausman,
    Econometrica 46, 1251). A shift below the quick one's error is never held against it.
    """
    expected = np.sqrt(np.maximum(quick_error**2 - better_error**2, 0))
    return np.abs(shift) > np.maximum(_LEAST_SHIFT * quick_error, _SCATTERS * expected)


def is_overconfident(quick_error: Floats, better_error: Floats) -> Bools:
    """Whether the quick estimate claims to know much more than the better one can."""
    return better_error > _LARGER_ERROR * quick_error
