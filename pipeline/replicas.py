"""What every bootstrap shares: work that survives an interruption, and the stored result."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.cluster import Executor
from argand.datasets.files import replacing
from argand.fitting.parameters import shifts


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


def replica_table(nominal: xr.Dataset, replicas: Floats) -> xr.Dataset:
    """The spread of `replicas` (replica, parameter) about the `nominal` table of quantities.

    A replica that failed has NaN.
    """
    good = np.isfinite(replicas).all(axis=1)
    moved = shifts(replicas[good], nominal["value"].values, nominal["angle"].values)
    spread = bias = np.full(replicas.shape[1], np.nan)
    if good.sum() > 1:
        spread, bias = moved.std(axis=0, ddof=1), moved.mean(axis=0)
    warnings = []
    if not good.all():
        warnings.append(
            f"{(~good).sum()} of {len(replicas)} replicas failed or are flagged, and are left out."
        )
    table = nominal.assign(
        fit_error=nominal["error"],
        error=("parameter", spread),
        bias=("parameter", bias),
        replica_value=(("replica", "parameter"), replicas),
        status="ok" if good.sum() >= max(2, 0.9 * len(replicas)) else "failed",
        message=" ".join(warnings),
    )
    return table.assign_attrs(warnings=warnings)
