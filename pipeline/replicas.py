"""What every bootstrap shares: work that survives an interruption, and the stored result."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.cluster import Executor
from argand.datasets.files import replacing


def _keep(shared: tuple[Callable[[Any, Any], Any], Any], item: tuple[Path, Any]) -> None:
    result = shared[0](shared[1], item[1])
    with replacing(item[0]) as temporary, temporary.open("wb") as file:
        np.save(file, result)


def _load(path: Path) -> Any:
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError):
        return None


def resumable_map(
    executor: Executor,
    label: str,
    task: Callable[[Any, Any], Any],
    shared: Any,
    items: Mapping[Path, Any],
) -> list[Any]:
    """`Executor.map` of a task that gives an array. Each result is kept in its file, and reused."""
    executor.map(
        label, _keep, (task, shared), [item for item in items.items() if _load(item[0]) is None]
    )
    return [_load(path) for path in items]


def replica_table(
    names: Sequence[str], nominal: Floats, errors: Floats, replicas: Floats
) -> xr.Dataset:
    """The spread of `replicas` (replica, parameter), of which a failed one has NaN."""
    good = np.isfinite(replicas).all(axis=1)
    shifts = replicas[good] - nominal
    enough = good.sum() >= max(2, 0.9 * len(replicas))
    spread, bias = (
        (shifts.std(axis=0, ddof=1), shifts.mean(axis=0))
        if good.sum() > 1
        else (nominal * np.nan,) * 2
    )
    message = (
        f"{(~good).sum()} of {len(replicas)} replicas failed or are flagged, and are left out."
        * int(not good.all())
    )
    return xr.Dataset(
        {
            "value": ("parameter", nominal),
            "fit_error": ("parameter", errors),
            "error": ("parameter", spread),
            "bias": ("parameter", bias),
            "replica_value": (("replica", "parameter"), replicas),
            "status": "ok" if enough else "failed",
            "message": message,
        },
        {"parameter": np.array(names, str)},
        {"warnings": [message] * bool(message)},
    )
