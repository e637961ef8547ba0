"""Dask workers as jobs of SLURM or HTCondor: ``[cluster]`` on top of the site's jobqueue.yaml."""

import logging
import re
import shutil
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import Any

from argand.config.common import Cluster
from argand.errors import ConfigError
from argand.execution.batch_jobs import BatchJobs
from argand.execution.executor import ONE_THREAD

_DEFAULT_DISK = "1GB"  # that a job asks of HTCondor


def _site(table: Cluster, key: str) -> Any:
    """A setting of the site's or the user's Dask configuration, or None."""
    import dask

    return dask.config.get(f"jobqueue.{table.type}.{key}", None)


def _site_lines(table: Cluster, key: str, former_key: str) -> list[str]:
    """A list of lines, which older files have under another key."""
    lines = _site(table, key) or _site(table, former_key) or []
    return [lines] if isinstance(lines, str) else list(lines)


def _chosen(table: Cluster, key: str) -> Any:
    """The value that the table gives, or else the site's, or else the table's default."""
    if key in table.model_fields_set:
        return getattr(table, key)
    return _site(table, key) or getattr(table, key)


def _seconds(walltime: str) -> int:
    """The length of a time that is written as [days-]hours:minutes:seconds."""
    days, _, clock = walltime.rpartition("-")
    hours, minutes, seconds = map(int, clock.split(":"))
    length = timedelta(days=int(days or 0), hours=hours, minutes=minutes, seconds=seconds)
    return int(length.total_seconds())


def _slurm_options(table: Cluster) -> dict[str, Any]:
    """The arguments of a job that only SLURM takes."""
    import dask

    for line in table.directives:
        if not line.startswith("-"):
            raise ConfigError(f'cluster.directives: write "{line}" as an option, like "--qos=low".')
    # `_site` would give dask-jobqueue's own default of half an hour where no file sets one.
    configured = dask.config.get("jobqueue.slurm.walltime", None, config=dask.config.collect())
    site_directives = _site_lines(table, "job-extra-directives", "job-extra")
    return {
        "walltime": _chosen(table, "walltime") if configured else table.walltime,
        "queue": table.queue,
        "account": table.account,
        "job_extra_directives": [*site_directives, *table.directives],
    }


def _condor_options(table: Cluster) -> dict[str, Any]:
    """The arguments of a job that only HTCondor takes."""
    if table.queue:
        raise ConfigError("cluster.queue: is for SLURM. Remove it.")
    directives = dict(_site(table, "job-extra-directives") or _site(table, "job-extra") or {})
    if table.account:
        directives["accounting_group"] = table.account
    if "walltime" in table.model_fields_set:
        # HTCondor leaves the request for a run time to each pool. These are CERN's and DESY's.
        directives["+MaxRuntime"] = _seconds(table.walltime)
        directives["+RequestRuntime"] = _seconds(table.walltime)
    for line in table.directives:
        match = re.fullmatch(r"(\+?[\w.]+) *= *(.*[^\\\s]) *", line)
        if not match:
            raise ConfigError(f'cluster.directives: write "{line}" like "request_gpus = 0".')
        directives[match[1]] = match[2]
    return {"disk": _site(table, "disk") or _DEFAULT_DISK, "job_extra_directives": directives}


def _job_folder(table: Cluster, key: str, folder: Path) -> str:
    """The folder that the site sets under `key`, or else our own."""
    if chosen := _site(table, key):
        return str(chosen)
    if not re.fullmatch(r"[\w.+@/-]+", str(folder)):
        raise ConfigError(f"cluster: job scripts cannot hold the path {folder}. Use a plainer one.")
    return str(folder)


def job_options(table: Cluster, folder: Path) -> dict[str, Any]:
    """The arguments of a job: a single-threaded worker for each core, logging to `folder`.

    dask-jobqueue takes what is missing or None here from the site's settings.
    """
    threads = " ".join(f"{name}={value}" for name, value in ONE_THREAD.items())
    site_prologue = _site_lines(table, "job-script-prologue", "env-extra")
    options = {
        "cores": _chosen(table, "cores"),
        "processes": _chosen(table, "cores"),
        "memory": _chosen(table, "memory"),
        "interface": _chosen(table, "interface"),
        "log_directory": _job_folder(table, "log-directory", folder),
        "job_script_prologue": [*site_prologue, *table.prologue, f"export {threads}"],
    }
    if table.type == "slurm":
        return options | _slurm_options(table)
    return options | _condor_options(table)


def _scheduler_options(table: Cluster) -> dict[str, Any]:
    """The site's options, with no dashboard. The interface must be one of this machine."""
    from psutil import net_if_addrs

    site = _site(table, "scheduler-options") or {}
    options = {key.replace("-", "_"): value for key, value in site.items()}
    interface = _chosen(table, "interface")
    known = net_if_addrs()
    if not options.keys() & {"host", "interface"} and interface not in known:
        fault = f'"{interface}" is unknown' if interface else "is missing"
        raise ConfigError(f"cluster.interface: {fault}; this machine has only {', '.join(known)}.")
    return options | {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


def start_batch(table: Cluster, folder: Path) -> BatchJobs:
    """Submit the jobs. Their temporary TLS keys pass through the private `folder`."""
    try:
        import cryptography  # noqa: F401
        import dask_jobqueue
    except ImportError:
        raise ConfigError("cluster: needs an extra. Install argand[batch].") from None
    if table.type == "slurm":
        command = "sbatch"
        cluster_class = dask_jobqueue.SLURMCluster
    else:
        command = "condor_submit"
        cluster_class = dask_jobqueue.HTCondorCluster
    if not shutil.which(command):
        raise ConfigError(
            f"cluster: there is no {command} here. Run on a login node, or pass --workers."
        )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        cluster = cluster_class(
            **job_options(table, folder),
            security=table.tls or None,
            protocol="tls://" if table.tls else "tcp://",
            shared_temp_directory=_job_folder(table, "shared-temp-directory", folder),
            scheduler_options=_scheduler_options(table),
            silence_logs=logging.CRITICAL,
        )
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ConfigError(
            f"cluster: cannot start ({error}). Look at jobqueue.{table.type} in jobqueue.yaml."
        ) from None
    with ExitStack() as on_failure:
        jobs = on_failure.enter_context(BatchJobs(cluster, table.jobs))
        for _ in range(table.jobs):
            jobs.submit()
        on_failure.pop_all()
    return jobs
