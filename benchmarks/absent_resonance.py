"""The gain in −2 ln L of a resonance that is not there, under rough maps and vetoes.

    python benchmarks/absent_resonance.py [TOYS]

It should follow χ² for 2 degrees of freedom. Each toy has 50 000 events, maps of its own, three
vetoes, and 10 % background from a histogram. The two fits of a toy are separate analyses, so each
has its own integration.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import chi2, kstest
from support import rough_toy

import argand
from argand.execution.executor import Executor, available_cores

SIGNAL, BACKGROUND = 45_000, 5000
# The efficiency's bins along each axis, its further keys, and the edge cut.
KINDS = [
    (10, {}, 1.0),
    (30, {}, 0.98),
    (20, {"interpolate": True}, 1.0),
    (20, {"axes": ["m12_sq", "m23_sq"]}, 1.0),
    (15, {"axes": ["m12_sq", "m23_sq"], "interpolate": True}, 0.95),
]


def one_toy(_, seed):
    rng = np.random.default_rng(seed)
    bins, keys, edge_cut = KINDS[seed % len(KINDS)]
    efficiency, background = rough_toy.rough_map(rng, bins, **keys), rough_toy.rough_map(rng, 8)
    size = rng.binomial(SIGNAL + BACKGROUND, SIGNAL / (SIGNAL + BACKGROUND))
    region = rough_toy.VETOES, edge_cut
    points = np.hstack(
        [
            rough_toy.signal(rng, size, efficiency, *region),
            rough_toy.background(rng, SIGNAL + BACKGROUND - size, background, *region),
        ]
    )
    settings = {
        "efficiency": efficiency,
        "background": background | {"signal_fraction": {"start": 0.9}},
        "vetoes": rough_toy.VETOES,
        "stage1.edge_cut": edge_cut,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = rough_toy.write_analysis(Path(folder), points)
        fits = [
            argand.fit_waves(argand.load(path, settings | more))
            for more in ({}, {"components.absent": rough_toy.ABSENT})
        ]
    return (
        2 * float(fits[0]["nll"] - fits[1]["nll"]),
        rough_toy.pulls(fits[0]),
        max(float(fit["integration_error"]) for fit in fits),
        all(fit["status"] == "ok" for fit in fits),
        float(fits[0]["chi2"] / fits[0]["ndf"]),
    )


def main(toys=100):
    with Executor(workers=available_cores(), progress=True) as executor:
        results = executor.map("Toys", one_toy, None, range(toys))
    gains, pulls, errors, good, quality = map(np.array, zip(*results, strict=True))
    print(
        f"{good.sum()} of {toys} toys are ok. The largest integration error is {errors.max():.2f}."
    )
    print(f"Gain: mean {gains.mean():.2f} ± {gains.std() / toys**0.5:.2f}, most {gains.max():.1f}")
    print(f"Kolmogorov-Smirnov against χ²(2): p = {kstest(gains, chi2(2).cdf).pvalue:.2f}")
    print(f"Pulls of the couplings: mean {pulls.mean():+.2f}, width {pulls.std():.2f}")
    print(f"Pearson's χ²/ndf averages {quality.mean():.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
