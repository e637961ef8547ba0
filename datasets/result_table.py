"""One table of results for the terminal, the report and the export. Its numbers stay numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, isfinite, log10
from typing import Any

import numpy as np

Column = Sequence[Any] | np.ndarray

_ERROR_DIGITS = 2
_MOST_DECIMALS = 12


@dataclass(frozen=True)
class Labels:
    """A column that tells the rows apart or remarks on them: names, or the edges of bins."""

    header: str
    values: Column


@dataclass(frozen=True)
class Numbers:
    """A column of values, with `errors` if they have any. A single error may be None too.

    Attributes
    ----------
    error_header : puts the errors in a column of their own, and not after a ±.
    rounded_like : errors of other numbers, which set how many digits these are shown with.
    style : the format of a value that has neither.
    missing : the text for such a value if it is not finite.
    """

    header: str
    values: Column
    errors: Column | None = None
    error_header: str = ""
    rounded_like: Column | None = None
    style: str = ".4g"
    missing: str = "–"

    def error(self, row: int) -> float | None:
        """The error of the value in a row, if it has one."""
        return None if self.errors is None else self.errors[row]

    def texts(self, row: int) -> list[str]:
        """The entry of a row as it is shown; two entries if the errors have their own column."""
        value, error = self.values[row], self.error(row)
        if error is not None:
            pair = rounded(value, error)
            return list(pair) if self.error_header else [" ± ".join(pair)]
        if not isfinite(value):
            return [self.missing]
        if self.rounded_like is not None:
            text, _ = rounded(value, self.rounded_like[row])
            return [text]
        return [format(value, self.style)]


@dataclass(frozen=True)
class Table:
    """Columns under a title, with notes below them. It may be a title alone.

    Attributes
    ----------
    name : that of its files in an export.
    caveat : a few words that the exported numbers must not be read without.
    csv_only : whether it is too large to be exported as LaTeX, or as a table of HEPData.
    """

    title: str
    columns: Sequence[Labels | Numbers] = ()
    notes: Sequence[str] = ()
    name: str = ""
    caveat: str = ""
    csv_only: bool = False

    @property
    def rows(self) -> range:
        return range(len(self.columns[0].values) if self.columns else 0)

    @property
    def labels(self) -> list[Labels]:
        return [column for column in self.columns if isinstance(column, Labels)]

    @property
    def numbers(self) -> list[Numbers]:
        return [column for column in self.columns if isinstance(column, Numbers)]

    def header(self) -> list[str]:
        """The head of each column that is shown."""
        words = []
        for column in self.columns:
            words.append(column.header)
            if isinstance(column, Numbers) and column.errors is not None and column.error_header:
                words.append(column.error_header)
        return words

    def texts(self, row: int) -> list[str]:
        """The entries of a row as they are shown."""
        entries = []
        for column in self.columns:
            if isinstance(column, Numbers):
                entries += column.texts(row)
            else:
                entries.append(str(column.values[row]))
        return entries


def text_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], notes: Sequence[str] = ()
) -> Table:
    """A table that is given row by row, and holds no results to be rounded."""
    columns = [Labels(word, [row[i] for row in rows]) for i, word in enumerate(header)]
    return Table(title, columns, notes)


def rounded(value: float, error: float) -> tuple[str, str]:
    """A value and its error, to two digits of the error."""
    if not (isfinite(error) and error > 0):
        return f"{value:.6g}", "fixed" if error == 0 else "unknown"
    decimals = _ERROR_DIGITS - 1 - floor(log10(error))
    decimals = min(max(0, decimals), _MOST_DECIMALS)
    return f"{value:.{decimals}f}", f"{error:.{decimals}f}"
