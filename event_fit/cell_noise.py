"""How the events of one cell scatter the gradient of a refit: its data, and its Monte Carlo.

Each event shifts the gradient, and the inverse Hessian turns that into a shift of the result, as in
stage 1 (Langenbruch, arXiv:1911.01303). The cell's own parameters follow each shift, so what is
left acts on the model's parameters alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from argand.arrays import Complexes, Floats, Hashes
from argand.event_fit.cell_likelihood import CellLikelihood
from argand.event_fit.cell_source import NormalisedSource
from argand.event_fit.cell_waves import Block
from argand.event_fit.mass_mesh import NODES
from argand.fitting.clusters import sum_blocks_by_event
from argand.stage1_massindep.likelihood import outer_sum, split
from argand.stage1_massindep.preparation import squared_amplitudes

_ROUNDING = 1e-9  # by which an eigenvalue of a correlation matrix may lie below zero


@dataclass(frozen=True)
class FittedCell:
    """A cell at the minimum.

    Attributes
    ----------
    model, slopes : the model's T in the cell and its derivatives, as `CellLikelihood` takes them.
    response : (model's parameter, y), the mixed Hessian times the inverse of the cell's own.
    """

    likelihood: CellLikelihood
    model: Complexes
    slopes: Complexes
    y: Floats
    response: Floats

    @cached_property
    def parts(self) -> list[Complexes]:
        return self.likelihood.amplitudes(self.model, self.y)

    @cached_property
    def _jacobians(self) -> Floats:
        return self.likelihood.jacobians(self.slopes)

    def without_data(self) -> "FittedCell":
        """The cell with none of its events, for a task that reads the Monte Carlo itself."""
        return replace(self, likelihood=replace(self.likelihood, data=[], cushion=[]))

    def scores(self, block: Block) -> tuple[Floats, Floats, Floats]:
        """`CellLikelihood.scores`, by the model's parameters alone while y follows them."""
        scores, intensity, half_slopes = self.likelihood.scores(
            self.parts, self._jacobians, self.y, block
        )
        shared = len(self.response)
        return scores[:, :shared] - scores[:, shared:] @ self.response.T, intensity, half_slopes

    def by_wave(self, block: Block, half_slopes: Floats) -> Floats:
        """∂I/∂ ln |Ψ|² (event, modelled wave), from the last result of `scores`."""
        sectors = self.likelihood.sectors
        slopes = split(half_slopes, [(sector.size, sector.rank) for sector in sectors])
        columns = []
        for sector, slope, part in zip(sectors, slopes, self.parts, strict=True):
            products = (slope.conj() * part[block.segment]).real[:, : sector.nodes]
            shape = len(products), len(sector.modelled), NODES * sector.rank
            columns.append(products.reshape(shape).sum(axis=-1))
        return np.hstack(columns)


def data_scatter(
    cell: FittedCell, ids: list[Hashes], repeated: Hashes
) -> tuple[Floats, Floats, Hashes]:
    """Σ g gᵀ of the shifts g of the gradient, over the rows that are an event by themselves.

    The shifts (row, parameter) and the ids of the other rows follow. Those are the rows whose
    `ids`, of each block, are among the `repeated` ones.
    """
    size = len(cell.response)
    scatter = np.zeros((size, size))
    shifts = [np.empty((0, size))]
    their_ids = [np.empty(0, np.uint64)]
    for block, own_ids in zip(cell.likelihood.data, ids, strict=True):
        scores, _, _ = cell.scores(block)
        weights = block.weights / cell.likelihood.unit
        shares_event = np.isin(own_ids, repeated)
        scatter += outer_sum(scores, np.where(shares_event, 0, weights**2))
        shifts.append((weights[:, None] * scores)[shares_event])
        their_ids.append(own_ids[shares_event])
    return scatter, np.concatenate(shifts), np.concatenate(their_ids)


def _moment_shifts(
    normalised: NormalisedSource, sample: int, mass: Floats, squares: Floats
) -> Floats:
    """What generated events of weight 1 take off the λ of `flattening`, shape (event, 1 + wave, j).

    `squares` is (1, |Ψ|² of each modelled wave), with their factors.
    """
    span = normalised.span
    excess = squares.copy()
    excess[:, 1:] = normalised.pooling[sample] * (squares[:, 1:] - 1)
    return excess[:, :, None] * (span.polynomials(mass) / span.norms)[:, None]


def _generated_squares(normalised: NormalisedSource, sample: int) -> tuple[Floats, float | None]:
    """Σ u uᵀ of the `_moment_shifts` u of a sample's generated events, and any common weight."""
    span = normalised.span
    source = normalised.source
    extremes: set[float] = set()

    def shifts() -> Iterator[Floats]:
        for mass, weights, squares in source.generated(sample):
            extremes.update((weights.min(), weights.max()))
            squares[:, 1:] *= span.factors(mass, normalised.of_waves).T
            flat = weights * span.factors(mass, normalised.of_samples[sample])
            own = _moment_shifts(normalised, sample, mass, squares)
            yield flat[:, None] * own.reshape(len(mass), -1)

    numbers = source.events.event_numbers(source.events.samples[sample]).generated
    total = sum(rows.T @ rows for rows in sum_blocks_by_event(shifts(), numbers))
    is_common = len(extremes) == 1 and numbers is None
    return np.asarray(total), extremes.pop() if is_common else None


def monte_carlo_scatter(cell: FittedCell, normalised: NormalisedSource, *, subset: bool) -> Floats:
    """The covariance that the Monte Carlo gives to the gradient, and in a last row to the yield.

    An accepted event adds to the expected events, and a generated one moves the factors of
    `flattening`. If the accepted events are a `subset`, these partly cancel. Where the generated
    weights vary, an accepted event is taken to have kept its own.
    """
    source = normalised.source
    span = normalised.span
    size = len(cell.response) + 1
    moments = 1 + len(source.modelled), span.degree + 1
    shares, _ = cell.likelihood.luminosities(cell.y)
    samples = np.flatnonzero(normalised.present).tolist()
    generated = {sample: _generated_squares(normalised, sample) for sample in samples}
    responses = np.zeros((len(shares), size, *moments))  # of the gradient to each λ
    mixed = np.zeros((len(shares), size, moments[0] * moments[1]))  # Σ_accepted g uᵀ

    def accepted(sample: int) -> Iterator[Floats]:
        """Chunks of each row's shift g of the gradient, and its u. Adds to the `responses`."""
        _, common_weight = generated[sample]
        for mass, blocks in normalised.chunks(sample, "accepted"):
            rows = np.zeros((len(mass), size + mixed.shape[-1]))
            for block in blocks:
                own_mass = mass[block.rows]
                scores, intensity, half_slopes = cell.scores(block)
                scores = np.column_stack([scores, np.ones(len(scores))])
                scores *= (shares[sample] / cell.likelihood.unit * block.weights)[:, None]
                changes = np.column_stack([intensity, cell.by_wave(block, half_slopes)])
                by_moment = changes[:, :, None] * span.polynomials(own_mass)[:, None]
                responses[sample] += np.tensordot(scores, by_moment, (0, 0))

                squares = squared_amplitudes(block.psi[source.modelled])
                shifts = _moment_shifts(normalised, sample, own_mass, squares)
                weights = block.weights
                if common_weight:
                    weights = common_weight * span.factors(own_mass, normalised.of_samples[sample])
                rows[block.rows, :size] = scores * intensity[:, None]
                rows[block.rows, size:] = weights[:, None] * shifts.reshape(len(shifts), -1)
            if common_weight:  # an event was generated once, however many rows it has
                mixed[sample] += rows[:, :size].T @ rows[:, size:]
            yield rows

    scatter = np.zeros((size, size))
    for sample in samples:
        numbers = source.events.event_numbers(source.events.samples[sample]).accepted
        for rows in sum_blocks_by_event(accepted(sample), numbers):
            scatter += rows[:, :size].T @ rows[:, :size]
            if not generated[sample][1]:
                mixed[sample] += rows[:, :size].T @ rows[:, size:]
    source.events.release()

    responses[:, :, 1:] = responses[:, :, 1:].sum(axis=0)  # the samples share the waves' factors
    cross = np.zeros((size, size))
    for sample in samples:
        response = responses[sample].reshape(size, -1)
        scatter += response @ generated[sample][0] @ response.T
        cross -= mixed[sample] @ response.T
    # A true subset gives a sum of squares. Anything else shows that the samples are separate.
    joint = scatter + cross + cross.T
    sizes = np.sqrt(np.where(np.diag(scatter) > 0, np.diag(scatter), 1))
    if subset and np.linalg.eigvalsh(joint / np.outer(sizes, sizes))[0] > -_ROUNDING:
        return joint
    return scatter
