"""Kill `argand run` at random moments, or fill its disk, and compare a rerun with a clean run.

    python benchmarks/interruptions.py kill [COUNT]
    python benchmarks/interruptions.py disk FOLDER [COUNT]

FOLDER must be a small file system of its own, such as a tmpfs of 100 MB: it gets filled.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr

import argand

SMALL = Path(__file__).parents[1] / "tests" / "reference" / "small"


def start(folder):
    if not folder.exists():
        shutil.copytree(SMALL, folder)
    words = [sys.executable, "-m", "argand", "run", folder / "analysis.toml", "--workers", "0"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(words, start_new_session=True, **output)


def finish(folder):
    process = start(folder)
    return process.communicate()[0], process.returncode


def verify(folder, clean):
    """Rerun, and raise unless the result is that of the clean run."""
    text, code = finish(folder)
    assert code == 0, text
    ours, theirs = (argand.open(x / "results.zarr") for x in (folder, clean))
    for group in ("stage1", "stage2"):
        xr.testing.assert_equal(ours[group].to_dataset(), theirs[group].to_dataset())
    shutil.rmtree(folder)


def progress(folder):
    cells = len(list(folder.glob("results.zarr/stage1/status/c.?.?")))
    stage2 = (folder / "results.zarr/stage2").exists()
    return f"{len(list(folder.glob('*.npz')))} event files, {cells:2} cells, stage 2 {stage2}"


def kill(clean, seconds, rng, count=20):
    for moment in np.sort(rng.uniform(0.15, 0.95, int(count))) * seconds:
        folder = clean.with_name("killed")
        process = start(folder)
        time.sleep(moment)
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        print(f"exit {process.returncode} at {moment:4.1f} s: {progress(folder)}", flush=True)
        verify(folder, clean)


def disk(clean, seconds, rng, place, count=10):
    """The disk fills up at a random moment, as if by another user."""
    folder, filler = Path(place) / "fit", Path(place) / "filler"
    for moment in np.sort(rng.uniform(0.15, 0.9, int(count))) * seconds:
        process = start(folder)
        time.sleep(moment)
        subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=1M"], capture_output=True)
        text = process.communicate()[0]
        print(f"exit {process.returncode}: {progress(folder)}; {text.splitlines()[-1][:150]}")
        assert "Traceback" not in text and process.returncode in (0, 2), text
        filler.unlink(missing_ok=True)
        verify(folder, clean)


def main(kind, *arguments):
    with tempfile.TemporaryDirectory() as scratch:
        finish(Path(scratch) / "compile")
        clean, began = Path(scratch) / "clean", time.monotonic()
        finish(clean)
        seconds = time.monotonic() - began
        {"kill": kill, "disk": disk}[kind](clean, seconds, np.random.default_rng(1), *arguments)
    print("Every rerun gave the result of the clean run.")


if __name__ == "__main__":
    main(*sys.argv[1:])
