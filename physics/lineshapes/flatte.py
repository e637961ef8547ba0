"""The Flatté amplitude of a resonance with several two-body channels."""

from collections.abc import Callable, Iterable

from argand.arrays import Value
from argand.physics.kinematics import two_body_phase_space
from argand.physics.lineshapes.breit_wigner import propagator
from argand.physics.lineshapes.channel import Channel


def coupled_channels(
    m: Value,
    mass: Value,
    channels: Iterable[tuple[Value, float, float]],
    phase_space: Callable[[Value, float, float], Value] = two_body_phase_space,
) -> Value:
    """1 / (m₀² − m² − i Σ g²ρ), for channels (g² in GeV², daughter mass, daughter mass)."""
    total = sum(g_squared * phase_space(m, a, b) for g_squared, a, b in channels)
    return propagator(m, mass, total / mass)


def flatte(
    m: Value,
    channel: Channel,
    *,
    mass: Value,
    g: Value,
    g2: Value = 0.0,
    m2a: Value = 0.0,
    m2b: Value = 0.0,
    g3: Value = 0.0,
    m3a: Value = 0.0,
    m3b: Value = 0.0,
) -> Value:
    """1 / (m₀² − m² − i Σ g²ρ), for up to three channels.

    The couplings are in GeV: g to the observed pair, g2 to daughters of the masses m2a and m2b,
    and g3 to those of m3a and m3b.
    """
    return coupled_channels(
        m, mass, [(g * g, *channel.masses), (g2 * g2, m2a, m2b), (g3 * g3, m3a, m3b)]
    )
