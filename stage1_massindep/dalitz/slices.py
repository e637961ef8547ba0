"""A Dalitz plot in bins of one pair's mass, where only that pair's cos θ is left."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import eval_legendre

from argand.arrays import Complexes, Floats
from argand.physics.dalitz.decay import Pair
from argand.physics.dalitz.quadrature import gauss_nodes
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood


def legendre_waves(cosine: Floats, spins: Sequence[int]) -> Complexes:
    """Ψ_L = √(2L + 1) P_L(cos θ), shape (wave, 1, n). Each has a mean square of 1."""
    return np.array([[np.sqrt(2 * L + 1) * eval_legendre(L, cosine)] for L in spins], complex)


def legendre_matrix(spins: Sequence[int]) -> Complexes:
    """C (order, wave, wave) with ⟨P_L⟩ = Σ_ab C_Lab ρ_ab, the sum of P_L over all events."""
    cosine, weights = gauss_nodes(np.array([-1.0, 1.0]), 2 * max(spins) + 1)
    psi, orders = legendre_waves(cosine, spins)[:, 0], np.arange(2 * max(spins) + 1)
    return np.einsum(
        "le,ae,be->lab", eval_legendre(orders[:, None], cosine) * weights / 2, psi, psi
    )


@dataclass(frozen=True, eq=False)
class Slices:
    """The samples of a likelihood between mass `edges`, with their shares at x."""

    likelihood: DalitzLikelihood
    x: Floats
    pair: Pair
    edges: Floats

    @cached_property
    def _located(self) -> list[tuple[Floats, Floats]]:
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

    def nodes(self, i: int) -> tuple[Floats, Floats, Floats, Floats]:
        """A quadrature of bin i: points, cos θ, dm dcos θ, and areas within the edge cut."""
        model = self.likelihood.model
        ends = np.clip(self.edges[i : i + 2], *model.decay.mass_range(self.pair))
        (mass, dm), (angle, step) = gauss_nodes(ends, 5), gauss_nodes(np.linspace(0, np.pi, 121), 2)
        cosine, weights = np.tile(np.cos(angle), 5), np.outer(dm, step * np.sin(angle)).ravel()
        points, area = model.decay.at(np.repeat(mass, len(angle)), cosine, self.pair)
        return (
            points,
            cosine,
            weights,
            area * weights * model.decay.clear_of_edge(points, model.edge_cut),
        )

    def background(self, k: int, points: Floats) -> Floats:
        """The density of sample k's backgrounds, in events per GeV⁴."""
        sample, shares = self.likelihood.samples[k], self.likelihood.shares(self.x, k)
        events = shares if sample.detector.mixture.extended else shares * sample.weights.sum()
        parts = (
            events[len(sample.detector.modes) :],
            sample.detector.backgrounds.values(),
            self.likelihood.totals[k],
        )
        return sum(
            (n * b(points) / total for n, b, total in zip(*parts, strict=True)),
            np.zeros(points.shape[1]),
        )

    def moments(self, k: int, i: int, order: int) -> tuple[Floats, Floats]:
        """Σ w P_L/ε less the backgrounds, for L up to `order`, and its covariance."""
        sample, (rows, cosine), orders = (
            self.likelihood.samples[k],
            self.events(k, i),
            np.arange(order + 1)[:, None],
        )
        points, nodes, _, area = self.nodes(i)

        def corrected(at: Floats, cosines: Floats, weights: Floats) -> Floats:
            efficiency = sample.detector.efficiency(at)
            return (
                eval_legendre(orders, cosines)
                * weights
                / np.where(efficiency > 0, efficiency, np.inf)
            )

        terms = corrected(sample.points[:, rows], cosine, sample.weights[rows])
        subtracted = corrected(points, nodes, area * self.background(k, points))
        return terms.sum(axis=1) - subtracted.sum(axis=1), terms @ terms.T
