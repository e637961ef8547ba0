"""Blatt-Weisskopf barrier factors for any L (von Hippel and Quigg, Phys. Rev. D 5, 624)."""

from functools import cache
from math import comb, perm, prod

from argand.arrays import Value

ONE_FERMI = 1 / 0.1973  # in 1/GeV: the usual radius of a barrier


@cache
def _coefficients(L: int) -> tuple[float, ...]:
    """The coefficients of B_L, from that of z^L down to the constant."""
    return tuple(perm(L + k, 2 * k) * comb(2 * k, k) / 4**k for k in range(L + 1))


def barrier_polynomial(z: Value, L: int) -> Value:
    """B_L(z), with z = (q·radius)²: 1, z + 1, z² + 3z + 9, and so on."""
    if L == 0:
        return 1.0
    total = z + _coefficients(L)[1]
    for coefficient in _coefficients(L)[2:]:
        total = total * z + coefficient
    return total


def barrier_squared(q: Value, L: int, radius: float) -> Value:
    """F_L² = z^L / B_L(z), which rises from 0 to 1. q in GeV, radius in 1/GeV."""
    z = (q * radius) ** 2
    return prod([z] * L, start=1.0) / barrier_polynomial(z, L)  # faster than a power
