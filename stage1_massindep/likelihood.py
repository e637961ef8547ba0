"""The extended likelihood of one cell in float64, in whitened amplitudes x.

    NLL = |x|² − Σ_event w ln I,   I = Σ_sector Σ_row Σ_rank |Σ_k x[k, rank] Ψ[k, row, event]|²

A point is one real vector: `as_real` of each sector's x (k, rank) in turn.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.blas import dsyrk

from argand.arrays import Complexes, Floats
from argand.fitting.propagation import as_complex, as_real, physical_directions, real_matrix
from argand.stage1_massindep.integrals import weighted_products

Shapes = Sequence[tuple[int, int]]  # (waves, rank) of each sector
TYPICAL_CURVATURE = 4  # in whitened amplitudes, the Hessian's eigenvalues lie around this


def spans(shapes: Shapes) -> list[slice]:
    """Where each sector lies in a point."""
    ends = accumulate(2 * waves * rank for waves, rank in shapes)
    return [slice(start, stop) for start, stop in pairwise([0, *ends])]


def split(x: Floats, shapes: Shapes) -> list[Complexes]:
    """The complex matrix of each sector, for one point or for a stack of points."""
    return [
        as_complex(x[..., span], (*x.shape[:-1], *shape))
        for span, shape in zip(spans(shapes), shapes, strict=True)
    ]


def join(parts: Sequence[Complexes]) -> Floats:
    """The inverse of `split`, for one point."""
    return np.concatenate([as_real(part) for part in parts])


def intensity(parts: Sequence[Complexes], psi: Sequence[Complexes]) -> tuple[Floats, list]:
    """The intensity I (event,), and the summed amplitude (rank, row, event) of each sector."""
    sums = [np.tensordot(x.T, p, 1) for x, p in zip(parts, psi, strict=True)]
    return np.sum([(a.real**2 + a.imag**2).sum(axis=(0, 1)) for a in sums], axis=0), sums


def intensity_slopes(sums: Sequence[Complexes], psi: Sequence[Complexes]) -> Floats:
    """Half of ∂I/∂x for each event, shape (event, parameter)."""
    slopes = [
        np.einsum("kie,rie->ekr", p.conj(), a, order="C").reshape(p.shape[-1], -1)
        for a, p in zip(sums, psi, strict=True)
    ]
    return np.concatenate(slopes, axis=1).view(float)


def outer_sum(rows: Floats, weights: Floats) -> Floats:
    """The sum Σ_event w v vᵀ of rows v (event, parameter), for weights of either sign."""
    scaled = rows * np.sqrt(np.abs(weights))[:, None]
    upper = dsyrk(1.0, scaled.T)
    if (weights < 0).any():  # these rows were added with |w|, so take them off twice
        upper -= dsyrk(2.0, scaled[weights < 0].T)
    return upper + np.triu(upper, 1).T


@dataclass(frozen=True)
class Likelihood:
    """Blocks of events: the whitened Ψ (k, row, event) of each sector, and the weights.

    `floor` is a constant that is added to I.
    """

    blocks: Sequence[tuple[Sequence[Complexes], Floats]]
    ranks: Sequence[int]
    floor: float = 0.0

    @property
    def shapes(self) -> Shapes:
        """The (waves, rank) of each sector. No rank exceeds the number of waves."""
        sectors, _ = self.blocks[0]
        return [(len(p), min(r, len(p))) for p, r in zip(sectors, self.ranks, strict=True)]

    @property
    def weights(self) -> Floats:
        return np.concatenate([weights for _, weights in self.blocks])

    def terms(self, x: Floats) -> Iterator[tuple[Sequence[Complexes], Floats, Floats, list]]:
        """For each block: Ψ, the weights, I with the floor, and each sector's summed amplitude."""
        parts = split(x, self.shapes)
        for psi, weights in self.blocks:
            total, sums = intensity(parts, psi)
            yield psi, weights, total + self.floor, sums

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The NLL and its gradient."""
        value = float(x @ x)
        gradient = 2 * x
        for psi, weights, total, sums in self.terms(x):
            if not total.min() > 0:
                return np.inf, gradient
            value -= float(weights @ np.log(total))
            pulls = [(a.conj() * (weights / total)).reshape(len(a), -1).T for a in sums]
            pairs = zip(psi, pulls, strict=True)
            gradient -= 2 * join([(p.reshape(len(p), -1) @ pull).conj() for p, pull in pairs])
        return value, gradient

    def hessian(self, x: Floats) -> Floats:
        """The exact second derivatives of the NLL, shape (parameter, parameter)."""
        hessian = 2 * np.eye(len(x))
        products = [np.zeros((n, n), complex) for n, _ in self.shapes]
        for psi, weights, total, sums in self.terms(x):
            hessian += outer_sum(intensity_slopes(sums, psi), 4 * weights / total**2)
            for product, p in zip(products, psi, strict=True):
                product += weighted_products(p, weights / total)
        for product, span, (_, rank) in zip(products, spans(self.shapes), self.shapes, strict=True):
            hessian[span, span] -= 2 * real_matrix(np.kron(product.conj(), np.eye(rank)))
        return hessian

    def directions(self, x: Floats) -> Floats:
        """An orthonormal basis that leaves out each sector's free phases and rotations."""
        return block_diag(*map(physical_directions, split(x, self.shapes)))
