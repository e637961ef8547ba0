"""Text tables with a header, as people save them."""

import codecs
import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from argand.arrays import Floats
from argand.errors import DataError

_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?]|#+[,;\t])")  # but not a spreadsheet's error value
_PLAIN = str.maketrans({"\u2212": "-", "\u2013": "-", "\u00a0": " "})


def read_text(path: Path) -> str:
    """The text of a file, with plain minus signs, spaces and line ends."""
    try:
        raw = path.read_bytes()
    except FileNotFoundError:
        raise DataError(f"{path}: there is no such file.") from None
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    return text.translate(_PLAIN).replace("\r\n", "\n").replace("\r", "\n")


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


def read_table(path: Path, required: Sequence[str]) -> TextTable:
    """Read the table below the first line that names all `required` columns.

    An entry "a|b" accepts either name, and the column is then called "a".
    """
    lines = read_text(path).split("\n")
    aliases = {name: entry.split("|")[0] for entry in required for name in entry.split("|")}
    for at, line in enumerate(lines[:200]):
        for separator in ",;\t| ":
            fields = _fields(line.lstrip("# ")[:20_000].replace("\0", ""), separator)
            header = [aliases.get(name.lower(), name.lower()) for name in fields]
            if set(aliases.values()) <= set(header):
                return _read_rows(path, lines, at + 1, header, separator)
    needed = ", ".join(dict.fromkeys(aliases.values()))
    raise DataError(
        f"{path}: no header line names all of the columns {needed}. Add or rename them."
    )


def _read_rows(
    path: Path, lines: list[str], first: int, header: list[str], separator: str
) -> TextTable:
    while not header[-1]:
        header.pop()
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise DataError(f'{path}: line {first}: two columns are called "{twice[0]}". Rename one.')
    rows, numbers = [], []
    for number, line in enumerate(lines[first:], first + 1):
        if re.fullmatch(r'[\s,;|"\x1a]*', line) or _COMMENT.match(line):
            continue
        fields = _fields(line, separator)
        if len(fields) < len(header) or any(fields[len(header) :]):
            raise DataError(
                f"{path}: line {number} has {len(fields)} fields, and the header {len(header)}. "
                "Is the file cut short, or does a field hold the separator, as in a decimal comma?"
            )
        rows.append(fields)
        numbers.append(number)
    if not rows:
        raise DataError(f"{path}: there are no rows below the header.")
    return TextTable(
        path, {name: [row[i] for row in rows] for i, name in enumerate(header)}, numbers
    )
