"""Spin factors and barriers in a Dalitz plot. Papers differ, so each is an option."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from argand.arrays import Value
from argand.physics.barrier import barrier_polynomial
from argand.physics.dalitz.decay import Decay, Pair, bachelor

Frame = Literal["parent", "resonance", "covariant"]
SpinFactor = Literal["cleo", "zemach", "covariant", "on_shell"]
Normalisation = Literal["none", "unit"]
VirtualPoles = Literal["modulus", "effective_mass"]


@dataclass(frozen=True)
class Conventions:
    """The choices in which papers differ.

    Attributes
    ----------
    frame : in whose rest frame the parent's barrier takes the bachelor's momentum.
        "covariant" is that in the parent's frame times k_L^(1/L), as in Laura++.
    spin_factor : "zemach" is (−2pq)^L times the monic Legendre polynomial of cos θ. "cleo" is
        2^L times that: −Z and Z² − 16p²q²/3, as in arXiv:0802.4214 with the sign of Ω₁ mended.
        "covariant" is "zemach" with the bachelor's momentum in the parent's frame, times k_L.
        "on_shell" is +Z and Z² − 16p²q²/3 with m₀² for s in each denominator: arXiv:1509.06628.
    normalisation : "unit" scales each symmetrised term to ∫|A|² = 1 before its coupling.
    parent_radius, resonance_radius : of the barriers, in 1/GeV.
    virtual_poles : how a pole outside the plot gets its momenta q₀ and p₀.
    """

    frame: Frame = "parent"
    spin_factor: SpinFactor = "cleo"
    normalisation: Normalisation = "none"
    parent_radius: float = 5.0
    resonance_radius: float = 1.5
    virtual_poles: VirtualPoles = "modulus"


def _covariant(decay: Decay, pair: Pair, L: int, s: Value) -> Value:
    """k_L, a polynomial in the pair's energy over its mass, in the parent's frame."""
    e = (decay.parent**2 + s - decay.masses[bachelor(pair)] ** 2) / (2 * decay.parent * np.sqrt(s))
    return (1.0, e, e * e + 0.5, e * (e * e + 1.5))[L]


def _on_shell(decay: Decay, pair: Pair, L: int, s: Value, pole: Value) -> dict[int, Value]:
    a, b, c = (decay.masses[i] ** 2 for i in (*pair, bachelor(pair)))
    parent, shift = decay.parent**2, decay.mass_term(pole, pair) - decay.mass_term(s, pair)
    top = (s - 2 * (parent + c) + (parent - c) ** 2 / pole) * (
        s - 2 * (a + b) + (a - b) ** 2 / pole
    )
    return ({0: 1.0}, {1: 1.0, 0: shift}, {2: 1.0, 1: 2 * shift, 0: shift * shift - top / 3})[L]


def spin_coefficients(
    decay: Decay, pair: Pair, L: int, s: Value, kind: SpinFactor, mass: Value = None
) -> dict[int, Value]:
    """The spin factor as Σ_k g_k(s) Z^k, by k. Z = 4pq cos θ, and L ≤ 3.

    Only "on_shell" looks at the pole `mass`, and ends at L = 2. Without a pole it takes √s.
    """
    if kind == "on_shell":
        return _on_shell(decay, pair, L, s, s if mass is None else mass * mass)
    q_squared, p_squared = decay.momenta_squared(s, pair)
    top = 16 * p_squared * q_squared  # the largest Z²
    legendre = ({0: 1.0}, {1: 1.0}, {2: 1.0, 0: -top / 3}, {3: 1.0, 1: -3 * top / 5})[L]
    scale = (-1 if kind == "cleo" else -0.5) ** L
    if kind == "covariant":
        scale = scale * (np.sqrt(s) / decay.parent) ** L * _covariant(decay, pair, L, s)
    return {k: scale * g for k, g in legendre.items()}


def _barrier(z: Value, z_pole: Value, L: int) -> Value:
    return np.sqrt(barrier_polynomial(z_pole, L) / barrier_polynomial(z, L)) if L else 1.0


def barriers(
    decay: Decay,
    pair: Pair,
    L: int,
    s: Value,
    mass: Value,
    conventions: Conventions,
    *,
    gaussian: bool,
) -> tuple[Value, Value]:
    """The factors of the parent's and the resonance's vertex, each 1 at the pole `mass`.

    With `gaussian`, the parent's is exp(−(z − z₀)/12), as in CLEO-c's model C.
    A pole beyond the plot takes the moduli of its squared momenta.
    """

    def z(at: Value) -> tuple[Value, Value]:
        q_squared, p_squared = decay.momenta_squared(at, pair)
        if conventions.frame != "resonance":
            p_squared = p_squared * at / decay.parent**2
        if conventions.frame == "covariant" and L:
            p_squared = p_squared * _covariant(decay, pair, L, at) ** (2 / L)
        parent, own = conventions.parent_radius**2, conventions.resonance_radius**2
        return parent * np.abs(p_squared), own * np.abs(q_squared)

    (parent, own), (parent_pole, own_pole) = z(s), z(mass * mass)
    first = np.exp((parent_pole - parent) / 12) if gaussian else _barrier(parent, parent_pole, L)
    return first, _barrier(own, own_pole, L)
