"""A Dalitz plot in bins of one pair's mass, where only that pair's cos θ is left."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import eval_legendre

from argand.arrays import Complexes, Floats
from argand.fitting.clusters import sum_by_event
from argand.physics.dalitz.breaks import angles, ordered
from argand.physics.dalitz.decay import PAIRS, Pair
from argand.physics.dalitz.quadrature import gauss_nodes
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood

_THETA_PANELS = 120  # a subtracted background is integrated with ln I, which has sharp dips


def legendre_waves(cosine: Floats, spins: Sequence[int]) -> Complexes:
    """Ψ_L = √(2L + 1) P_L(cos θ), shape (wave, 1, n). Each has a mean square of 1."""
    return np.array([[np.sqrt(2 * L + 1) * eval_legendre(L, cosine)] for L in spins], complex)


def legendre_matrix(spins: Sequence[int]) -> Complexes:
    """C (order, wave, wave) with ⟨P_L⟩ = Σ_ab C_Lab ρ_ab, the sum of P_L over all events."""
    cosine, weights = gauss_nodes(np.array([-1.0, 1.0]), 2 * max(spins) + 1)
    psi = legendre_waves(cosine, spins)[:, 0]
    orders = np.arange(2 * max(spins) + 1)
    weighted = eval_legendre(orders[:, None], cosine) * weights / 2
    return np.einsum("le,ae,be->lab", weighted, psi, psi)


@dataclass(frozen=True, eq=False)
class Slices:
    """The samples of a likelihood between mass `edges`, with their shares at x."""

    likelihood: DalitzLikelihood
    x: Floats
    pair: Pair
    edges: Floats

    @cached_property
    def _located(self) -> list[tuple[Floats, Floats]]:
        """For each sample, the pair's mass in GeV and its cos θ in every event."""
        decay = self.likelihood.model.decay
        return [
            (np.sqrt(decay.square(s.points, self.pair)), decay.cosine(s.points, self.pair))
            for s in self.likelihood.samples
        ]

    def events(self, k: int, i: int) -> tuple[Floats, Floats]:
        """Which events of sample k lie in bin i, and their cos θ."""
        mass, cosine = self._located[k]
        rows = np.flatnonzero((mass >= self.edges[i]) & (mass < self.edges[i + 1]))
        return rows, cosine[rows]

    @cached_property
    def _nodes(self) -> list[tuple[Floats, Floats, Floats]]:
        """For each sample, a quadrature that follows its maps: points, areas and masses."""
        model = self.likelihood.model
        edges = list(model.edges)
        axis = PAIRS.index(ordered(self.pair))
        edges[axis] = np.concatenate([edges[axis], self.edges**2])
        found = []
        in_theta = angles(self.pair, np.cos(np.linspace(0, np.pi, _THETA_PANELS + 1)))
        for sample in self.likelihood.samples:
            detector = sample.detector
            maps = detector.efficiency, *detector.backgrounds.values()
            points, areas = detector.region.nodes(
                edges, model.order, *maps, outer=self.pair, steps=in_theta
            )
            mass = np.sqrt(model.decay.square(points, self.pair))
            rising = np.argsort(mass, kind="stable")
            found.append((points[:, rising], areas[rising], mass[rising]))
        return found

    def nodes(self, k: int, i: int) -> tuple[Floats, Floats, Floats, Floats]:
        """A quadrature of bin i in the region of sample k: points, cos θ, dm dcos θ, and areas."""
        decay = self.likelihood.model.decay
        points, areas, mass = self._nodes[k]
        first, last = np.searchsorted(mass, self.edges[i : i + 2])
        rows = slice(first, last)
        cosine = decay.cosine(points[:, rows], self.pair)
        jacobian = decay.at(mass[rows], cosine, self.pair)[1]
        return points[:, rows], cosine, areas[rows] / jacobian, areas[rows]

    def efficiency_moments(self, k: int, i: int, order: int) -> Floats:
        """∫ε P_L dm dcos θ over bin i in the region of sample k, for L up to `order`."""
        points, cosine, weights, _ = self.nodes(k, i)
        efficiency = self.likelihood.samples[k].detector.efficiency(points)
        return eval_legendre(np.arange(order + 1)[:, None], cosine) @ (weights * efficiency)

    def width(self, i: int) -> float:
        """The part of bin i that lies on the plot, in GeV."""
        limits = self.likelihood.model.decay.mass_range(self.pair)
        return float(np.ptp(np.clip(self.edges[i : i + 2], *limits)))

    def background(self, k: int, points: Floats) -> Floats:
        """The density of sample k's backgrounds, in events per GeV⁴."""
        sample = self.likelihood.samples[k]
        detector = sample.detector
        shares = self.likelihood.shares(self.x, k)
        events = shares if detector.mixture.extended else shares * sample.weights.sum()
        yields = events[len(detector.modes) :]
        totals = self.likelihood.totals[k]
        density = np.zeros(points.shape[1])
        for n, background, total in zip(yields, detector.backgrounds.values(), totals, strict=True):
            density += n * background(points) / total
        return density

    def moments(self, k: int, i: int, order: int) -> tuple[Floats, Floats]:
        """The moments Σ w P_L/ε of sample k in bin i, less the backgrounds, and their covariance.

        L runs from 0 to `order`.
        """
        sample = self.likelihood.samples[k]
        rows, cosine = self.events(k, i)
        orders = np.arange(order + 1)[:, None]
        points, nodes, _, area = self.nodes(k, i)

        def corrected(at: Floats, cosines: Floats, weights: Floats) -> Floats:
            efficiency = sample.detector.efficiency(at)
            return (
                eval_legendre(orders, cosines)
                * weights
                / np.where(efficiency > 0, efficiency, np.inf)
            )

        terms = corrected(sample.points[:, rows], cosine, sample.weights[rows])
        subtracted = corrected(points, nodes, area * self.background(k, points))
        ids = None if sample.event_id is None else sample.event_id[rows]
        by_event = sum_by_event(terms.T, ids)
        return terms.sum(axis=1) - subtracted.sum(axis=1), by_event.T @ by_event
