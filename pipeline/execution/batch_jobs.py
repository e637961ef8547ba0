"""Keeping a Dask cluster supplied with batch jobs while it has work."""

import logging
import math
import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from argand.errors import ArgandError
from argand.execution.batch_queues import Entry, read_queue, slurm_clusters

log = logging.getLogger("argand")

_FAILED_STARTS = 3  # so many jobs in a row may end before their workers connect
# The seconds for which a job may have lost its workers. Dask restarts one that has crashed.
_RESTART_TIME = 120.0
_RESTART_TIME_WITHOUT_QUEUE = 10.0
_KEPT = "Finished results are kept; mend this and rerun."
_SPARE_FAILURES = 2  # beyond one for each job, since all may reach their walltime at once
# The queue is asked again after this part of the time for which nothing has changed.
_PAUSE_FRACTION = 0.25
_SHORTEST_PAUSE = 1.0  # seconds
_LONGEST_PAUSE = 30.0  # seconds
_LONG_WAIT = 30  # seconds in the queue, after which the user is told
_LOG_LINES = 10  # of a job's error log, that a message quotes


@dataclass
class _Job:
    """A job of dask-jobqueue, and the time at which it last had a worker."""

    handle: Any
    last_seen: float | None = None


class BatchJobs:
    """A cluster of dask-jobqueue and its jobs.

    The cluster's own `scale` submits in the background, where a refusal is lost, and replaces no
    job. So it only supplies the scheduler and the job script.

    Parameters
    ----------
    cluster : a `JobQueueCluster` with no workers, which is closed with this.
    count : how many jobs to keep.
    """

    def __init__(self, cluster: Any, count: int) -> None:
        self.cluster = cluster
        self._count = count
        self._jobs: list[_Job] = []
        self._submitted = 0
        self._failed_starts = 0  # since a job last connected, or ended after that
        self._ended_jobs = 0  # since a task last finished; they had connected
        self._last_ending = ""
        self._changed = time.monotonic()
        self._asked = time.monotonic()
        self._warned: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancel the jobs, stop the scheduler, and delete the temporary TLS keys."""
        try:
            while self._jobs:
                self.cluster.sync(self._jobs.pop().handle.close)
        finally:
            self.cluster.close()
            for part in ("ca_file", "cert", "key"):  # dask-jobqueue leaves them to the collector
                if file := getattr(self.cluster, f"_job_{part}", None):
                    file.close()

    def submit(self) -> None:
        """Submit one job. A refusal is an error, with the batch system's message."""
        scheduler = self.cluster.scheduler
        spec = self.cluster.new_spec
        address = scheduler.contact_address or scheduler.address
        handle = spec["cls"](address, name=f"argand_{self._submitted}", **spec["options"])
        if handle.config_name == "slurm":
            handle.cancel_command = shlex.join([handle.cancel_command, *slurm_clusters(handle)])
        try:
            self.cluster.sync(handle.start)
        except (RuntimeError, ValueError) as error:
            output = str(error).rpartition("stdout:\n")[2].replace("stderr:\n", "").strip()
            raise ArgandError(
                f"cluster: {handle.submit_command.strip()} did not accept the job:\n{output}\n"
                f"Look at [cluster] and at your site's jobqueue.yaml. {_KEPT}"
            ) from None
        self._jobs.append(_Job(handle))
        self._submitted += 1
        self._changed = time.monotonic()

    def replace_ended(self, tasks_left: int, *, progressed: bool) -> None:
        """Replace the jobs that have ended, as far as the tasks need them.

        `progressed` says that a task has finished since the last call. Where new jobs do not help,
        none is submitted, and the end of the last one is an error.
        """
        if progressed:
            self._ended_jobs = 0
        self._drop_ended(self._without_workers())
        cores = self.cluster.new_spec["options"]["cores"]
        wanted = min(self._count, math.ceil(tasks_left / cores))
        problem = self._problem()
        if problem and wanted and not self._jobs:
            raise ArgandError(f"cluster: {problem} {_KEPT}\n{self._last_ending}")
        while not problem and len(self._jobs) < wanted:
            self.submit()

    def _problem(self) -> str:
        """Why more jobs would not help; empty if they might."""
        if self._failed_starts >= _FAILED_STARTS:
            return (
                f"{self._failed_starts} jobs in a row ended before their workers connected. "
                "The nodes must run this Python, and reach this machine on cluster.interface."
            )
        if self._ended_jobs >= self._count + _SPARE_FAILURES:
            return (
                f"{self._ended_jobs} jobs in a row ended with no task finished. A task may need "
                "more than a job has: raise cluster.walltime or cluster.memory."
            )
        return ""

    async def _worker_names(self) -> list[str]:
        return [str(worker.name) for worker in self.cluster.scheduler.workers.values()]

    def _without_workers(self) -> list[_Job]:
        """Note which jobs have a worker now, and return the others."""
        # The workers of a job with several cores are called NAME-0, NAME-1, ….
        working = {name.partition("-")[0] for name in self.cluster.sync(self._worker_names)}
        now = time.monotonic()
        absent = []
        for job in self._jobs:
            if job.handle.name not in working:
                absent.append(job)
                continue
            if job.last_seen is None:
                self._failed_starts = 0
            job.last_seen = now
        if not absent:
            self._changed = now
        return absent

    def _drop_ended(self, absent: list[_Job]) -> None:
        """Drop those jobs that the queue says have ended. A quiet queue is asked less often."""
        now = time.monotonic()
        pause = min(max(_PAUSE_FRACTION * (now - self._changed), _SHORTEST_PAUSE), _LONGEST_PAUSE)
        if not absent or now - self._asked < pause:
            return
        self._asked = now
        queue = None
        try:
            queue = read_queue(absent[0].handle)
        except OSError as error:
            self._warn_once(f"A job that dies at its start would go unnoticed ({error}).")
        for job in absent:
            entry = None if queue is None else queue.get(job.handle.job_id, Entry("ended"))
            if entry and entry.state == "impossible":
                raise ArgandError(
                    f"cluster: job {job.handle.job_id} can never start: {entry.reason}. "
                    f"Ask for what the queue allows in [cluster]. {_KEPT}"
                )
            if _has_ended(job, entry, now):
                self._drop(job, entry.reason if entry else "")
            elif entry and entry.state == "waiting" and now - self._changed > _LONG_WAIT:
                self._warn_once(f"Jobs are waiting in the queue ({entry.reason or 'idle'}).")

    def _drop(self, job: _Job, reason: str) -> None:
        """Cancel a job that has ended, count it as a failure, and log its end."""
        self.cluster.sync(job.handle.close)
        self._jobs.remove(job)
        self._changed = time.monotonic()
        if job.last_seen is None:
            self._failed_starts += 1
        else:
            self._ended_jobs += 1
            self._failed_starts = 0  # what kept others from starting may be over by now
        ending = f"Job {job.handle.job_id} has ended" + (f": {reason}." if reason else ".")
        log.info("%s", ending)
        self._last_ending = f"{ending} {_end_of_log(job)}"

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s", text)


def _has_ended(job: _Job, entry: Entry | None, now: float) -> bool:
    """Whether a job that has no worker is lost. `entry` is None if the queue gave no answer."""
    if entry and entry.state != "running":
        return entry.state == "ended"
    patience = _RESTART_TIME if entry else _RESTART_TIME_WITHOUT_QUEUE
    return job.last_seen is not None and now - job.last_seen > patience


def _end_of_log(job: _Job) -> str:
    """A sentence with the last lines of the job's error log."""
    folder = Path(job.handle.log_directory)
    path = next(folder.glob(f"*-{job.handle.job_id}.err"), None)
    if path is None:
        return f"It left no log in {folder}. Can the nodes write there?"
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    return "\n  ".join([f"The end of {path}:", *lines[-_LOG_LINES:]])
