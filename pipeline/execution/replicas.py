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
    """Covers the file's name and folder too, which say which replica of which fit it holds."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + content).digest()


def _keep(shared: tuple[Callable[[Any, Any], Any], Any], item: tuple[Path, Any]) -> None:
    """Write a task's result as a NumPy file, with a checksum after the array."""
    path, buffer = item[0], BytesIO()
    np.save(buffer, shared[0](shared[1], item[1]))
    with replacing(path) as temporary:
        temporary.write_bytes(buffer.getvalue() + _checksum(path, buffer.getvalue()))


def _load(path: Path) -> Any:
    """The array, or None if it is absent or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    array, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
    return np.load(BytesIO(array)) if checksum == _checksum(path, array) else None


def resumable_map(
    executor: Executor,
    label: str,
    task: Callable[[Any, Any], Any],
    shared: Any,
    items: Mapping[Path, Any],
) -> list[Any]:
    """`Executor.map` of a task that gives an array. Each result is kept in its file, and reused."""
    missing = [(path, item) for path, item in items.items() if _load(path) is None]
    for path, _ in missing:
        if path.exists():
            logging.getLogger("argand").warning("%s is damaged, and is made again.", path)
    executor.map(label, _keep, (task, shared), missing)
    results = [_load(path) for path in items]
    if any(result is None for result in results):
        folder = next(iter(items)).parent
        raise DataError(f"{folder}: the workers' files are not here. Use a shared file system.")
    return results
