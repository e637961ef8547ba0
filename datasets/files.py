"""Writing without leaving half a file, and recognising a file by its content."""

import glob
import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

_DIGEST_LENGTH = 16  # hexadecimal digits
_TAG_LENGTH = 8  # random hexadecimal digits in a temporary name


def remove(path: Path) -> None:
    """Delete a file or folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


@contextmanager
def temporary_beside(path: Path) -> Iterator[Path]:
    """A free name beside `path`. What has it when the block ends is deleted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid4().hex[:_TAG_LENGTH]}.partial")
    try:
        yield temporary
    finally:
        remove(temporary)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name for a file or new folder, which becomes `path` if the block succeeds."""
    with temporary_beside(path) as temporary:
        yield temporary
        temporary.replace(path)


def remove_partial(path: Path) -> None:
    """Delete what killed writers of `path` left behind. No other run may be writing it."""
    any_tag = "[0-9a-f]" * _TAG_LENGTH
    for stray in path.parent.glob(f".{glob.escape(path.name)}.{any_tag}.partial"):
        remove(stray)


def write_json(path: Path, content: Any) -> None:
    """Write a small record in one step."""
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=1))


def read_json(path: Path) -> Any:
    """A record of `write_json`, or an empty one if it is missing or damaged."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def digest(content: Any) -> str:
    """A short name for settings that JSON can hold."""
    text = json.dumps(content, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def sha256(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(path: Path, cache: Path, *, just_computed: str | None = None) -> str:
    """The SHA-256 of a file, remembered in the folder `cache` until the file is touched.

    One that was `just_computed`, before the file got this name, is not computed again.
    """
    stat = path.stat()
    stamp = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    note = cache / "fingerprints" / f"{digest(str(path.resolve()))}.json"
    known = read_json(note)
    if known.get("checksum") == digest([note.name, stamp, known.get("sha256")]):
        return str(known["sha256"])
    found = just_computed or sha256(path)
    write_json(note, {"sha256": found, "checksum": digest([note.name, stamp, found])})
    return found


def link_or_copy(source: str, target: str) -> None:
    """Give a file a second name, or a copy where the file system has no hard links."""
    try:
        Path(target).hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)
