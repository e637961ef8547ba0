"""Keeping two runs from writing in one place."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import portalocker

from argand.errors import DataError

_PAUSE = 0.1  # seconds between two attempts


def _try_lock(file: IO[bytes], path: Path, *, shared: bool) -> bool:
    """Take the lock if it is free, and return whether it was."""
    kind = portalocker.LockFlags.SHARED if shared else portalocker.LockFlags.EXCLUSIVE
    try:
        portalocker.lock(file, kind | portalocker.LockFlags.NON_BLOCKING)
    except portalocker.AlreadyLocked:
        return False
    except (portalocker.LockException, OSError) as error:
        raise DataError(
            f"{path}: this file system cannot lock files ({error.__cause__ or error}), and without "
            "a lock two runs could destroy each other's results. Have it mounted with flock, "
            f"set output to another one, or make {path.parent} a link to a folder on another one."
        ) from None
    return True


@contextmanager
def locked(path: Path, what: Path, *, shared: bool = False, wait: bool = False) -> Iterator[None]:
    """Keep other runs away from `what`. The system drops the lock when this process dies.

    Runs that hold it `shared` exclude only those that do not.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise DataError(
            f"{path.parent}: cannot write here ({error.strerror}). Mend it, or set another output."
        ) from None
    with os.fdopen(descriptor, "r+b") as file:
        while not _try_lock(file, path, shared=shared):
            if not wait:
                raise DataError(f"{what}: another run is writing here. Wait for it.")
            time.sleep(_PAUSE)
        try:
            yield
        finally:
            portalocker.unlock(file)
