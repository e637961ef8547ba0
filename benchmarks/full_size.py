"""Run the example compass-88 step by step, and measure each step's time, memory and disk.

    python benchmarks/full_size.py FOLDER [SCALE [WORKERS [STEP ...]]]

At the scale 1 it has 46 million events. Memory is the peak of the largest single process.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from argand.examples.catalogue import write_example

STEPS = "simulate", "check", "stage1", "stage2", "report"  # check sorts the events into cells


def disk(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def measure(step, config, *options):
    """CPU and wall seconds, peak bytes and added bytes of one command, whose output is logged."""
    before, began = disk(config.parent), time.perf_counter()
    with config.with_name(f"{step}.log").open("w") as log:
        command = [sys.executable, "-m", "argand", step, config, *map(str, options)]
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        print(f"{step} exited with {os.waitstatus_to_exitcode(status)}; see its log.")
    wall = time.perf_counter() - began
    return (
        usage.ru_utime + usage.ru_stime,
        wall,
        1024 * usage.ru_maxrss,
        disk(config.parent) - before,
    )


def main(folder, scale="1", workers="2", *steps):
    config = write_example("compass-88", Path(folder))
    for step in steps or STEPS:
        cpu, wall, memory, added = measure(
            step, config, "--set", f"simulate.scale={scale}", "--workers", workers
        )
        print(
            f"{step:9} CPU {cpu:6.0f} s, wall {wall:6.0f} s,",
            f"memory {memory / 1e9:.2f} GB, disk {added / 1e9:+.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
