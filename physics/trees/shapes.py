"""The isobar shapes Δ(m) of arXiv:1509.00992, with no barrier factor and no normalisation.

Masses and widths are in GeV.
"""

import numpy as np

from argand.arrays import Value
from argand.physics.kinematics import KAON, NEUTRAL_KAON, NEUTRAL_PION, PION, two_body_phase_space
from argand.physics.lineshapes.breit_wigner import propagator, width_ratio
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.flatte import coupled_channels
from argand.physics.lineshapes.registry import Shape

NARROW = "narrow"  # no shape at all: the events hold the peak
# The constants of the f0(980) and of the broad ππ S wave, in GeV² but for the ratio.
G_PIPI = 0.165
G_RATIO = 4.21
ADLER_ZERO = 0.0074


def running_width(m: Value, channel: Channel, *, mass: float, width: float) -> Value:
    """A Breit-Wigner with Γ = Γ₀ (m₀/m)(q/q₀) F_L²(q)/F_L²(q₀)."""
    return propagator(m, mass, width * width_ratio(m, mass, channel))


def running_width_no_mass_factor(m: Value, channel: Channel, *, mass: float, width: float) -> Value:
    """A Breit-Wigner with Γ = Γ₀ (q/q₀) F_L²(q)/F_L²(q₀)."""
    return propagator(m, mass, width * width_ratio(m, mass, channel) * m / mass)


def constant_width(m: Value, channel: Channel, *, mass: float, width: float) -> Value:
    """A Breit-Wigner with Γ = Γ₀."""
    return propagator(m, mass, width)


def constant_width_sqrt_mass(m: Value, channel: Channel, *, mass: float, width: float) -> Value:
    """√m times a Breit-Wigner with Γ = Γ₀."""
    return np.sqrt(m) * propagator(m, mass, width)


def flatte(
    m: Value, channel: Channel, *, mass: float, g_pipi: float = G_PIPI, g_ratio: float = G_RATIO
) -> Value:
    """The f0(980), which couples to its daughters with `g_pipi`, and to KK̄ `g_ratio` times that."""
    return coupled_channels(m, mass, [(g_pipi, *channel.masses), (g_pipi * g_ratio, KAON, KAON)])


def _inverse_k(m: Value, adler: float) -> Value:
    """K⁻¹: a pole at the Adler zero, and a cubic in x = m²/(m_K + m_K0)² − 1."""
    x = (m / (KAON + NEUTRAL_KAON)) ** 2 - 1
    return 0.1131 / (m * m + adler) + 0.0337 - x * (0.3185 + x * (0.0942 + x * 0.5927))


def kachaev(m: Value, channel: Channel, *, adler: float = ADLER_ZERO) -> Value:
    """Δ = 1/(K⁻¹ − iρ) of the ππ S wave.

    It is the M solution of Au, Morgan and Pennington (Phys. Rev. D 35, 1633) without the f0(980).
    """
    return 1 / (_inverse_k(m, adler) - 1j * two_body_phase_space(m, *channel.masses))


def kachaev_isospin_averaged(m: Value, channel: Channel, *, adler: float = ADLER_ZERO) -> Value:
    """`kachaev`, with the mean ρ of charged and of neutral pions."""
    charged = two_body_phase_space(m, PION, PION)
    neutral = two_body_phase_space(m, NEUTRAL_PION, NEUTRAL_PION)
    return 1 / (_inverse_k(m, adler) - 0.5j * (charged + neutral))


ISOBAR_SHAPES: dict[str, Shape] = {
    shape.__name__: shape
    for shape in (
        running_width,
        running_width_no_mass_factor,
        constant_width,
        constant_width_sqrt_mass,
        flatte,
        kachaev,
        kachaev_isospin_averaged,
    )
}
