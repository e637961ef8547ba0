"""Monte Carlo integrals of one cell, and the basis in which the accepted one is the unit matrix."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import get_blas_funcs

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


def of_sector(psi: Complexes, sector: Sector) -> Complexes:
    """The Ψ of a sector's waves. They are not copied if they follow each other."""
    first = sector.waves[0]
    if (sector.waves == np.arange(first, first + len(sector.waves))).all():
        return psi[first : first + len(sector.waves)]
    return psi[sector.waves]


def _upper_products(psi: Complexes, factor: float) -> Complexes:
    """The upper triangle of the sums of Ψ_a* Ψ_b times the factor, and zeros below it."""
    herk = get_blas_funcs("herk", dtype=np.result_type(psi, np.complex64))
    return herk(factor, psi.reshape(len(psi), -1).T, trans=2)


def weighted_products(psi: Complexes, weights: Floats) -> Complexes:
    """The sums Σ_event Σ_row w Ψ_a Ψ_b*, shape (wave, wave). Weights may have either sign.

    They have the precision of Ψ.
    """
    upper = np.zeros((len(psi), len(psi)), complex)
    if len(weights) and np.ptp(weights) == 0:
        upper += _upper_products(psi, weights[0])
    else:
        for sign in (1, -1):
            chosen = sign * weights > 0
            if chosen.any():
                part = psi if chosen.all() else psi.compress(chosen, axis=-1)
                roots = np.sqrt(sign * weights[chosen]).astype(psi.real.dtype)
                upper += _upper_products(part * roots, sign)
    return upper.conj() + upper.T - np.diag(np.diag(upper))


def whiten(accepted: Complexes) -> Complexes:
    """The W (wave, k) such that T = W x expects |x|² accepted events, given N_ab = ⟨Ψ_a Ψ_b*⟩.

    Combinations of waves that the accepted Monte Carlo never sees are left out, so k ≤ wave.
    """
    eigenvalues, vectors = np.linalg.eigh(accepted.conj())
    seen = eigenvalues > _UNSEEN * eigenvalues[-1]
    return vectors[:, seen] / np.sqrt(eigenvalues[seen])
