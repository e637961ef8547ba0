"""The contents of a user's histogram, made fit for an efficiency or a density."""

from typing import NamedTuple

import numpy as np

from argand.arrays import Bools, Floats


class UsableValues(NamedTuple):
    """A histogram's contents, and which bins were set to zero as `unknown` or as `negative`."""

    values: Floats
    unknown: Bools
    negative: Bools


def usable_values(contents: Floats) -> UsableValues:
    """The contents with zero in each bin that is not finite or, as in Laura++, negative."""
    unknown = ~np.isfinite(contents)
    negative = ~unknown & (contents < 0)
    return UsableValues(np.where(unknown | negative, 0.0, contents), unknown, negative)
