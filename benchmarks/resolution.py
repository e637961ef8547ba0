"""A state of 4 MeV that is smeared by σ = 4 MeV: its fitted width, and what the resolution costs.

    python benchmarks/resolution.py [TOYS]

Each toy has 20 000 events from a generator that shares nothing with argand, and smears them all.
A time is that of a whole fit of two starts, against the fit of the same events before smearing.
"""

import sys
import tempfile
from functools import partial

import numpy as np
from pulls import report
from support import charged_toy as toy
from timing import timed

import argand

WIDTH = SIGMA = 0.004
POLES = toy.narrow(WIDTH)
TRUTH = {"V.real": 1.0195, "V.imag": -WIDTH / 2}
WAYS = {"sharp": {}, "assumed": {"V": SIGMA}, "floating": {"V": {"start": 0.003}}}


def fit(points, resolution):
    content = toy.config(points, POLES, resolution=resolution, stage1={"starts": 2})
    content["components"]["V"] |= {"real": {"start": 1.02}, "imag": {"start": -0.0025}}
    with tempfile.TemporaryDirectory() as folder:
        return argand.fit_waves(argand.load(content, folder=folder))


def one_toy(seed):
    """By way of fitting: the pulls, the error of the width in MeV, the status and the time."""
    rng = np.random.default_rng(seed)
    true = toy.draw(rng, 20_000, partial(toy.intensity, differences={}, poles=POLES))
    seen = toy.smeared(rng, true, SIGMA)
    found = {}
    for way, resolution in WAYS.items():
        result, seconds = timed(fit, seen if resolution else true, resolution)
        own = result.sel(parameter=list(TRUTH))
        pulls = (own["value"].values - list(TRUTH.values())) / own["error"].values
        found[way] = pulls, 2000 * float(own["error"][1]), result["status"] == "ok", seconds
    return found


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 10
    fit(toy.uniform(np.random.default_rng(0), 300), {})  # compiles the kernels
    toys = [one_toy(seed) for seed in range(count)]
    sharp = sum(own["sharp"][-1] for own in toys)
    for way in WAYS:
        pulls, errors, good, seconds = map(np.array, zip(*(own[way] for own in toys), strict=True))
        print(f"{way}: {good.sum()} of {count} are ok, in {seconds.sum() / sharp:.2f} of the time.")
        largest = np.abs(pulls[:, 1]).max()
        print(f"  The width's error is {errors.mean():.2f} MeV, its largest pull {largest:.1f}.")
        report(list(TRUTH), pulls)
