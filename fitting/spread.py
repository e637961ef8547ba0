"""How far other fits lie from a nominal one: bootstrap replicas, variants, or the truth."""

import numpy as np

from argand.arrays import Bools, Floats
from argand.fitting.parameters import shifts


def replica_spread(replicas: Floats, nominal: Floats, angles: Bools) -> tuple[Floats, Floats]:
    """The standard deviation of `replicas` (replica, parameter), and their mean less `nominal`.

    Both are NaN with fewer than two replicas.
    """
    if len(replicas) < 2:
        unknown = np.full(len(nominal), np.nan)
        return unknown, unknown
    moved = shifts(replicas, nominal, angles)
    return moved.std(axis=0, ddof=1), moved.mean(axis=0)


def shift_totals(moved: Floats) -> dict[str, Floats]:
    """The totals (parameter,) of the shifts (variant, parameter), by the name of each method.

    Shifts of NaN are left out. "rms" is taken about the mean shift, and the envelope includes 0.
    """
    known = np.ma.masked_invalid(moved)
    totals = {
        "envelope_low": np.minimum(known.min(axis=0), 0),
        "envelope_high": np.maximum(known.max(axis=0), 0),
        "mean": known.mean(axis=0),
        "rms": known.std(axis=0),
        "quadrature": (known**2).sum(axis=0) ** 0.5,
    }
    return {name: np.ma.filled(total, np.nan) for name, total in totals.items()}


def pulls(values: Floats, errors: Floats, truth: Floats) -> Floats:
    """The pulls (value − truth)/error, which are NaN where there is no positive error."""
    return (values - truth) / np.where(errors > 0, errors, np.nan)
