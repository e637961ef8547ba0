"""Text tables with a header, as people save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from argand.arrays import Floats
from argand.datasets.numbers import Marks, as_texts, parse_numbers
from argand.datasets.text_files import text_lines
from argand.errors import DataError

SEPARATORS = "\t,;| "
HEADER_LINES = 200  # the header is among this many first lines

_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?]|#+[,;\t])")  # but not a spreadsheet's error value
_BLANK = re.compile(r'[\s,;|"\x1a]*$')


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, the line that has them, and what separates them."""

    path: Path
    names: Sequence[str]
    line: int
    separator: str

    @property
    def marks(self) -> Marks:
        """What the separator tells of the decimal mark."""
        return Marks(semicolons=self.separator == ";")

    def require_distinct_names(self) -> None:
        """Refuse a header in which a name occurs twice."""
        for name in filter(None, self.names):
            if self.names.count(name) > 1:
                raise DataError(
                    f'{self.path}: line {self.line}: two columns are called "{name}". Rename one.'
                )

    def split(self, lines: Iterable[tuple[int, str]]) -> list[list[str]]:
        """The fields of numbered lines, column by column."""
        size = len(self.names)
        columns: list[list[str]] = [[] for _ in self.names]
        for number, line in lines:
            fields = split_fields(line, self.separator)
            if len(fields) < size or any(fields[size:]):
                raise DataError(
                    f"{self.path}: line {number} has {len(fields)} fields, and the header {size}. "
                    "Is the file cut short, or does a field hold the separator, "
                    "as in a decimal comma?"
                )
            for column, field in zip(columns, fields, strict=False):
                column.append(field)
        return columns


@dataclass(frozen=True)
class TextTable:
    """Columns by their names in lower case, and the line of each row in the file."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]
    marks: Marks

    def numbers(self, name: str, *, blank: float | None = None) -> Floats:
        """A column of finite numbers. An empty field is an error unless `blank` is given."""
        fields = self.columns[name]
        values = parse_numbers(as_texts(fields), self.marks, partial(self._place, name))
        values = values.astype(float)
        if blank is not None:
            values[[not field for field in fields]] = blank
        if not np.isfinite(values).all():
            row = int(np.argmin(np.isfinite(values)))
            raise self.error(row, f'{name} is "{fields[row]}", not a finite number. Mend the row.')
        return values

    def optional_numbers(self, name: str) -> Floats:
        """A column of numbers, with NaN where a field is empty, a dash, or a word for no value."""
        fields = ["" if field == "-" else field for field in self.columns[name]]
        values = parse_numbers(as_texts(fields), self.marks, partial(self._place, name))
        return values.astype(float)

    def names(self, name: str) -> list[str]:
        """A column of text, without the apostrophe that guards it in a spreadsheet, or blanks."""
        return [field.removeprefix("'") for field in self.columns.get(name, [""] * len(self.lines))]

    def _place(self, name: str, row: int) -> str:
        return f"{self.path}: line {self.lines[row]}: {name}"

    def error(self, row: int, message: str) -> DataError:
        """The error for a row, counted from 0, which names its line in the file."""
        return DataError(f"{self.path}: line {self.lines[row]}: {message}")


def is_row(line: str) -> bool:
    """Whether a line holds data, and is neither a comment nor nothing but separators."""
    return not (_BLANK.match(line) or _COMMENT.match(line))


def split_fields(line: str, separator: str) -> list[str]:
    """The fields of one line, without quotes and the blanks around them."""
    line = line[: csv.field_size_limit()].replace("\0", "")
    if separator == " ":
        line = " ".join(line.split())
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [" ".join(field.split()) for field in fields]


def possible_headers(path: Path, lines: Iterable[str]) -> Iterator[Header]:
    """Each of the first lines, with each separator. A header may be written as a comment."""
    for number, line in enumerate(islice(lines, HEADER_LINES), 1):
        for separator in SEPARATORS:
            names = split_fields(line.lstrip("# "), separator)
            while names and not names[-1]:
                names.pop()
            if names:
                yield Header(path, names, number, separator)


def find_columns(path: Path, layouts: Sequence[Sequence[str]]) -> Sequence[str] | None:
    """The first of the `layouts` whose columns a header of the file names, or else None."""
    lines = list(islice(text_lines(path), HEADER_LINES))
    for header in possible_headers(path, lines):
        names = {name.lower() for name in header.names}
        for layout in layouts:
            if names.issuperset(layout):
                return layout
    return None


def read_table(path: Path, required: Sequence[str]) -> TextTable:
    """Read the table below the first line that names all `required` columns.

    An entry "a|b" accepts either name, and the column is then called "a".
    """
    aliases: dict[str, str] = {}
    for entry in required:
        spellings = entry.split("|")
        aliases |= dict.fromkeys(spellings, spellings[0])
    lines = list(text_lines(path))
    for header in possible_headers(path, lines):
        names = [aliases.get(name.lower(), name.lower()) for name in header.names]
        if set(aliases.values()) <= set(names):
            return _table_below(Header(path, names, header.line, header.separator), lines)
    needed = ", ".join(dict.fromkeys(aliases.values()))
    raise DataError(
        f"{path}: no header line names all of the columns {needed}. Add or rename them."
    )


def _table_below(header: Header, lines: list[str]) -> TextTable:
    """The table of the rows below the header, among all `lines` of the file."""
    header.require_distinct_names()
    below = enumerate(lines[header.line :], header.line + 1)
    rows = {number: line for number, line in below if is_row(line)}
    if not rows:
        raise DataError(f"{header.path}: there are no rows below the header.")
    columns = header.split(rows.items())
    marks = header.marks.after(as_texts([field for column in columns for field in column]))
    return TextTable(header.path, dict(zip(header.names, columns, strict=True)), list(rows), marks)
