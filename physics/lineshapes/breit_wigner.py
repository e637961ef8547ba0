"""Relativistic Breit-Wigner amplitudes. Masses and widths in GeV."""

from argand.arrays import Value
from argand.physics.barrier import barrier_squared
from argand.physics.kinematics import PION, breakup
from argand.physics.lineshapes.channel import Channel


def propagator(m: Value, mass: Value, width: Value) -> Value:
    """1 / (m₀² − m² − i m₀Γ), for the width Γ at m."""
    return 1 / (mass * mass - m * m - 1j * mass * width)


def width_ratio(m: Value, mass: Value, channel: Channel) -> Value:
    """Γ(m)/Γ₀ = (m₀/m)(q/q₀) F_L²(q)/F_L²(q₀) of a two-body decay; zero below threshold."""

    def rate(at: Value) -> Value:
        q = breakup(at, *channel.masses)
        return q * barrier_squared(q, channel.L, channel.radius)

    return mass / m * rate(m) / rate(channel.effective_mass(mass))


def _resonance(m: Value, channel: Channel, mass: Value, width: Value, ratio: Value) -> Value:
    amplitude = propagator(m, mass, width * ratio)
    return mass * width * amplitude if channel.unit_peak else amplitude


def breit_wigner(m: Value, channel: Channel, *, mass: Value, width: Value) -> Value:
    """Breit-Wigner whose width runs if the channel has two stable daughters, else is constant."""
    ratio = width_ratio(m, mass, channel) if channel.running_width else 1.0
    return _resonance(m, channel, mass, width, ratio)


def bowler(
    m: Value, channel: Channel, *, mass: Value, width: Value, mass_power: Value = 0.0
) -> Value:
    """Γ = Γ₀ (m₀/m)^mass_power I_aa(m)/I_aa(m₀): the a1(1260) of arXiv:1802.05913."""
    ratio = channel.phase_space_ratio(m, mass) * (mass / m) ** mass_power
    return _resonance(m, channel, mass, width, ratio)


def a2_two_channel(
    m: Value,
    channel: Channel,
    *,
    mass: Value,
    width: Value,
    eta_fraction: Value = 0.2,
    rho_mass: Value = 0.770,
    eta_mass: Value = 0.547,
    q_r: Value = 0.2,
) -> Value:
    """Γ from the ρπ and ηπ D waves: the a2(1320) of arXiv:1802.05913. q_r = 1/radius in GeV."""
    rho, eta = (width_ratio(m, mass, Channel((x, PION), 2, 1 / q_r)) for x in (rho_mass, eta_mass))
    return _resonance(m, channel, mass, width, (1 - eta_fraction) * rho + eta_fraction * eta)
