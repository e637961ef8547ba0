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
_LAMBDA_QCD = 0.375  # GeV
_PANELS = 32  # of the integral over s, beside those that resolve the peak
_NODES = 8  # in each panel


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
    """A meson's constants. A vector has a `width`, and a D meson a `lifetime`.

    A `pion` gets the Glauber phase.
    """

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
    """A decay D → PV.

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
    log = np.log(scale_squared / _LAMBDA_QCD**2)
    alpha = 4 * np.pi / (9 * log) * (1 - 64 * np.log(log) / (81 * log))
    x = 0.0459 * alpha**0.7778 + 0.3041 * alpha**-0.2222
    y = 1.313 * alpha**0.4444 - 0.2334 * alpha**1.444
    return x - y, x + y


def _energy_release(mode: Mode, meson: Meson) -> float:
    """1 − r², with r the meson's mass over the parent's. It lowers the scale μ²."""
    return 1 - (meson.mass / mode.parent.mass) ** 2


def _emission(name: str, mode: Mode, parameters: Hadronic, s: Value) -> Value:
    """The topology T or C: 2 a f m_V F(Q²), with f and Q² those of the emitted meson.

    a = C₂ + C₁(1/3 + χ^T) for T and C₁ + C₂(1/3 + χ e^{iφ}) for C, at μ² = Λ m_D (1 − r²).
    """
    topology = TOPOLOGIES[name]
    if topology.spectator == "P":
        emitted = mode.vector
        form_factor = mode.form_factors["P"](s)
    else:
        emitted = mode.pseudoscalar
        form_factor = mode.form_factors["V"](emitted.mass**2)
    mu_squared = parameters.scale * mode.parent.mass * _energy_release(mode, emitted)
    c1, c2 = wilson_coefficients(mu_squared)
    if topology.diagram == "T":
        a = c2 + c1 / 3 + c1 * parameters.chi_t
    else:
        a = c1 + c2 * (1 / 3 + parameters.chi[name])
    return 2 * a * emitted.decay_constant * mode.vector.mass * form_factor


def _annihilation(name: str, mode: Mode, parameters: Hadronic) -> Value:
    """The topology E or A: C χ e^{iφ} f_D m_D f_P f_V/(f_π f_ρ), times e^{iS_π} for a pion.

    C is C₂ for E and C₁ for A, at μ² = Λ m_D (1 − r_P²)(1 − r_V²).
    """
    parent, p, v = mode.parent, mode.pseudoscalar, mode.vector
    mu_squared = (
        parameters.scale * parent.mass * _energy_release(mode, p) * _energy_release(mode, v)
    )
    c1, c2 = wilson_coefficients(mu_squared)
    wilson = c2 if TOPOLOGIES[name].diagram == "E" else c1
    size = parent.decay_constant * parent.mass * p.decay_constant * v.decay_constant / mode.unit
    glauber = np.exp(1j * np.deg2rad(parameters.glauber_phase)) if p.pion else 1.0
    return wilson * parameters.chi[name] * size * glauber


def _topology(name: str, mode: Mode, parameters: Hadronic, s: Value) -> Value:
    """The amplitude of one topology, without G_F/√2 and its CKM factor."""
    if TOPOLOGIES[name].spectator is None:
        return _annihilation(name, mode, parameters)
    return _emission(name, mode, parameters, s)


def amplitude(mode: Mode, parameters: Hadronic, s: Value) -> Value:
    """The weak amplitude without ε*·p_D, for a vector of squared mass s."""
    terms = (c * _topology(name, mode, parameters, s) for name, c in mode.topologies.items())
    return FERMI / np.sqrt(2) * sum(terms)


def two_body_fraction(mode: Mode, parameters: Hadronic) -> Value:
    """The branching fraction of D → PV: Γ = p³|A|²/(8π m_V²), over the parent's width."""
    mass = mode.vector.mass
    p = breakup(mode.parent.mass, mode.pseudoscalar.mass, mass)
    rate = p**3 * np.abs(amplitude(mode, parameters, mass**2)) ** 2 / (8 * np.pi * mass**2)
    return rate * mode.parent.lifetime / HBAR


def strong_coupling(vector: Meson, daughters: tuple[float, float], fraction: float) -> float:
    """The coupling g of V → PP, from its branching fraction: g² = 6π m_V² Γ(V → PP)/q₀³."""
    q = breakup(vector.mass, *daughters)
    return float(np.sqrt(6 * np.pi * vector.mass**2 * vector.width * fraction / q**3))


def quasi_two_body_fraction(
    mode: Mode,
    parameters: Hadronic,
    daughters: tuple[float, float],
    coupling: float,
    radius: float,
) -> Value:
    """The branching fraction of D → P(V →)PP: Γ of the whole plot, over the parent's width.

        dΓ = |A g BW 2pq cos θ|² ds dt/(256π³ m_D³)

    The barrier of `radius` (1/GeV) acts in the running width alone. A pole below the threshold
    takes q₀ at its effective mass.
    """
    parent, vector = mode.parent, mode.vector
    pair = 0, 1
    decay = Decay(parent.mass, (*daughters, mode.pseudoscalar.mass), ("a", "b", "c"))
    low, high = decay.limits(pair)
    peak = resonance_edges(vector.mass, vector.width, high - low)
    edges = low + (high - low) * np.sin(np.linspace(0, np.pi / 2, _PANELS + 1)) ** 2
    s, weights = gauss_nodes(np.union1d(edges, np.clip(peak, low, high)), _NODES)
    channel = Channel(daughters, 1, radius, mass_range=decay.mass_range(pair), virtual=True)
    shape = breit_wigner(np.sqrt(s), channel, mass=vector.mass, width=vector.width)
    q_squared, p_squared = decay.momenta_squared(s, pair)
    angular = 16 / 3 * (q_squared * p_squared) ** 1.5  # ∫(2pq cos θ)² dt
    rate = (weights * angular) @ np.abs(amplitude(mode, parameters, s) * coupling * shape) ** 2
    return rate / (256 * np.pi**3 * parent.mass**3) * parent.lifetime / HBAR
