"""Tables as text for the terminal, and as HTML for Jupyter and the report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from io import StringIO

import rich.table
from rich.console import Console

from argand.datasets.markup import column_heading, html, html_number
from argand.datasets.result_table import Table

PLAIN_WIDTH = 200  # characters in a line, where there is no terminal to set it
_MOST_OPEN_ROWS = 30  # a longer table of the report is folded
_NUMBER = re.compile(
    r"[-+]?[0-9.]+(e[-+][0-9]+)?( ± .*| \(fixed\))?|–|nan( ± .*)?|fixed|unknown|blinded|"
)


def print_tables(console: Console, tables: Sequence[Table]) -> None:
    """Print each table with its title and notes."""
    for table in tables:
        console.print(f"\n{table.title}", style="bold", soft_wrap=True)
        if table.rows:
            grid = rich.table.Table(box=None, pad_edge=False)
            for word in table.header():
                grid.add_column(word, overflow="fold")
            for row in table.rows:
                grid.add_row(*table.texts(row))
            console.print(grid)
        for note in table.notes:
            console.print(note, soft_wrap=True)


def _row_html(entries: Sequence[str], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(entry)}</{tag}>" for entry in entries) + "</tr>"


def _notebook_table(table: Table) -> str:
    """A table with its title and notes. Names stay as Python takes them, and all is escaped."""
    rows = [_row_html(table.texts(row), "td") for row in table.rows]
    if rows:
        rows.insert(0, _row_html(table.header(), "th"))
    notes = "".join(f"<p>{escape(note)}</p>" for note in table.notes)
    return f"<h4>{escape(table.title)}</h4><table>{''.join(rows)}</table>{notes}"


def folded(label: str, content: str) -> str:
    """HTML that shows after a click on a label, which is plain text."""
    return f"<details><summary>{escape(label)}</summary>{content}</details>"


def _report_entry(tag: str, text: str, *, among_numbers: bool) -> str:
    """An entry of a table. The pointer on a typeset name shows how a config spells it."""
    attributes = ' class="number"' if among_numbers else ""
    if among_numbers and tag == "td":
        content = html_number(text.replace("± fixed", "(fixed)").replace("nan", "–"))
    else:
        content = html(text)
        if content != escape(text):
            attributes += f' title="{escape(text)}"'
    return f"<{tag}{attributes}>{content}</{tag}>"


def _report_grid(table: Table) -> str:
    """The rows of a table below its head, with the columns of numbers aligned to the right."""
    rows = [table.texts(row) for row in table.rows]
    are_numbers = [all(map(_NUMBER.fullmatch, column)) for column in zip(*rows, strict=True)]

    def line(tag: str, texts: Sequence[str]) -> str:
        pairs = zip(texts, are_numbers, strict=True)
        return "<tr>" + "".join(_report_entry(tag, x, among_numbers=y) for x, y in pairs) + "</tr>"

    head = line("th", [column_heading(word) for word in table.header()])
    body = "\n".join(line("td", row) for row in rows)
    return f'<div class="scroll"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'


def report_table(table: Table, *, may_fold: bool = True) -> str:
    """A table of the report, with its names typeset. A long one is folded below its title."""
    grid = _report_grid(table) if table.rows else ""
    if may_fold and len(table.rows) > _MOST_OPEN_ROWS:
        grid = folded(f"{len(table.rows)} rows", grid)
    notes = "".join(f'<p class="note">{escape(note)}</p>' for note in table.notes)
    return f"<h3>{escape(table.title)}</h3>{grid}{notes}"


@dataclass(frozen=True, repr=False)
class Description:
    """The tables of a result. Print it, or make it the last line of a notebook's cell."""

    _tables: Sequence[Table]

    def __repr__(self) -> str:
        text = StringIO()
        console = Console(
            file=text,
            markup=False,
            emoji=False,
            width=PLAIN_WIDTH,
            force_jupyter=False,
            color_system=None,
        )
        print_tables(console, self._tables)
        return "\n".join(line.rstrip() for line in text.getvalue().strip().split("\n"))

    def _repr_html_(self) -> str:
        return "".join(_notebook_table(table) for table in self._tables)
