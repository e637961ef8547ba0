"""One random start of a resonance fit, and one refit of a replica."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from argand.arrays import Floats
from argand.fitting.fit import Attempt
from argand.fitting.levenberg import Solution
from argand.fitting.resampling import redrawn_constraints
from argand.stage2_resfit.model import Model
from argand.stage2_resfit.problem import Problem
from argand.stage2_resfit.seeding import seed_couplings


def swapped(model: Model, x: Floats) -> list[str]:
    """Pairs of resonances in one wave whose masses are no longer in the order of their starts."""
    values = dict(zip(model.parameters.names, x, strict=True))
    massive = [c for c in model.components if "mass" in c.parameters]
    pairs = []
    for a, b in combinations(massive, 2):
        first, second = a.parameters["mass"], b.parameters["mass"]
        order = (first.start - second.start) * (values[first.name] - values[second.name])
        if order < 0 and set(a.waves) & set(b.waves):
            pairs.append(f"{a.name} and {b.name}")
    return pairs


def judge(model: Model, solution: Solution) -> Attempt:
    """Flag what speaks against a solution."""
    x = model.parameters.with_conventional_signs(solution.x)
    flags = model.parameters.limit_flags(x) + model.parameters.sign_flags(x)
    flags += [f"{pair} are swapped" for pair in swapped(model, x)]
    if not solution.converged:
        flags.append("not converged")
    return Attempt(x, solution.chi2, tuple(flags))


def run_start(problem: Problem, seed: Sequence[int]) -> Attempt:
    """Random shapes; linear couplings; a fit with the resonances held; a fit of everything.

    These steps use the bin centres. Where the model is a mean over each bin, a last fit follows.
    """
    model, quick = problem.model, replace(problem, points=problem.centres)
    x = model.parameters.draw(rng := np.random.default_rng(seed))
    with np.errstate(all="ignore"):
        if not all(np.isfinite(value).all() for value, _ in model.line_shapes(x, quick.points)):
            return Attempt(x, np.inf, ("a line shape is not finite in the fit range",))
    held = {p.name for c in model.components if c.resonant for p in c.parameters.values()}
    first = model.parameters.holding(held).free
    x = quick.minimise(seed_couplings(problem, x, rng), first, tolerance=1.0, iterations=15).x
    if problem.points.mass.shape[1] > 1:
        x = quick.minimise(x, tolerance=0.02, iterations=200).x
    return judge(model, problem.minimise(x))


def refit(problem: Problem, x: Floats, seed: Sequence[int]) -> Attempt:
    """Fit a replica, from the nominal solution x. Its constraints are drawn with the `seed`."""
    model = problem.model
    if redrawn := redrawn_constraints(model.parameters.members, x, seed):
        components = [
            replace(c, parameters={key: redrawn.get(p.name, p) for key, p in c.parameters.items()})
            for c in model.components
        ]
        problem = replace(problem, model=replace(model, components=components))
    return judge(model, problem.minimise(x, tolerance=0.005))
