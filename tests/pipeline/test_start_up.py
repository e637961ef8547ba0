"""What importing argand, and its light commands, load and set."""

import os
import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("words", [["--help"], ["status"]])
def test_light_commands_import_no_numba_and_no_cluster(finished_toy, words):
    arguments = [*words, *[finished_toy / "analysis.toml"] * (words == ["status"])]
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "argand", *arguments],
        capture_output=True,
        text=True,
    )
    imported = {line.split("|")[-1].strip().split(".")[0] for line in run.stderr.splitlines()}
    assert run.returncode == 0 and "argand" in imported
    assert not imported & {"numba", "distributed"}


def test_accelerate_gets_one_thread_before_numpy_loads():
    program = "import os, sys, argand; print(os.environ[sys.argv[1]], 'numpy' in sys.modules)"
    name = "VECLIB_MAXIMUM_THREADS"
    unset = {key: value for key, value in os.environ.items() if key != name}
    printed = subprocess.check_output([sys.executable, "-c", program, name], env=unset, text=True)
    assert printed.split() == ["1", "False"]
