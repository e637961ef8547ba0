"""Relativistic Breit-Wigner amplitudes. Masses and widths in GeV."""

from argand.arrays import Value
from argand.physics.barrier import barrier_squared
from argand.physics.kinematics import PION
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.continuation import continued_breakup


def propagator(m: Value, mass: Value, width: Value) -> Value:
    """1 / (m₀² − m² − i m₀Γ), for the width Γ at m."""
    return 1 / (mass * mass - m * m - 1j * mass * width)


def width_ratio(m: Value, mass: Value, channel: Channel) -> Value:
    """Γ(m)/Γ₀ = (m₀/m)(q/q₀) F_L²(q)/F_L²(q₀) of a two-body decay; zero below threshold."""

    def rate(at: Value) -> Value:
        q = continued_breakup(at, *channel.masses)
        return q * barrier_squared(q, channel.L, channel.radius)

    return mass / m * rate(m) / rate(channel.effective_mass(mass))


def _total_width_ratio(m: Value, mass: Value, channel: Channel) -> Value:
    """Γ(m)/Γ₀, summed over any `decays`. That of a decay to an isobar is constant."""
    if channel.decays:
        return sum(share * _total_width_ratio(m, mass, own) for share, own in channel.decays)
    return width_ratio(m, mass, channel) if channel.running_width else 1.0


def _resonance(m: Value, channel: Channel, mass: Value, width: Value, ratio: Value) -> Value:
    """The propagator with the width Γ₀ · ratio, over the numerator that the channel asks for."""
    amplitude = propagator(m, mass, width * ratio)
    return mass * width * amplitude if channel.unit_peak else amplitude


def breit_wigner(m: Value, channel: Channel, *, mass: Value, width: Value) -> Value:
    """Breit-Wigner whose width runs if the channel has two stable daughters, else is constant."""
    return _resonance(m, channel, mass, width, _total_width_ratio(m, mass, channel))


def bowler(
    m: Value, channel: Channel, *, mass: Value, width: Value, mass_power: Value = 0.0
) -> Value:
    """Bowler's Breit-Wigner, with Γ = Γ₀ (m₀/m)^mass_power I_aa(m)/I_aa(m₀).

    It is the a1(1260) of arXiv:1802.05913.
    """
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
    """The a2(1320) of arXiv:1802.05913, whose width runs with the ρπ and ηπ D waves.

    `eta_fraction` is the share of ηπ in Γ₀, and q_r = 1/radius is in GeV.
    """
    rho_pi = width_ratio(m, mass, Channel((rho_mass, PION), L=2, radius=1 / q_r))
    eta_pi = width_ratio(m, mass, Channel((eta_mass, PION), L=2, radius=1 / q_r))
    ratio = (1 - eta_fraction) * rho_pi + eta_fraction * eta_pi
    return _resonance(m, channel, mass, width, ratio)
