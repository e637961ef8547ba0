"""The six π⁻π⁺ isobars of the COMPASS analysis (arXiv:1509.00992), in three sets of constants."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from argand.arrays import Complexes, Floats
from argand.physics.kinematics import KAON, NEUTRAL_KAON, NEUTRAL_PION, PION, two_body_phase_space
from argand.physics.lineshapes.breit_wigner import propagator, width_ratio
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.flatte import coupled_channels

IsobarShape = Literal[
    "running_width",
    "running_width_no_mass_factor",
    "constant_width",
    "constant_width_sqrt_mass",
    "flatte",
    "kachaev",
    "kachaev_isospin_averaged",
]


@dataclass(frozen=True)
class Isobar:
    """A π⁻π⁺ state. Mass, width and q_r = 1/radius are in GeV.

    `g_pipi` (GeV²) and `g_ratio` = g_KK/g_ππ belong to the Flatté shape, `adler` (GeV²) to
    Kachaev's. The mass of the broad S wave is nominal: only nonresonant terms use it.
    """

    spin: int
    shape: IsobarShape
    mass: float
    width: float = 0.0
    q_r: float = 0.2024
    g_pipi: float = 0.165
    g_ratio: float = 4.21
    adler: float = 0.0074


@dataclass(frozen=True)
class IsobarSet:
    """The isobars by name, and q_r = 1/radius of the X → isobar π vertex in GeV."""

    q_r: float
    isobars: dict[str, Isobar]


def isobar_amplitude(isobar: Isobar, m: Floats) -> Complexes:
    """Δ(m) at the π⁻π⁺ masses m, with no barrier factor and no normalisation."""
    if isobar.shape.startswith("kachaev"):
        return _kachaev(isobar, m)
    if isobar.shape == "flatte":
        g = isobar.g_pipi
        return coupled_channels(m, isobar.mass, [(g, PION, PION), (g * isobar.g_ratio, KAON, KAON)])
    if isobar.shape.startswith("constant_width"):
        amplitude = propagator(m, isobar.mass, isobar.width)
        return amplitude if isobar.shape == "constant_width" else np.sqrt(m) * amplitude
    ratio = width_ratio(m, isobar.mass, Channel((PION, PION), isobar.spin, 1 / isobar.q_r))
    if isobar.shape == "running_width_no_mass_factor":
        ratio = ratio * m / isobar.mass
    return propagator(m, isobar.mass, isobar.width * ratio)


def _kachaev(isobar: Isobar, m: Floats) -> Complexes:
    """The M solution of Au, Morgan and Pennington (Phys. Rev. D 35, 1633) without the f0(980).

    Δ = 1/(K⁻¹ − iρ). K⁻¹ is a pole at the Adler zero and a cubic in x = m²/(m_K + m_K0)² − 1.
    """
    x = (m / (KAON + NEUTRAL_KAON)) ** 2 - 1
    inverse_k = 0.1131 / (m * m + isobar.adler) + 0.0337 - x * (0.3185 + x * (0.0942 + x * 0.5927))
    rho = two_body_phase_space(m, PION, PION)
    if isobar.shape == "kachaev_isospin_averaged":
        rho = (rho + two_body_phase_space(m, NEUTRAL_PION, NEUTRAL_PION)) / 2
    return 1 / (inverse_k - 1j * rho)


_COMPASS = {
    "[pipi]S": Isobar(0, "kachaev", 0.6),
    "f0(980)": Isobar(0, "flatte", 0.965),
    "f0(1500)": Isobar(0, "constant_width", 1.507, 0.109),
    "rho(770)": Isobar(1, "running_width_no_mass_factor", 0.7685, 0.1507),
    "f2(1270)": Isobar(2, "running_width", 1.274, 0.185),
    "rho3(1690)": Isobar(3, "constant_width_sqrt_mass", 1.690, 0.190),
}
_ROOTPWA = {
    "[pipi]S": Isobar(0, "kachaev_isospin_averaged", 0.6),
    "f0(980)": _COMPASS["f0(980)"],
    "f0(1500)": Isobar(0, "running_width", 1.505, 0.109),
    "rho(770)": Isobar(1, "running_width", 0.769, 0.1509),
    "f2(1270)": Isobar(2, "running_width", 1.2751, 0.1851),
    "rho3(1690)": Isobar(3, "running_width", 1.6888, 0.161),
}

ISOBAR_SETS = {
    "compass": IsobarSet(0.2024, _COMPASS),
    # Inferred from the published phase-space integrals, which it reproduces.
    "compass-table": IsobarSet(
        0.2, _COMPASS | {"f2(1270)": Isobar(2, "running_width", 1.2754, 0.1852, q_r=0.2)}
    ),
    "rootpwa": IsobarSet(0.1973, {name: replace(x, q_r=0.1973) for name, x in _ROOTPWA.items()}),
}
