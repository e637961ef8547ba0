"""χ² of a model against an observation, and its normal equations.

The full Jacobian is never formed. χ² sees a cell only through its amplitudes, so each cell gives
a small normal matrix, which is then chained with ∂T/∂x of its t′ bin.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from argand.arrays import Bools, Complexes, Floats
from argand.fitting.levenberg import Linear, Solution, levenberg_marquardt
from argand.fitting.parameters import Parameters
from argand.stage2_resfit.model import Component, Model, Points
from argand.stage2_resfit.observation import Observation


class LeastSquares(Protocol):
    """The χ² of a resonance model: a `Problem`, or the sum of those of several channels."""

    @property
    def parameters(self) -> Parameters:
        """All parameters, in the order of every vector x."""

    @property
    def components(self) -> Sequence[Component]:
        """The resonances and nonresonant terms."""

    @property
    def size(self) -> int:
        """The number of fitted points."""

    @property
    def fingerprint(self) -> bytes:
        """The measured numbers and their places."""

    def chi2(self, x: Floats) -> float:
        """The χ² of the residuals and of the constraints."""

    def linearise(self, x: Floats) -> Linear:
        """The χ² at x, half its gradient, and the normal matrix JᵀJ of the Jacobian J."""

    def minimise(self, x: Floats, free: Bools | None = None, **options: float) -> Solution:
        """Levenberg-Marquardt from x, over the free parameters or over `free`."""
        free = self.parameters.free if free is None else free
        with np.errstate(all="ignore"):
            return levenberg_marquardt(
                self.chi2, self.linearise, x, free, self.parameters.limits, **options
            )


def _normal_matrix(inner: Floats, outer: Floats) -> Floats:
    """JᵀJ, from the factors (cell, residual, amplitude) and (parameter, cell, amplitude) of J."""
    cells, residuals, amplitudes = inner.shape
    by_cell = outer.swapaxes(0, 1)
    if residuals <= amplitudes:  # J is no larger than its factor, and a square takes half the work
        jacobian = np.empty((len(outer), cells, residuals))
        np.matmul(by_cell, inner.mT, out=jacobian.swapaxes(0, 1))
        counted = jacobian.reshape(len(outer), -1)
        return counted @ counted.T
    pulled = np.empty_like(outer)
    np.matmul(by_cell, inner.mT @ inner, out=pulled.swapaxes(0, 1))
    return pulled.reshape(len(outer), -1) @ outer.reshape(len(outer), -1).T


@dataclass(frozen=True)
class Problem(LeastSquares):
    """A model, and the observation that it is fitted to.

    `points` has the nodes of each bin's mean, and `centres` one node per bin for a quick search.
    Any `offsets` (t′, cell, residual) are added to the residuals, which makes a toy of the input.
    """

    model: Model
    points: Points
    centres: Points
    observation: Observation
    offsets: Floats | None = None

    @property
    def parameters(self) -> Parameters:
        return self.model.parameters

    @property
    def components(self) -> Sequence[Component]:
        return self.model.components

    @property
    def size(self) -> int:
        return self.observation.points

    @property
    def fingerprint(self) -> bytes:
        return self.observation.fingerprint(self.points)

    @property
    def averages(self) -> bool:
        """Whether the model is a mean over each bin."""
        return self.points.mass.shape[1] > 1

    @property
    def at_centres(self) -> "Problem":
        """The quicker problem that takes the model at the centres of the bins."""
        return replace(self, points=self.centres)

    def _residuals(self, t: int, model: Complexes) -> Floats:
        residuals = self.observation.residuals(t, model)
        return residuals if self.offsets is None else residuals + self.offsets[t]

    def prediction(self, x: Floats) -> Complexes:
        """What stage 1 would find, up to each cell's phase: (t′, bin, wave, rank)."""
        amplitudes = self.model.amplitudes(x, self.model.line_shapes(x, self.points), self.points)
        return np.array([self.observation.visible(part, None)[0] for part in amplitudes])

    def residuals(self, x: Floats) -> Floats:
        """The residuals of unit error, shape (t′, cell, residual)."""
        by_tprime = enumerate(self.prediction(x))
        return np.array([self._residuals(t, model) for t, model in by_tprime])

    def chi2(self, x: Floats) -> float:
        """The χ² of the residuals and of the constraints."""
        return float((self.residuals(x) ** 2).sum() + self.model.parameters.penalty(x)[0])

    def linearise(self, x: Floats) -> Linear:
        """The χ² at x, half its gradient, and the normal matrix JᵀJ of the Jacobian J."""
        penalty = self.model.parameters.penalty
        _, _, constraint_weights = penalty(x)
        normal = np.diag(constraint_weights)
        residuals = []
        chains = []  # for each t′ bin: its parameters, and the two factors of its Jacobian
        shapes = self.model.line_shapes(x, self.points, derivatives=True)
        for t, amplitudes in enumerate(self.model.amplitudes(x, shapes, self.points)):
            slopes = self.model.slopes(x, shapes, self.points, t)
            model, visible_slopes = self.observation.visible(amplitudes, slopes)
            assert visible_slopes is not None
            local = self.model.local(t)
            # By the chain rule, J is ∂residuals/∂T (inner) times ∂T/∂x (outer).
            inner = self.observation.jacobian(t, model)
            outer = visible_slopes.reshape(len(local), len(inner), -1).view(float)
            normal[np.ix_(local, local)] += _normal_matrix(inner, outer)
            residuals.append(self._residuals(t, model))
            chains.append((local, outer.reshape(len(local), -1), inner))

        def project(y: Floats, known: Sequence[Floats] = ()) -> Floats:
            """Jᵀ r for the residuals r at y, which are computed unless they are `known`."""
            total = penalty(y)[1]
            for (local, outer, inner), r in zip(chains, known or self.residuals(y), strict=True):
                total[local] += outer @ (r[:, None] @ inner).ravel()
            return total

        chi2 = float(np.square(residuals).sum() + penalty(x)[0])
        return Linear(chi2, project(x, residuals), normal, project)
