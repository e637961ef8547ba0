"""Dalitz points that know the parent's charge: a third row of +1 or −1 below the squared masses.

An integral over such points is the mean over both charges, so the plot keeps its area.
"""

import numpy as np

from argand.arrays import Floats

CHARGES = -1, 1


def has_charges(points: Floats) -> bool:
    """Whether the points are (3, n), and not (2, n)."""
    return len(points) == 3


def with_charge(points: Floats, charge: Floats | float) -> Floats:
    """The points (3, n) with this charge, which may differ from point to point."""
    return np.vstack([points[:2], np.broadcast_to(charge, points.shape[1])])


def in_both_charges(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each point (2, n) once for each of `CHARGES`, with half its weight."""
    return np.hstack([with_charge(points, charge) for charge in CHARGES]), np.tile(weights / 2, 2)


def asymmetry(negative: Floats, positive: Floats) -> Floats:
    """(N₋ − N₊)/(N₋ + N₊), the sign in which the PDG gives that of a B meson's decay."""
    return (negative - positive) / (negative + positive)


def charge_factor(charge: Floats, asymmetry: float) -> Floats:
    """The factor of mean 1 that gives the two charges this asymmetry."""
    return 1 - asymmetry * charge
