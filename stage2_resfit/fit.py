"""The fit of a resonance model: its starts, its best minimum and its errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from argand.arrays import Floats
from argand.fitting import streams
from argand.fitting.fit import Attempt, Conclusion, Seed, Tasks, chi2_statistics, choose
from argand.fitting.levenberg import invert_normal
from argand.fitting.parameters import Parameters
from argand.stage2_resfit.forms import ElementForm
from argand.stage2_resfit.problem import Problem
from argand.stage2_resfit.redundancy import model_degeneracy
from argand.stage2_resfit.search import judge, refit, run_start

_PROFILE_TOLERANCE = 1e-5  # in χ²


@dataclass(frozen=True)
class Resampling:
    """Errors for a χ² that ignores correlations: the spread of `count` fits to resampled input."""

    form: ElementForm
    count: int
    seed: int


def _refit_resampled(shared: tuple[Problem, ElementForm, Floats], seed: Sequence[int]) -> Attempt:
    """Fit again from the nominal solution, to amplitudes drawn from the stage-1 covariance."""
    problem, form, x = shared
    resampled = form.resampled(np.random.default_rng(seed))
    return refit(replace(problem, observation=resampled), x, seed)


@dataclass(frozen=True)
class ResonanceFit:
    """A `Fit` whose starts are all random. Its errors come from the normal matrix, or `resampling`.

    `cause` is a sentence that is added to the message of a failed fit.
    """

    problem: Problem
    resampling: Resampling | None = None
    cause: str = ""
    objective: ClassVar[Literal["chi2"]] = "chi2"

    @property
    def parameters(self) -> Parameters:
        return self.problem.model.parameters

    @cached_property
    def degeneracy(self) -> str:
        return model_degeneracy(self.problem.model, self.problem.centres)

    def run_start(self, seed: Seed) -> Attempt:
        assert seed is not None, "a config gives the couplings no start values"
        return run_start(self.problem, seed)

    def run_from(self, x: Floats) -> Attempt:
        return judge(self.problem.model, self.problem.minimise(x))

    def residuals(self, x: Floats) -> Floats:
        """All residuals of unit error at x, as one vector. Those that do not count are 0."""
        return self.problem.residuals(x).ravel()

    def shifted(self, offsets: Floats) -> "ResonanceFit":
        """The same fit of an input whose `residuals` are larger by `offsets`, as a toy's are."""
        shape = self.problem.residuals(self.parameters.start).shape
        return replace(self, problem=replace(self.problem, offsets=offsets.reshape(shape)))

    def refit(self, x: Floats, parameters: Parameters) -> tuple[Floats, float]:
        solution = self.problem.minimise(x, parameters.free, tolerance=_PROFILE_TOLERANCE)
        return solution.x, solution.chi2

    def conclude(self, attempts: Sequence[Attempt], tasks: Tasks) -> Conclusion:
        best = choose(attempts)
        if np.isfinite(best.value):
            covariance = invert_normal(self.problem.linearise(best.x).normal, self.parameters.free)
        else:
            covariance = np.full((len(best.x), len(best.x)), np.nan)
        statistics = chi2_statistics(self.parameters, best.value, self.problem.observation.points)
        minimum = Conclusion(attempts, best.x, covariance, statistics, cause=self.cause)
        if self.resampling is None:
            return minimum
        return _with_resampled_errors(minimum, self.problem, self.resampling, tasks)


def _with_resampled_errors(
    minimum: Conclusion, problem: Problem, resampling: Resampling, tasks: Tasks
) -> Conclusion:
    """The minimum, with the covariance of the refits in place of that of the normal matrix.

    If the normal matrix gave no errors, nothing is refitted, and they stay NaN.
    """
    minimum = replace(minimum, error_method="resampling")
    if np.isnan(minimum.covariance).any():
        return minimum
    seeds = [(resampling.seed, streams.STAGE2_RESAMPLING, i) for i in range(resampling.count)]
    shared = problem, resampling.form, minimum.x
    replicas = tasks.map("Stage 2: resampling", _refit_resampled, shared, seeds)
    covariance = np.cov([replica.x - minimum.x for replica in replicas], rowvar=False)
    flagged = sum(bool(replica.flags) for replica in replicas)
    warnings = []
    if flagged:
        warnings.append(
            f"{flagged} of {resampling.count} resampled fits are flagged; the errors include them."
        )
    return replace(minimum, covariance=covariance, warnings=warnings)
