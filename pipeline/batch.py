"""Dask workers as jobs of SLURM or HTCondor, through dask-jobqueue."""

import re
import shutil
from pathlib import Path
from typing import Any

from argand.config.common import Cluster
from argand.errors import ConfigError


def job_options(table: Cluster, folder: Path) -> dict[str, Any]:
    """The arguments of a job: a single-threaded worker for each core, logging to `folder`."""
    if not re.fullmatch(r"[\w.+@/-]+", str(folder)):
        raise ConfigError(f"cluster: job scripts cannot hold the path {folder}. Use a plainer one.")
    options = {
        "cores": table.cores,
        "processes": table.cores,
        "memory": table.memory,
        "interface": table.interface,
        "log_directory": str(folder),
        "job_script_prologue": ["export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1"],
    }
    if table.type == "slurm":
        return options | {
            "walltime": table.walltime,
            "queue": table.queue,
            "account": table.account,
        }
    if unused := table.model_fields_set & {"walltime", "queue"}:
        raise ConfigError(f"cluster.{min(unused)}: is for SLURM. Remove it.")
    group = {"accounting_group": table.account} if table.account else {}
    return options | {"disk": "1GB", "job_extra_directives": group}


def start_batch(table: Cluster, folder: Path) -> Any:
    """Submit the jobs. Their temporary TLS keys pass through the private `folder`."""
    try:
        import cryptography  # noqa: F401
        import dask_jobqueue
        from psutil import net_if_addrs
    except ImportError:
        raise ConfigError("cluster: needs an extra. Install argand[batch].") from None
    command, kind = {
        "slurm": ("sbatch", dask_jobqueue.SLURMCluster),
        "htcondor": ("condor_submit", dask_jobqueue.HTCondorCluster),
    }[table.type]
    if not shutil.which(command):
        raise ConfigError(
            f"cluster: there is no {command} here. Run on a login node, or pass --workers."
        )
    if table.interface not in net_if_addrs():
        raise ConfigError(f"cluster.interface: this machine has only {', '.join(net_if_addrs())}.")
    options = job_options(table, folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    cluster = kind(
        **options,
        security=table.tls or None,
        protocol="tls://" if table.tls else "tcp://",
        shared_temp_directory=str(folder),
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    cluster.scale(jobs=table.jobs)
    return cluster
