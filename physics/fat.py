"""D → PV and D → P(V →)PP in the factorisation-assisted topological-amplitude approach.

The formulas follow arXiv:1305.7021 and arXiv:2503.18593 as recalled, and are unverified.
A topology is T or C with the meson that takes the spectator quark (TP, CV, …), or E or A with the
flavour of the quark pair that pops up (Eq, As, …). arXiv:2503.18593 names χ^C by the other meson,
the emitted one: its χ^C_V belongs to CP, and its χ^C_P to CV. Each vector is a Breit-Wigner of its
own, so ρ–ω mixing is left out. Units are GeV, seconds and degrees.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from argand.arrays import Value
from argand.physics.dalitz.decay import Decay
from argand.physics.dalitz.quadrature import gauss_nodes, resonance_edges
from argand.physics.kinematics import breakup
from argand.physics.lineshapes.breit_wigner import breit_wigner
from argand.physics.lineshapes.channel import Channel

FERMI = 1.16638e-5  # 1/GeV²
HBAR = 6.58212e-25  # GeV s


@dataclass(frozen=True)
class Topology:
    """A diagram. In T and C the `spectator` quark ends in the pseudoscalar or in the vector."""

    diagram: Literal["T", "C", "E", "A"]
    spectator: Literal["P", "V"] | None = None


TOPOLOGIES = {
    "TP": Topology("T", "P"),
    "TV": Topology("T", "V"),
    "CP": Topology("C", "P"),
    "CV": Topology("C", "V"),
    "Eq": Topology("E"),
    "Es": Topology("E"),
    "Aq": Topology("A"),
    "As": Topology("A"),
}


@dataclass(frozen=True)
class Hadronic:
    """The nonfactorisable parameters, which all modes share.

    Attributes
    ----------
    scale : Λ in GeV.
    glauber_phase : S_π in degrees.
    chi : χ e^(iφ) of each topology but those of T.
    chi_t : the real χ^T, in a₁ = C₂ + C₁(1/3 + χ^T). The paper has this parameter, but the form
        is ours, by analogy with C, and is unverified.
    """

    scale: float
    glauber_phase: float
    chi: Mapping[str, complex]
    chi_t: float = 0.0


@dataclass(frozen=True)
class Meson:
    """A vector has a `width`, a D meson a `lifetime`. A `pion` gets the Glauber phase."""

    mass: float
    decay_constant: float
    width: float = 0.0
    lifetime: float = 0.0
    pion: bool = False


@dataclass(frozen=True)
class FormFactor:
    """F(Q²) = value/((1 − w)(1 − alpha w)), with w = Q²/pole²."""

    value: float
    alpha: float
    pole: float

    def __call__(self, q_squared: Value) -> Value:
        w = q_squared / self.pole**2
        return self.value / ((1 - w) * (1 - self.alpha * w))


@dataclass(frozen=True)
class Mode:
    """D → PV.

    Attributes
    ----------
    topologies : the coefficient of each, CKM factor included.
    form_factors : of D → P under "P", and of D → V under "V", as far as they are needed.
    unit : f_π f_ρ in GeV², to which E and A refer the decay constants.
    """

    parent: Meson
    pseudoscalar: Meson
    vector: Meson
    topologies: Mapping[str, float]
    form_factors: Mapping[str, FormFactor]
    unit: float


def wilson_coefficients(scale_squared: Value) -> tuple[Value, Value]:
    """C₁ and C₂ at μ² in GeV², with three flavours and Λ_QCD = 0.375 GeV."""
    log = np.log(scale_squared / 0.375**2)
    alpha = 4 * np.pi / (9 * log) * (1 - 64 * np.log(log) / (81 * log))
    x = 0.0459 * alpha**0.7778 + 0.3041 * alpha**-0.2222
    y = 1.313 * alpha**0.4444 - 0.2334 * alpha**1.444
    return x - y, x + y


def _topology(name: str, mode: Mode, parameters: Hadronic, s: Value) -> Value:
    parent, p, v = mode.parent, mode.pseudoscalar, mode.vector
    topology, scale = TOPOLOGIES[name], parameters.scale * parent.mass
    by_p, by_v = (1 - (meson.mass / parent.mass) ** 2 for meson in (p, v))
    if topology.spectator is None:
        c1, c2 = wilson_coefficients(scale * by_p * by_v)
        size = parent.decay_constant * parent.mass * p.decay_constant * v.decay_constant / mode.unit
        glauber = np.exp(1j * np.deg2rad(parameters.glauber_phase)) if p.pion else 1.0
        return (c2 if topology.diagram == "E" else c1) * parameters.chi[name] * size * glauber
    emitted, at, share = (v, s, by_v) if topology.spectator == "P" else (p, p.mass**2, by_p)
    c1, c2 = wilson_coefficients(scale * share)
    if topology.diagram == "T":
        a = c2 + c1 / 3 + c1 * parameters.chi_t
    else:
        a = c1 + c2 * (1 / 3 + parameters.chi[name])
    return 2 * a * emitted.decay_constant * v.mass * mode.form_factors[topology.spectator](at)


def amplitude(mode: Mode, parameters: Hadronic, s: Value) -> Value:
    """The weak amplitude without ε*·p_D, for a vector of squared mass s."""
    terms = (c * _topology(name, mode, parameters, s) for name, c in mode.topologies.items())
    return FERMI / np.sqrt(2) * sum(terms)


def two_body_fraction(mode: Mode, parameters: Hadronic) -> Value:
    """Γ = p³|A|²/(8π m_V²), over the parent's width."""
    mass = mode.vector.mass
    p = breakup(mode.parent.mass, mode.pseudoscalar.mass, mass)
    rate = p**3 * np.abs(amplitude(mode, parameters, mass**2)) ** 2 / (8 * np.pi * mass**2)
    return rate * mode.parent.lifetime / HBAR


def strong_coupling(vector: Meson, daughters: tuple[float, float], fraction: float) -> float:
    """g of V → PP from its branching fraction: g² = 6π m_V² Γ(V → PP)/q₀³."""
    q = breakup(vector.mass, *daughters)
    return float(np.sqrt(6 * np.pi * vector.mass**2 * vector.width * fraction / q**3))


def quasi_two_body_fraction(
    mode: Mode,
    parameters: Hadronic,
    daughters: tuple[float, float],
    coupling: float,
    radius: float,
) -> Value:
    """dΓ = |A g BW 2pq cos θ|² ds dt/(256π³ m_D³) over the plot, over the parent's width.

    The barrier of `radius` (1/GeV) acts in the running width alone. A pole below the threshold
    takes q₀ at its effective mass.
    """
    parent, vector, pair = mode.parent, mode.vector, (0, 1)
    decay = Decay(parent.mass, (*daughters, mode.pseudoscalar.mass), ("a", "b", "c"))
    low, high = decay.limits(pair)
    peak = resonance_edges(vector.mass, vector.width, high - low)
    edges = low + (high - low) * np.sin(np.linspace(0, np.pi / 2, 33)) ** 2
    s, weights = gauss_nodes(np.union1d(edges, np.clip(peak, low, high)), 8)
    channel = Channel(daughters, 1, radius, mass_range=decay.mass_range(pair), virtual=True)
    shape = breit_wigner(np.sqrt(s), channel, mass=vector.mass, width=vector.width)
    angular = 16 / 3 * np.prod(decay.momenta_squared(s, pair), axis=0) ** 1.5
    rate = (weights * angular) @ np.abs(amplitude(mode, parameters, s) * coupling * shape) ** 2
    return rate / (256 * np.pi**3 * parent.mass**3) * parent.lifetime / HBAR
