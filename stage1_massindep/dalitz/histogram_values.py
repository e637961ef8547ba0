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


def relative_errors(values: Floats, errors: Floats | None, *, counts: bool) -> Floats | None:
    """The error of each bin over its value, and 0 for an empty one; None if they are unknown.

    Whole numbers with no `errors` have Poisson's, if they may be `counts` of events.
    """
    if errors is None:
        if not (counts and (values == np.round(values)).all()):
            return None
        errors = np.sqrt(values)
    return np.nan_to_num(np.abs(errors)) / np.where(values > 0, values, np.inf)
