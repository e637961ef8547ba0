"""A three-pion decay as a place in the Dalitz plot, and a rotation by the Euler angles α, β, γ.

The coordinates of a decay are, in this order:

    α       the azimuth of the π⁻π⁻ pair
    x       its mass, from 0 at the lowest to 1 at the highest
    cos θ   the helicity angle of the first π⁻ in that pair
    cos β   the polar angle of the pair
    γ       the azimuth of the first π⁻ around it

At one place (x, cos θ), a wave of spin J and projection M is a sum of the Wigner functions
D^J_mK = e^{imα} d^J_mK(β) e^{iKγ} with m = ±M. So its values at a few rotations give all others.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np

from argand.arrays import Complexes, Floats
from argand.physics.frames import chain_momenta
from argand.physics.kinematics import PION
from argand.physics.spin import wigner_d_polynomial
from argand.physics.three_pion.phase_space import THRESHOLD, breakups
from argand.physics.trees.phase_space import chain_integral

_SPARE_PROBES = 4  # rotations beyond the number of Wigner functions, which keep their fit stable

Spin = tuple[int, int]  # J and |M|


def decays_of(m: Floats, coordinates: Floats) -> tuple[Floats, Floats]:
    """The decays (n, 6) with these coordinates (5, n) at the 3π masses m, and their density (n,).

    That is the density of phase space in the coordinates, with a mean of 1 at each mass.
    """
    alpha, x, cos_theta, cos_beta, gamma = coordinates
    excess = m - THRESHOLD
    m_pair = 2 * PION + x * excess
    p, k = breakups(m, m_pair)
    momenta = chain_momenta(m_pair, p, k, np.array([cos_beta, alpha, cos_theta, gamma]), PION)
    decay = momenta.reshape(-1, 6)
    for axis in range(3):  # the second π⁻ takes the place of the π⁺
        decay[:, 3 + axis] = -decay[:, axis] - decay[:, 3 + axis]
    return decay, p * k * excess / chain_integral(m, (PION, PION, PION))


def unfolded(coordinates: Floats, rng: np.random.Generator) -> Floats:
    """The coordinates (5, n), with half of the decays mirrored, and the π⁻ swapped in half.

    Neither changes an intensity. They lead from α > 0 and cos θ > 0 to all decays.
    """
    alpha, x, cos_theta, cos_beta, gamma = coordinates
    mirror, swap = 2.0 * rng.integers(2, size=(2, len(x)), dtype=np.int8) - 1
    turned = gamma + np.pi / 2 * (1 - swap)
    return np.array([mirror * alpha, x, swap * cos_theta, cos_beta, mirror * turned])


@cache
def probes(highest_spin: int) -> Floats:
    """α, cos β and γ (3, probe) of rotations that are enough to fix waves up to this spin."""
    count = 2 * (2 * highest_spin + 1) + _SPARE_PROBES
    uniform = np.random.default_rng(0).uniform(-1, 1, (3, count))
    return uniform * np.array([np.pi, 1, np.pi])[:, None]


@cache
def _d_polynomials(J: int, m: int) -> Floats:
    return np.array([wigner_d_polynomial(J, m, K) for K in range(-J, J + 1)])


def _wigner_d(J: int, m: int, cos_beta: Floats) -> Floats:
    """d^J_mK(β), shape (K, n), with K from −J to J."""
    powers = np.arange(2 * J + 1)[:, None] / 2
    terms = ((1 + cos_beta) / 2) ** (J - powers) * ((1 - cos_beta) / 2) ** powers
    return _d_polynomials(J, m) @ terms


def _phases(highest: int, angles: Floats) -> Complexes:
    """e^{ikφ} of the angles φ, shape (k, n), with k from −highest to highest."""
    return np.exp(1j * np.outer(np.arange(-highest, highest + 1), angles))


@cache
def _wigner_fit(J: int, M: int, highest_spin: int) -> dict[int, Complexes]:
    """By m, the matrix (probe, K) that leads from values at the `probes` to factors of D^J_mK."""
    alpha, cos_beta, gamma = probes(highest_spin)
    projections = sorted({-M, M})
    functions = [
        np.exp(1j * m * alpha) * _wigner_d(J, m, cos_beta) * _phases(J, gamma) for m in projections
    ]
    inverse = np.linalg.pinv(np.concatenate(functions))
    return dict(zip(projections, np.split(inverse, len(projections), axis=1), strict=True))


def intensity_of_rotations(
    at_probes: Mapping[Spin, Complexes],
    highest_spin: int,
    alpha: Floats,
    cos_beta: Floats,
    gamma: Floats,
) -> Floats:
    """|Σ amplitudes|² (α, place, β, γ) on a grid of rotations, in single precision.

    `at_probes` has for each J and |M| an amplitude (place, probe) at `probes(highest_spin)`.
    """
    places = len(next(iter(at_probes.values())))
    top_J, top_M = np.max(list(at_probes), axis=0)
    spins = sorted({J for J, _ in at_probes})
    factors = np.zeros((2 * top_M + 1, 2 * top_J + 1, places, len(spins)), np.complex64)
    d = np.zeros((2 * top_M + 1, 2 * top_J + 1, len(spins), len(cos_beta)), np.complex64)
    for (J, M), amplitude in at_probes.items():
        own_K = slice(top_J - J, top_J + J + 1)
        for m, fit in _wigner_fit(J, M, highest_spin).items():
            factors[top_M + m, own_K, :, spins.index(J)] = (amplitude @ fit).T
            d[top_M + m, own_K, spins.index(J)] = _wigner_d(J, m, cos_beta)
    # The sums over J, K and m, one after the other.
    by_K = (factors @ d).reshape(2 * top_M + 1, 2 * top_J + 1, -1)
    by_m = by_K.mT @ _phases(top_J, gamma).astype(np.complex64)
    total = _phases(top_M, alpha).T.astype(np.complex64) @ by_m.reshape(2 * top_M + 1, -1)
    intensity = np.square(total.real)
    intensity += np.square(total.imag)
    return intensity.reshape(len(alpha), places, len(cos_beta), len(gamma))
