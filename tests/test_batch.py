"""Clusters, job arrays and interruptions, with real processes on loopback."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import xarray as xr
from test_binned_run import SERIAL, group

import argand
from argand.execution.cells import parse_cells
from argand.execution.writing import writing

BIN = Path(sys.executable).parent


@pytest.fixture
def fresh(toy):
    """The toy's config with no store yet, and the stage 1 of an undisturbed run."""
    undisturbed = group(toy)
    shutil.rmtree(toy.parent / "results.zarr")
    return toy, undisturbed


@contextmanager
def running(program, *arguments, **options):
    words = [BIN / program, *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, start_new_session=True, **quiet, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def finished_cells(config):
    return len(list(config.parent.glob("results.zarr/stage1/status/c.?.?")))


def test_a_real_scheduler_gives_the_same_result_though_a_worker_is_killed(fresh):
    config, undisturbed = fresh
    note, loopback = (
        config.with_name("scheduler.json"),
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    with running("dask", "scheduler", *loopback, "--port", 0, "--scheduler-file", note):
        wait_for(lambda: note.exists() and note.read_text().endswith("}"))
        address = json.loads(note.read_text())["address"]
        worker = "dask", "worker", address, *loopback, "--nthreads", 1, "--no-nanny"
        with (
            running(*worker) as victim,
            running(*worker),
            running("argand", "stage1", config, "--scheduler", address) as driver,
        ):
            wait_for(lambda: finished_cells(config))
            victim.kill()
            assert driver.wait(120) == 0
    xr.testing.assert_equal(group(config), undisturbed)


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_goes_on_where_it_was(fresh, command, how, code):
    config, undisturbed = fresh
    with running(
        "argand",
        "stage1",
        config,
        *SERIAL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as driver:
        wait_for(lambda: finished_cells(config))
        driver.send_signal(how)
        assert driver.wait(60) == code
    assert 0 < finished_cells(config) < 10
    assert command("stage1", config, *SERIAL)[0] == 0
    xr.testing.assert_equal(group(config), undisturbed)


def test_the_jobs_of_an_array_share_one_store(fresh):
    config, undisturbed = fresh
    job = "argand", "stage1", config, *SERIAL, "--cells"
    with running(*job, "0/2") as even, running(*job, "1,3,5-9") as rest:
        assert (even.wait(120), rest.wait(120)) == (0, 0)
    xr.testing.assert_equal(group(config), undisturbed)


def test_cell_numbers():
    assert parse_cells("1/4, 2-3,8", 10) == {1, 5, 9, 2, 3, 8}
    assert parse_cells("15/20", 10) == set()  # a spare job of the array
    for text in ("10", "4/4", "5-2", "-1", "a", "0/0"):
        with pytest.raises(argand.ArgandError, match="from 0 to 9"):
            parse_cells(text, 10)


def test_a_second_run_on_a_store_is_refused(toy, command):
    with writing(argand.load(toy)):
        for more in ([], ["--cells", "0"]):
            code, text = command("stage1", toy, *SERIAL, *more)
            assert code == 2 and "another run is writing" in text


@pytest.mark.parametrize(
    ("kind", "submit", "cancel"),
    [("slurm", "sbatch", "scancel"), ("htcondor", "condor_submit", "condor_rm")],
)
def test_batch_jobs_with_tls_through_stand_in_commands(fresh, kind, submit, cancel):
    config, undisturbed = fresh
    folder = config.parent
    launch = {
        "slurm": f'setsid bash {folder}/job >/dev/null 2>&1 &\necho "Submitted batch job $!"',
        "htcondor": f"line=$(sed -n 's/^Arguments = \"\\(.*\\)\"$/\\1/p' {folder}/job)\n"
        'setsid bash -c "sh $line" >/dev/null 2>&1 &\necho "1 job(s) submitted to cluster $!."',
    }
    scripts = {submit: f'cp "$1" {folder}/job\n{launch[kind]}', cancel: 'kill -- "-${1%.*}"; true'}
    scripts["squeue"] = f"echo $(cat {folder}/id) RUNNING None"
    scripts["condor_q"] = f"echo $(cat {folder}/id).0 2 undefined"
    scripts[submit] += f"\necho $! > {folder}/id"
    for name, text in scripts.items():
        (folder / name).write_text(f"#!/bin/bash\n{text}\n")
        (folder / name).chmod(0o755)
    table = f'cluster={{type="{kind}", interface="lo", jobs=1, account="hadron"}}'
    path = {"PATH": f"{folder}:{os.environ['PATH']}"}
    with running("argand", "stage1", config, "--set", table, env=os.environ | path) as driver:
        assert driver.wait(120) == 0
    script = (folder / "job").read_text()
    assert "tls://127.0.0.1" in script and "--nthreads 1" in script and "hadron" in script
    xr.testing.assert_equal(group(config), undisturbed)


def test_a_cell_too_large_for_memory_is_refused_with_an_estimate(fresh, command, monkeypatch):
    config, undisturbed = fresh
    with monkeypatch.context() as patch:
        patch.setattr("distributed.system.MEMORY_LIMIT", 10**8)
        code, text = command("stage1", config, *SERIAL)
    assert code == 1 and "too_large. The fit needs about 0.4 GB, and a worker has 0.1 GB" in text
    assert command("stage1", config, *SERIAL)[0] == 0
    xr.testing.assert_equal(group(config), undisturbed)


def test_a_failed_write_is_reported_and_the_rerun_goes_on(fresh, command):
    config, undisturbed = fresh
    shutil.rmtree(config.parent / "results.cache")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        code, text = command("stage1", config, *SERIAL)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 2 and "too large" in text and "rerun" in text
    assert command("stage1", config, *SERIAL)[0] == 0
    xr.testing.assert_equal(group(config), undisturbed)


def test_text_that_could_run_in_a_job_script_is_refused(toy):
    table = {"type": "slurm", "interface": "lo", "jobs": 1, "queue": "short; date"}
    with pytest.raises(argand.ConfigError, match="cluster.queue"):
        argand.load(toy, {"cluster": table})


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


def test_another_wave_set_reuses_the_sorted_events(fresh, command):
    config, shared = fresh[0], ("--set", "cache=sorted", *SERIAL)
    assert "Sorting events" in command("check", config, *shared)[1]
    other = "--set", "output=other.zarr", "--set", "stage1.thresholds={}"
    code, text = command("stage1", config, "--cells", "5", *other, *shared)
    assert code == 0 and "1 ok" in text and "Sorting events" not in text
