"""The likelihood of a Dalitz plot, Eq. (4) of arXiv:0802.4214.

    NLL = −Σ_event w ln[f ε|M|²/∫ε|M|² + (1 − f) B/∫B]

x holds the model's parameters, and then the signal fraction f.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from argand.arrays import Floats, Ints
from argand.fitting.parameters import Parameter, Parameters
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.sparse import apply, apply_transposed
from argand.stage1_massindep.likelihood import outer_sum


@dataclass(frozen=True, eq=False)
class Sample:
    """Points (2, n) with weights, and there the efficiency and the background's density."""

    points: Floats
    weights: Floats
    efficiency: Floats
    background: Floats

    def take(self, rows: Ints) -> "Sample":
        return Sample(*(values[..., rows] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class DalitzLikelihood:
    """`grid` is the model's quadrature. ∫ε|M|² is a weighted sum over `normalisation`."""

    model: DalitzModel
    signal_fraction: Parameter
    data: Sample
    grid: Sample
    normalisation: tuple[Floats, Floats]
    efficiency: Callable[[Floats], Floats]

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(
            [*(p for term in self.model.terms for p in term.parameters), self.signal_fraction]
        )

    @cached_property
    def _matrices(self) -> tuple[Any, Any]:
        return self.model.matrix(self.data.points), self.model.matrix(self.normalisation[0])

    def thinned(
        self, size: int, rng: np.random.Generator, model: DalitzModel
    ) -> "DalitzLikelihood":
        """A quick stand-in: a random part of the events, and another model with its own grid."""
        rows, (points, area) = rng.permutation(len(self.data.weights))[:size], model.grid
        normalisation = points, area * self.efficiency(points)
        return replace(
            self, model=model, data=self.data.take(np.sort(rows)), normalisation=normalisation
        )

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The NLL with its constraints, and the gradient."""
        (to_data, to_norm), data, fraction = self._matrices, self.data, x[-1]
        terms = self.model.tabulate(x)
        table = self.model.table(terms)
        amplitude, everywhere = apply(to_data, table), apply(to_norm, table)
        weighted = everywhere * self.normalisation[1]
        norm = np.vdot(everywhere, weighted).real
        signal = (amplitude.real**2 + amplitude.imag**2) * (data.efficiency / norm)
        density = fraction * signal + (1 - fraction) * data.background
        if not density.min() > 0:
            return np.inf, np.zeros_like(x)
        ratio = data.weights / density
        pull = (ratio @ signal) * apply_transposed(to_norm, weighted)
        pull -= apply_transposed(to_data, amplitude * (ratio * data.efficiency))
        gradient = 2 * fraction / norm * self.model.pull_back(terms, pull)
        chi2, half_gradient, _ = self.parameters.penalty(x)
        gradient = np.append(gradient, ratio @ (data.background - signal)) + half_gradient
        return float(chi2 / 2 - data.weights @ np.log(density)), gradient

    def scores(self, x: Floats, sample: Sample) -> tuple[Floats, Floats]:
        """The density (n,) at some points, and ∂ ln density/∂x there, shape (n, parameter)."""
        terms, to_norm, fraction = self.model.tabulate(x), self._matrices[1], x[-1]
        table, slopes = self.model.table(terms), self.model.slopes(terms)
        everywhere = apply(to_norm, table)
        weighted = everywhere * self.normalisation[1]
        norm = np.vdot(everywhere, weighted).real
        norm_slope = 2 * self.model.pull_back(terms, apply_transposed(to_norm, weighted)) / norm
        matrix = self.model.matrix(sample.points)
        amplitude, scale = apply(matrix, table), sample.efficiency / norm
        signal = np.abs(amplitude) ** 2 * scale
        density = np.maximum(fraction * signal + (1 - fraction) * sample.background, 1e-300)
        out = np.empty((len(density), len(x)))
        for at in range(0, len(out), 4096):
            rows = slice(at, at + 4096)
            change = (apply(matrix[rows], slopes) * (2 * scale * amplitude.conj())[rows, None]).real
            out[rows, :-1] = fraction * (change - np.outer(signal[rows], norm_slope))
        out[:, -1] = signal - sample.background
        return density, out / density[:, None]

    def information(self, x: Floats) -> Floats:
        """Roughly the expected Hessian, from a few thousand points. It is never negative."""
        step = max(1, len(self.grid.weights) // 5000) | 1
        part = self.grid.take(np.arange(0, len(self.grid.weights), step + 2 * (step % 3 == 0)))
        density, scores = self.scores(x, part)
        weights = density * part.weights
        weights *= self.data.weights.sum() / weights.sum()
        return (scores.T * weights) @ scores + np.diag(self.parameters.constraints[1])

    def covariance(self, x: Floats, inverse_hessian: Floats, *, monte_carlo: bool) -> Floats:
        """H⁻¹ for unit weights, else the sandwich; plus the noise of any Monte Carlo."""
        weights, total = self.data.weights, inverse_hessian
        if (weights != 1).any():
            scatter = outer_sum(self.scores(x, self.data)[1], weights**2)
            total = (
                inverse_hessian
                @ (scatter + np.diag(self.parameters.constraints[1]))
                @ inverse_hessian
            )
        if monte_carlo:
            points, own = self.normalisation
            density, scores = self.scores(
                x, Sample(points, own, np.ones(len(own)), np.zeros(len(own)))
            )
            scores[:, -1] = 0
            total = (
                total
                + inverse_hessian
                @ outer_sum(scores, (weights.sum() * own * density) ** 2)
                @ inverse_hessian
            )
        return total

    def effective_monte_carlo(self, x: Floats) -> float:
        """How many events of the fitted distribution the normalisation sample is worth."""
        table = self.model.table(self.model.tabulate(x))
        shares = np.abs(apply(self._matrices[1], table)) ** 2 * self.normalisation[1]
        return float(shares.sum() ** 2 / (shares @ shares))
