"""What SLURM and HTCondor say about the user's jobs."""

import getpass
import re
import shlex
import subprocess
from dataclasses import dataclass
from typing import Any, Literal

State = Literal["waiting", "running", "ended", "impossible"]

# SLURM accepts some jobs that can never start, and leaves them pending for these reasons.
_IMPOSSIBLE = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config)|BadConstraints|Invalid(Account|QOS)|AccountNotAllowed"
    r"|QOSNotAllowed|DependencyNeverSatisfied|MaxMemPerLimit|(QOS|Assoc)Max\w+Per(Job|Node)\w*"
)
_SLURM_STATES: dict[str, State] = {
    "PENDING": "waiting",
    "CONFIGURING": "waiting",
    "REQUEUED": "waiting",
    "SUSPENDED": "waiting",
    "CANCELLED": "ended",
    "COMPLETED": "ended",
    "COMPLETING": "ended",
    "FAILED": "ended",
    "TIMEOUT": "ended",
}
# Idle, removed, completed, held and suspended. A held job never starts again by itself.
_CONDOR_STATES: dict[str, State] = {
    "1": "waiting",
    "3": "ended",
    "4": "ended",
    "5": "ended",
    "7": "waiting",
}
_TIMEOUT = 30  # seconds for which to wait for the batch system's answer


@dataclass(frozen=True)
class Entry:
    """A job's state in the queue, and the reason that the batch system gives for it."""

    state: State
    reason: str = ""


def slurm_clusters(job: Any) -> list[str]:
    """The option that points a SLURM command at the cluster that the job's directives name."""
    match = re.search(r"^#SBATCH\s+(?:-M\s*|--clusters?[=\s]+)(\S+)", job.job_header, re.MULTILINE)
    return [f"--clusters={match[1]}"] if match else []


def _slurm_entry(state: str, reason: str) -> Entry:
    if state == "PENDING" and _IMPOSSIBLE.fullmatch(reason):
        return Entry("impossible", reason)
    if state == "PENDING" and "requeued held" in reason.replace("_", " "):
        return Entry("ended", reason)
    return Entry(_SLURM_STATES.get(state, "running"), "" if reason == "None" else reason)


def _condor_entry(state: str, reason: str) -> Entry:
    return Entry(_CONDOR_STATES.get(state, "running"), "" if reason == "undefined" else reason)


def read_queue(job: Any) -> dict[str, Entry]:
    """The user's jobs by id, in the queue that this job of dask-jobqueue goes to.

    Raises OSError if the batch system gives no answer.
    """
    if job.config_name == "slurm":
        command = ["squeue", "--noheader", "--all", f"--user={getpass.getuser()}"]
        command += ["--format=%i %T %r", *slurm_clusters(job)]
        make_entry = _slurm_entry
    else:
        schedd = shlex.split(job.cancel_command)[1:]
        command = ["condor_q", *schedd, "-af:j", "JobStatus", "HoldReason"]
        make_entry = _condor_entry
    try:
        answer = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"{command[0]} does not answer") from None
    if answer.returncode != 0:
        raise OSError(f"{command[0]}: {answer.stderr.strip()}")
    entries = {}
    for job_id, state, reason in re.findall(r"^ *(\S+) *(\S*) *(.*)$", answer.stdout, re.MULTILINE):
        entries[job_id] = make_entry(state, reason.strip())
    return entries
