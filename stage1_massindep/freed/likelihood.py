"""The likelihood of a cell whose decay amplitudes are sparse.

Its points are whitened as all others. Whitening would make Ψ dense, so the sums over events are
taken for the factors T of the unnormalised Ψ, and are transformed afterwards.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.propagation import real_matrix
from argand.physics.sparse_amplitudes import SparseAmplitudes
from argand.stage1_massindep.freed.sparse_rows import (
    Rows,
    amplitude_products,
    products,
    square_rows,
    weighted_sum,
)
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.likelihood import Likelihood, Shapes, basis_jacobian, spans, split

SparseChunk = tuple[SparseAmplitudes, Floats]


@dataclass(frozen=True)
class SparseLikelihood(Likelihood):
    """The `blocks` are sparse chunks. Each sector has T = `bases` (wave, k) times its x."""

    blocks: Sequence[SparseChunk]  # type: ignore[assignment]
    sectors: Sequence[Sector] = field(kw_only=True)
    bases: Sequence[Complexes] = field(kw_only=True)

    @property
    def shapes(self) -> Shapes:
        return [(len(sector.waves), sector.rank) for sector in self.sectors]

    @cached_property
    def _jacobian(self) -> Floats:
        """∂as_real(T)/∂x."""
        return basis_jacobian(self.bases, self.ranks)

    @cached_property
    def _places(self) -> Ints:
        """For each wave: its first parameter, its sector's first column, and its rank."""
        places = np.zeros((3, sum(n for n, _ in self.shapes)), np.int32)
        column = 0
        for sector, span in zip(self.sectors, spans(self.shapes), strict=True):
            places[0, sector.waves] = np.arange(span.start, span.stop, 2 * sector.rank)
            places[1:, sector.waves] = [column], [sector.rank]
            column += sector.rank
        return places

    def side_by_side(self, parts: Sequence[Complexes]) -> Complexes:
        """The factors (wave, column) of Ψ, from each sector's columns in its whitened basis."""
        blocks = block_diag(*(basis @ part for basis, part in zip(self.bases, parts, strict=True)))
        factors = np.empty_like(blocks)
        factors[np.concatenate([sector.waves for sector in self.sectors])] = blocks
        return factors

    def _slopes(self, psi: SparseAmplitudes, sums: Complexes) -> Rows:
        """½ ∂I/∂as_real(T) of each event, given the `sums` (column, row, event) of T Ψ."""
        first, column, rank = self._places

        def entries(amplitudes: Complexes, waves: Ints) -> tuple[Floats, list[tuple[int, int]]]:
            pairs = [(i, r) for i, wave in enumerate(waves) for r in range(rank[wave])]
            slopes = np.empty((len(pairs), psi.shape[-1]), complex)
            for slope, (i, r) in zip(slopes, pairs, strict=True):
                slope[:] = (amplitudes[i].conj() * sums[column[waves[i]] + r]).sum(axis=0)
            offsets = [(i, 2 * r + part) for i, r in pairs for part in (0, 1)]
            return np.ascontiguousarray(slopes.T).view(float), offsets

        dense, offsets = entries(psi.dense, psi.dense_waves)
        dense_columns = np.array([first[psi.dense_waves[i]] + k for i, k in offsets], int)
        values, offsets = entries(psi.values, psi.waves[:, 0])
        slots, shifts = np.array(offsets, np.int32).T
        columns = np.ascontiguousarray(first[psi.waves].T[:, slots] + shifts)
        return Rows(len(self._jacobian), dense, dense_columns, values, columns)

    def _sparse_terms(
        self, x: Floats, chunks: Iterable[SparseChunk]
    ) -> Iterator[tuple[SparseAmplitudes, Floats, Floats, Rows]]:
        """For each chunk: Ψ, the weights, I with the floor, and ½ ∂I/∂as_real(T)."""
        factors = self.side_by_side(split(x, self.shapes))
        for psi, weights in chunks:
            if len(weights):
                sums = psi.combined(factors)
                total = (sums.real**2 + sums.imag**2).sum(axis=(0, 1)) + self.floor
                yield psi, weights, total, self._slopes(psi, sums)

    def dense(self, directions: Sequence[Complexes]) -> Likelihood:
        """The likelihood of y, where each sector's x is its orthonormal `directions` times y."""
        factors = self.side_by_side(directions)
        ends = np.cumsum([own.shape[1] for own in directions])[:-1]
        blocks = [(np.split(psi.combined(factors), ends), w) for psi, w in self.blocks]
        return Likelihood(blocks, self.ranks, self.floor)

    def terms(self, x: Floats) -> Iterator[tuple[Sequence[Complexes], Floats, Floats, list]]:
        """As those of any likelihood, for what needs the whitened Ψ of single events."""
        for psi, weights in self.blocks:
            whole = np.asarray(psi)
            pairs = zip(self.bases, self.sectors, strict=True)
            whitened = [np.tensordot(basis.T, whole[s.waves], 1) for basis, s in pairs]
            yield from Likelihood([(whitened, weights)], self.ranks, self.floor).terms(x)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        value = float(x @ x)
        pull = np.zeros(len(self._jacobian))
        for _, weights, total, slopes in self._sparse_terms(x, self.blocks):
            if not total.min() > 0:
                return np.inf, 2 * x
            value -= float(weights @ np.log(total))
            pull += weighted_sum(slopes, weights / total)
        return value, 2 * (x - pull @ self._jacobian)

    def hessian(self, x: Floats) -> Floats:
        hessian = np.zeros((len(x), len(x)))
        pulled = np.zeros((self._places.shape[1],) * 2, complex)
        for psi, weights, total, slopes in self._sparse_terms(x, self.blocks):
            hessian += products(slopes, slopes, 4 * weights / total**2)
            pulled += amplitude_products(psi, weights / total)
        for sector, span in zip(self.sectors, spans(self.shapes), strict=True):
            own = pulled[np.ix_(sector.waves, sector.waves)].conj()
            hessian[span, span] -= 2 * real_matrix(np.kron(own, np.eye(sector.rank)))
        return 2 * np.eye(len(x)) + self._jacobian.T @ hessian @ self._jacobian

    def accepted_sums(
        self, x: Floats, chunks: Iterable[SparseChunk], common_weight: float | None
    ) -> tuple[Floats, Floats, Floats]:
        """The sums over accepted events of `covariance._accepted_sums`."""
        size = len(x)
        scatter, mixed = np.zeros((size, size)), np.zeros((size, self._places.shape[1] + 1))
        total_slopes = np.zeros(size)
        for psi, weights, total, slopes in self._sparse_terms(x, chunks):
            shifts = 2 * weights * (1 - self.floor / total) if self.floor else 2 * weights
            scatter += products(slopes, slopes, shifts**2)
            mixed += products(slopes, square_rows(psi), shifts * (common_weight or weights))
            total_slopes += weighted_sum(slopes, shifts)
        return scatter, mixed, total_slopes
