"""Where tasks run: in this process, on a local Dask cluster, or on the user's."""

import ctypes
import logging
import os
import platform
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from typing import Any, Protocol, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from threadpoolctl import ThreadpoolController

from argand.errors import ArgandError
from argand.fitting.tasks import Item, Result, Shared

Task = Callable[[Any, Any], Any]  # (what all tasks share, one item) → result
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
}
# Two settings of glibc's mallopt, by their numbers in malloc.h, and their values in bytes.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_KEPT_FREE_MEMORY = 2**27
_LARGEST_HEAP_BLOCK = 2**25
_MONITOR_INTERVAL = 0.25  # seconds between two looks at the batch jobs


class Jobs(Protocol):
    """A Dask cluster whose workers are batch jobs, which end and must be replaced."""

    cluster: Any

    def replace_ended(self, tasks_left: int, *, progressed: bool) -> None:
        """Replace the jobs that have ended, or raise an error if that is of no use."""

    def close(self) -> None:
        """Cancel the jobs, and stop the cluster."""


def available_cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def task_memory(sharing: int) -> float:
    """The bytes that a task may use: its worker's limit, or a share of the machine or job."""
    from distributed import get_worker, system

    with suppress(ValueError):  # outside a worker
        if limit := get_worker().memory_manager.memory_limit:
            return float(limit)
    return system.MEMORY_LIMIT / sharing


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from returning freed memory to the system early, which makes NumPy slow."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, _KEPT_FREE_MEMORY)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGEST_HEAP_BLOCK)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be loaded by now)

    return ThreadpoolController()


def _attempt(task: Task, shared: Sequence[Any], item: Any) -> Any:
    """A task's result or its exception, with one BLAS thread wherever it runs.

    `shared` is a list whose one entry is what all tasks share.
    """
    _keep_freed_memory()
    try:
        with _thread_pools().limit(limits=1):
            return task(shared[0], item)
    except Exception as error:
        return error


def _import(module: str) -> None:
    import_module(module)


class Executor:
    """Runs tasks. A cluster starts only when there is something to do.

    Parameters
    ----------
    client : a `distributed.Client` of the caller's, which stays open.
    workers : the size of a local cluster on loopback; 0 for this process.
    scheduler : the address of a running scheduler.
    batch : starts a cluster of batch jobs, in place of a local one.
    progress : whether to show progress bars.
    """

    def __init__(
        self,
        client: Any = None,
        *,
        workers: int = 0,
        scheduler: str | None = None,
        batch: Callable[[], Jobs] | None = None,
        progress: bool = False,
    ) -> None:
        if workers < 0:
            raise ArgandError(f"--workers {workers}: give 0 for this process, or more.")
        self._client = client
        self._workers = workers
        self._scheduler = scheduler
        self._batch = batch
        self._progress = progress
        self._owned = ExitStack()  # what this executor has started, and so must close
        self._jobs: Jobs | None = None

    @property
    def sharing(self) -> int:
        """How many workers share this machine's memory, as far as is known."""
        if self._scheduler or self._batch:
            return 1
        return max(self._workers, 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._owned.close()

    def _connect(self) -> Any:
        """A client of the given scheduler, or else of a batch or local cluster that starts now."""
        import dask
        from distributed import Client, LocalCluster

        if self._scheduler:
            try:
                client = self._owned.enter_context(Client(self._scheduler, set_as_default=False))
            except (OSError, ValueError) as error:
                raise ArgandError(
                    f"--scheduler {self._scheduler}: cannot connect ({error}). Is it running?"
                ) from None
            if not client.nthreads():
                logging.getLogger("argand").warning("Waiting for the scheduler's first worker.")
            return client
        # With no task queued on a worker, its death takes no healthy cell with it.
        settings: dict[str, Any] = {
            "distributed.scheduler.worker-saturation": 1.0,
            "distributed.worker.profile.enabled": False,
            # Dask's own monitoring takes a twentieth of a core at its default rates.
            "distributed.admin.tick.interval": "1s",
            "distributed.admin.system-monitor.interval": "5s",
            "distributed.admin.system-monitor.gil.enabled": False,
        }
        for name, value in ONE_THREAD.items():  # a BLAS reads these as it loads
            settings[f"distributed.nanny.pre-spawn-environ.{name}"] = value
        self._owned.enter_context(dask.config.set(settings))
        if self._batch:
            self._jobs = self._batch()
            self._owned.callback(self._jobs.close)
            return self._owned.enter_context(Client(self._jobs.cluster, set_as_default=False))
        cluster = LocalCluster(
            n_workers=self._workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            env={"NUMBA_NUM_THREADS": "1"},
            preload=["argand.execution.worker_setup"],
        )
        self._owned.enter_context(cluster)
        return self._owned.enter_context(Client(cluster, set_as_default=False))

    def prepare(self, module: str) -> None:
        """Start any local workers now, and let them import a module while this process goes on."""
        if self._client is not None or self._scheduler or self._batch or not self._workers:
            return
        from distributed import fire_and_forget

        self._client = self._connect()
        for worker in self._client.nthreads():
            place = {"workers": [worker], "allow_other_workers": True}
            fire_and_forget(self._client.submit(_import, module, pure=False, **place))

    def _results(self, task: Task, shared: Any, items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Run the tasks, and yield (index, result or exception) as each ends."""
        if self._client is None and (self._workers or self._scheduler or self._batch):
            self._client = self._connect()
        if self._client is None:
            for i, item in enumerate(items):
                yield i, _attempt(task, [shared], item)
            return
        import dask
        from distributed import KilledWorker, as_completed

        # A task, unlike scattered data, is made again if the worker that holds it dies.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
            common = self._client.submit(_Opaque([shared]), pure=False)
            futures = {
                self._client.submit(_Opaque(item).run, task, common, pure=False, priority=-i): i
                for i, item in enumerate(items)
            }
        monitor = _JobMonitor(self._jobs, self._client, list(futures))
        try:
            for future in as_completed(futures, loop=self._client.loop):
                try:
                    result = future.result()
                except KilledWorker as error:
                    result = self._lost_task(error.allowed_failures + 1)
                except Exception as error:
                    result = error
                monitor.note_finished()
                yield futures.pop(future), result
                future.release()
        finally:
            monitor.stop()
            self._client.cancel(list(futures))

    def _lost_task(self, attempts: int) -> ArgandError:
        """The error of a task whose worker died in each of its `attempts`."""
        remedy = "It may need more memory: try fewer workers."
        if self._batch:
            remedy = "It may need more than a job has: raise cluster.walltime or cluster.memory."
        return ArgandError(f"A task lost its worker {attempts} times. {remedy}")

    def each(
        self, label: str, task: Task, shared: Any, items: Sequence[Any]
    ) -> Iterator[tuple[int, Any]]:
        """Yield (index, result or exception) as tasks end. They start in the order given."""
        if not items:
            return
        columns = TextColumn("{task.description:<22}"), BarColumn(), MofNCompleteColumn()
        console = Console(stderr=True)
        with Progress(
            *columns,
            TimeElapsedColumn(),
            console=console,
            refresh_per_second=2,
            disable=not self._progress,
        ) as bar:
            line = bar.add_task(label, total=len(items))
            for finished in self._results(task, shared, items):
                bar.advance(line)
                yield finished

    def map(
        self,
        label: str,
        task: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
    ) -> list[Result]:
        """All results in order. The first exception is raised here."""
        results = {}
        for i, result in self.each(label, task, shared, items):
            if isinstance(result, Exception):
                raise result
            results[i] = result
        return [results[i] for i in range(len(items))]


class _JobMonitor:
    """Replaces the batch jobs that end, if there are any, until it is stopped.

    It needs a thread of its own: fetching a result that was lost with its job waits for a new job.
    If the jobs fail for good, it cancels the futures, which ends any such wait.
    """

    def __init__(self, jobs: Jobs | None, client: Any, futures: list[Any]) -> None:
        self._left = len(futures)
        self._error: Exception | None = None
        self._stopping = threading.Event()
        self._thread = None
        if jobs:
            arguments = jobs, client, futures
            self._thread = threading.Thread(target=self._monitor, args=arguments, daemon=True)
            self._thread.start()

    def _monitor(self, jobs: Jobs, client: Any, futures: list[Any]) -> None:
        before = len(futures)
        try:
            while not self._stopping.wait(_MONITOR_INTERVAL):
                left = self._left
                jobs.replace_ended(left, progressed=left < before)
                before = left
        except Exception as error:
            self._error = error
            client.cancel(futures)

    def note_finished(self) -> None:
        """Count a task that has ended, or raise the error for which it was cancelled."""
        if self._error:
            raise self._error
        self._left -= 1

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()


class _Opaque:
    """Keeps Dask from looking inside an argument for tasks and keys."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __call__(self) -> Any:
        return self.content

    def run(self, task: Task, shared: Sequence[Any]) -> Any:
        return _attempt(task, shared, self.content)
