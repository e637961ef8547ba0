"""One fit of several channels. Parameters of one name are the same in all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from argand.arrays import Floats, Ints
from argand.fitting.fit import Attempt, Conclusion, Seed
from argand.fitting.levenberg import Linear, Solution
from argand.fitting.parameters import Parameter, Parameters
from argand.fitting.resampling import redrawn_constraints
from argand.fitting.tasks import Tasks
from argand.stage2_resfit.fit import (
    ResonanceFit,
    best_minimum,
    shifted_problem,
    toy_offsets,
    with_poles,
    with_spread,
)
from argand.stage2_resfit.forms import ElementForm
from argand.stage2_resfit.model import Component
from argand.stage2_resfit.problem import LeastSquares, Problem
from argand.stage2_resfit.redundancy import model_degeneracy
from argand.stage2_resfit.search import (
    NOT_FINITE,
    REPLICA_TOLERANCE,
    descend,
    is_finite,
    judge_problem,
)
from argand.stage2_resfit.seeding import seed_couplings


@dataclass(frozen=True)
class JointProblem(LeastSquares):
    """The sum of the χ² of the `channels`, in which each constraint counts once."""

    channels: Mapping[str, Problem]

    @cached_property
    def parameters(self) -> Parameters:
        """The parameters of all channels, each name once."""
        members: dict[str, Parameter] = {}
        for problem in self.channels.values():
            members |= {p.name: p for p in problem.parameters.members}
        return Parameters(list(members.values()))

    @property
    def components(self) -> list[Component]:
        """The components of all channels. A shared resonance comes once for each."""
        return [c for problem in self.channels.values() for c in problem.components]

    @property
    def size(self) -> int:
        """The number of fitted points."""
        return sum(problem.size for problem in self.channels.values())

    @property
    def fingerprint(self) -> bytes:
        """The measured numbers of all channels."""
        return b"".join(problem.fingerprint for problem in self.channels.values())

    @cached_property
    def parts(self) -> list[tuple[Problem, Ints]]:
        """Each channel, with the places of its parameters in x."""
        places = {name: i for i, name in enumerate(self.parameters.names)}
        return [
            (problem, np.array([places[name] for name in problem.parameters.names]))
            for problem in self.channels.values()
        ]

    @cached_property
    def repeats(self) -> Ints:
        """For each parameter, in how many channels it is beyond the first."""
        return np.bincount(np.concatenate([own for _, own in self.parts])) - 1

    def _surplus(self, x: Floats) -> tuple[float, Floats, Floats]:
        """The `penalty` that the sum over the channels counts too often, as they share it."""
        means, _ = self.parameters.constraints
        _, gradient, weights = self.parameters.penalty(x)
        gradient = self.repeats * gradient
        return float(gradient @ (x - means)), gradient, self.repeats * weights

    def chi2(self, x: Floats) -> float:
        """The χ² of all residuals and of the constraints."""
        return sum(problem.chi2(x[own]) for problem, own in self.parts) - self._surplus(x)[0]

    def linearise(self, x: Floats) -> Linear:
        """The χ² at x, half its gradient, and the normal matrix."""
        linears = [(problem.linearise(x[own]), own) for problem, own in self.parts]
        surplus, its_gradient, its_weights = self._surplus(x)
        chi2 = -surplus
        gradient = -its_gradient
        normal = -np.diag(its_weights)
        for linear, own in linears:
            chi2 += linear.chi2
            gradient[own] += linear.gradient
            normal[np.ix_(own, own)] += linear.normal

        def project(y: Floats) -> Floats:
            total = -self._surplus(y)[1]
            for linear, own in linears:
                total[own] += linear.project(y[own])
            return total

        return Linear(chi2, gradient, normal, project)

    def with_problems(self, problems: Sequence[Problem]) -> "JointProblem":
        """The same channels, with other problems in their order."""
        return JointProblem(dict(zip(self.channels, problems, strict=True)))

    def judge(self, solution: Solution) -> Attempt:
        """The solution with conventional signs, and the flags of all channels."""
        x = solution.x.copy()
        flags: list[str] = []
        for problem, own in self.parts:
            attempt = judge_problem(problem, replace(solution, x=solution.x[own]))
            x[own] = attempt.x
            flags += attempt.flags
        return Attempt(x, solution.chi2, tuple(dict.fromkeys(flags)))


def _refit_resampled(shared: tuple[JointProblem, Floats], seed: Sequence[int]) -> Attempt:
    """Fit again from the nominal solution, with every channel varied within its errors."""
    joint, x = shared
    rng = np.random.default_rng(seed)
    redrawn = redrawn_constraints(joint.parameters.members, x, seed)
    problems = []
    for problem, own in joint.parts:
        if isinstance(problem.observation, ElementForm):
            problem = replace(problem, observation=problem.observation.resampled(rng))
        else:
            noise = rng.normal(size=problem.residuals(x[own]).shape)
            of_toy = 0 if problem.offsets is None else problem.offsets
            problem = replace(problem, offsets=of_toy + noise)
        problems.append(replace(problem, model=problem.model.with_parameters(redrawn)))
    replica = joint.with_problems(problems)
    return replica.judge(replica.minimise(x, tolerance=REPLICA_TOLERANCE))


@dataclass(frozen=True)
class ChannelsFit(ResonanceFit):
    """The `ResonanceFit` of several channels.

    With `resampling_seeds`, its errors are the spread of one refit for each of those.
    """

    problem: JointProblem  # type: ignore[assignment]
    resampling_seeds: Sequence[Sequence[int]] = ()

    @cached_property
    def degeneracy(self) -> str:
        """What a channel cannot fix, even if the other channels fix all that it shares."""
        members = zip(self.parameters.members, self.problem.repeats, strict=True)
        held = {p.name: replace(p, free=False) for p, repeats in members if repeats}
        for problem in self.problem.channels.values():
            if found := model_degeneracy(problem.model.with_parameters(held), problem.centres):
                return found
        return ""

    def run_start(self, seed: Seed) -> Attempt:
        assert seed is not None, "a config gives the couplings no start values"
        joint = self.problem
        rng = np.random.default_rng(seed)
        x = self.parameters.draw(rng)
        for problem, own in joint.parts:
            if not is_finite(problem, x[own]):
                return Attempt(x, np.inf, (NOT_FINITE,))
            x[own] = seed_couplings(problem, x[own], rng)
        problems = joint.channels.values()
        quick = None
        if any(problem.averages for problem in problems):
            quick = joint.with_problems([problem.at_centres for problem in problems])
        return joint.judge(descend(joint, quick, x))

    def run_from(self, x: Floats) -> Attempt:
        return self.problem.judge(self.problem.minimise(x))

    def residuals(self, x: Floats) -> Floats:
        """All residuals of unit error at x, channel by channel. Those that do not count are 0."""
        parts = self.problem.parts
        return np.concatenate([problem.residuals(x[own]).ravel() for problem, own in parts])

    def toy_offsets(self, x: Floats, rng: np.random.Generator) -> Floats:
        parts = self.problem.parts
        return np.concatenate([toy_offsets(problem, x[own], rng) for problem, own in parts])

    def shifted(self, offsets: Floats) -> "ChannelsFit":
        """The same fit of an input whose `residuals` are larger by `offsets`, as a toy's are."""
        problems = []
        for problem in self.problem.channels.values():
            residuals = problem.residuals(problem.parameters.start)
            own, offsets = np.split(offsets, [residuals.size])
            problems.append(shifted_problem(problem, own))
        return replace(self, problem=self.problem.with_problems(problems))

    def conclude(self, attempts: Sequence[Attempt], tasks: Tasks) -> Conclusion:
        minimum = best_minimum(self.problem, attempts, self.cause)
        if self.resampling_seeds:
            shared = self.problem, minimum.x
            minimum = with_spread(minimum, _refit_resampled, shared, self.resampling_seeds, tasks)
        return with_poles(minimum, self.problem)
