"""Tables as text for the terminal, and as HTML for Jupyter and the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from io import StringIO

import rich.table
from rich.console import Console

from argand.datasets.result_table import Table

PLAIN_WIDTH = 200  # characters in a line, where there is no terminal to set it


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


def table_html(table: Table, heading: str = "h2") -> str:
    """A table with its title and notes. All text is escaped."""
    rows = [_row_html(table.texts(row), "td") for row in table.rows]
    if rows:
        rows.insert(0, _row_html(table.header(), "th"))
    notes = "".join(f"<p>{escape(note)}</p>" for note in table.notes)
    return f"<{heading}>{escape(table.title)}</{heading}><table>{''.join(rows)}</table>{notes}"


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
        return "".join(table_html(table, "h4") for table in self._tables)
