"""Spin factors and barriers in a Dalitz plot. Papers differ, so each is an option."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from argand.arrays import Value
from argand.physics.barrier import barrier_polynomial
from argand.physics.dalitz.decay import Decay, Pair

Frame = Literal["parent", "resonance"]
SpinFactor = Literal["cleo", "zemach"]
Normalisation = Literal["none", "unit"]


@dataclass(frozen=True)
class Conventions:
    """The choices in which papers differ.

    Attributes
    ----------
    frame : in whose rest frame the parent's barrier takes the bachelor's momentum.
    spin_factor : "zemach" is (−2pq)^L times the monic Legendre polynomial of cos θ. "cleo" is
        2^L times that: −Z and Z² − 16p²q²/3, as in arXiv:0802.4214 with the sign of Ω₁ mended.
    normalisation : "unit" scales each symmetrised term to ∫|A|² = 1 before its coupling.
    parent_radius, resonance_radius : of the barriers, in 1/GeV.
    """

    frame: Frame = "parent"
    spin_factor: SpinFactor = "cleo"
    normalisation: Normalisation = "none"
    parent_radius: float = 5.0
    resonance_radius: float = 1.5


def spin_coefficients(
    decay: Decay, pair: Pair, L: int, s: Value, kind: SpinFactor
) -> dict[int, Value]:
    """The spin factor as Σ_k g_k(s) Z^k, by k. Z = 4pq cos θ, and L ≤ 3."""
    q_squared, p_squared = decay.momenta_squared(s, pair)
    top = 16 * p_squared * q_squared  # the largest Z²
    legendre = ({0: 1.0}, {1: 1.0}, {2: 1.0, 0: -top / 3}, {3: 1.0, 1: -3 * top / 5})[L]
    scale = (-1 if kind == "cleo" else -0.5) ** L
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
        if conventions.frame == "parent":
            p_squared = p_squared * at / decay.parent**2
        parent, own = conventions.parent_radius**2, conventions.resonance_radius**2
        return parent * np.abs(p_squared), own * np.abs(q_squared)

    (parent, own), (parent_pole, own_pole) = z(s), z(mass * mass)
    first = np.exp((parent_pole - parent) / 12) if gaussian else _barrier(parent, parent_pole, L)
    return first, _barrier(own, own_pole, L)
