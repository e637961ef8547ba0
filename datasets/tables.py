"""Text tables with a header, as people save them."""

import codecs
import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from argand.arrays import Floats
from argand.errors import DataError

_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?]|#+[,;\t])")  # but not a spreadsheet's error value
_BLANK = re.compile(r'[\s,;|"\x1a]*')
_PLAIN = str.maketrans({"\u2212": "-", "\u2013": "-", "\u00a0": " "})


def text_lines(path: Path) -> Iterator[str]:
    """The lines of a file in UTF-8, UTF-16 or Windows-1252, with plain minus signs and spaces."""
    try:
        with path.open("rb") as file:
            start = file.read(1 << 20)
    except FileNotFoundError:
        raise DataError(f"{path}: there is no such file.") from None
    encoding = (
        "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    )
    try:
        codecs.getincrementaldecoder(encoding)().decode(start)
    except UnicodeDecodeError:
        encoding = "cp1252"
    with path.open(encoding=encoding, errors="replace") as text:
        for line in text:
            yield (line if line.isascii() else line.translate(_PLAIN)).rstrip("\n")


def read_text(path: Path) -> str:
    return "\n".join(text_lines(path))


@dataclass(frozen=True)
class TextTable:
    """Columns by their names in lower case, and the line of each row in the file."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]

    def numbers(self, name: str, *, blank: float | None = None) -> Floats:
        """A column of finite numbers. An empty field is an error unless `blank` is given."""
        values = np.empty(len(self.lines))
        for row, text in enumerate(self.columns[name]):
            if not text and blank is not None:
                values[row] = blank
                continue
            try:
                values[row] = float(text.replace(",", "."))
            except ValueError:
                values[row] = np.nan
            if not np.isfinite(values[row]):
                raise self.error(row, f'{name} is "{text}", not a finite number. Mend the row.')
        return values

    def error(self, row: int, message: str) -> DataError:
        return DataError(f"{self.path}: line {self.lines[row]}: {message}")


def _fields(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [" ".join(field.split()) for field in fields]


def table_chunks(
    path: Path, is_header: Callable[[list[str]], bool], size: int | None
) -> Iterator[TextTable]:
    """The rows below the first line whose fields, in lower case, pass `is_header`; else nothing."""
    lines = enumerate(text_lines(path), 1)
    for number, line in islice(lines, 200):
        for separator in ",;\t| ":
            header = [
                x.lower() for x in _fields(line.lstrip("# ")[:50_000].replace("\0", ""), separator)
            ]
            if header and is_header(header):
                rows = _rows(path, lines, number, header, separator)
                while chunk := list(islice(rows, size)):
                    numbers, fields = zip(*chunk, strict=True)
                    columns = map(list, zip(*fields, strict=False))
                    yield TextTable(path, dict(zip(header, columns, strict=False)), list(numbers))
                return


def read_table(path: Path, required: Sequence[str]) -> TextTable:
    """Read the table below the first line that names all `required` columns.

    An entry "a|b" accepts either name, and the column is then called "a".
    """
    aliases = {name: entry.split("|")[0] for entry in required for name in entry.split("|")}
    for table in table_chunks(
        path, lambda names: set(aliases.values()) <= set(map(aliases.get, names)), None
    ):
        columns = {aliases.get(name, name): values for name, values in table.columns.items()}
        if len(columns) < len(table.columns):
            raise DataError(
                f"{path}: one column has two names, of {', '.join(required)}. Remove one."
            )
        return TextTable(path, columns, table.lines)
    needed = ", ".join(dict.fromkeys(aliases.values()))
    raise DataError(
        f"{path}: no header line names all of the columns {needed}. Add or rename them."
    )


def _rows(
    path: Path, lines: Iterator[tuple[int, str]], first: int, header: list[str], separator: str
) -> Iterator[tuple[int, list[str]]]:
    size, empty = max(i for i, name in enumerate(header) if name) + 1, True
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise DataError(f'{path}: line {first}: two columns are called "{twice[0]}". Rename one.')
    for number, line in lines:
        if _BLANK.fullmatch(line) or _COMMENT.match(line):
            continue
        fields, empty = _fields(line, separator), False
        if len(fields) < size or any(fields[size:]):
            raise DataError(
                f"{path}: line {number} has {len(fields)} fields, and the header {size}. "
                "Is the file cut short, or does a field hold the separator, as in a decimal comma?"
            )
        yield number, fields
    if empty:
        raise DataError(f"{path}: there are no rows below the header.")
