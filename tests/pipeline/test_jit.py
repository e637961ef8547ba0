import os
import subprocess
import sys
import threading

import portalocker
import pytest

from argand import jit

PROGRAM = """
import sys
from argand.jit import kernel

@kernel
def square(x):
    return x * x

@kernel
def hypotenuse(a, b):
    return (square(a) + square(b)) ** 0.5

print("ready", flush=True)
sys.stdin.readline()
print(hypotenuse(3.0, 4.0), len(hypotenuse.stats.cache_misses))
"""
HOLDER = """
import sys
from pathlib import Path
from argand import jit

with jit._turn(Path(sys.argv[1])):
    print("ready", flush=True)
    sys.stdin.readline()
"""


def start(folder, text, *arguments):
    program = folder / "program.py"
    if not program.exists():
        program.write_text(text)
    return subprocess.Popen(
        [sys.executable, program, *arguments],
        env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def test_of_two_processes_one_compiles_and_the_other_loads(tmp_path):
    with start(tmp_path, PROGRAM) as first, start(tmp_path, PROGRAM) as second:
        for process in (first, second):
            assert process.stdout.readline() == "ready\n"
        for process in (first, second):
            process.stdin.close()
        assert sorted([first.stdout.read(), second.stdout.read()]) == ["5.0 0\n", "5.0 1\n"]


def test_a_process_that_is_killed_in_its_turn_ends_the_wait(tmp_path):
    lock = tmp_path / "kernel.lock"
    entered = threading.Event()

    def enter():
        with jit._turn(lock):
            entered.set()

    with start(tmp_path, HOLDER, lock) as holder:
        assert holder.stdout.readline() == "ready\n"
        threading.Thread(target=enter, daemon=True).start()
        assert not entered.wait(0.2)
        holder.kill()
        assert entered.wait(10)


@pytest.mark.parametrize("obstacle", ["no folder", "no locks", "never free"])
def test_a_kernel_is_compiled_even_if_it_gets_no_turn(obstacle, tmp_path, monkeypatch):
    def refuse(*_):
        raise portalocker.LockException if obstacle == "no locks" else portalocker.AlreadyLocked

    monkeypatch.setattr(jit, "_LONGEST_WAIT", 0.05)
    monkeypatch.setattr(portalocker, "lock", refuse)
    folder = tmp_path / "absent" if obstacle == "no folder" else tmp_path
    with pytest.raises(ZeroDivisionError), jit._turn(folder / "kernel.lock"):
        raise ZeroDivisionError  # the block runs, and its own errors are not swallowed
