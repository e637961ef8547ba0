"""The commands on full-size cells of 88 waves, side by side with those of the first release.

    python benchmarks/released_commands.py [BINS [STEP ...]]

simulate, stage1: so many cells from 0.5 to 2.5 GeV, by default 100, with COMPASS's mean number of
events. Each release takes its own example compass-88. Both fit the same files, from which they must
first sort the events.
bootstrap: 100 replicas of one such cell at 1.75 GeV.

Times are the CPU seconds of the whole command with two workers. The kernels are compiled before.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that it can be named)
import xarray as xr
from release import FIRST_RELEASE, environments_of
from threadpoolctl import threadpool_info

CELLS = 1100  # of the whole analysis
FILES = "data.npz", "accepted.npz", "generated.npz"


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def command(environment, *words):
    """The CPU seconds of one command. A cell with a flat direction makes it exit with 1."""
    before = cpu_of_children()
    words = [sys.executable, "-m", "argand", *map(str, words)]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(done.stdout + done.stderr)
    return cpu_of_children() - before


def configs_of(environments, folder, low, high, bins, size=1.0):
    """Each release's example without its stage 2, in these mass bins and one bin of t′."""
    configs = []
    for name, environment in zip(("old", "new"), environments, strict=True):
        command(environment, "example", "compass-88", folder / name)
        config = folder / name / "analysis.toml"
        lines = []
        for line in config.read_text().partition("\n[stage2]")[0].splitlines():
            own = {
                "mass": f"mass = {{range = [{low}, {high}], bins = {bins}}}",
                "tprime": "tprime = {edges = [0.1, 1.0]}",
                "scale": f"scale = {size * bins / CELLS}",
            }
            lines.append(own.get(line.partition(" =")[0], line))
        config.write_text("\n".join(lines))
        configs.append(config)
    return configs


def side_by_side(step, environments, configs, *options):
    pairs = zip(environments, configs, strict=True)
    return [command(own, step, config, "--workers", 2, *options) for own, config in pairs]


def report(step, times):
    before, now = times
    print(f"{step:10} {before:7.1f} s → {now:6.1f} s: {before / now:.2f} times as fast", flush=True)


def same_files(configs):
    """Give both the events that this release simulated, as a user's files that are not yet read."""
    old, new = configs
    for name in FILES:
        (old.parent / name).unlink(missing_ok=True)
        shutil.copy(new.parent / name, old.parent / name)
    for config in configs:
        shutil.rmtree(config.with_name("results.cache"), ignore_errors=True)
        head, _, rest = config.read_text().partition("[simulate]")
        config.write_text(head + "[stage1]" + rest.partition("[stage1]")[2])


def stored(configs, group):
    stores = [config.with_name("results.zarr") for config in configs]
    return [xr.open_zarr(store, group=group, consolidated=False) for store in stores]


def cells(environments, folder, bins, *, size=1.0, report=report):
    configs = configs_of(environments, folder, 0.5, 2.5, bins, size)
    report("simulate", side_by_side("simulate", environments, configs))
    same_files(configs)
    report("stage1", side_by_side("stage1", environments, configs))
    old, new = stored(configs, "stage1")
    return (new["nll"] - old["nll"]).values.ravel()


def bootstrap(environments, folder, replicas):
    configs = configs_of(environments, folder, 1.74, 1.76, 1)
    command(environments[1], "simulate", configs[1])
    same_files(configs)
    side_by_side("stage1", environments, configs)
    options = "--set", f"bootstrap.replicas={replicas}"
    report("bootstrap", side_by_side("bootstrap", environments, configs, *options))
    old, new = stored(configs, "bootstrap")
    return (new["intensity_error"] / old["intensity_error"]).values.ravel()


def main(bins="100", *steps):
    print("BLAS:", *{x.get("architecture") for x in threadpool_info() if x["user_api"] == "blas"})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environments = environments_of(FIRST_RELEASE, folder / "release")
        cells(environments, folder / "warm", 2, size=0.1, report=lambda *_: None)
        if not steps or "stage1" in steps:
            gaps = cells(environments, folder / "cells", int(bins))
            print(f"The NLL is lower by over 0.5 in {(gaps < -0.5).sum()} cells,", end=" ")
            print(f"and higher by over 0.5 in {(gaps > 0.5).sum()}.")
        if not steps or "bootstrap" in steps:
            ratios = bootstrap(environments, folder / "replicas", 100)
            low, middle, high = np.nanquantile(ratios, [0.05, 0.5, 0.95])
            print(f"The errors over those of before: {middle:.3f}, and {low:.3f} to {high:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
