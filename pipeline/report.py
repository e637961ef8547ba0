"""Writing the figures of an analysis."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from argand.cluster import Executor
from argand.datasets.files import replacing


def _draw(folder: Path, item: tuple[str, Callable[[], Any]]) -> Path:
    path, figure = folder / f"{item[0]}.png", item[1]()
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png", dpi=90)
    return path


def write_figures(
    folder: Path, figures: Mapping[str, Callable[[], Any]], executor: Executor
) -> list[Path]:
    """Draw each figure on a worker."""
    return executor.map("Drawing", _draw, folder, list(figures.items()))
