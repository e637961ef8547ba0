"""The extended likelihood of one cell's events, with the model taken at each event's own mass.

    NLL = Σ_sample [L ν − Σ_event w ln(L I)],   ν = Σ_accepted w I

L is a sample's share of the luminosity, and the accepted weights are per generated event. The cell
has parameters y of its own: `as_real` of each sector's whitened free amplitudes, and then the
logarithms of any shares that are fitted. Derivatives run over the model's parameters, and then y.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from argand.arrays import Bools, Complexes, Floats, Ints
from argand.event_fit.cell_waves import Block, MixedSector
from argand.event_fit.mass_mesh import NODES
from argand.fitting.propagation import real_matrix
from argand.stage1_massindep.integrals import weighted_products
from argand.stage1_massindep.likelihood import (
    Shapes,
    intensity,
    intensity_slopes,
    join,
    outer_sum,
    spans,
    split,
)


class CellExpansion(NamedTuple):
    """A cell's NLL with its derivatives, but for those that need the model's second ones.

    Attributes
    ----------
    scale : the part of the Hessian's diagonal that comes from the expected events.
    pull : ∂NLL/∂Re T + i ∂NLL/∂Im T of the model, shape (segment, wave, node, rank).
    expected, expected_slopes : the number of events, and its gradient.
    """

    value: float
    gradient: Floats
    hessian: Floats
    scale: Floats
    pull: Complexes
    expected: float
    expected_slopes: Floats


@dataclass(frozen=True)
class CellLikelihood:
    """One cell. Its NLL is divided by the `unit` of the weights.

    Attributes
    ----------
    tprime, segments : where the cell lies in the model's mesh.
    counts : (sample,), the sums of the data's weights.
    cushion : accepted events that join the data, and make up for the `floor` that is added to I.
    integrals : for each sector, Σ_accepted w Ψ Ψ†, shape (segment, sample, expanded wave, same).
    whitening : for each sector, the W with which its free waves have T = W y √unit.
    shares : (sample,), the L; those that are `fitted` only start there.
    """

    tprime: int
    segments: Ints
    sectors: Sequence[MixedSector]
    data: Sequence[Block]
    counts: Floats
    cushion: Sequence[Block]
    floor: float
    integrals: Sequence[Complexes]
    whitening: Sequence[Complexes]
    shares: Floats
    fitted: Bools
    unit: float = 1.0

    @cached_property
    def free_shapes(self) -> Shapes:
        """The (whitened waves, rank) of each sector's free amplitudes."""
        return [(w.shape[1], s.rank) for w, s in zip(self.whitening, self.sectors, strict=True)]

    @cached_property
    def amplitude_size(self) -> int:
        """How many of the y are amplitudes."""
        return spans(self.free_shapes)[-1].stop

    @cached_property
    def size(self) -> int:
        """The number of the y."""
        return self.amplitude_size + int(self.fitted.sum())

    @cached_property
    def _share_step(self) -> float:
        """The change of ln L for a unit of y, with which the curvature is about 1."""
        return 1 / np.sqrt(max(self.counts[self.fitted].sum() / self.unit, 1))

    def luminosities(self, y: Floats) -> tuple[Floats, Floats]:
        """The shares L (sample,), and ∂ ln L by the last of the y, shape (sample, fitted)."""
        if not self.fitted.any():
            return self.shares, np.zeros((len(self.shares), 0))
        shares = self.shares.copy()
        shares[self.fitted] *= np.exp(self._share_step * y[self.amplitude_size :])
        shares /= shares.sum()
        slopes = self._share_step * (np.eye(len(shares)) - shares)[:, self.fitted]
        return shares, slopes * self.fitted[:, None]

    def amplitudes(self, model: Complexes, y: Floats) -> list[Complexes]:
        """Each sector's T (segment, expanded wave, rank), from the `model` in these segments."""
        parts = []
        free = split(y, self.free_shapes)
        for sector, whitening, own in zip(self.sectors, self.whitening, free, strict=True):
            part = sector.at_nodes(model)
            part[:, sector.nodes :] = np.sqrt(self.unit) * whitening @ own
            parts.append(part)
        return parts

    @cached_property
    def _free_jacobian(self) -> Floats:
        """∂as_real(T)/∂y of all sectors, shape (y, real amplitude)."""
        blocks = []
        for sector, whitening in zip(self.sectors, self.whitening, strict=True):
            padded = np.pad(np.sqrt(self.unit) * whitening, ((sector.nodes, 0), (0, 0)))
            blocks.append(real_matrix(np.kron(padded, np.eye(sector.rank))).T)
        return np.pad(block_diag(*blocks), ((0, self.size - self.amplitude_size), (0, 0)))

    def jacobians(self, slopes: Complexes) -> Floats:
        """∂as_real(T), shape (segment, parameter, real amplitude), from the model's `slopes`."""
        by_segment = slopes.swapaxes(0, 1)
        of_model = [
            sector.at_nodes(by_segment).reshape(*by_segment.shape[:2], sector.size * sector.rank)
            for sector in self.sectors
        ]
        of_free = np.broadcast_to(
            self._free_jacobian, (len(self.segments), *self._free_jacobian.shape)
        )
        return np.concatenate([np.concatenate(of_model, axis=-1).view(float), of_free], axis=1)

    def _half_yield_slopes(self, parts: Sequence[Complexes]) -> list[Complexes]:
        """Each sector's ∂ν/∂T*, shape (segment, sample, expanded wave, rank)."""
        pairs = zip(self.integrals, parts, strict=True)
        return [integral.conj() @ part[:, None] for integral, part in pairs]

    def yields(self, parts: Sequence[Complexes]) -> Floats:
        """The events ν (sample,) that each sample would have with all of the luminosity."""
        pairs = zip(parts, self._half_yield_slopes(parts), strict=True)
        products = [
            (part[:, None].conj() * slope).real.sum(axis=(0, 2, 3)) for part, slope in pairs
        ]
        return np.sum(products, axis=0)

    def _share_terms(self, shares: Floats, yields: Floats) -> float:
        """The terms of the NLL that hold the shares."""
        on = shares > 0
        return float(shares @ yields - self.counts[on] @ np.log(shares[on]))

    def evaluate(self, parts: Sequence[Complexes], block: Block) -> tuple[list, Floats, list]:
        """A block's expanded Ψ, its I with the floor, and each sector's summed amplitude."""
        psi = block.expanded(self.sectors)
        total, sums = intensity([part[block.segment] for part in parts], psi)
        return psi, total + self.floor, sums

    def __call__(self, model: Complexes, y: Floats) -> float:
        """The NLL, for the `model`'s T (segment, wave, node, rank) in this cell."""
        parts = self.amplitudes(model, y)
        value = self._share_terms(self.luminosities(y)[0], self.yields(parts))
        for block in (*self.data, *self.cushion):
            _, total, _ = self.evaluate(parts, block)
            value -= block.weights @ np.log(total)
        return value / self.unit

    def scores(
        self, parts: Sequence[Complexes], jacobians: Floats, y: Floats, block: Block
    ) -> tuple[Floats, Floats, Floats]:
        """A block's ∂ ln(L I) (event, parameter), its I with no floor, and ½ ∂I/∂as_real(T)."""
        psi, total, sums = self.evaluate(parts, block)
        half_slopes = intensity_slopes(sums, psi)
        # Where I is zero, so are its slopes.
        scores = half_slopes @ jacobians[block.segment].T * (2 / np.where(total, total, 1))[:, None]
        _, share_slopes = self.luminosities(y)
        scores[:, scores.shape[1] - share_slopes.shape[1] :] = share_slopes[block.sample]
        return scores, total - self.floor, half_slopes

    def expand(self, model: Complexes, slopes: Complexes, y: Floats) -> CellExpansion:
        """The NLL to second order. `slopes` is ∂`model`, with the parameters along a first axis."""
        parts = self.amplitudes(model, y)
        jacobians = self.jacobians(slopes)
        shares, share_slopes = self.luminosities(y)
        yields = self.yields(parts)
        size = jacobians.shape[1]

        value = self._share_terms(shares, yields)
        hessian = np.zeros((size, size))
        expected = [np.tensordot(integral, shares, (1, 0)) for integral in self.integrals]
        excess = [matrix.copy() for matrix in expected]  # less the data's Σ (w/I) Ψ Ψ†
        for block in (*self.data, *self.cushion):
            psi, total, sums = self.evaluate(parts, block)
            value -= block.weights @ np.log(total)
            half_slopes = intensity_slopes(sums, psi) @ jacobians[block.segment].T
            hessian += outer_sum(half_slopes, 4 * block.weights / total**2)
            for matrix, own in zip(excess, psi, strict=True):
                matrix[block.segment] -= weighted_products(own, block.weights / total)

        scale = np.zeros(size)
        by_sector = split(jacobians, [(sector.size, sector.rank) for sector in self.sectors])
        for jacobian, whole, net in zip(by_sector, expected, excess, strict=True):
            moved = net.conj()[:, None] @ jacobian
            hessian += 2 * np.tensordot(jacobian.conj(), moved, ((0, 2, 3), (0, 2, 3))).real
            moved = whole.conj()[:, None] @ jacobian
            scale += 2 * (jacobian.conj() * moved).real.sum(axis=(0, 2, 3))
        pulls = [2 * net.conj() @ part for net, part in zip(excess, parts, strict=True)]
        gradient = _chained(jacobians, pulls)

        half_slopes_of_yields = self._half_yield_slopes(parts)
        yield_slopes = np.zeros((len(shares), size))  # of L ν, at fixed L
        for sample, share in enumerate(shares):
            own_slopes = [2 * share * slope[:, sample] for slope in half_slopes_of_yields]
            yield_slopes[sample] = _chained(jacobians, own_slopes)
        expected_slopes = yield_slopes.sum(axis=0)
        if self.fitted.any():
            last = slice(size - share_slopes.shape[1], size)
            events = shares * yields
            gradient[last] = (events - self.counts) @ share_slopes
            expected_slopes[last] = events @ share_slopes
            mixed = share_slopes.T @ yield_slopes
            hessian[last] += mixed
            hessian[:, last] += mixed.T
            # The second derivative of ln L is the same for all samples, and is −Σ L ∂lnL ∂lnLᵀ.
            surplus = (events - self.counts)[self.fitted].sum()
            hessian[last, last] += share_slopes.T * (events - surplus * shares) @ share_slopes
        return CellExpansion(
            value=value / self.unit,
            gradient=gradient / self.unit,
            hessian=hessian / self.unit,
            scale=scale / self.unit,
            pull=self._on_model(pulls, model.shape) / self.unit,
            expected=float(shares @ yields),
            expected_slopes=expected_slopes,
        )

    def _on_model(self, parts: Sequence[Complexes], shape: tuple[int, ...]) -> Complexes:
        """The inverse of each sector's `at_nodes`, for a model of this `shape`."""
        whole = np.zeros(shape, complex)
        for sector, part in zip(self.sectors, parts, strict=True):
            own = part[:, : sector.nodes, : sector.model_rank]
            by_wave = own.reshape(len(own), len(sector.modelled), NODES, sector.model_rank)
            whole[:, sector.in_model, :, : sector.model_rank] = by_wave
        return whole


def _chained(jacobians: Floats, slopes: Sequence[Complexes]) -> Floats:
    """The gradient (parameter,), from each sector's ∂/∂Re T + i ∂/∂Im T in all segments."""
    gradient = np.zeros(jacobians.shape[1])
    for segment, jacobian in enumerate(jacobians):
        gradient += jacobian @ join([slope[segment] for slope in slopes])
    return gradient
