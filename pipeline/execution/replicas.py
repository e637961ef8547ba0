"""Tasks whose results wait in files, so that a bootstrap survives an interruption."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from argand.datasets.files import replacing
from argand.errors import DataError
from argand.execution.executor import Executor, Task

Batches = tuple[Any, Mapping[Path, range]]  # an input, and the replicas in each of its files
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _checksum(path: Path, content: bytes) -> bytes:
    """The checksum of a file's content, name and folder. The names say which replica it holds."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + content).digest()


def _save(path: Path, array: Any) -> None:
    """Write a NumPy file, with a checksum after the array."""
    buffer = BytesIO()
    np.save(buffer, array)
    content = buffer.getvalue()
    with replacing(path) as temporary:
        temporary.write_bytes(content + _checksum(path, content))


def _run_and_save(shared: tuple[Task, Any], item: tuple[Path, Any]) -> None:
    task, shared_input = shared
    path, own_input = item
    _save(path, task(shared_input, own_input))


def _run_and_split(shared: tuple[Task, Any], item: Batches) -> None:
    task, shared_input = shared
    own_input, batches = item
    rows = task(shared_input, (own_input, [i for batch in batches.values() for i in batch]))
    ends = np.cumsum([len(batch) for batch in batches.values()])
    for path, own in zip(batches, np.split(rows, ends[:-1]), strict=True):
        _save(path, own)


def _load(path: Path) -> Any:
    """The array, or None if it is absent or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    array = content[:-_CHECKSUM_BYTES]
    checksum = content[-_CHECKSUM_BYTES:]
    return np.load(BytesIO(array)) if checksum == _checksum(path, array) else None


def _is_missing(path: Path) -> bool:
    """Whether the file must be made. If it is there but damaged, that is said."""
    if _load(path) is not None:
        return False
    if path.exists():
        logging.getLogger("argand").warning("%s is damaged, and is made again.", path)
    return True


def _load_all(paths: Sequence[Path]) -> list[Any]:
    results = [_load(path) for path in paths]
    if any(result is None for result in results):
        folder = paths[0].parent
        raise DataError(f"{folder}: the workers' files are not here. Use a shared file system.")
    return results


def resumable_map(
    executor: Executor, label: str, task: Task, shared: Any, items: Mapping[Path, Any]
) -> list[Any]:
    """Run a task that gives an array on each item. Each result is kept in its file, and reused."""
    missing = [(path, item) for path, item in items.items() if _is_missing(path)]
    executor.map(label, _run_and_save, (task, shared), missing)
    return _load_all(list(items))


def resumable_batches(
    executor: Executor, label: str, task: Task, shared: Any, items: Sequence[Batches]
) -> list[Any]:
    """The same for a task that gives a row for each of several replicas; an array for each item.

    The task gets an item's input, and the numbers of the replicas whose files are missing.
    """
    missing = []
    for own_input, batches in items:
        if lacking := {path: batch for path, batch in batches.items() if _is_missing(path)}:
            missing.append((own_input, lacking))
    executor.map(label, _run_and_split, (task, shared), missing)
    return [np.concatenate(_load_all(list(batches))) for _, batches in items]
