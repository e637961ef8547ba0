"""The first `make demo` after the install, side by side with that of the first release.

    python benchmarks/first_run.py [REPEATS]

Each run has a new folder, and empty caches of numba and of Matplotlib. Both versions have their
bytecode, as after an install. CPU time is user and system time, that of the workers included.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import scipy.linalg  # noqa: F401  (loads the BLAS, so that it can be named)
from release import FIRST_RELEASE, environments_of
from threadpoolctl import threadpool_info

COMMANDS = ["example", "compass-demo", "demo"], ["run", "demo/analysis.toml"]
BYTECODE = "import argand, compileall; compileall.compile_dir(argand.__path__[0], quiet=1)"


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def first_demo(environment):
    """The CPU and the wall seconds of the demo's commands, with nothing cached."""
    with tempfile.TemporaryDirectory() as folder:
        caches = {name: f"{folder}/{name}" for name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR")}
        options = {"cwd": folder, "env": environment | caches, "capture_output": True, "text": True}
        subprocess.run([sys.executable, "-c", BYTECODE], check=True, **options)
        cpu, wall = children_seconds(), time.perf_counter()
        for words in COMMANDS:
            ended = subprocess.run([sys.executable, "-m", "argand", *words], **options)
            if ended.returncode:
                sys.exit(f"argand {words[0]} ended with {ended.returncode}:\n{ended.stderr}")
        return children_seconds() - cpu, time.perf_counter() - wall


def main(repeats=1):
    print("BLAS kernel:", *{pool.get("architecture") for pool in threadpool_info()} - {None})
    times = {FIRST_RELEASE: [], "now": []}
    with tempfile.TemporaryDirectory() as folder:
        environments = environments_of(FIRST_RELEASE, Path(folder, "release"))
        for _ in range(repeats):
            for name, environment in zip(times, environments, strict=True):
                cpu, wall = first_demo(environment)
                times[name].append((cpu, wall))
                print(f"{name:8} {cpu:6.1f} s CPU {wall:6.1f} s wall", flush=True)
    for i, kind in enumerate(("CPU", "Wall")):
        before, now = (median(run[i] for run in runs) for runs in times.values())
        print(f"{kind} time: {now / before:.2f} of that of {FIRST_RELEASE}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
