"""The report: one self-contained HTML page, and each figure as PDF and PNG."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from argand.analyses.kind import Figures
from argand.execution.executor import Executor
from argand.reporting.layout import Report, page_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from argand.plot.themes import Theme


def _draw(theme: "Theme", draw: Callable[[], "Figure"]) -> dict[str, bytes]:
    """The content of a figure's files, by their type.

    It is drawn in memory, because Matplotlib does not survive a failed write.
    """
    from argand.plot.style import screen_resolution

    files = {}
    with theme.applied():
        figure = draw()
        for kind, metadata in (("png", None), ("pdf", {"CreationDate": None})):
            buffer = BytesIO()
            figure.savefig(buffer, format=kind, dpi=screen_resolution(), metadata=metadata)
            files[kind] = buffer.getvalue()
    return files


def superseded_figures(folder: Path, _: Mapping[str, str]) -> list[str]:
    """The files of a report of the first release, which listed its figures but no checksums."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        figures = [Path(name).name for name in json.loads((folder / ".figures.json").read_bytes())]
        names = [f"{name}.{kind}" for name in figures for kind in ("png", "pdf")]
        names += ["index.html", ".figures.json"]
        return [name for name in names if (folder / name).is_file()]
    return []


def write_page(
    folder: Path, report: Report, figures: Figures, theme: "Theme", executor: Executor
) -> None:
    """Draw each figure on a worker, and write them and ``index.html`` into an empty folder."""
    drawn = executor.map("Drawing", _draw, theme, list(figures.values()))
    pictures = {}
    for name, files in zip(figures, drawn, strict=True):
        pictures[name] = files["png"]
        for kind, content in files.items():
            (folder / f"{name}.{kind}").write_bytes(content)
    (folder / "index.html").write_text(page_html(report, pictures), encoding="utf-8")
