"""The likelihood of one or more samples on a Dalitz plot, after Eq. (4) of arXiv:0802.4214.

    NLL = −Σ_sample Σ_event w ln[Σ_mode f ε|M|²/∫ε|M|² + Σ_background f B/∫B]

If a sample's shares f are numbers of events, their sum is added. x holds the model's parameters,
and then those of each sample's shares. The NLL is divided by the unit of the weights, Σw²/Σw,
before the constraints are added. So a common factor on the weights changes nothing but the yields.

A negative weight makes the NLL fall without end where the density can vanish at its event. The
cushion prevents that: a known density is added to the model, and points with just the weights that
it predicts are added to the data. The expected minimum stays where it was.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats
from argand.fitting.clusters import sum_by_event
from argand.fitting.parameters import Parameter, Parameters
from argand.fitting.weights import weight_unit
from argand.physics.dalitz.charges import has_charges
from argand.stage1_massindep.dalitz.detector import Detector, map_integral
from argand.stage1_massindep.dalitz.layout import DEFAULT_ORDER
from argand.stage1_massindep.dalitz.model import DalitzModel, Tabulated, next_order
from argand.stage1_massindep.dalitz.region import NO_EDGES, Map
from argand.stage1_massindep.dalitz.sparse import (
    apply,
    apply_transposed,
    intensity,
    weighted_square,
)
from argand.stage1_massindep.preparation import cushion_events

_COARSE_POINTS = 5000  # from which the information is estimated
_BLOCK = 4096  # points whose derivatives are held at one time


@dataclass(frozen=True, eq=False)
class Sample:
    """Points (2, n), or (3, n) with charges, with weights (n,), and the detector that saw them.

    Attributes
    ----------
    event_id : (n,), equal for the rows of one event; None if each row is an event.
    factors : (share, n), each event's own shares over those of the sample; None if they are 1.
    """

    detector: Detector
    points: Floats
    weights: Floats
    event_id: np.ndarray | None = None
    factors: Floats | None = None

    def take(self, rows: Any) -> "Sample":
        """The sample with these rows alone."""
        return Sample(
            self.detector,
            self.points[:, rows],
            self.weights[rows],
            None if self.event_id is None else self.event_id[rows],
            None if self.factors is None else self.factors[:, rows],
        )

    @cached_property
    def event_weights(self) -> Floats:
        """The summed weight of each independent event."""
        return sum_by_event(self.weights, self.event_id)


class _Evaluated(NamedTuple):
    """Weighted points of one sample, with all that does not depend on the parameters.

    `matrices` and `efficiency` have an entry for each mode, and `backgrounds` a density B/∫B for
    each background. `floor` is the density of the cushion.
    """

    sample: int
    weights: Floats
    matrices: list[list[Any]]
    efficiency: Floats
    backgrounds: Floats
    floor: Floats | float


@dataclass(frozen=True, eq=False)
class DalitzLikelihood:
    """The NLL of a model for some samples, as a function of x that also gives its gradient.

    Attributes
    ----------
    cushioned : whether each sample that has negative weights gets the cushion.
    rough : whether the integrals ignore the steps of the maps, which will do to find a valley.
    nominal_unit : for a replica, the unit of the original's weights.
    redrawn : for a replica, the parameters whose constraints were drawn anew, by name.
    """

    model: DalitzModel
    samples: Sequence[Sample]
    cushioned: bool = False
    rough: bool = False
    nominal_unit: float | None = None
    redrawn: Mapping[str, Parameter] = field(default_factory=dict)

    @cached_property
    def parameters(self) -> Parameters:
        shares = [p for sample in self.samples for p in sample.detector.mixture.parameters]
        return Parameters([self.redrawn.get(p.name, p) for p in (*self.model.parameters, *shares)])

    @cached_property
    def places(self) -> list[list[int]]:
        """Where the parameters of each sample's shares lie in x."""
        names = self.parameters.names
        return [[names.index(p.name) for p in s.detector.mixture.parameters] for s in self.samples]

    @property
    def weights(self) -> Floats:
        return np.concatenate([sample.weights for sample in self.samples])

    @property
    def event_weights(self) -> Floats:
        return np.concatenate([sample.event_weights for sample in self.samples])

    @cached_property
    def unit(self) -> float:
        """The weight that counts as one event."""
        return self.nominal_unit or weight_unit(self.event_weights)

    @property
    def is_weighted(self) -> bool:
        """Whether weights, or several rows of one event, keep it from being a true likelihood."""
        weights = np.concatenate([self.weights, self.event_weights])
        return bool(((weights != 0) & (weights != self.unit)).any())

    @cached_property
    def finer(self) -> "DalitzLikelihood":
        """The same with a quadrature of the next order."""
        return replace(self, model=replace(self.model, order=next_order(self.model.order)))

    def shares(self, x: Floats, k: int) -> Floats:
        """The shares of the signal modes and the backgrounds in sample k."""
        return self.samples[k].detector.mixture.shares(x[self.places[k]])

    def _integral(self, k: int, function: Map) -> float:
        """A map's integral over the region of sample k. It is taken once, so it can be finer."""
        order = max(self.model.order, DEFAULT_ORDER) + 2
        return map_integral(function, self.samples[k].detector.region, order)

    @cached_property
    def totals(self) -> list[list[float]]:
        """∫B of each sample's backgrounds."""
        return [
            [self._integral(k, background) for background in sample.detector.backgrounds.values()]
            for k, sample in enumerate(self.samples)
        ]

    @cached_property
    def cushions(self) -> list[float]:
        """The events in each sample's cushion, as a part of the sample's own."""
        return [
            cushion_events(sample.weights) / sample.weights.sum()
            if self.cushioned and sample.weights.min() < 0
            else 0.0
            for sample in self.samples
        ]

    def _evaluate(
        self, k: int, points: Floats, weights: Floats, factors: Floats | None = None
    ) -> _Evaluated:
        sample = self.samples[k]
        detector = sample.detector
        modes = len(detector.modes)
        efficiency = detector.efficiency(points)
        pairs = zip(detector.backgrounds.values(), self.totals[k], strict=True)
        backgrounds = [background(points) / total for background, total in pairs]
        parts = np.array([efficiency] * modes + backgrounds)
        if factors is not None:
            parts *= factors
        floor: Floats | float = 0.0
        if self.cushions[k]:
            size = sample.weights.sum() if detector.mixture.extended else 1.0
            floor = efficiency * (self.cushions[k] * size / self._integral(k, detector.efficiency))
        matrices = [self.model.matrices(points, mode) for mode in detector.modes]
        return _Evaluated(k, weights, matrices, parts[:modes], parts[modes:], floor)

    @cached_property
    def _data(self) -> list[_Evaluated]:
        return [
            self._evaluate(k, sample.points, sample.weights, sample.factors)
            for k, sample in enumerate(self.samples)
        ]

    @cached_property
    def _cushion_points(self) -> list[_Evaluated]:
        """The points that stand for the events of each cushion."""
        found = []
        for k in np.flatnonzero(self.cushions).tolist():
            sample = self.samples[k]
            points, weights = self.accepted(k, *sample.detector.backgrounds.values())
            events = self.cushions[k] * sample.weights.sum()
            found.append(self._evaluate(k, points, weights * (events / weights.sum())))
        return found

    @cached_property
    def _coarse(self) -> list[_Evaluated]:
        """For each sample, a few thousand nodes of a quadrature, with their areas as weights."""
        found = []
        for k, sample in enumerate(self.samples):
            order = min(self.model.order, DEFAULT_ORDER)
            points, area = sample.detector.region.nodes(self.model.edges, order)
            step = max(1, len(area) // _COARSE_POINTS)
            while step % 2 == 0 or step % 3 == 0:  # it must not divide a panel's nodes
                step += 1
            rows = slice(None, None, step)
            found.append(self._evaluate(k, points[:, rows], area[rows]))
        return found

    def accepted(self, k: int, *other_maps: Map) -> tuple[Floats, Floats]:
        """Points and weights that turn ∫εf over the region of sample k into a sum over f."""
        detector = self.samples[k].detector
        accepted = detector.accepted
        if accepted:  # like their kernel estimate, they give a mean ε of 1
            _, areas = detector.region.nodes(NO_EDGES, self.model.order)
            total = areas.sum()
            return accepted.points, accepted.weights * (total / accepted.weights.sum())
        maps = [] if self.rough else [detector.efficiency, *other_maps]
        points, area = detector.region.nodes(self.model.edges, self.model.order, *maps)
        weights = area * detector.efficiency(points)
        return points[:, weights != 0], weights[weights != 0]

    @cached_property
    def _norms(self) -> dict[tuple[int, int], tuple[list[Any], Floats]]:
        """The matrices and the weights that turn ∫ε|M|² into a sum, for each `_norm_key`."""
        norms, nodes = {}, {}
        for k, sample in enumerate(self.samples):
            for mode in sample.detector.modes:
                key = self._norm_key(k, mode)
                first, _ = key
                if first not in nodes:
                    nodes[first] = self.accepted(first)
                if key not in norms:
                    points, weights = nodes[first]
                    norms[key] = self.model.matrices(points, mode), weights
        return norms

    def _norm_key(self, k: int, mode: int) -> tuple[int, int]:
        """The first sample that has the efficiency of sample k, and the mode."""
        sources = [s.detector.accepted or s.detector.efficiency for s in self.samples]
        return next(i for i, source in enumerate(sources) if source is sources[k]), mode

    def _integrals(self, table: Complexes) -> dict[tuple[int, int], tuple[float, Complexes]]:
        """Each ∫ε|M|², and half the derivative of its logarithm by the table."""
        out = {}
        for key, (matrices, weights) in self._norms.items():
            norm, pull = weighted_square(matrices, weights, table)
            out[key] = norm, pull / norm
        return out

    def signal_norms(self, x: Floats, k: int) -> list[float]:
        """∫ε|M|² of each mode of sample k."""
        integrals = self._integrals(self.model.table(self.model.tabulate(x)))
        return [integrals[self._norm_key(k, mode)][0] for mode in self.samples[k].detector.modes]

    def thinned(
        self, size: int, rng: np.random.Generator, model: DalitzModel
    ) -> "DalitzLikelihood":
        """A quick stand-in: a random part of the events, and another model with its own grid."""
        share = min(size / len(self.weights), 1.0)
        samples = []
        for sample in self.samples:
            rows = rng.permutation(len(sample.weights))[: int(share * len(sample.weights)) + 1]
            detector = replace(sample.detector, accepted=None)
            samples.append(replace(sample, detector=detector).take(np.sort(rows)))
        return DalitzLikelihood(model, samples, self.cushioned, rough=True)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The NLL with its constraints, and the gradient."""
        value, gradient = self._log_sum(x, [*self._data, *self._cushion_points])
        for k, sample in enumerate(self.samples):
            if sample.detector.mixture.extended:
                value += self.shares(x, k).sum()
                gradient[self.places[k]] += sample.detector.mixture.matrix.sum(axis=0)
        chi2, half_gradient, _ = self.parameters.penalty(x)
        return float(value / self.unit + chi2 / 2), gradient / self.unit + half_gradient

    def _log_sum(self, x: Floats, where: Sequence[_Evaluated]) -> tuple[float, Floats]:
        """−Σ w ln density over some sets of points, and its gradient."""
        terms = self.model.tabulate(x)
        table = self.model.table(terms)
        integrals = self._integrals(table)
        pull = np.zeros_like(table)  # half the derivative of the sum by the table
        value = 0.0
        gradient = np.zeros(len(x))
        for data in where:
            k = data.sample
            detector = self.samples[k].detector
            shares = self.shares(x, k)
            norms = [integrals[self._norm_key(k, mode)] for mode in detector.modes]
            amplitudes = [[apply(matrix, table) for matrix in own] for own in data.matrices]
            signals = [
                sum(a.real**2 + a.imag**2 for a in own) * (efficiency / norm)
                for own, efficiency, (norm, _) in zip(
                    amplitudes, data.efficiency, norms, strict=True
                )
            ]
            parts = np.vstack([*signals, data.backgrounds])
            density = shares @ parts + data.floor
            if not (density.min() > 0 and shares[0] > 0):
                return np.inf, np.zeros_like(x)
            ratio = data.weights / density
            sums = parts @ ratio
            value -= data.weights @ np.log(density)
            gradient[self.places[k]] -= sums @ detector.mixture.matrix
            for i, (norm, slope) in enumerate(norms):
                factor = ratio * data.efficiency[i]
                pairs = zip(data.matrices[i], amplitudes[i], strict=True)
                seen = sum(apply_transposed(matrix, a * factor) for matrix, a in pairs)
                pull += shares[i] * (sums[i] * slope - seen / norm)
        gradient[: len(self.model.parameters)] += 2 * self.model.pull_back(terms, pull)
        return float(value), gradient

    def _signal(
        self,
        terms: Sequence[Tabulated],
        key: tuple[int, int],
        matrices: Sequence[Any],
        *,
        slopes: bool = True,
    ) -> tuple[Floats, Floats]:
        """|M|²/∫ε|M|² (n,) at the points of `matrices`, and its derivatives (n, parameter)."""
        table = self.model.table(terms)
        norm, norm_slope = self._integrals(table)[key]
        signal = intensity(matrices, table) / norm
        if not slopes:
            return signal, np.zeros((len(signal), len(self.model.parameters)))
        by_table = self.model.slopes(terms)
        out = -2 * np.outer(signal, self.model.pull_back(terms, norm_slope))
        for matrix in matrices:
            amplitude = apply(matrix, table)
            for first in range(0, len(out), _BLOCK):
                rows = slice(first, first + _BLOCK)
                change = (apply(matrix[rows], by_table) * amplitude.conj()[rows, None]).real
                out[rows] += 2 * change / norm
        return signal, out

    def _scores(
        self, x: Floats, where: Sequence[_Evaluated], *, slopes: bool = True
    ) -> Iterator[tuple[Floats, Floats]]:
        """For each set of points, the density (n,) and ∂ ln density/∂x (n, parameter)."""
        terms = self.model.tabulate(x)
        for at in where:
            k = at.sample
            detector = self.samples[k].detector
            shares = self.shares(x, k)
            out = np.zeros((len(at.weights), len(x)))
            parts = []
            for i, mode in enumerate(detector.modes):
                key = self._norm_key(k, mode)
                signal, change = self._signal(terms, key, at.matrices[i], slopes=slopes)
                out[:, : change.shape[1]] += change * (shares[i] * at.efficiency[i])[:, None]
                parts.append(signal * at.efficiency[i])
            densities = np.vstack([*parts, at.backgrounds])
            out[:, self.places[k]] = densities.T @ detector.mixture.matrix
            density = shares @ densities + at.floor
            yield density, out / np.where(density > 0, density, np.inf)[:, None]

    def densities(self, x: Floats) -> list[Floats]:
        """The fitted density at the events of each sample."""
        return [density for density, _ in self._scores(x, self._data, slopes=False)]

    def scores(self, x: Floats) -> Floats:
        """∂ ln density/∂x at all events, shape (n, parameter)."""
        return np.concatenate([scores for _, scores in self._scores(x, self._data)])

    def information(self, x: Floats) -> Floats:
        """Roughly the expected Hessian, from a few thousand points. It is never negative."""
        total = np.diag(self.parameters.constraints[1])
        scored = self._scores(x, self._coarse)
        for sample, grid, (density, scores) in zip(self.samples, self._coarse, scored, strict=True):
            weights = np.maximum(density, 0) * grid.weights
            events = sample.weights.sum() / self.unit
            total = total + (scores.T * weights * (events / weights.sum())) @ scores
        return total

    def _monte_carlo_scatter(self, x: Floats) -> Floats:
        """The variance of the gradient that the finite number of accepted events gives.

        Samples that share their accepted events move together.
        """
        terms = self.model.tabulate(x)
        size = len(self.model.parameters)
        shifts: dict[int, Any] = {}
        for k, sample in enumerate(self.samples):
            events = sample.weights.sum() * self.shares(x, k) / self.shares(x, k).sum()
            for count, mode in zip(events, sample.detector.modes, strict=False):
                if sample.detector.accepted:
                    key = self._norm_key(k, mode)
                    matrices, weights = self._norms[key]
                    signal, change = self._signal(terms, key, matrices)
                    if self.cushions[k]:  # in the cushion, an accepted event undoes a part of this
                        weights = weights * signal / (signal + self.cushions[k] / weights.sum())
                    change *= (count * weights)[:, None]
                    by_event = sum_by_event(change, sample.detector.accepted.event_id)
                    shifts[key[0]] = shifts.get(key[0], 0) + by_event
        scatter = np.zeros((len(x), len(x)))
        scatter[:size, :size] = sum(rows.T @ rows for rows in shifts.values())
        return scatter / self.unit**2

    def _data_scatter(self, x: Floats) -> Floats:
        """The variance of the gradient: the sum of each event's squared contribution."""
        scatter = np.zeros((len(x), len(x)))
        cushions = {at.sample: at for at in self._cushion_points}
        for k, (_, scores) in enumerate(self._scores(x, self._data)):
            sample = self.samples[k]
            if k in cushions and not sample.detector.mixture.extended:
                # The cushion grows with the sample, so each event brings its part of it.
                scores -= self._log_sum(x, [cushions[k]])[1] / sample.weights.sum()
            by_event = sum_by_event(scores * sample.weights[:, None], sample.event_id)
            scatter += by_event.T @ by_event
        return scatter / self.unit**2

    def covariance(self, x: Floats, inverse_hessian: Floats, *, monte_carlo: bool) -> Floats:
        """The covariance of x: H⁻¹ for equal weights, and else the sandwich H⁻¹ (Σ w² g gᵀ) H⁻¹.

        g is an event's score. With `monte_carlo`, the noise of the accepted events is added.
        """
        total = inverse_hessian
        if self.is_weighted:
            scatter = self._data_scatter(x)
            total = total @ (scatter + np.diag(self.parameters.constraints[1])) @ total
        if monte_carlo:
            total = total + inverse_hessian @ self._monte_carlo_scatter(x) @ inverse_hessian
        return total

    def effective_monte_carlo(self, x: Floats, k: int) -> float:
        """How many events of the fitted distribution the accepted events of sample k are worth."""
        detector = self.samples[k].detector
        assert detector.accepted is not None
        matrices, weights = self._norms[self._norm_key(k, detector.modes[0])]
        shares = intensity(matrices, self.model.table(self.model.tabulate(x))) * weights
        if has_charges(detector.accepted.points):  # each event may stand for both
            shares = sum_by_event(shares, detector.accepted.event_id)
        return float(shares.sum() ** 2 / (shares @ shares))
