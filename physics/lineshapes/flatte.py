"""The Flatté amplitude of a resonance with several two-body channels."""

from collections.abc import Iterable

from argand.arrays import Value
from argand.physics.kinematics import two_body_phase_space
from argand.physics.lineshapes.breit_wigner import propagator


def coupled_channels(
    m: Value, mass: Value, channels: Iterable[tuple[Value, float, float]]
) -> Value:
    """1 / (m₀² − m² − i Σ g²ρ), for channels (g² in GeV², daughter mass, daughter mass)."""
    total = sum(g_squared * two_body_phase_space(m, a, b) for g_squared, a, b in channels)
    return propagator(m, mass, total / mass)
