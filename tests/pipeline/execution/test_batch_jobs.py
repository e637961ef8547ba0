"""Batch jobs that are refused, die or expire, and a site's settings, through stand-in commands."""

import os
import signal
import time
from functools import partial

import dask
import pytest

import argand
from argand.config.common import Cluster
from argand.examples.catalogue import write_example
from argand.execution.batch_cluster import start_batch
from argand.execution.executor import Executor


def test_text_that_could_run_in_a_job_script_is_refused(toy):
    table = {"type": "slurm", "interface": "lo", "jobs": 1, "queue": "short; date"}
    with pytest.raises(argand.ConfigError, match="cluster.queue"):
        argand.load(toy, {"cluster": table})


SUBMIT = {"slurm": "sbatch", "htcondor": "condor_submit"}
SITE = """
jobqueue:
  slurm:
    interface: lo
    cores: 2
    memory: 6GiB
    walltime: "00:30:00"
    queue: site-queue
    job-script-prologue: [module load python, export OMP_NUM_THREADS=8]
    job-extra-directives: [--qos=site]
    scheduler-options: {contact_address: "tls://127.0.0.1:1"}
  htcondor:
    interface: lo
    disk: 7GB
    job-script-prologue: [source setup.sh]
    job-extra-directives: {universe: vanilla, getenv: "false"}
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Writes commands that run jobs on this machine, with the pid as the job's id."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN", str(tmp_path))
    (tmp_path / "ids").touch()

    def write(name, text):
        (tmp_path / name).write_text(f'#!/bin/bash\ncd "$STAND_IN"\n{text}\n')
        (tmp_path / name).chmod(0o755)

    launch = "setsid bash -c 'exec bash job >/dev/null 2>jobs/dask-worker-$$.err' &>/dev/null &"
    write("sbatch", f'cp "$1" job\n{launch}\necho $! >> ids\necho "Submitted batch job $!"')
    alive = "grep -qs '^State:.[RSD]' /proc/$id/status"
    write("squeue", f"for id in $(cat ids); do {alive} && echo $id RUNNING None; done; true")
    write("scancel", 'echo $1 >> cancelled; grep -qx "$1" ids && kill -9 -- "-$1"; true')
    write("condor_rm", "echo $1 >> cancelled")
    return write


@pytest.fixture
def site(tmp_path):
    """Makes Dask read a jobqueue.yaml, as it does at its start."""
    import dask_jobqueue  # noqa: F401

    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "jobqueue.yaml").write_text(SITE)
    dask.config.paths.append(str(tmp_path / "site"))
    dask.config.refresh()
    yield
    dask.config.paths.pop()
    dask.config.refresh()


def run_tasks(folder, task, items, **keys):
    table = Cluster(**{"type": "slurm", "interface": "lo", "jobs": 1, "tls": False} | keys)
    with (
        dask.config.set({"jobqueue.slurm.worker-extra-args": ["--no-nanny", "--no-dashboard"]}),
        Executor(batch=partial(start_batch, table, folder / "jobs")) as executor,
    ):
        return executor.map("Tasks", task, folder, items)


def job_ids(folder, name="ids"):
    return (folder / name).read_text().split()


def refused_script(folder, stand_in, command, kind, keys):
    """Run a fit whose job is refused, and return the job's script."""
    stand_in(SUBMIT[kind], 'cp "$1" job; echo "error: Invalid account" >&2; exit 1')
    table = f'cluster={{type="{kind}", jobs=2, {keys}}}'
    code, text = command("stage2", write_example("cleo-table8", folder), "--set", table)
    assert code == 2 and f"{SUBMIT[kind]} did not accept the job:\nerror: Invalid account" in text
    return (folder / "job").read_text()


@pytest.mark.parametrize("kind", SUBMIT)
def test_a_refused_job_ends_the_command_with_the_schedulers_message(
    tmp_path, stand_in, command, kind
):
    script = refused_script(tmp_path, stand_in, command, kind, 'interface="lo"')
    assert "--tls-key" in script and not any((tmp_path / "results.cache" / "jobs").iterdir())
    assert "VECLIB_MAXIMUM_THREADS=1" in script and "Runtime" not in script
    assert ("#SBATCH -t 04:00:00" in script) == (kind == "slurm")


def test_slurm_keeps_the_sites_settings_and_adds_the_tables(tmp_path, stand_in, command, site):
    keys = 'queue="mine", directives=["--nice=5"], prologue=["cd /scratch"]'
    script = refused_script(tmp_path, stand_in, command, "slurm", keys)
    for line in ("-p mine", "-t 00:30:00", "--mem=6G", "--cpus-per-task=2", "--qos=site"):
        assert f"#SBATCH {line}\n" in script
    assert (
        "#SBATCH --nice=5\nmodule load python\nexport OMP_NUM_THREADS=8\ncd /scratch\n"
        "export OMP_NUM_THREADS=1 " in script
    )
    assert "tls://127.0.0.1:1 " in script and "--nthreads 1" in script


def test_htcondor_keeps_the_sites_settings_and_takes_a_run_time(tmp_path, stand_in, command, site):
    keys = 'walltime="1-02:00:30", account="hadron", directives=["getenv = true"]'
    script = refused_script(tmp_path, stand_in, command, "htcondor", keys)
    lines = "universe = vanilla", "getenv = true", "accounting_group = hadron"
    assert {*lines, "+MaxRuntime = 93630", "MY.DaskWorkerDisk = 7000000000"} <= set(
        script.splitlines()
    )
    assert "source setup.sh; export OMP_NUM_THREADS=1" in script


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("slurm", r'directives=["--qos=low\ndate"]'),
        ("slurm", 'directives=["qos=low"]'),
        ("htcondor", 'directives=["queue 100"]'),
    ],
)
def test_a_directive_is_one_directive(tmp_path, stand_in, command, kind, keys):
    stand_in(SUBMIT[kind], "exit 1")
    table = f'cluster={{type="{kind}", interface="lo", jobs=1, {keys}}}'
    code, text = command("stage2", write_example("cleo-table8", tmp_path), "--set", table)
    assert code == 2 and "cluster.directives" in text


def test_a_job_that_ends_is_replaced_while_tasks_are_left(tmp_path, stand_in):
    def square(folder, x):
        if x == 3 and not (folder / "expired").exists():
            (folder / "expired").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return x**2

    assert run_tasks(tmp_path, square, range(6)) == [0, 1, 4, 9, 16, 25]
    assert len(job_ids(tmp_path)) == 2 and job_ids(tmp_path, "cancelled") == job_ids(tmp_path)


@pytest.mark.slow
def test_a_task_that_never_fits_the_walltime_is_an_error(tmp_path, stand_in):
    def outlast(folder, x):
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(argand.ArgandError, match="no task finished.*raise cluster.walltime"):
        run_tasks(tmp_path, outlast, [1])
    assert len(job_ids(tmp_path)) == 3


def test_jobs_that_die_at_once_are_an_error_with_their_log(tmp_path, stand_in):
    prologue = ["echo no such module >&2; exit 1"]
    with pytest.raises(argand.ArgandError, match="(?s)before their workers.*no such module"):
        run_tasks(tmp_path, max, range(9), jobs=2, prologue=prologue)
    assert 3 <= len(job_ids(tmp_path)) <= 4


def test_a_job_that_can_never_start_is_an_error(tmp_path, stand_in):
    stand_in("sbatch", "echo Submitted batch job 7")
    stand_in("squeue", "echo 6 RUNNING None; echo 7 PENDING PartitionTimeLimit")
    with pytest.raises(argand.ArgandError, match="job 7 can never start: PartitionTimeLimit"):
        run_tasks(tmp_path, max, [1])
    assert job_ids(tmp_path, "cancelled") == ["7"]


def test_held_jobs_are_an_error_with_their_reason_but_idle_ones_are_not(tmp_path, stand_in):
    stand_in("condor_submit", 'echo >> ids; echo "1 job(s) submitted to cluster $(wc -l < ids)."')
    held = "printf '%s.0 5 Cannot open the log\\n' 2 3 4"
    first = "test -e asked && echo 1.0 5 Memory exceeded || echo 1.0 1 undefined"
    stand_in("condor_q", f"{held}; {first}; touch asked")
    with pytest.raises(argand.ArgandError, match="Job 1.0 has ended: Memory exceeded"):
        run_tasks(tmp_path, max, range(9), type="htcondor", jobs=4)
    assert job_ids(tmp_path, "cancelled") == ["2.0", "3.0", "4.0", "1.0"]
