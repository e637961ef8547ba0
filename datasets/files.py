"""Writing without leaving half a file, and recognising a file by its content."""

import fcntl
import glob
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from argand.errors import DataError


def remove(path: Path) -> None:
    """Delete a file or folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name for a file or new folder, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        remove(temporary)


def remove_partial(path: Path) -> None:
    """Delete what killed writers of `path` left behind. No other run may be writing it."""
    for stray in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        remove(stray)


def write_json(path: Path, content: Any) -> None:
    """Write a small record in one step."""
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=1))


def read_json(path: Path) -> Any:
    """A record of `write_json`, or an empty one if it is missing or damaged."""
    try:
        return json.loads(path.read_text())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}


def digest(content: Any) -> str:
    """A short name for settings that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def fingerprint(path: Path, cache: Path) -> str:
    """The SHA-256 of a file, remembered in the folder `cache` until the file is touched."""
    stat = path.stat()
    stamp = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    note = cache / "fingerprints" / f"{digest(str(path.resolve()))}.json"
    known = read_json(note)
    if known.get("stamp") != stamp:
        with path.open("rb") as file:
            known = {"stamp": stamp, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
        write_json(note, known)
    return str(known["sha256"])


@contextmanager
def locked(path: Path, what: Path, *, shared: bool = False, wait: bool = False) -> Iterator[None]:
    """Keep other runs away from `what`. The system drops the lock when this process dies.

    Runs that hold it `shared` exclude only those that do not.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
    try:
        with suppress(OSError):  # some network file systems have no locks
            try:
                fcntl.flock(descriptor, mode)
            except BlockingIOError:
                raise DataError(f"{what}: another run is writing here. Wait for it.") from None
        yield
    finally:
        os.close(descriptor)
