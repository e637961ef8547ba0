"""How often the default search finds the best minimum of a binned Dalitz wave.

    python benchmarks/wave_search.py [SEEDS]

The events are 13 000 simulated Ds⁺ → π⁻π⁺π⁺, and the S wave has 30 knots.
"""

import sys
import tempfile
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

import argand

CONFIG = Path(__file__).parents[1] / "tests" / "reference" / "binned_wave_search" / "analysis.toml"
BEST = 17979.9  # the lowest NLL that is known


def main(seeds=10):
    found = 0
    for seed in range(1, seeds + 1):
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
            begin = time.process_time()
            settings = {"seed": seed, "output": Path(folder) / "results.zarr"}
            fit = argand.fit_waves(argand.load(CONFIG, settings))
        found += bool(fit["nll"] < BEST + 0.5)
        print(
            f"seed {seed}: {fit['status'].item()}, NLL {fit['nll'].item():.2f}, found by",
            f"{fit['starts_at_best'].item()} of {fit.sizes['start']} starts",
            f"in {time.process_time() - begin:.0f} s",
        )
    print(f"{found} of {seeds} seeds end within 0.5 of {BEST}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
