"""Several samples in one cell that share their amplitudes, each with its own Monte Carlo.

Sample s expects L_s times the events that its own acceptance gives, where the luminosities L sum
to 1. So ρ counts the corrected events of all samples together.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import null_space

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.clusters import sum_blocks_by_event
from argand.stage1_massindep.integrals import Chunk
from argand.stage1_massindep.likelihood import join
from argand.stage1_massindep.preparation import (
    Cell,
    EventNumbers,
    Prepared,
    Sums,
    Unfittable,
    integrate,
    prepare,
)


def _chain(samples: Sequence[Callable[[], Iterable[Chunk]]], scales: Floats) -> Iterator[Chunk]:
    """The chunks of all samples with their weights scaled. A sample of scale 0 is left out."""
    for sample, scale in zip(samples, scales, strict=True):
        if scale:
            for psi, weights in sample():
                yield psi, scale * weights


def _chain_numbers(samples: Sequence[Ints | None], scales: Floats) -> Ints | None:
    """The event numbers of the rows that `_chain` gives. Samples share no events."""
    chained = []
    first = 0
    for numbers, scale in zip(samples, scales, strict=True):
        if numbers is None:
            return None
        if scale:
            chained.append(first + numbers)
            first += numbers.max(initial=-1) + 1
    return np.concatenate(chained)


def _total(sums: Sequence[Sums], scales: Floats) -> Sums:
    """The sums over all samples together, with their weights scaled."""
    products = np.tensordot(scales, [x.products for x in sums], 1)
    weight = np.tensordot(scales, [x.weight for x in sums], 1)
    squares = np.tensordot(scales**2, [x.squares for x in sums], 1)
    return Sums(products, float(weight), squares, None)


@dataclass(frozen=True)
class Samples:
    """The samples of one cell. `squares` asks for the sums that the Monte Carlo's errors need.

    Where one of the `cells` has event numbers, all must have them.
    """

    cells: Sequence[Cell]
    squares: bool = False

    @cached_property
    def sums(self) -> list[tuple[Sums, Sums]]:
        """For each sample, the sums over its accepted and over its generated events."""
        return [integrate(cell, squares=self.squares) for cell in self.cells]

    @cached_property
    def counts(self) -> Floats:
        """Σw and Σw² over the events of each sample's data, shape (2, sample)."""
        counts = np.zeros((2, len(self.cells)))
        for i, cell in enumerate(self.cells):
            rows = (weights for _, weights in cell.data())
            for weights in sum_blocks_by_event(rows, cell.event_numbers.data):
                counts[:, i] += weights.sum(), weights @ weights
        return counts

    @cached_property
    def _generated(self) -> Floats:
        """The generated weight of each sample. It is infinite for none, as it is divided by."""
        accepted = np.array([sums.weight for sums, _ in self.sums])
        generated = np.array([sums.weight for _, sums in self.sums])
        has_data = self.counts[1] > 0
        if (has_data & (np.minimum(accepted, generated) <= 0)).any():
            raise Unfittable("no_monte_carlo", "A sample has data here, but no Monte Carlo.")
        return np.where(generated > 0, generated, np.inf)

    def scales(self, luminosities: Floats) -> Floats:
        """The factors on each sample's Monte Carlo weights that make one sample of them all."""
        if len(self.cells) == 1:
            return np.ones(1)
        return luminosities * sum(g.weight for _, g in self.sums) / self._generated

    def prepared(self, luminosities: Floats) -> Prepared:
        """All samples as one cell that is ready to be fitted, at these luminosities."""
        if len(self.cells) == 1:
            return prepare(self.cells[0], self.sums[0])
        scales = self.scales(luminosities)
        numbers = [cell.event_numbers for cell in self.cells]
        cell = replace(
            self.cells[0],
            data=partial(_chain, [c.data for c in self.cells], np.ones(len(scales))),
            accepted=partial(_chain, [c.accepted for c in self.cells], scales),
            generated=partial(_chain, [c.generated for c in self.cells], scales),
            event_numbers=EventNumbers(
                _chain_numbers([x.data for x in numbers], np.ones(len(scales))),
                _chain_numbers([x.accepted for x in numbers], scales),
                _chain_numbers([x.generated for x in numbers], scales),
            ),
        )
        accepted, generated = zip(*self.sums, strict=True)
        return prepare(cell, (_total(accepted, scales), _total(generated, scales)))

    def _slopes(self, prepared: Prepared, x: Floats) -> Floats:
        """Half the gradient (sample, parameter) of each sample's yield at luminosity 1."""
        parts = prepared.amplitudes(x)
        rows = []
        for (accepted, _), generated in zip(self.sums, self._generated, strict=True):
            integral = prepared.integral(accepted).conj() * (prepared.generated.weight / generated)
            blocks: list[Complexes] = [
                integral[np.ix_(s.waves, s.waves)] for s in prepared.cell.sectors
            ]
            sectors = zip(prepared.whitening, blocks, parts, strict=True)
            rows.append(join([w.conj().T @ block @ part for w, block, part in sectors]))
        return np.array(rows)

    def luminosities(self, prepared: Prepared | None = None, x: Floats | None = None) -> Floats:
        """The luminosities at which x, or else plain phase space, explains each sample's size."""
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
        mixed = 2 * self._slopes(prepared, x)[on]  # ∂²NLL/∂L∂x
        counts, squares = self.counts[:, on]
        free = null_space(np.ones((1, on.sum())))  # the changes of L that keep their sum
        response = mixed @ inverse_hessian
        information = free.T @ (np.diag(counts / luminosities[on] ** 2) - response @ mixed.T) @ free
        shifts = free.T @ response
        return shifts.T @ np.linalg.solve(information, shifts) * (squares.sum() / counts.sum())
