"""The extended likelihood of one cell in float64, in whitened amplitudes x.

    NLL = |x|² − Σ_event w ln I,   I = Σ_sector Σ_row Σ_rank |Σ_k x[k, rank] Ψ[k, row, event]|²

A point is one real vector: `as_real` of each sector's x (k, rank) in turn.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg import block_diag

from argand.arrays import Complexes, Floats
from argand.fitting.propagation import as_complex, as_real, physical_directions, real_matrix
from argand.jit import vector_kernel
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


def basis_jacobian(bases: Sequence[Complexes], ranks: Sequence[int]) -> Floats:
    """∂as_real(T)/∂x, if each sector's T is its one of the `bases` times its x."""
    pairs = zip(bases, ranks, strict=True)
    return block_diag(*(real_matrix(np.kron(basis, np.eye(rank))) for basis, rank in pairs))


def join(parts: Sequence[Complexes]) -> Floats:
    """The inverse of `split`, for one point."""
    return np.concatenate([as_real(part) for part in parts])


def intensity(parts: Sequence[Complexes], psi: Sequence[Complexes]) -> tuple[Floats, list]:
    """The intensity I (event,), and the summed amplitude (rank, row, event) of each sector."""
    sums = [combined(x, p) for x, p in zip(parts, psi, strict=True)]
    return np.sum([(a.real**2 + a.imag**2).sum(axis=(0, 1)) for a in sums], axis=0), sums


def combined(factors: Complexes, psi: Complexes) -> Complexes:
    """Σ_wave factors[wave, k] Ψ[wave], shape (k, row, event). A slice of events is not copied."""
    return (factors.T @ psi.swapaxes(0, 1)).swapaxes(0, 1)


@vector_kernel
def _add_slopes(sums: Complexes, psi: Complexes, out: Floats) -> None:
    """Add Re and Im of Σ_row Ψ* times the `sums` to `out` (wave × rank × 2, event)."""
    ranks, rows, events = sums.shape
    for k in range(len(psi)):
        for r in range(ranks):
            re, im = out[2 * (k * ranks + r)], out[2 * (k * ranks + r) + 1]
            for row in range(rows):
                for e in range(events):
                    slope = psi[k, row, e].conjugate() * sums[r, row, e]
                    re[e] += slope.real
                    im[e] += slope.imag


def intensity_slopes(sums: Sequence[Complexes], psi: Sequence[Complexes]) -> Floats:
    """Half of ∂I/∂x for each event, shape (event, parameter). It is linear in the `sums`."""
    places = spans([(len(p), len(a)) for a, p in zip(sums, psi, strict=True)])
    slopes = np.zeros((places[-1].stop, psi[0].shape[-1]))
    for a, p, span in zip(sums, psi, places, strict=True):
        _add_slopes(
            np.ascontiguousarray(a, complex), np.ascontiguousarray(p, complex), slopes[span]
        )
    return slopes.T


def slope_products(sums: Sequence[Complexes], psi: Sequence[Complexes], weights: Floats) -> Floats:
    """The `outer_sum` of the `intensity_slopes`."""
    if weights.min(initial=0) < 0:
        return outer_sum(intensity_slopes(sums, psi), weights)
    slopes = intensity_slopes([a * np.sqrt(weights) for a in sums], psi)
    return slopes.T @ slopes


def outer_sum(rows: Floats, weights: Floats) -> Floats:
    """The sum Σ_event w v vᵀ of rows v (event, parameter), for weights of either sign."""
    if len(weights) and np.ptp(weights) == 0:
        return weights[0] * (rows.T @ rows)
    scaled = rows * np.sqrt(np.abs(weights))[:, None]
    total = scaled.T @ scaled
    if (weights < 0).any():  # these rows were added with |w|, so take them off twice
        negative = scaled[weights < 0]
        total -= 2 * (negative.T @ negative)
    return total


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

    def value(self, x: Floats) -> float:
        """The NLL alone, which spares the second pass over the events."""
        with np.errstate(divide="ignore"):
            return float(x @ x - sum(w @ np.log(total) for _, w, total, _ in self.terms(x)))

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
            hessian += slope_products(sums, psi, 4 * weights / total**2)
            for product, p in zip(products, psi, strict=True):
                product += weighted_products(p, weights / total)
        for product, span, (_, rank) in zip(products, spans(self.shapes), self.shapes, strict=True):
            hessian[span, span] -= 2 * real_matrix(np.kron(product.conj(), np.eye(rank)))
        return hessian

    def directions(self, x: Floats) -> Floats:
        """An orthonormal basis that leaves out each sector's free phases and rotations."""
        return block_diag(*map(physical_directions, split(x, self.shapes)))
