"""Tasks whose results wait in files, so that a bootstrap survives an interruption."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from argand.datasets.files import replacing
from argand.errors import DataError
from argand.execution.executor import Executor

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _checksum(path: Path, content: bytes) -> bytes:
    """The checksum of a file's content, name and folder. The names say which replica it holds."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + content).digest()


def _run_and_save(shared: tuple[Callable[[Any, Any], Any], Any], item: tuple[Path, Any]) -> None:
    """Write a task's result as a NumPy file, with a checksum after the array."""
    task, shared_input = shared
    path, own_input = item
    buffer = BytesIO()
    np.save(buffer, task(shared_input, own_input))
    content = buffer.getvalue()
    with replacing(path) as temporary:
        temporary.write_bytes(content + _checksum(path, content))


def _load(path: Path) -> Any:
    """The array, or None if it is absent or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    array = content[:-_CHECKSUM_BYTES]
    checksum = content[-_CHECKSUM_BYTES:]
    return np.load(BytesIO(array)) if checksum == _checksum(path, array) else None


def resumable_map(
    executor: Executor,
    label: str,
    task: Callable[[Any, Any], Any],
    shared: Any,
    items: Mapping[Path, Any],
) -> list[Any]:
    """Run a task that gives an array on each item. Each result is kept in its file, and reused."""
    missing = [(path, item) for path, item in items.items() if _load(path) is None]
    for path, _ in missing:
        if path.exists():
            logging.getLogger("argand").warning("%s is damaged, and is made again.", path)
    executor.map(label, _run_and_save, (task, shared), missing)
    results = [_load(path) for path in items]
    if any(result is None for result in results):
        folder = next(iter(items)).parent
        raise DataError(f"{folder}: the workers' files are not here. Use a shared file system.")
    return results
