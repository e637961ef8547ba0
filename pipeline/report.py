"""The report: one self-contained HTML page, and each figure as PDF and PNG."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from argand.cluster import Executor
from argand.datasets.files import read_json, replacing, write_json
from argand.summary import Section

_STYLE = """
body {font: 15px/1.45 system-ui, sans-serif; margin: 2em auto; max-width: 76em; padding: 0 1em}
table {border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: pre-line;
  display: block; overflow-x: auto}
th, td {padding: .15em .9em .15em 0; text-align: left; border-bottom: 1px solid #ddd}
img {max-width: 100%} input {display: none} input:checked + img {max-width: none}
label {display: block; overflow: auto; cursor: zoom-in} h2 {font-size: 1.15em; margin-top: 1.8em}
.warnings {background: #fff4dd; border-left: 4px solid #e69f00; padding: .1em 1em}
"""


def _draw(folder: Path, item: tuple[str, Callable[[], Any]]) -> None:
    figure = item[1]()
    for kind in ("png", "pdf"):
        with replacing(folder / f"{item[0]}.{kind}") as temporary:
            figure.savefig(temporary, format=kind, dpi=90)


def _row(cells: Sequence[Any], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"


def section_html(section: Section, heading: str = "h2") -> str:
    rows = (
        [_row(section.header, "th"), *(_row(row, "td") for row in section.rows)]
        if section.rows
        else []
    )
    notes = "".join(f"<p>{escape(note)}</p>" for note in section.notes)
    return f"<{heading}>{escape(section.title)}</{heading}><table>{''.join(rows)}</table>{notes}"


def _picture(folder: Path, name: str) -> str:
    data, title = (
        b64encode((folder / f"{name}.png").read_bytes()).decode(),
        escape(name.replace("_", " ")),
    )
    image = f'<img alt="{title}" src="data:image/png;base64,{data}">'
    return f'<h2>{title}</h2><label><input type="checkbox">{image}</label>'


def write_page(
    folder: Path,
    title: str,
    warnings: Sequence[str],
    sections: Sequence[Section],
    figures: Mapping[str, Callable[[], Any]],
    executor: Executor,
) -> None:
    """Draw each figure on a worker, and write ``index.html``."""
    for name in set(read_json(folder / ".figures.json")) - figures.keys():  # of an earlier result
        for kind in ("png", "pdf"):
            (folder / f"{Path(name).name}.{kind}").unlink(missing_ok=True)
    write_json(folder / ".figures.json", list(figures))
    executor.map("Drawing", _draw, folder, list(figures.items()))
    items = "".join(f"<li>{escape(line)}</li>" for line in warnings) or "<li>None.</li>"
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
        f"<style>{_STYLE}</style><h1>{escape(title)}</h1>",
        f'<div class="warnings"><h2>Warnings</h2><ul>{items}</ul></div>',
        *map(section_html, sections),
        *(_picture(folder, name) for name in figures),
    ]
    with replacing(folder / "index.html") as temporary:
        temporary.write_text("\n".join(parts) + "</html>\n", encoding="utf-8")
