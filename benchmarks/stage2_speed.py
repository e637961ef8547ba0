"""One start of the 722-parameter resonance fit: argand against MIGRAD on the same χ², one thread.

    python benchmarks/stage2_speed.py [ITERATIONS]

MIGRAD with numerical derivatives, as ROOTPWA runs it, would take hours, so its time is an
extrapolation. Its iterations are counted in a run that is given the exact gradient, from argand's
seeded start, and stopped at ITERATIONS. Each is then charged two calls for every parameter, the
fewest that Minuit takes. If that run has not converged, the ratio is a lower bound.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from full_grid import simulated_analysis
from iminuit import Minuit
from threadpoolctl import threadpool_limits
from timing import timed

from argand.analyses.binned.stage2 import make_problem, stage2_input
from argand.stage2_resfit.search import run_start
from argand.stage2_resfit.seeding import seed_couplings


def migrad_iterations(problem, start, most):
    """The gradients that MIGRAD asks for, and the lowest χ² that it has reached by then."""
    parameters, values = problem.model.parameters, []
    free = parameters.free

    def whole(y):
        x = start.copy()
        x[free] = y
        return x

    def gradient(y):
        here = problem.linearise(whole(y))
        values.append(here.chi2)
        if len(values) == most:
            raise StopIteration
        return 2 * here.gradient[free]

    minuit = Minuit(lambda y: problem.chi2(whole(y)), start[free], grad=gradient)
    minuit.limits, minuit.strategy = parameters.limits.T[free], 0
    minuit.errors = np.diag(problem.linearise(start).normal)[free] ** -0.5
    with suppress(StopIteration), np.errstate(all="ignore"):
        minuit.migrad(ncall=10**7, iterate=1)
    return len(values), min(values)


def main(most=400):
    with tempfile.TemporaryDirectory() as folder:
        analysis = simulated_analysis(Path(folder), 1)[0]
        problem = make_problem(analysis, stage2_input(analysis)).problem
    attempts, seconds = zip(*(timed(run_start, problem, (1, 2, i)) for i in range(4)), strict=True)
    best, size = min(attempts, key=lambda x: x.value), problem.model.parameters.free.sum()
    print(
        f"argand: {np.mean(seconds):.1f} s for a start; χ²", *(f"{x.value:.0f}" for x in attempts)
    )
    call = np.median([timed(problem.chi2, best.x)[1] for _ in range(100)])
    rng = np.random.default_rng((1, 2, int(np.argmin([x.value for x in attempts]))))
    start = seed_couplings(problem, problem.model.parameters.draw(rng), rng)
    iterations, reached = migrad_iterations(problem, start, most)
    total, bound = iterations * 2 * size * call, "at least " * (iterations == most)
    print(f"MIGRAD: χ² {reached:.0f} after {iterations} iterations.")
    print(f"Each would take {2 * size} calls of {1e3 * call:.1f} ms")
    print(f"Extrapolated: {bound}{total:.0f} s, {total / np.mean(seconds):.0f} times argand's.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
