"""The report: one self-contained HTML page, and each figure as PDF and PNG."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from argand.analyses.kind import Figures
from argand.collector import collector_paused
from argand.execution.executor import Executor
from argand.reporting.layout import Report, page_html
from argand.reporting.redrawing import EarlierFigures, Files, figure_keys

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from argand.plot.themes import Theme


def _draw(theme: "Theme", draw: Callable[[], "Figure"]) -> Files:
    """Draw a figure, and return the content of its files."""
    with collector_paused():
        from argand.plot.saving import figure_files

        with theme.applied():
            return figure_files(draw)


def superseded_figures(folder: Path, _: Mapping[str, str]) -> list[str]:
    """The files of a report of the first release, which listed its figures but no checksums."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        figures = [Path(name).name for name in json.loads((folder / ".figures.json").read_bytes())]
        names = [f"{name}.{kind}" for name in figures for kind in ("png", "pdf")]
        names += ["index.html", ".figures.json"]
        return [name for name in names if (folder / name).is_file()]
    return []


def write_page(
    folder: Path,
    report: Report,
    figures: Figures,
    theme: "Theme",
    executor: Executor,
    earlier: EarlierFigures,
) -> None:
    """Write the figures and ``index.html`` into an empty folder. Workers draw what has changed."""
    keys = figure_keys(figures, theme.description())
    drawn = earlier.unchanged(keys)
    # The slowest figures are listed last, and should start first.
    changed = [name for name in reversed(figures) if name not in drawn]
    fresh = executor.map("Drawing", _draw, theme, [figures[name] for name in changed])
    drawn.update(zip(changed, fresh, strict=True))
    for name, files in drawn.items():
        for kind, content in files.items():
            (folder / f"{name}.{kind}").write_bytes(content)
    pictures = {name: drawn[name]["png"] for name in figures}
    (folder / "index.html").write_text(page_html(report, pictures), encoding="utf-8")
    earlier.remember(keys, drawn)
