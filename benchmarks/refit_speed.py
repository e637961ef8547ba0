"""The refit of the η π example beside laddu, on one thread and from the same result of stage 2.

    python benchmarks/refit_speed.py [EVENTS]

laddu gets its decay amplitudes as ready columns, and its parameters in units of stage 2's errors.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import timed

import argand
from argand.analyses.binned.refit import event_fit
from argand.examples.catalogue import write_example
from argand.execution.executor import Executor

os.environ["RAYON_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.laddu_refit import LadduRefit, event_columns


def compare(analysis):
    argand.simulate(analysis)
    waves = argand.fit_waves(analysis)
    stage2 = argand.fit_resonances(analysis)
    executor = Executor()
    event_fit(analysis, waves, stage2, executor)  # so that the masses are in the cache
    fit, setup = timed(event_fit, analysis, waves, stage2, executor)
    best, descent = timed(fit.run_from, fit.start)
    conclusion, errors = timed(fit.conclude, [best], executor)
    print(f"argand: set-up {setup:.2f} s, minimum {descent:.2f} s, errors {errors:.2f} s")

    sizes = stage2["error"].values
    data, accepted = event_columns(fit, "data"), event_columns(fit, "accepted")
    print(f"  {len(data['s'])} events, {len(accepted['s'])} accepted")
    peer, setup = timed(LadduRefit, fit, data, accepted, sizes)
    (x, nll, result), descent = timed(peer.minimise, fit.start)
    (_, _, with_errors), errors = timed(peer.minimise, x, None)
    print(f"laddu:  set-up {setup:.2f} s, minimum {descent:.2f} s, errors {errors:.2f} s")
    print(f"  {result.raw_ganesh_summary.evals.g} gradients")
    free = fit.parameters.free
    sigma = np.sqrt(np.diag(conclusion.covariance))[free]
    print(f"NLL at the minimum: argand {best.value:.5f}, laddu {nll:.5f}")
    print(f"laddu's NLL at argand's minimum: {peer.nll(best.x):.5f}")
    print(f"Largest shift of a parameter: {np.abs((x - best.x)[free] / sigma).max():.4f} σ")
    print(
        f"Largest difference of an error: {np.abs(peer.errors(with_errors) / sigma - 1).max():.2%}"
    )


def main(events=50_000):
    settings = {
        "simulate.events": events,
        "simulate.generated": 10 * events,
        "samples.parallel.luminosity": 1,
        "samples.diagonal.luminosity": 1,
        "stage1.monte_carlo_errors": False,
        "stage1.starts": 4,
        "stage2.starts": 6,
    }
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        compare(argand.load(write_example("eta-pi", Path(folder)), settings))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
