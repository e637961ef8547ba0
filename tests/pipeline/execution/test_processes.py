"""Clusters, job arrays and interruptions, with real processes on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import xarray as xr
from support.commands import SERIAL
from support.results import stored_group

BIN = Path(sys.executable).parent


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


@pytest.mark.slow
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
    xr.testing.assert_equal(stored_group(config), undisturbed)


@pytest.mark.slow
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
    xr.testing.assert_equal(stored_group(config), undisturbed)


@pytest.mark.slow
def test_the_jobs_of_an_array_share_one_store(fresh):
    config, undisturbed = fresh
    job = "argand", "stage1", config, *SERIAL, "--cells"
    with running(*job, "0/2") as even, running(*job, "1,3,5-9") as rest:
        assert (even.wait(120), rest.wait(120)) == (0, 0)
    xr.testing.assert_equal(stored_group(config), undisturbed)


@pytest.mark.slow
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
    xr.testing.assert_equal(stored_group(config), undisturbed)
