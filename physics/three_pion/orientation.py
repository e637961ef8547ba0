"""A three-pion decay as a place in the Dalitz plot, and a rotation by three Euler angles.

A place is given by the masses of the two π⁻π⁺ `pairs`, in GeV. A `rotation` is, in this order:

    α       the azimuth of the second pair
    cos β   its polar angle
    γ       the azimuth of its π⁻ around it

Where the second pair is the lighter one, it is never at rest, so these angles change smoothly.

At one place, a wave of spin J and projection M is a sum of the Wigner functions
D^J_mK = e^{imα} d^J_mK(β) e^{iKγ} with m = ±M. So its values at a few rotations give all others.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np

from argand.arrays import Bools, Complexes, Floats
from argand.physics.frames import chain_momenta
from argand.physics.kinematics import PION, kallen
from argand.physics.spin import wigner_d_polynomial
from argand.physics.three_pion.phase_space import THRESHOLD, breakups
from argand.physics.trees.phase_space import chain_integral

_SPARE_PROBES = 2  # rotations beyond the number of Wigner functions, which keep their fit stable
_MARGIN = 1e-7  # of the range of a pair's mass; at its ends a direction is not defined

Spin = tuple[int, int, int]  # J, |M| and the reflectivity


def limits_of_other_pair(m: Floats, pair: Floats) -> tuple[Floats, Floats]:
    """The middle and half the range of one π⁻π⁺ pair's squared mass, at the other's mass `pair`."""
    square = pair * pair
    product = kallen(m * m, square, PION**2) * (1 - 4 * PION**2 / square)
    half_range = np.sqrt(np.maximum(product, 0)) / 2 * (pair < m - PION)
    return (m * m + 3 * PION**2 - square) / 2, half_range


def is_in_plot(m: Floats, pairs: Floats) -> Bools:
    """Whether the `pairs` (2, n) are possible at the 3π masses m."""
    middle, half_range = limits_of_other_pair(m, pairs[1])
    return np.abs(pairs[0] ** 2 - middle) < half_range


def _moved_first(m: Floats, first: Floats, second: Floats) -> Floats:
    """The possible mass of one pair that is nearest to `first`, if the other has `second`."""
    middle, half_range = limits_of_other_pair(m, np.minimum(second, m - PION))
    return np.sqrt(np.clip(first**2, middle - half_range, middle + half_range))


def nearest_in_plot(m: Floats, pairs: Floats) -> Floats:
    """The `pairs` (2, n), of which one is moved to the border if they lie outside the plot."""
    first, second = pairs
    moved = np.array([_moved_first(m, first, second), _moved_first(m, second, first)])
    distances = np.abs(moved - pairs)
    return np.where(distances == distances.min(axis=0), moved, pairs)


def dalitz_density(m: Floats, pairs: Floats) -> Floats:
    """The density (n,) of phase space in possible `pairs` (2, n). At each m, its integral is 1."""
    # In squared masses, the plot has the area 8 m ∫ p k dm.
    return pairs[0] * pairs[1] / (2 * m * chain_integral(m, (PION, PION, PION)))


def decays_of(m: Floats, pairs: Floats, rotation: Floats) -> Floats:
    """The decays (n, 6) at the 3π masses m, with these `pairs` (2, n) and `rotation` (3, n).

    A place outside the Dalitz plot is moved to its border.
    """
    margin = _MARGIN * (m - THRESHOLD)
    pair = np.clip(pairs[1], 2 * PION + margin, m - PION - margin)
    middle, half_range = limits_of_other_pair(m, pair)
    cos_theta = np.clip((middle - pairs[0] ** 2) / half_range, -1, 1)
    alpha, cos_beta, gamma = rotation
    angles = np.array([cos_beta, alpha, cos_theta, gamma])
    return chain_momenta(pair, *breakups(m, pair), angles, PION).reshape(-1, 6)


@cache
def probes(highest_spin: int) -> Floats:
    """α, cos β and γ (3, probe) of rotations that, with their mirror images, fix such waves."""
    count = 2 * highest_spin + 1 + _SPARE_PROBES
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
def _wigner_fit(J: int, M: int, reflectivity: int, highest_spin: int) -> dict[int, Complexes]:
    """By m, the matrix (probe, K) that leads from values at the `probes` to factors of D^J_mK.

    The mirror image of a decay in the production plane has the `reflectivity` times its amplitude.
    """
    rotations = probes(highest_spin)
    alpha, cos_beta, gamma = np.hstack([rotations, rotations * [[-1], [1], [-1]]])
    projections = sorted({-M, M})
    functions = [
        np.exp(1j * m * alpha) * _wigner_d(J, m, cos_beta) * _phases(J, gamma) for m in projections
    ]
    own, mirrored = np.split(np.linalg.pinv(np.concatenate(functions)), 2)
    inverse = own + reflectivity * mirrored
    return dict(zip(projections, np.split(inverse, len(projections), axis=1), strict=True))


def intensity_of_rotations(
    at_probes: Mapping[Spin, Complexes],
    highest_spin: int,
    alpha: Floats,
    cos_beta: Floats,
    gamma: Floats,
) -> Floats:
    """|Σ amplitudes|² (α, place, β, γ) on a grid of rotations, in single precision.

    `at_probes` has for each `Spin` an amplitude (place, probe) at `probes(highest_spin)`.
    """
    places = len(next(iter(at_probes.values())))
    top_J, top_M, _ = np.max(list(at_probes), axis=0)
    spins = sorted({J for J, _, _ in at_probes})
    factors = np.zeros((2 * top_M + 1, 2 * top_J + 1, places, len(spins)), np.complex64)
    d = np.zeros((2 * top_M + 1, 2 * top_J + 1, len(spins), len(cos_beta)), np.complex64)
    for (J, M, reflectivity), amplitude in at_probes.items():
        own_K = slice(top_J - J, top_J + J + 1)
        for m, fit in _wigner_fit(J, M, reflectivity, highest_spin).items():
            factors[top_M + m, own_K, :, spins.index(J)] = (amplitude @ fit).T
            d[top_M + m, own_K, spins.index(J)] = _wigner_d(J, m, cos_beta)
    # The sums over J, K and m, one after the other.
    by_K = (factors @ d).reshape(2 * top_M + 1, 2 * top_J + 1, -1)
    by_m = by_K.mT @ _phases(top_J, gamma).astype(np.complex64)
    total = _phases(top_M, alpha).T.astype(np.complex64) @ by_m.reshape(2 * top_M + 1, -1)
    intensity = np.square(total.real)
    intensity += np.square(total.imag)
    return intensity.reshape(len(alpha), places, len(cos_beta), len(gamma))
