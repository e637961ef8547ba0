"""The likelihood of the events of all cells, which share the parameters x of a resonance model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Complexes, Floats
from argand.event_fit.block_newton import Expansion, Group
from argand.event_fit.cell_likelihood import CellExpansion, CellLikelihood
from argand.event_fit.mass_mesh import MeshModel
from argand.fitting.parameters import Parameters

# Of the difference of the model's exact slopes. A mass must move by far less than its width.
_RELATIVE_STEP = 2e-8
_LEAST_SIZE = 0.01  # that a parameter near zero counts as, for that step


def in_cell(cell: CellLikelihood, amplitudes: Complexes) -> Complexes:
    """The part of `MeshModel.amplitudes` that belongs to a cell."""
    return amplitudes[cell.tprime, cell.segments]


def slopes_in_cell(cell: CellLikelihood, slopes: Sequence[Complexes]) -> Complexes:
    """The part of `MeshModel.slopes` that belongs to a cell."""
    return slopes[cell.tprime][:, cell.segments]


@dataclass(frozen=True)
class JointLikelihood:
    """The NLL of all cells and of the constraints, as a function of x and of each cell's y."""

    mesh: MeshModel
    cells: Sequence[CellLikelihood]

    @property
    def parameters(self) -> Parameters:
        return self.mesh.model.parameters

    def __call__(self, x: Floats, groups: Sequence[Floats]) -> float:
        amplitudes = self.mesh.amplitudes(x)
        pairs = zip(self.cells, groups, strict=True)
        value = sum(cell(in_cell(cell, amplitudes), y) for cell, y in pairs)
        return value + self.parameters.penalty(x)[0] / 2

    def _chained(self, pulls: Complexes, slopes: Sequence[Complexes]) -> Floats:
        """The gradient in x of a function whose gradient in T is `pulls`."""
        gradient = np.zeros(len(self.parameters.names))
        for t, (pull, slope) in enumerate(zip(pulls, slopes, strict=True)):
            along = slope.reshape(len(slope), -1) @ pull.conj().ravel()
            gradient[self.mesh.model.local(t)] += along.real
        return gradient

    def _model_curvature(self, x: Floats, pulls: Complexes, slopes: Sequence[Complexes]) -> Floats:
        """The part of the Hessian that the model's second derivatives give.

        T is linear in the couplings, so only the parameters that all t′ bins share need a step.
        """
        shared = self.mesh.model.shared_size
        here = self._chained(pulls, slopes)
        curvature = np.zeros((len(x), len(x)))
        for i in np.flatnonzero(self.parameters.free[:shared]):
            step = _RELATIVE_STEP * max(abs(x[i]), _LEAST_SIZE)
            if x[i] + step > self.parameters.limits[1, i]:
                step = -step
            moved = x.copy()
            moved[i] += step
            curvature[i] = (self._chained(pulls, self.mesh.slopes(moved)) - here) / step
        curvature[:shared, :shared] /= 2
        return curvature + curvature.T

    def expand_cells(
        self, x: Floats, groups: Sequence[Floats]
    ) -> tuple[Expansion, list[CellExpansion]]:
        """The NLL to second order, and what each cell adds to that."""
        amplitudes = self.mesh.amplitudes(x)
        slopes = self.mesh.slopes(x)
        chi2, gradient, constraint_weights = self.parameters.penalty(x)
        value = chi2 / 2
        hessian = np.diag(constraint_weights)
        scale = constraint_weights.copy()
        pulls = np.zeros_like(amplitudes)
        blocks, by_cell = [], []
        for cell, y in zip(self.cells, groups, strict=True):
            own = cell.expand(in_cell(cell, amplitudes), slopes_in_cell(cell, slopes), y)
            shared = self.mesh.model.local(cell.tprime)
            n = len(shared)
            value += own.value
            gradient[shared] += own.gradient[:n]
            hessian[np.ix_(shared, shared)] += own.hessian[:n, :n]
            scale[shared] += own.scale[:n]
            pulls[cell.tprime, cell.segments] = own.pull
            blocks.append(Group(shared, own.gradient[n:], own.hessian[n:, n:], own.hessian[n:, :n]))
            by_cell.append(own)
        hessian += self._model_curvature(x, pulls, slopes)
        return Expansion(value, gradient, hessian, scale, blocks), by_cell

    def expand(self, x: Floats, groups: Sequence[Floats]) -> Expansion:
        """The NLL to second order."""
        return self.expand_cells(x, groups)[0]
