"""The fit of a resonance model: its starts, its best minimum and its errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from argand.arrays import Floats
from argand.fitting import streams
from argand.fitting.fit import Attempt, Conclusion, Seed, chi2_statistics, choose
from argand.fitting.levenberg import invert_normal
from argand.fitting.parameters import Parameters
from argand.fitting.tasks import Shared, Tasks
from argand.stage2_resfit.forms import ElementForm
from argand.stage2_resfit.phase_form import PhaseForm
from argand.stage2_resfit.poles import pole_positions
from argand.stage2_resfit.problem import LeastSquares, Problem
from argand.stage2_resfit.redundancy import model_degeneracy
from argand.stage2_resfit.search import judge_problem, refit, run_start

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


def toy_offsets(problem: Problem, x: Floats, rng: np.random.Generator) -> Floats:
    """What turns the residuals at x into noise of the input's own errors, as one vector.

    Where the χ² ignores correlations, the noise still has them. Residuals that do not count stay 0.
    """
    residuals = problem.residuals(x)
    if isinstance(problem.observation, ElementForm):
        redrawn = replace(problem, observation=problem.observation.resampled(rng))
        noise = redrawn.residuals(x) - residuals
    else:
        noise = np.where(residuals != 0, rng.normal(size=residuals.shape), 0)
    return (noise - residuals).ravel()


def shifted_problem(problem: Problem, offsets: Floats) -> Problem:
    """The problem of an input whose residuals, as one vector, are larger by `offsets`."""
    offsets = offsets.reshape(problem.residuals(problem.parameters.start).shape)
    observation = problem.observation
    if isinstance(observation, PhaseForm):
        observation, offsets = observation.shifted(offsets)
    return replace(problem, observation=observation, offsets=offsets)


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
        return self.problem.parameters

    @cached_property
    def degeneracy(self) -> str:
        return model_degeneracy(self.problem.model, self.problem.centres)

    def run_start(self, seed: Seed) -> Attempt:
        assert seed is not None, "a config gives the couplings no start values"
        return run_start(self.problem, seed)

    def run_from(self, x: Floats) -> Attempt:
        return judge_problem(self.problem, self.problem.minimise(x))

    def residuals(self, x: Floats) -> Floats:
        """All residuals of unit error at x, as one vector. Those that do not count are 0."""
        return self.problem.residuals(x).ravel()

    def toy_offsets(self, x: Floats, rng: np.random.Generator) -> Floats:
        """The offsets with which the `shifted` input scatters about the model at x."""
        return toy_offsets(self.problem, x, rng)

    def shifted(self, offsets: Floats) -> "ResonanceFit":
        """The same fit of an input whose `residuals` are larger by `offsets`, as a toy's are."""
        return replace(self, problem=shifted_problem(self.problem, offsets))

    def refit(self, x: Floats, parameters: Parameters) -> tuple[Floats, float]:
        solution = self.problem.minimise(x, parameters.free, tolerance=_PROFILE_TOLERANCE)
        return solution.x, solution.chi2

    def conclude(self, attempts: Sequence[Attempt], tasks: Tasks) -> Conclusion:
        minimum = best_minimum(self.problem, attempts, self.cause)
        if self.resampling:
            seeds = resampling_seeds(self.resampling.seed, self.resampling.count)
            shared = self.problem, self.resampling.form, minimum.x
            minimum = with_spread(minimum, _refit_resampled, shared, seeds, tasks)
        return with_poles(minimum, self.problem)


def best_minimum(problem: LeastSquares, attempts: Sequence[Attempt], cause: str) -> Conclusion:
    """The best of the attempts, with the errors of its normal matrix."""
    best = choose(attempts)
    if np.isfinite(best.value):
        covariance = invert_normal(problem.linearise(best.x).normal, problem.parameters.free)
    else:
        covariance = np.full((len(best.x), len(best.x)), np.nan)
    statistics = chi2_statistics(problem.parameters, best.value, problem.size)
    return Conclusion(attempts, best.x, covariance, statistics, cause=cause)


def with_poles(minimum: Conclusion, problem: LeastSquares) -> Conclusion:
    """The minimum, with the pole positions of its resonances among its statistics."""
    poles = pole_positions(problem.components, problem.parameters, minimum.x, minimum.covariance)
    return replace(minimum, statistics=minimum.statistics.merge(poles))


def resampling_seeds(seed: int, count: int) -> list[Sequence[int]]:
    """The seeds of so many fits to resampled input."""
    return [(seed, streams.STAGE2_RESAMPLING, i) for i in range(count)]


def with_spread(
    minimum: Conclusion,
    refit_one: Callable[[Shared, Sequence[int]], Attempt],
    shared: Shared,
    seeds: Sequence[Sequence[int]],
    tasks: Tasks,
) -> Conclusion:
    """The minimum, with the covariance of a refit for each seed in place of its own.

    If the normal matrix gave no errors, nothing is refitted, and they stay NaN.
    """
    minimum = replace(minimum, error_method="resampling")
    if np.isnan(minimum.covariance).any():
        return minimum
    replicas = tasks.map("Stage 2: resampling", refit_one, shared, seeds)
    covariance = np.cov([replica.x - minimum.x for replica in replicas], rowvar=False)
    flagged = sum(bool(replica.flags) for replica in replicas)
    warnings = []
    if flagged:
        warnings.append(
            f"{flagged} of {len(seeds)} resampled fits are flagged; the errors include them."
        )
    return replace(minimum, covariance=covariance, warnings=warnings)
