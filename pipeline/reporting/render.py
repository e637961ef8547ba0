"""A result as tables that read well in a terminal and in Jupyter."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO

from rich.console import Console
from rich.table import Table

from argand.reporting.page import section_html
from argand.reporting.summary import Section


def print_sections(console: Console, sections: Sequence[Section]) -> None:
    for section in sections:
        console.print(f"\n{section.title}", style="bold", soft_wrap=True)
        if section.rows:
            table = Table(box=None, pad_edge=False)
            for name in section.header:
                table.add_column(name, overflow="fold")
            for row in section.rows:
                table.add_row(*map(str, row))
            console.print(table)
        for note in section.notes:
            console.print(note, soft_wrap=True)


@dataclass(frozen=True, repr=False)
class Description:
    """Print it, or make it the last line of a notebook's cell."""

    _sections: Sequence[Section]

    def __repr__(self) -> str:
        text = StringIO()
        plain = Console(
            file=text, markup=False, emoji=False, width=200, force_jupyter=False, color_system=None
        )
        print_sections(plain, self._sections)
        return "\n".join(line.rstrip() for line in text.getvalue().strip().split("\n"))

    def _repr_html_(self) -> str:
        return "".join(section_html(section, "h4") for section in self._sections)
