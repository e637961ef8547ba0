"""Time one simulated 88-wave cell: argand against the plain NumPy baseline, on one thread.

python benchmarks/stage1_speed.py [ROUNDS]
"""

import sys
import time

import numpy as np
from baseline import from_cell
from threadpoolctl import threadpool_info, threadpool_limits
from toy_cells import toy_cell

from argand.datasets.wave_lists import WAVE_SETS, read_wave_list
from argand.stage1_massindep.preparation import prepare
from argand.stage1_massindep.search import search

STARTS, BASELINE_STARTS = 30, 4


def timed(function, *arguments):
    began = time.process_time()
    return function(*arguments), time.process_time() - began


def main(rounds=3):
    rng = np.random.default_rng(1)
    waves = [name for name, _ in read_wave_list(WAVE_SETS["compass-88"])]
    cell = toy_cell(waves, 1.81, 42_000, rng)
    baseline, likelihood = from_cell(cell), prepare(cell).likelihood()
    search(likelihood, [0], 1, 0)  # compiles
    seconds = {"baseline": [], "argand, plain starts": [], "argand, default mix": []}
    best = dict.fromkeys(seconds, np.inf)
    for i in range(rounds):  # in turns, so that a change of the machine's speed hits all alike
        for _ in range(BASELINE_STARTS):
            result, spent = timed(baseline.minimise, baseline.random_start(rng))
            seconds["baseline"].append(spent)
            best["baseline"] = min(best["baseline"], result.fun)
        for name, raised in (("argand, plain starts", 0), ("argand, default mix", STARTS // 6)):
            found, spent = timed(search, likelihood, [i], STARTS, raised)
            seconds[name].append(spent / STARTS)
            best[name] = min(best[name], found.best.value)
    print("BLAS kernel:", {pool.get("architecture") for pool in threadpool_info()})
    print("argand's times include the Newton steps and the Hessian; the baseline's do not.")
    for name, times in seconds.items():
        ratio = np.mean(seconds["baseline"]) / np.mean(times)
        print(
            f"{name:22} {np.mean(times):6.3f} s per start, ratio {ratio:5.1f}, NLL {best[name]:.3f}"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
