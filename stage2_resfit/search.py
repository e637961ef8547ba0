"""One random start of a resonance fit, and one refit of a replica."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from argand.arrays import Floats
from argand.fitting.fit import Attempt
from argand.fitting.levenberg import Solution
from argand.fitting.parameters import Parameters
from argand.fitting.resampling import redrawn_constraints
from argand.stage2_resfit.model import Component, Model
from argand.stage2_resfit.problem import LeastSquares, Problem
from argand.stage2_resfit.seeding import seed_couplings

# The tolerances are in χ². The early steps of a start need only find the valley.
_HELD_TOLERANCE = 1.0  # while the resonances are held
_HELD_ITERATIONS = 15
_CENTRES_TOLERANCE = 0.02  # of the fit at the bin centres, if one of the bins' means follows
_CENTRES_ITERATIONS = 200
_CREEPING = 80  # iterations at the bin centres, after which a start may pause
_ITERATIONS_BEFORE_PAUSE = 10  # of its last fit
REPLICA_TOLERANCE = 0.005
NOT_FINITE = "a line shape is not finite in the fit range"


def swapped(components: Sequence[Component], parameters: Parameters, x: Floats) -> list[str]:
    """Pairs of resonances in one wave whose masses are no longer in the order of their starts."""
    values = dict(zip(parameters.names, x, strict=True))
    massive = [c for c in components if "mass" in c.parameters]
    pairs = []
    for a, b in combinations(massive, 2):
        first = a.parameters["mass"]
        second = b.parameters["mass"]
        order = (first.start - second.start) * (values[first.name] - values[second.name])
        if order < 0 and set(a.waves) & set(b.waves):
            pairs.append(f"{a.name} and {b.name}")
    return pairs


def judge(model: Model, solution: Solution) -> Attempt:
    """`judge_components`, for those of a model."""
    return judge_components(model.components, model.parameters, solution)


def judge_components(
    components: Sequence[Component], parameters: Parameters, solution: Solution
) -> Attempt:
    """The solution with conventional signs, and a flag for each reason to distrust it."""
    x = parameters.with_conventional_signs(solution.x)
    flags = parameters.limit_flags(x) + parameters.sign_flags(x)
    flags += [f"{pair} are swapped" for pair in swapped(components, parameters, x)]
    if not solution.converged:
        flags.append("not converged")
    return Attempt(x, solution.chi2, tuple(flags))


def judge_problem(problem: Problem, solution: Solution) -> Attempt:
    """`judge`, with the flags of the problem's observation too."""
    attempt = judge(problem.model, solution)
    with np.errstate(all="ignore"):
        flags = problem.observation.flags(problem.model, attempt.x, problem.points)
    return replace(attempt, flags=(*attempt.flags, *flags))


def is_finite(problem: Problem, x: Floats) -> bool:
    """Whether every line shape has a value at the centre of every bin."""
    with np.errstate(all="ignore"):
        shapes = problem.model.line_shapes(x, problem.centres)
    return all(np.isfinite(value).all() for value, _ in shapes)


def _approach(
    problem: LeastSquares, quick: LeastSquares | None, x: Floats, iterations: int
) -> tuple[Floats, bool]:
    """All steps of `descend` but the last fit, and whether `quick` has used up its `iterations`."""
    held = {p.name for c in problem.components if c.resonant for p in c.parameters.values()}
    free_at_first = problem.parameters.holding(held).free
    first = quick or problem
    x = first.minimise(x, free_at_first, tolerance=_HELD_TOLERANCE, iterations=_HELD_ITERATIONS).x
    if not quick:
        return x, False
    rough = quick.minimise(x, tolerance=_CENTRES_TOLERANCE, iterations=iterations)
    return rough.x, rough.iterations == iterations


def descend(problem: LeastSquares, quick: LeastSquares | None, x: Floats) -> Solution:
    """Go from first couplings to a minimum.

    They are refined with the resonances held, and then everything floats. If the model is a mean
    over each bin, these steps use the `quick` problem of the bin centres, and a last fit follows.
    """
    x, _ = _approach(problem, quick, x, _CENTRES_ITERATIONS)
    return problem.minimise(x)


def run_start(problem: Problem, seed: Sequence[int]) -> Attempt:
    """`descend` from random line shapes, with the couplings of a linear fit. It may pause."""
    rng = np.random.default_rng(seed)
    x = problem.parameters.draw(rng)
    if not is_finite(problem, x):
        return Attempt(x, np.inf, (NOT_FINITE,))
    x = seed_couplings(problem, x, rng)
    quick = problem.at_centres if problem.averages else None
    x, is_creeping = _approach(problem, quick, x, _CREEPING)
    if not is_creeping:
        return judge_problem(problem, problem.minimise(x))
    end = problem.minimise(x, iterations=_ITERATIONS_BEFORE_PAUSE)
    return replace(judge_problem(problem, end), is_paused=not end.converged)


def refit(problem: Problem, x: Floats, seed: Sequence[int]) -> Attempt:
    """Fit a replica, from the nominal solution x. Its constraints are drawn with the `seed`."""
    model = problem.model
    redrawn = redrawn_constraints(model.parameters.members, x, seed)
    if redrawn:
        problem = replace(problem, model=model.with_parameters(redrawn))
    return judge(model, problem.minimise(x, tolerance=REPLICA_TOLERANCE))
