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

    The particles are given by their masses. By default the recoil has the target's.
    """
    if recoil is None:
        recoil = target
    energy = np.sqrt(s)
    incoming = breakup(energy, beam, target)
    outgoing = breakup(energy, m, recoil)
    return (incoming - outgoing) ** 2 - (m * m - beam**2 - (recoil**2 - target**2)) ** 2 / (4 * s)


def energy_squared(momentum: Value, beam: float, target: float = PROTON) -> Value:
    """The squared energy s in GeV² of a beam of this momentum and mass, on a target at rest."""
    return beam**2 + target**2 + 2 * target * np.hypot(momentum, beam)


def produce(
    m: Value,
    tprime: Value,
    azimuth: Value,
    momentum: float,
    beam: float,
    target: float = PROTON,
    recoil: float = PROTON,
) -> tuple[Value, Value]:
    """The beam's four-vector (n, 4) and the momentum (n, 3) of X, in beam + target → X(m) + recoil.

    Both are in the lab, where the beam runs along z. X has the `azimuth` in radians. The other
    three particles are given by their masses.
    """
    s = energy_squared(momentum, beam, target)
    transfer = tprime + minimum_transfer(s, m, beam, target, recoil)  # |t|
    energy = np.hypot(momentum, beam)
    # The energy that the recoil takes, and its momentum along and across the beam.
    taken = (transfer + (recoil**2 - target**2)) / (2 * target)
    along = (m * m - beam**2 + transfer + 2 * energy * taken) / (2 * momentum)
    across = np.sqrt(taken**2 + transfer - along**2)
    total = np.stack([across * np.cos(azimuth), across * np.sin(azimuth), momentum - along], axis=1)
    return np.tile([energy, 0.0, 0.0, momentum], (len(m), 1)), total
