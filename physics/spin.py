"""Wigner d functions and Clebsch-Gordan coefficients, with Condon-Shortley signs."""

from math import comb, factorial, sqrt

import numpy as np

from argand.arrays import Floats

ORBITALS = "SPDFGHIKLMN"  # the letter of each orbital angular momentum, from L = 0 on


def wigner_d_polynomial(j: int, m: int, n: int) -> Floats:
    """Coefficients c, shape (2j + 1,), of d^j_mn(θ) = Σ_k c_k cos(θ/2)^(2j−k) sin(θ/2)^k."""
    coefficients = np.zeros(2 * j + 1)
    norm = sqrt(factorial(j + m) * factorial(j - m) / (factorial(j + n) * factorial(j - n)))
    for s in range(max(0, n - m), min(j + n, j - m) + 1):
        sign = (-1) ** (m - n + s)
        coefficients[m - n + 2 * s] = sign * norm * comb(j + n, s) * comb(j - n, m - n + s)
    return coefficients


def clebsch_gordan(j1: float, m1: float, j2: float, m2: float, j: float) -> float:
    """⟨j1 m1; j2 m2 | j, m1 + m2⟩ of whole or half spins, by Racah's formula."""
    m = m1 + m2
    if abs(m) > j or abs(m1) > j1 or abs(m2) > j2 or not abs(j1 - j2) <= j <= j1 + j2:
        return 0.0

    def choose(n: float, k: float) -> int:
        return comb(round(n), round(k))

    # By how much each side of the triangle (j, j2, j1) is shorter than the other two together.
    a = j1 + j2 - j
    b = j + j1 - j2
    c = j + j2 - j1
    total = sum(
        (-1) ** k * choose(a, k) * choose(b, j1 - m1 - k) * choose(c, j2 + m2 - k)
        for k in range(round(min(a, j1 - m1, j2 + m2)) + 1)
    )
    numerator = choose(2 * j1, a) * choose(2 * j2, a)
    projections = choose(2 * j1, j1 - m1) * choose(2 * j2, j2 - m2) * choose(2 * j, j - m)
    denominator = choose(j1 + j2 + j + 1, a) * projections
    return total * sqrt(numerator / denominator)
