"""The unbinned, mass-dependent fit of a resonance model to the events of all cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, cast

import numpy as np
import xarray as xr

from argand.arrays import Bools, Complexes, Floats
from argand.event_fit.binned_errors import errors_at, event_weights
from argand.event_fit.block_newton import Point, minimise
from argand.event_fit.cell_likelihood import CellLikelihood
from argand.event_fit.cell_source import PreparedCell
from argand.event_fit.free_waves import can_have_several_minima, from_stage1, search_cell
from argand.event_fit.joint_likelihood import JointLikelihood, in_cell
from argand.event_fit.mass_mesh import MeshModel
from argand.fitting import streams
from argand.fitting.fit import SAME_MINIMUM, Attempt, Conclusion, Seed, choose
from argand.fitting.levenberg import Solution
from argand.fitting.parameters import Parameters
from argand.fitting.tasks import Tasks
from argand.fitting.weights import weight_unit
from argand.stage2_resfit.redundancy import model_degeneracy
from argand.stage2_resfit.search import judge

_EQUAL = 1e-3  # in the NLL: minima this close are images of one another
_MOST_SEARCHES = 4  # for lower minima of the cells' free waves, after the starts
_MESH_SLACK = 20.0  # times its tolerance, by which the mesh may miss the fitted shapes
COARSE_MESH = "a line shape has become too narrow for the mesh in mass"
# A cell, the model's T in it, known values of its y, and the seed of random ones.
_Search = tuple[CellLikelihood, Complexes, list[Floats], Sequence[int]]


@dataclass(frozen=True)
class CellsAttempt(Attempt):
    """The end of one start, with the parameters y of each cell."""

    groups: Sequence[Floats]


def _search_cell(_: None, item: _Search) -> Point:
    cell, model, known, seed = item
    return search_cell(cell, model, known, seed)


@dataclass(frozen=True)
class BinnedEventFit:
    """A `Fit` of the model's parameters. Those of each cell's free waves follow them.

    Attributes
    ----------
    start, groups : stage 2's parameters, and the best y of each cell for those.
    monte_carlo_errors : False, True, or "independent" if the accepted events are a separate sample.
    """

    mesh: MeshModel
    cells: Sequence[PreparedCell]
    start: Floats
    groups: Sequence[Floats]
    monte_carlo_errors: bool | str
    seed: int
    objective: ClassVar[Literal["nll"]] = "nll"

    @property
    def parameters(self) -> Parameters:
        return self.mesh.model.parameters

    @cached_property
    def likelihood(self) -> JointLikelihood:
        return JointLikelihood(self.mesh, [cell.likelihood for cell in self.cells])

    @cached_property
    def degeneracy(self) -> str:
        return model_degeneracy(self.mesh.model, self.mesh.points)

    def _minimise(self, x: Floats, groups: Sequence[Floats], free: Bools) -> Point:
        likelihood = self.likelihood
        limits = self.parameters.limits
        with np.errstate(all="ignore"):
            return minimise(likelihood, likelihood.expand, (x, groups), free, limits)

    def _attempt(self, x: Floats, groups: Sequence[Floats]) -> CellsAttempt:
        """The nearest minimum, with the flags of stage 2."""
        end = self._minimise(x, groups, self.parameters.free)
        judged = judge(self.mesh.model, Solution(end.x, end.value, 0.0, end.converged, 0))
        return CellsAttempt(judged.x, judged.value, judged.flags, end.groups)

    def run_from(self, x: Floats) -> Attempt:
        return self._attempt(x, self.groups)

    def run_start(self, seed: Seed) -> Attempt:
        """Start from random line shapes, with the couplings of stage 2."""
        model = self.mesh.model
        x = self.start.copy()
        if seed is not None:
            drawn = self.parameters.draw(np.random.default_rng(seed))
            x[: model.shape_size] = drawn[: model.shape_size]
        return self._attempt(x, self.groups)

    def refit(self, x: Floats, parameters: Parameters) -> tuple[Floats, float]:
        end = self._minimise(x, self.groups, parameters.free)
        return end.x, 2 * end.value

    def _with_better_cells(self, best: CellsAttempt, tasks: Tasks) -> CellsAttempt:
        """The attempt, once no cell's free waves have a lower minimum at its x."""
        cells = self.likelihood.cells
        searched = [i for i, cell in enumerate(cells) if can_have_several_minima(cell)]
        for turn in range(1, _MOST_SEARCHES + 1):
            amplitudes = self.mesh.amplitudes(best.x)
            items: list[_Search] = [
                (cells[i], in_cell(cells[i], amplitudes), [], _seed(self.seed, turn, i))
                for i in searched
            ]
            found = tasks.map("Refit: free waves", _search_cell, None, items)
            groups = list(best.groups)
            improved = False
            for i, (cell, model, _, _), point in zip(searched, items, found, strict=True):
                if point.value < cell(model, groups[i]) - _EQUAL:
                    (groups[i],) = point.groups
                    improved = True
            if not improved:
                break
            best = self._attempt(best.x, groups)
        return best

    def _nearest_of_the_best(self, attempts: Sequence[Attempt]) -> CellsAttempt:
        """The best attempt. Of its mirror images, the one with the signs of stage 2."""
        best = choose(attempts)
        equal = [a for a in attempts if a.flags == best.flags and a.value <= best.value + _EQUAL]
        nearest = min(equal, key=lambda attempt: float(np.linalg.norm(attempt.x - self.start)))
        return cast(CellsAttempt, nearest)

    def conclude(self, attempts: Sequence[Attempt], tasks: Tasks) -> Conclusion:
        found = self._nearest_of_the_best(attempts)
        unit = self.likelihood.cells[0].unit
        if not np.isfinite(found.value):
            nothing = xr.Dataset({"nll": np.inf, "chi2": np.nan, "ndf": 0, "weight_unit": unit})
            return Conclusion(attempts, found.x, np.full((len(found.x),) * 2, np.nan), nothing)
        best = self._with_better_cells(found, tasks)
        if best is not found:  # every start that ended there would have gone on in the same way
            attempts = [best if abs(a.value - found.value) < SAME_MINIMUM else a for a in attempts]
        errors = errors_at(
            self.likelihood, self.cells, (best.x, best.groups), self.monte_carlo_errors, tasks
        )
        statistics = xr.Dataset(
            {
                "nll": unit * best.value,
                "chi2": errors.chi2,
                "ndf": errors.ndf,
                "weight_unit": unit,
                "observed_events": ("cell", errors.observed),
                "expected_events": ("cell", errors.expected),
            }
        )
        flags = [COARSE_MESH] if is_too_coarse(self.mesh, best.x) else []
        return Conclusion(attempts, best.x, errors.covariance, statistics, flags=flags, unit=unit)


def is_too_coarse(mesh: MeshModel, x: Floats) -> bool:
    """Whether the mesh should have been finer for the line shapes at x."""
    return bool(mesh.coarse_segments(x, _MESH_SLACK).any())


def _seed(seed: int, turn: int, cell: int) -> tuple[int, ...]:
    """The seed of a search for one cell's free waves. It is longer than that of any start."""
    return seed, streams.REFIT_STARTS, 0, 1 + turn, cell


def make_event_fit(
    mesh: MeshModel,
    cells: Sequence[PreparedCell],
    stage1: Sequence[Complexes],
    stage2: Floats,
    tasks: Tasks,
    *,
    monte_carlo_errors: bool | str,
    seed: int,
) -> BinnedEventFit:
    """The fit, ready to start from the parameters of `stage2`.

    `stage1` has each cell's amplitudes as `from_stage1` takes them, which are NaN if it failed.
    """
    unit = weight_unit(event_weights(cells))
    cells = [cell._replace(likelihood=replace(cell.likelihood, unit=unit)) for cell in cells]
    with np.errstate(all="ignore"):
        amplitudes = mesh.amplitudes(stage2)
    items: list[_Search] = []
    for i, (cell, of_stage1) in enumerate(zip(cells, stage1, strict=True)):
        model = in_cell(cell.likelihood, amplitudes)
        known = []
        if np.isfinite(of_stage1).all():
            known.append(from_stage1(cell.likelihood, model, of_stage1))
        items.append((cell.likelihood, model, known, _seed(seed, 0, i)))
    found = tasks.map("Refit: free waves", _search_cell, None, items)
    groups = [point.groups[0] for point in found]
    return BinnedEventFit(mesh, cells, stage2, groups, monte_carlo_errors, seed)
