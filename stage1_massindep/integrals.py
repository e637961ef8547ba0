"""Monte Carlo integrals of one cell, and the basis in which the accepted one is the unit matrix."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import zherk

from argand.arrays import Complexes, Floats, Ints

# Decay amplitudes (wave, row, event) and weights (event,) of some events.
Chunk = tuple[Complexes, Floats]

_UNSEEN = 1e-12  # of the largest eigenvalue of the accepted integral
_REAL = 1e-10  # the largest imaginary part in an integral matrix of real Ψ


@dataclass(frozen=True)
class Sector:
    """Waves that interfere, as indices into the cell's waves, and the rank of their ρ.

    The first wave is the anchor.
    """

    waves: Ints
    rank: int


def sector_members(labels: np.ndarray) -> dict[str, Ints]:
    """By each sector's label, the places of its waves. `labels` has the sector of each wave."""
    return {label: np.flatnonzero(labels == label) for label in dict.fromkeys(labels)}


def is_real(integral: Complexes) -> bool:
    """Whether the integrals of a sector are real. The data then cannot tell its ρ from ρ*."""
    return bool(np.abs(integral.imag).max() < _REAL)


def weighted_products(psi: Complexes, weights: Floats) -> Complexes:
    """The sums Σ_event Σ_row w Ψ_a Ψ_b*, shape (wave, wave). Weights may have either sign."""
    total = np.zeros((len(psi), len(psi)), complex)
    for sign in (1, -1):
        chosen = sign * weights > 0
        if chosen.any():
            part = psi if chosen.all() else psi[..., chosen]
            part = (part * np.sqrt(sign * weights[chosen])).reshape(len(psi), -1)
            total += zherk(sign, part.T, trans=2)
    # BLAS has filled the upper triangle, with the sums of Ψ_a* Ψ_b.
    return np.triu(total).conj() + np.triu(total, 1).T


def whiten(accepted: Complexes) -> Complexes:
    """The W (wave, k) such that T = W x expects |x|² accepted events, given N_ab = ⟨Ψ_a Ψ_b*⟩.

    Combinations of waves that the accepted Monte Carlo never sees are left out, so k ≤ wave.
    """
    eigenvalues, vectors = np.linalg.eigh(accepted.conj())
    seen = eigenvalues > _UNSEEN * eigenvalues[-1]
    return vectors[:, seen] / np.sqrt(eigenvalues[seen])
