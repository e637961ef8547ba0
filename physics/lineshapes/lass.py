"""The Kπ S wave of LASS, and its generalisation, as in arXiv:1509.06628.

The scattering length `a` and the effective range `r` are in 1/GeV, and phases in degrees.
"""

import numpy as np

from argand.arrays import Value
from argand.physics.kinematics import breakup
from argand.physics.lineshapes.breit_wigner import width_ratio
from argand.physics.lineshapes.channel import Channel


def _resonant_phase(m: Value, channel: Channel, mass: Value, width: Value) -> Value:
    """δ_S in radians, with tan δ_S = m₀Γ(m)/(m₀² − m²)."""
    return np.arctan2(mass * width * width_ratio(m, mass, channel), mass * mass - m * m)


def _effective_range_phase(q: Value, a: Value, r: Value) -> Value:
    """δ_F in radians, with tan δ_F = 2aq/(2 + arq²)."""
    return np.arctan2(2 * a * q, 2 + a * r * q * q)


def lass(
    m: Value,
    channel: Channel,
    *,
    mass: Value,
    width: Value,
    a: Value,
    r: Value,
    b1: Value = 0.0,
    b2: Value = 0.0,
    b3: Value = 0.0,
) -> Value:
    """f (m/q) sin δ e^{iδ}, with δ = δ_S + δ_F.

    The form factor f = exp(b1 x + b2 x² + b3 x³), x = m/m₀, is scaled to 1 in the middle of the
    pair's mass range, or at the pole if it has no range.
    """
    q = breakup(m, *channel.masses)
    delta = _resonant_phase(m, channel, mass, width) + _effective_range_phase(q, a, r)
    x = m / mass
    middle = sum(channel.mass_range) / 2 / mass if channel.mass_range else 1.0
    exponent = b1 * (x - middle) + b2 * (x**2 - middle**2) + b3 * (x**3 - middle**3)
    return np.exp(exponent + 1j * delta) * (m / q) * np.sin(delta)


def glass(
    m: Value,
    channel: Channel,
    *,
    mass: Value,
    width: Value,
    a: Value,
    r: Value,
    F: Value = 1.0,
    phase_F: Value = 0.0,
    phase_S: Value = 0.0,
) -> Value:
    """(m/q) [F sin δ′ e^{iδ′} + sin δ_S e^{i(δ_S + φ_S + 2δ′)}], with δ′ = δ_F + φ_F."""
    q = breakup(m, *channel.masses)
    delta_s = _resonant_phase(m, channel, mass, width)
    delta_prime = _effective_range_phase(q, a, r) + np.deg2rad(phase_F)
    smooth = F * np.sin(delta_prime) * np.exp(1j * delta_prime)
    resonant = np.sin(delta_s) * np.exp(1j * (delta_s + np.deg2rad(phase_S) + 2 * delta_prime))
    return m / q * (smooth + resonant)
