"""The one way in which argand compiles a kernel.

A kernel shares its file with all that it calls, because numba's cache does not see an edit in
another file. Kernels are serial: Dask supplies the parallelism. Processes that share a cache take
turns at a kernel, so that one compiles it and the others load it.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numba
import portalocker
from numba.core.compiler_lock import global_compiler_lock

from argand.collector import collector_paused

# Lets sums vectorise, and keeps the meaning of NaN and infinity.
_REORDER = {"reassoc", "contract", "arcp", "nsz"}
# A kernel releases the GIL, divides by zero as NumPy does, and is never called from C.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_LONGEST_WAIT = 60.0  # seconds for another process, which may be suspended
_PAUSE = 0.02  # seconds between two attempts at a lock


def _wait_for_lock(file: IO[bytes]) -> None:
    """Lock a file, or give up after `_LONGEST_WAIT`."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        try:
            portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
            return
        except portalocker.AlreadyLocked:
            time.sleep(_PAUSE)


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    """Keep other processes out of the block if that is possible. It only saves them time.

    The system drops the lock when the file is closed, or when this process dies.
    """
    with ExitStack() as stack:
        with suppress(OSError, portalocker.LockException):
            _wait_for_lock(stack.enter_context(path.open("ab")))
        yield


def _take_turns(dispatcher: Any) -> None:
    """Make a kernel look into its cache, and compile what that lacks, only in its turn."""
    function = dispatcher.py_func
    lock = Path(dispatcher.stats.cache_path, f"{function.__module__}.{function.__name__}.lock")
    load_or_compile = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        # Numba's lock of the threads comes first, as it does when one kernel calls another.
        with global_compiler_lock, collector_paused():
            dispatcher.targetctx.refresh()  # slow the first time, and no reason for others to wait
            with _turn(lock):
                return load_or_compile(signature)

    dispatcher.compile = compile_in_turn


def _compile(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, and cache the result on disk if that is possible."""
    try:
        dispatcher = numba.njit(function, cache=True, **_OPTIONS, **options)
    except RuntimeError:  # no writable folder for the cache
        return numba.njit(function, **_OPTIONS, **options)
    if dispatcher is not function:  # as it is with NUMBA_DISABLE_JIT
        _take_turns(dispatcher)
    return dispatcher


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with arithmetic in the order written."""
    return _compile(function)


def vector_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with freedom to reorder arithmetic."""
    return _compile(function, fastmath=_REORDER)
