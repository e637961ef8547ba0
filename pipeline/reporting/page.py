"""The report: one self-contained HTML page, and each figure as PDF and PNG."""

import json
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from argand.analyses.kind import Figures
from argand.datasets.result_table import Table
from argand.execution.executor import Executor
from argand.reporting.render import table_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE = """
body {font: 15px/1.45 system-ui, sans-serif; margin: 2em auto; max-width: 76em; padding: 0 1em}
table {border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: pre-line;
  display: block; overflow-x: auto}
th, td {padding: .15em .9em .15em 0; text-align: left; border-bottom: 1px solid #ddd}
img {max-width: 100%} input {display: none} input:checked + img {max-width: none}
label {display: block; overflow: auto; cursor: zoom-in} h2 {font-size: 1.15em; margin-top: 1.8em}
.warnings {background: #fff4dd; border-left: 4px solid #e69f00; padding: .1em 1em}
"""
_DOTS_PER_INCH = 90


def _draw(_: None, draw: Callable[[], "Figure"]) -> dict[str, bytes]:
    """The content of a figure's files, by their type.

    It is drawn in memory, because Matplotlib does not survive a failed write.
    """
    figure = draw()
    files = {}
    for kind, metadata in (("png", None), ("pdf", {"CreationDate": None})):
        buffer = BytesIO()
        figure.savefig(buffer, format=kind, dpi=_DOTS_PER_INCH, metadata=metadata)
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


def _picture(folder: Path, name: str) -> str:
    """The HTML of a figure, with its heading and its PNG embedded. A click enlarges it."""
    data = b64encode((folder / f"{name}.png").read_bytes()).decode()
    title = escape(name.replace("_", " "))
    image = f'<img alt="{title}" src="data:image/png;base64,{data}">'
    return f'<h2>{title}</h2><label><input type="checkbox">{image}</label>'


def write_page(
    folder: Path,
    title: str,
    warnings: Sequence[str],
    tables: Sequence[Table],
    figures: Figures,
    executor: Executor,
) -> None:
    """Draw each figure on a worker, and write them and ``index.html`` into an empty folder."""
    drawn = executor.map("Drawing", _draw, None, list(figures.values()))
    for name, files in zip(figures, drawn, strict=True):
        for kind, content in files.items():
            (folder / f"{name}.{kind}").write_bytes(content)
    items = "".join(f"<li>{escape(line)}</li>" for line in warnings) or "<li>None.</li>"
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
        f"<style>{_STYLE}</style><h1>{escape(title)}</h1>",
        f'<div class="warnings"><h2>Warnings</h2><ul>{items}</ul></div>',
        *map(table_html, tables),
        *(_picture(folder, name) for name in figures),
    ]
    (folder / "index.html").write_text("\n".join(parts) + "</html>\n", encoding="utf-8")
