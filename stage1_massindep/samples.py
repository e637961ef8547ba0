"""Several samples in one cell that share their amplitudes, each with its own Monte Carlo.

Sample s expects L_s times the events that its own acceptance gives, where the luminosities L sum
to 1. So ρ counts the corrected events of all samples together.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import null_space

from argand.arrays import Complexes, Floats
from argand.stage1_massindep.integrals import Chunk
from argand.stage1_massindep.likelihood import join
from argand.stage1_massindep.preparation import Cell, Prepared, Sums, Unfittable, integrate, prepare


def _chain(samples: Sequence[Callable[[], Iterable[Chunk]]], scales: Floats) -> Iterator[Chunk]:
    for sample, scale in zip(samples, scales, strict=True):
        yield from ((psi, scale * weights) for psi, weights in (sample() if scale else []))


def _total(sums: Sequence[Sums], scales: Floats) -> Sums:
    products, weight, squares = (
        np.tensordot(scales**power, [getattr(x, name) for x in sums], 1)
        for name, power in (("products", 1), ("weight", 1), ("squares", 2))
    )
    return Sums(products, float(weight), squares, None)


@dataclass(frozen=True)
class Samples:
    """`squares` asks for the sums that the Monte Carlo's errors need."""

    cells: Sequence[Cell]
    squares: bool = False

    @cached_property
    def sums(self) -> list[tuple[Sums, Sums]]:
        return [integrate(cell, squares=self.squares) for cell in self.cells]

    @cached_property
    def counts(self) -> Floats:
        """Σw and Σw² of each sample's data, shape (2, sample)."""
        rows: Any = ([(0, 0), *((w.sum(), w @ w) for _, w in cell.data())] for cell in self.cells)
        return np.array([np.sum(row, axis=0) for row in rows], float).T

    @cached_property
    def _generated(self) -> Floats:
        weights = np.array(
            [(accepted.weight, generated.weight) for accepted, generated in self.sums]
        )
        if ((self.counts[1] > 0) & (weights.min(axis=1) <= 0)).any():
            raise Unfittable("no_monte_carlo", "A sample has data here, but no Monte Carlo.")
        return np.where(weights[:, 1] > 0, weights[:, 1], np.inf)

    def scales(self, luminosities: Floats) -> Floats:
        """The factors on each sample's Monte Carlo weights that make one sample of them all."""
        if len(self.cells) == 1:
            return np.ones(1)
        return luminosities * sum(g.weight for _, g in self.sums) / self._generated

    def prepared(self, luminosities: Floats) -> Prepared:
        if len(self.cells) == 1:
            return prepare(self.cells[0], self.sums[0])
        scales = self.scales(luminosities)
        cell = replace(
            self.cells[0],
            data=partial(_chain, [c.data for c in self.cells], np.ones(len(scales))),
            accepted=partial(_chain, [c.accepted for c in self.cells], scales),
            generated=partial(_chain, [c.generated for c in self.cells], scales),
        )
        accepted, generated = zip(*self.sums, strict=True)
        return prepare(cell, (_total(accepted, scales), _total(generated, scales)))

    def _slopes(self, prepared: Prepared, x: Floats) -> Floats:
        """Half the gradient (sample, parameter) of each sample's yield at luminosity 1."""
        rows, parts = [], prepared.amplitudes(x)
        for (accepted, _), generated in zip(self.sums, self._generated, strict=True):
            integral = prepared.integral(accepted).conj() * (prepared.generated.weight / generated)
            blocks: list[Complexes] = [
                integral[np.ix_(s.waves, s.waves)] for s in prepared.cell.sectors
            ]
            rows.append(
                join(
                    [
                        w.conj().T @ n @ t
                        for w, n, t in zip(prepared.whitening, blocks, parts, strict=True)
                    ]
                )
            )
        return np.array(rows)

    def luminosities(self, prepared: Prepared | None = None, x: Floats | None = None) -> Floats:
        """Those at which the point x, or else plain phase space, explains each sample's size."""
        if len(self.cells) == 1:
            return np.ones(1)
        yields = np.array([accepted.weight for accepted, _ in self.sums]) / self._generated
        if prepared is not None and x is not None:
            yields = self._slopes(prepared, x) @ x
        ratios = np.maximum(self.counts[0], 0) / np.where(yields > 0, yields, np.inf)
        if not ratios.any():
            raise Unfittable("too_few_events", "The data sum to zero or less. Widen the bins.")
        return ratios / ratios.sum()

    def luminosity_covariance(
        self, prepared: Prepared, x: Floats, inverse_hessian: Floats, luminosities: Floats
    ) -> Floats:
        """What fitted luminosities add to the covariance of x: the rest of a block inverse."""
        on = luminosities > 0
        mixed, (counts, squares) = 2 * self._slopes(prepared, x)[on], self.counts[:, on]
        free, response = null_space(np.ones((1, on.sum()))), mixed @ inverse_hessian
        information = free.T @ (np.diag(counts / luminosities[on] ** 2) - response @ mixed.T) @ free
        shifts = free.T @ response
        return shifts.T @ np.linalg.solve(information, shifts) * (squares.sum() / counts.sum())
