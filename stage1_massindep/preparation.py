"""From the decay amplitudes of a cell's events to its whitened likelihood."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.clusters import pair_products
from argand.jit import vector_kernel
from argand.physics.sparse_amplitudes import SparseAmplitudes
from argand.stage1_massindep.freed.likelihood import SparseLikelihood
from argand.stage1_massindep.freed.sparse_rows import amplitude_products, square_rows
from argand.stage1_massindep.freed.sparse_rows import products as row_products
from argand.stage1_massindep.freed.steps import CellSteps
from argand.stage1_massindep.integrals import (
    Chunk,
    Sector,
    is_real,
    of_sector,
    weighted_products,
    whiten,
)
from argand.stage1_massindep.likelihood import Likelihood, combined, join, outer_sum, split

_BLOCK = 1024  # events
_SMALLEST_CUSHION = 0.05  # of the sum of the weights


class EventNumbers(NamedTuple):
    """For each row of a sample, the number of its event; None if every row is an event.

    The numbers must not fall, so the rows of an event follow each other.
    """

    data: Ints | None = None
    accepted: Ints | None = None
    generated: Ints | None = None


@dataclass(frozen=True)
class Cell:
    """The waves that are active in a cell, and its events. Each sample can be read many times.

    `moments` (moment, wave, wave) gives those of the reaction as Re Σ_ab C_ab ρ_ab. If it
    `has_unit_amplitudes`, they are those of its own Ψ, whose mean square is exactly 1. If it has
    `steps`, its Ψ are `SparseAmplitudes`. `sums` are those of `integrate`, if they are known.
    """

    waves: Sequence[str]
    sectors: Sequence[Sector]
    data: Callable[[], Iterable[Chunk]]
    accepted: Callable[[], Iterable[Chunk]]
    generated: Callable[[], Iterable[Chunk]]
    moments: Complexes | None = field(default=None, kw_only=True)
    has_unit_amplitudes: bool = field(default=True, kw_only=True)
    steps: CellSteps | None = field(default=None, kw_only=True)
    event_numbers: EventNumbers = field(default=EventNumbers(), kw_only=True)
    sums: "tuple[Sums, Sums] | None" = field(default=None, kw_only=True)


class Unfittable(Exception):
    """A cell that has no likelihood. The arguments are its status and the reason."""


@dataclass(frozen=True)
class Sums:
    """Over a Monte Carlo sample: Σ w Ψ_a Ψ_b* within each sector, Σ w, and Σ w² u uᵀ.

    u is (1, |Ψ_a|² of each wave). `common_weight` is that of all events, if they have but one.
    """

    products: Complexes
    weight: float
    squares: Floats
    common_weight: float | None


@vector_kernel
def _add_squares(psi: Complexes, out: Floats) -> None:
    """Add Σ_row |Ψ|² to `out` (wave, event)."""
    waves, rows, events = psi.shape
    for k in range(waves):
        for row in range(rows):
            for e in range(events):
                out[k, e] += psi[k, row, e].real ** 2 + psi[k, row, e].imag ** 2


def squared_amplitudes(psi: Complexes) -> Floats:
    """The u of `Sums`, shape (event, 1 + wave)."""
    psi = np.ascontiguousarray(psi, complex)
    squares = np.zeros((1 + len(psi), psi.shape[-1]))
    squares[0] = 1
    _add_squares(psi, squares[1:])
    return squares.T


def _add_up(chunks: Iterable[Chunk], cell: Cell, *, squares: bool) -> Sums:
    """The `Sums` of one Monte Carlo sample. Its squares stay zero unless they are asked for."""
    size = len(cell.waves)
    weight = 0.0
    products = np.zeros((size, size), complex)
    second = np.zeros((size + 1, size + 1))
    extremes: set[float] = set()
    blocks = [np.ix_(sector.waves, sector.waves) for sector in cell.sectors]
    for psi, weights in chunks:
        weight += weights.sum()
        if len(weights):
            extremes |= {weights.min(), weights.max()}
        if isinstance(psi, SparseAmplitudes):
            whole = amplitude_products(psi, weights)
            for block in blocks:
                products[block] += whole[block]
            if squares:
                rows = square_rows(psi)
                second += row_products(rows, rows, weights**2)
            continue
        for sector, block in zip(cell.sectors, blocks, strict=True):
            products[block] += weighted_products(of_sector(psi, sector), weights)
        if squares:
            second += outer_sum(squared_amplitudes(psi), weights**2)
    common_weight = extremes.pop() if len(extremes) == 1 else None
    return Sums(products, weight, second, common_weight)


@dataclass(frozen=True)
class Prepared:
    """A cell, ready to be fitted.

    Attributes
    ----------
    whitening : W of each sector, with T = W x.
    normalisation : the mean |Ψ|² of each wave over the generated events.
    accepted : the sums over the accepted events; `generated` alike.
    """

    cell: Cell
    whitening: Sequence[Complexes]
    normalisation: Floats
    accepted: Sums
    generated: Sums

    def integral(self, sums: Sums) -> Complexes:
        """The integral matrix (wave, wave) of the normalised Ψ, per generated event."""
        return (
            sums.products
            / self.generated.weight
            / np.sqrt(np.outer(self.normalisation, self.normalisation))
        )

    @cached_property
    def bases(self) -> list[Complexes]:
        """For each sector, the matrix from x to the factors of the unnormalised Ψ."""
        pairs = zip(self.cell.sectors, self.whitening, strict=True)
        return [w / np.sqrt(self.normalisation[s.waves])[:, None] for s, w in pairs]

    def whitened(self, psi: Complexes) -> list[Complexes]:
        """Each sector's Ψ (k, row, event), normalised and in the basis that x multiplies."""
        whole = np.asarray(psi)
        pairs = zip(self.cell.sectors, self.bases, strict=True)
        return [np.ascontiguousarray(combined(basis, of_sector(whole, s))) for s, basis in pairs]

    def amplitudes(self, x: Floats) -> list[Complexes]:
        """T of each sector at the point x."""
        shapes = [(len(s.waves), s.rank) for s in self.cell.sectors]
        return [w @ part for w, part in zip(self.whitening, split(x, shapes), strict=True)]

    def point(self, amplitudes: Sequence[Complexes]) -> Floats:
        """The inverse of `amplitudes`."""
        return join(
            [np.linalg.solve(*pair) for pair in zip(self.whitening, amplitudes, strict=True)]
        )

    @cached_property
    def real_sectors(self) -> list[int]:
        """The numbers of the sectors whose Ψ are real, so that the data cannot tell ρ from ρ*."""
        integral = self.integral(self.accepted)
        blocks = [integral[np.ix_(sector.waves, sector.waves)] for sector in self.cell.sectors]
        return [i for i, block in enumerate(blocks) if len(block) > 1 and is_real(block)]

    def mirrors(self, x: Floats) -> list[Floats]:
        """The points that the data cannot tell from x: it with one sector of real Ψ conjugated."""
        parts = self.amplitudes(x)
        points = []
        for i in self.real_sectors:
            mirrored = list(parts)
            mirrored[i] = parts[i].conj()
            points.append(self.point(mirrored))
        return points

    def _blocks(self, chunks: Iterable[Chunk], scale: float = 1.0) -> list[tuple[Any, Floats]]:
        if self.cell.steps:
            return [(psi, scale * weights) for psi, weights in chunks]
        return [(self.whitened(psi), scale * weights) for psi, weights in in_blocks(chunks)]

    def likelihood(self) -> Likelihood:
        """The likelihood of the data, with no cushion."""
        sectors = self.cell.sectors
        blocks, ranks = self._blocks(self.cell.data()), [sector.rank for sector in sectors]
        likelihood = Likelihood(blocks, ranks)
        if self.cell.steps:
            likelihood = SparseLikelihood(blocks, ranks, sectors=sectors, bases=self.bases)
        if not likelihood.blocks or not likelihood.weights.sum() > 0:
            raise Unfittable(
                "too_few_events", "The weights of the data sum to zero or less. Widen the bins."
            )
        return likelihood

    def cushioned(self, likelihood: Likelihood) -> Likelihood:
        """A likelihood that negative weights cannot drive to minus infinity.

        A constant is added to the intensity, and the accepted Monte Carlo joins the data with the
        weights that this constant predicts. The expected minimum stays where it was.
        """
        events = cushion_events(likelihood.weights)
        more = self._blocks(self.cell.accepted(), events / self.accepted.weight)
        floor = events * self.generated.weight / self.accepted.weight
        return replace(likelihood, blocks=[*likelihood.blocks, *more], floor=floor)


def cushion_events(weights: Floats) -> float:
    """The size of a cushion: twice the subtracted events, about where the errors are smallest."""
    subtracted = -weights[weights < 0].sum()
    return float(max(2 * subtracted, _SMALLEST_CUSHION * weights.sum()))


def in_blocks(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The same events in blocks that suit the cache."""
    for psi, weights in chunks:
        for at in range(0, len(weights), _BLOCK):
            yield psi[..., at : at + _BLOCK], weights[at : at + _BLOCK]


def integrate(cell: Cell, *, squares: bool = False) -> tuple[Sums, Sums]:
    """The sums over the accepted and the generated events. Their errors need the `squares`."""
    if cell.sums:
        return cell.sums
    accepted = _add_up(cell.accepted(), cell, squares=False)
    generated = _add_up(cell.generated(), cell, squares=squares)
    if squares and cell.event_numbers.generated is not None:
        rows = (weights[:, None] * squared_amplitudes(psi) for psi, weights in cell.generated())
        pairs = pair_products(rows, cell.event_numbers.generated, len(generated.squares))
        generated = replace(generated, squares=generated.squares + pairs, common_weight=None)
    return accepted, generated


def prepare(cell: Cell, sums: tuple[Sums, Sums] | None = None) -> Prepared:
    """Whiten the cell, with the `sums` of `integrate` if they are known."""
    accepted, generated = sums or integrate(cell)
    if not (generated.weight > 0 and accepted.weight > 0):
        raise Unfittable("no_monte_carlo", "The weights of the Monte Carlo sum to zero or less.")
    normalisation = np.diag(generated.products).real / generated.weight
    if not (normalisation > 0).all():
        wave = cell.waves[int(np.argmin(normalisation > 0))]
        raise Unfittable("degenerate", f'"{wave}" vanishes here. Set a threshold.')
    prepared = Prepared(cell, [], normalisation, accepted, generated)
    integral = prepared.integral(accepted)
    whitening = [whiten(integral[np.ix_(s.waves, s.waves)]) for s in cell.sectors]
    for sector, w in zip(cell.sectors, whitening, strict=True):
        if w.shape[1] < len(w):
            # Name the waves that have a large part in the combinations that are not seen.
            unseen = 1 - np.diag(w @ np.linalg.pinv(w)).real
            names = ", ".join(
                f'"{cell.waves[i]}"' for i in sector.waves[unseen > unseen.max() / 10]
            )
            raise Unfittable(
                "degenerate", f"The Monte Carlo cannot tell {names} apart. Set a threshold."
            )
    return replace(prepared, whitening=whitening)
