"""Two-body kinematics. GeV throughout."""

import numpy as np

from argand.arrays import Value

# The values of the COMPASS analysis, arXiv:1509.00992.
PION = 0.13956755
KAON = 0.493677
NEUTRAL_KAON = 0.497614
NEUTRAL_PION = 0.1349766
PROTON = 0.938272
NEUTRON = 0.939565


def kallen(x: Value, y: Value, z: Value) -> Value:
    """The triangle function λ of three squared masses."""
    return (x - y - z) ** 2 - 4 * y * z


def breakup_squared(m: Value, a: Value, b: Value) -> Value:
    """Squared momentum of either daughter of m → a b in the rest frame; negative below a + b."""
    s = m * m
    return kallen(s, a * a, b * b) / (4 * s)


def breakup(m: Value, a: Value, b: Value) -> Value:
    """Momentum of either daughter of m → a b in the rest frame; zero below threshold."""
    return np.sqrt(np.where(m > a + b, np.abs(breakup_squared(m, a, b)), 0.0))


def two_body_phase_space(m: Value, a: float, b: float) -> Value:
    """ρ = 2q/m, continued to +i|ρ| below threshold."""
    square = 4 * breakup_squared(m, a, b) / (m * m)
    return np.sqrt(np.abs(square)) * np.where(square < 0, 1j, 1)


def minimum_transfer(
    s: Value, m: Value, beam: float, target: float, recoil: Value | None = None
) -> Value:
    """|t|min in GeV² of beam + target → X(m) + recoil, at squared energy s.

    By default the recoil has the target's mass.
    """
    energy, recoil = np.sqrt(s), target if recoil is None else recoil
    difference = breakup(energy, beam, target) - breakup(energy, m, recoil)
    return difference**2 - (m * m - beam**2 - (recoil**2 - target**2)) ** 2 / (4 * s)


def energy_squared(momentum: Value, beam: float) -> Value:
    """s of a beam of this momentum and mass, on a proton at rest."""
    return beam**2 + PROTON**2 + 2 * PROTON * np.hypot(momentum, beam)


def produce(
    m: Value, tprime: Value, azimuth: Value, momentum: float, beam: float
) -> tuple[Value, Value]:
    """Of beam + p → X(m) + p in the lab: the beam (n, 4) along z, and the momentum (n, 3) of X."""
    transfer = tprime + minimum_transfer(energy_squared(momentum, beam), m, beam, PROTON)
    energy, kinetic = np.hypot(momentum, beam), transfer / (2 * PROTON)  # the latter of the recoil
    along = (m * m - beam**2 + transfer + 2 * energy * kinetic) / (2 * momentum)
    across = np.sqrt(kinetic**2 + transfer - along**2)
    total = np.stack([across * np.cos(azimuth), across * np.sin(azimuth), momentum - along], axis=1)
    return np.tile([energy, 0.0, 0.0, momentum], (len(m), 1)), total
