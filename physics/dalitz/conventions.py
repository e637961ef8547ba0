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
    """k_L for L ≤ 3, a polynomial in the pair's energy over its mass, in the parent's frame."""
    e = (decay.parent**2 + s - decay.masses[bachelor(pair)] ** 2) / (2 * decay.parent * np.sqrt(s))
    by_spin = {0: 1.0, 1: e, 2: e * e + 0.5, 3: e * (e * e + 1.5)}
    return by_spin[L]


def _on_shell(decay: Decay, pair: Pair, L: int, s: Value, pole: Value) -> dict[int, Value]:
    """The "on_shell" spin factor for L ≤ 2, by power of Z. `pole` is m₀² in GeV²."""
    a, b, c = decay.squared_masses(pair)
    parent = decay.parent**2
    # With m₀² for s in the denominators, Z becomes Z + shift, and 16p²q² this product.
    shift = decay.mass_term(pole, pair) - decay.mass_term(s, pair)
    four_p_squared = s - 2 * (parent + c) + (parent - c) ** 2 / pole
    four_q_squared = s - 2 * (a + b) + (a - b) ** 2 / pole
    by_spin = {
        0: {0: 1.0},
        1: {1: 1.0, 0: shift},
        2: {2: 1.0, 1: 2 * shift, 0: shift * shift - four_p_squared * four_q_squared / 3},
    }
    return by_spin[L]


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
    monic_legendre = {
        0: {0: 1.0},
        1: {1: 1.0},
        2: {2: 1.0, 0: -top / 3},
        3: {3: 1.0, 1: -3 * top / 5},
    }
    scale = (-1 if kind == "cleo" else -0.5) ** L
    if kind == "covariant":
        scale = scale * (np.sqrt(s) / decay.parent) ** L * _covariant(decay, pair, L, s)
    return {k: scale * g for k, g in monic_legendre[L].items()}


def _barrier(z: Value, z_pole: Value, L: int) -> Value:
    """The Blatt-Weisskopf factor √(B_L(z₀)/B_L(z)), which is 1 at the pole."""
    if L == 0:
        return 1.0
    return np.sqrt(barrier_polynomial(z_pole, L) / barrier_polynomial(z, L))


def _barrier_arguments(
    decay: Decay, pair: Pair, L: int, s: Value, conventions: Conventions
) -> tuple[Value, Value]:
    """z = (radius · momentum)² at the parent's vertex and at the resonance's."""
    q_squared, p_squared = decay.momenta_squared(s, pair)
    if conventions.frame != "resonance":
        p_squared = p_squared * s / decay.parent**2
    if conventions.frame == "covariant" and L > 0:
        p_squared = p_squared * _covariant(decay, pair, L, s) ** (2 / L)
    z_parent = conventions.parent_radius**2 * np.abs(p_squared)
    z_resonance = conventions.resonance_radius**2 * np.abs(q_squared)
    return z_parent, z_resonance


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
    z_parent, z_resonance = _barrier_arguments(decay, pair, L, s, conventions)
    z0_parent, z0_resonance = _barrier_arguments(decay, pair, L, mass * mass, conventions)
    resonance = _barrier(z_resonance, z0_resonance, L)
    if gaussian:
        return np.exp((z0_parent - z_parent) / 12), resonance
    return _barrier(z_parent, z0_parent, L), resonance
