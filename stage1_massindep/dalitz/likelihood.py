"""The likelihood of one or more samples on a Dalitz plot, after Eq. (4) of arXiv:0802.4214.

    NLL = −Σ_sample Σ_event w ln[Σ_mode f ε|M|²/∫ε|M|² + Σ_background f B/∫B]

If a sample's shares f are numbers of events, their sum is added. x holds the model's parameters,
and then those of each sample's shares.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats
from argand.fitting.parameters import Parameters
from argand.stage1_massindep.dalitz.detector import Detector, background_nodes
from argand.stage1_massindep.dalitz.model import DalitzModel, Tabulated
from argand.stage1_massindep.dalitz.sparse import apply, apply_transposed
from argand.stage1_massindep.likelihood import outer_sum


@dataclass(frozen=True, eq=False)
class Sample:
    """Points (2, n) with weights (n,), and the detector that saw them."""

    detector: Detector
    points: Floats
    weights: Floats

    def take(self, rows: Any) -> "Sample":
        return Sample(self.detector, self.points[:, rows], self.weights[rows])


class _Evaluated(NamedTuple):
    """At some points: weights, each mode's matrix, the efficiency, and the densities B/∫B."""

    weights: Floats
    matrices: list[Any]
    efficiency: Floats
    backgrounds: Floats


@dataclass(frozen=True, eq=False)
class DalitzLikelihood:
    model: DalitzModel
    samples: Sequence[Sample]

    @cached_property
    def parameters(self) -> Parameters:
        shares = [p for sample in self.samples for p in sample.detector.mixture.parameters]
        return Parameters([*self.model.parameters, *shares])

    @cached_property
    def places(self) -> list[list[int]]:
        """Where the parameters of each sample's shares lie in x."""
        names = self.parameters.names
        return [[names.index(p.name) for p in s.detector.mixture.parameters] for s in self.samples]

    @property
    def weights(self) -> Floats:
        return np.concatenate([sample.weights for sample in self.samples])

    def shares(self, x: Floats, k: int) -> Floats:
        """Of sample k."""
        return self.samples[k].detector.mixture.shares(x[self.places[k]])

    @cached_property
    def totals(self) -> list[list[float]]:
        """∫B of each sample's backgrounds."""
        model, maps = self.model, (s.detector.backgrounds.values() for s in self.samples)
        return [[background_nodes(b, model, model.fiducial)[1].sum() for b in own] for own in maps]

    def _evaluate(self, k: int, points: Floats, weights: Floats) -> _Evaluated:
        detector = self.samples[k].detector
        pairs = zip(detector.backgrounds.values(), self.totals[k], strict=True)
        backgrounds = np.reshape([b(points) / total for b, total in pairs], (-1, len(weights)))
        matrices = [self.model.matrix(points, mode) for mode in detector.modes]
        return _Evaluated(weights, matrices, detector.efficiency(points), backgrounds)

    @cached_property
    def _data(self) -> list[_Evaluated]:
        return [self._evaluate(k, s.points, s.weights) for k, s in enumerate(self.samples)]

    @cached_property
    def _coarse(self) -> list[_Evaluated]:
        points, area = self.model.fiducial
        step = max(1, len(area) // 5000) | 1
        rows = slice(None, None, step + 2 * (step % 3 == 0))
        return [self._evaluate(k, points[:, rows], area[rows]) for k in range(len(self.samples))]

    @cached_property
    def _norms(self) -> dict[tuple[int, int], tuple[Any, Floats]]:
        """By `_norm_key`: a matrix and weights, with which ∫ε|M|² is a sum."""
        norms, (grid, area) = {}, self.model.fiducial
        for k, sample in enumerate(self.samples):
            detector, accepted = sample.detector, sample.detector.accepted
            for mode in detector.modes:
                if (key := self._norm_key(k, mode)) not in norms:
                    points = accepted.points if accepted else grid
                    weights = (  # like the kernel estimate, accepted events give a mean ε of 1
                        accepted.weights * (area.sum() / accepted.weights.sum())
                        if accepted
                        else area * detector.efficiency(grid)
                    )
                    norms[key] = self.model.matrix(points, mode), weights
        return norms

    def _norm_key(self, k: int, mode: int) -> tuple[int, int]:
        """The first sample that has the efficiency of sample k, and the mode."""
        sources = [s.detector.accepted or s.detector.efficiency for s in self.samples]
        return next(i for i, source in enumerate(sources) if source is sources[k]), mode

    def _integrals(self, table: Complexes) -> dict[tuple[int, int], tuple[float, Complexes]]:
        """Each ∫ε|M|², and half the derivative of its logarithm by the table."""
        out = {}
        for key, (matrix, weights) in self._norms.items():
            amplitude = apply(matrix, table)
            weighted = amplitude * weights
            norm = np.vdot(amplitude, weighted).real
            out[key] = norm, apply_transposed(matrix, weighted) / norm
        return out

    def thinned(
        self, size: int, rng: np.random.Generator, model: DalitzModel
    ) -> "DalitzLikelihood":
        """A quick stand-in: a random part of the events, and another model with its own grid."""
        share, samples = min(size / len(self.weights), 1.0), []
        for sample in self.samples:
            rows = rng.permutation(len(sample.weights))[: int(share * len(sample.weights)) + 1]
            detector = replace(sample.detector, accepted=None)
            samples.append(replace(sample, detector=detector).take(np.sort(rows)))
        return DalitzLikelihood(model, samples)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The NLL with its constraints, and the gradient."""
        terms = self.model.tabulate(x)
        table = self.model.table(terms)
        integrals, pull = self._integrals(table), np.zeros_like(table)
        chi2, gradient, _ = self.parameters.penalty(x)
        value = chi2 / 2
        for k, (sample, data) in enumerate(zip(self.samples, self._data, strict=True)):
            mixture, shares = sample.detector.mixture, self.shares(x, k)
            norms = [integrals[self._norm_key(k, mode)] for mode in sample.detector.modes]
            amplitudes = [apply(matrix, table) for matrix in data.matrices]
            signals = [
                (a.real**2 + a.imag**2) * (data.efficiency / norm)
                for a, (norm, _) in zip(amplitudes, norms, strict=True)
            ]
            parts = np.vstack([*signals, data.backgrounds])
            density = shares @ parts
            if not (density.min() > 0 and shares[0] > 0):
                return np.inf, np.zeros_like(x)
            ratio = data.weights / density
            sums = parts @ ratio
            value += mixture.extended * shares.sum() - data.weights @ np.log(density)
            gradient[self.places[k]] += (mixture.extended - sums) @ mixture.matrix
            for i, (norm, slope) in enumerate(norms):
                seen = apply_transposed(data.matrices[i], amplitudes[i] * (ratio * data.efficiency))
                pull += shares[i] * (sums[i] * slope - seen / norm)
        gradient[: len(self.model.parameters)] += 2 * self.model.pull_back(terms, pull)
        return float(value), gradient

    def _signal(
        self, terms: Sequence[Tabulated], key: tuple[int, int], matrix: Any, *, slopes: bool = True
    ) -> tuple[Floats, Floats]:
        """|M|²/∫ε|M|² (n,) at the points of `matrix`, and its derivatives (n, model parameter)."""
        table = self.model.table(terms)
        norm, norm_slope = self._integrals(table)[key]
        amplitude, out = (
            apply(matrix, table),
            np.zeros((matrix.shape[0], len(self.model.parameters))),
        )
        signal = np.abs(amplitude) ** 2 / norm
        if slopes:
            by_table, by_norm = self.model.slopes(terms), self.model.pull_back(terms, norm_slope)
            for rows in (slice(at, at + 4096) for at in range(0, len(out), 4096)):
                change = (apply(matrix[rows], by_table) * amplitude.conj()[rows, None]).real
                out[rows] = 2 * (change / norm - np.outer(signal[rows], by_norm))
        return signal, out

    def _scores(
        self, x: Floats, where: Sequence[_Evaluated], *, slopes: bool = True
    ) -> Iterator[tuple[Floats, Floats]]:
        terms = self.model.tabulate(x)
        for k, (sample, at) in enumerate(zip(self.samples, where, strict=True)):
            shares, out, parts = self.shares(x, k), np.zeros((len(at.weights), len(x))), []
            for share, mode, matrix in zip(
                shares, sample.detector.modes, at.matrices, strict=False
            ):
                signal, change = self._signal(terms, self._norm_key(k, mode), matrix, slopes=slopes)
                out[:, : change.shape[1]] += change * (share * at.efficiency)[:, None]
                parts.append(signal * at.efficiency)
            densities = np.vstack([*parts, at.backgrounds])
            out[:, self.places[k]] = densities.T @ sample.detector.mixture.matrix
            density = shares @ densities
            yield density, out / np.where(density > 0, density, np.inf)[:, None]

    def densities(self, x: Floats) -> list[Floats]:
        """At the events of each sample."""
        return [density for density, _ in self._scores(x, self._data, slopes=False)]

    def scores(self, x: Floats) -> Floats:
        """∂ ln density/∂x at all events, shape (n, parameter)."""
        return np.concatenate([scores for _, scores in self._scores(x, self._data)])

    def information(self, x: Floats) -> Floats:
        """Roughly the expected Hessian, from a few thousand points. It is never negative."""
        total, scored = np.diag(self.parameters.constraints[1]), self._scores(x, self._coarse)
        for sample, grid, (density, scores) in zip(self.samples, self._coarse, scored, strict=True):
            weights = np.maximum(density, 0) * grid.weights
            total = total + (scores.T * weights * (sample.weights.sum() / weights.sum())) @ scores
        return total

    def _monte_carlo_scatter(self, x: Floats) -> Floats:
        """The variance of the gradient. Samples that share their accepted events move together."""
        terms, size = self.model.tabulate(x), len(self.model.parameters)
        shifts: dict[int, Any] = {}
        for k, sample in enumerate(self.samples):
            events = sample.weights.sum() * self.shares(x, k) / self.shares(x, k).sum()
            for count, mode in zip(events, sample.detector.modes, strict=False):
                if sample.detector.accepted:
                    matrix, weights = self._norms[key := self._norm_key(k, mode)]
                    change = self._signal(terms, key, matrix)[1] * (count * weights)[:, None]
                    shifts[key[0]] = shifts.get(key[0], 0) + change
        scatter = np.zeros((len(x), len(x)))
        scatter[:size, :size] = sum(rows.T @ rows for rows in shifts.values())
        return scatter

    def covariance(self, x: Floats, inverse_hessian: Floats, *, monte_carlo: bool) -> Floats:
        """H⁻¹ for unit weights, else the sandwich; plus the noise of any Monte Carlo."""
        total = inverse_hessian
        if (self.weights != 1).any():
            scatter = outer_sum(self.scores(x), self.weights**2)
            total = total @ (scatter + np.diag(self.parameters.constraints[1])) @ total
        if monte_carlo:
            total = total + inverse_hessian @ self._monte_carlo_scatter(x) @ inverse_hessian
        return total

    def effective_monte_carlo(self, x: Floats, k: int) -> float:
        """How many events of the fitted distribution the accepted events of sample k are worth."""
        matrix, weights = self._norms[self._norm_key(k, self.samples[k].detector.modes[0])]
        shares = np.abs(apply(matrix, self.model.table(self.model.tabulate(x)))) ** 2 * weights
        return float(shares.sum() ** 2 / (shares @ shares))
