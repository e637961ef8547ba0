"""Text files of published points: a table of waves or moments, or plain `mass value error` rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from argand.arrays import Floats
from argand.datasets.numbers import is_number, number_rows, split_numbers
from argand.datasets.points import Point, mass_bins, table_bins
from argand.datasets.tables import TextTable, is_row, read_table
from argand.datasets.text_files import text_lines
from argand.errors import DataError

_OTHER_NAMES = {"m3pi": "mass", "intensity_err": "intensity_error", "phase_err": "phase_error"}
_PLAIN_COLUMNS = 3


def read_named_table(path: Path, required: Sequence[str]) -> TextTable:
    """A table whose columns may have blanks for underscores. No phase may be overlooked in it."""
    table = read_table(path, required)
    names = [name.replace(" ", "_") for name in table.columns]
    names = [_OTHER_NAMES.get(name, name) for name in names]
    for name in names:
        if names.count(name) > 1 and name:
            raise DataError(f'{path}: two columns stand for "{name}". Remove one.')
        if ("phase" in name or "phi" in name) and "phase" not in names:
            raise DataError(f'{path}: has "{name}", but no column phase, in degrees. Rename it.')
    return replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))


def table_points(table: TextTable, label: str, value: str, error: str | None) -> list[Point]:
    """A point for each row, from the columns of these names. With no `error`, each has NaN."""
    if error and error not in table.columns:
        raise DataError(
            f'{table.path}: the table has no errors of "{value}". Add the column {error}.'
        )
    values = table.optional_numbers(value)
    errors = table.optional_numbers(error) if error else np.full(len(values), np.nan)
    masses = mass_bins(table)
    tprimes = table_bins(table, "tprime")
    names = table.names(label)
    references = table.names("reference")
    return [
        Point(
            f"{table.path}: line {line}",
            masses[row],
            values[row],
            errors[row],
            tprimes[row] if tprimes else None,
            names[row],
            references[row],
        )
        for row, line in enumerate(table.lines)
    ]


def _fields(line: str) -> list[str]:
    """The fields of a line. A spreadsheet's error value, like #REF!, is one, and no comment."""
    return split_numbers(line.lstrip().removeprefix("#")) if is_row(line) else []


def _title_lines(path: Path) -> int:
    """The number of lines above the first of which at least half is numbers."""
    for count, line in enumerate(text_lines(path)):
        fields = _fields(line)
        if fields and 2 * sum(map(is_number, fields)) >= len(fields):
            return count
    raise DataError(f"{path}: has no rows of numbers. Write mass, value and error on each line.")


def read_plain_points(path: Path, columns: Sequence[int] | None) -> list[Point]:
    """The rows `mass value error`, which may lie in other `columns`, counted from 1.

    A row that ends early has no value, or no error.
    """
    rows: dict[int, Floats] = {}
    for block in number_rows(path, skip=_title_lines(path), split=_fields):
        rows |= dict(zip(block.lines, np.split(block.values, block.sizes.cumsum()), strict=False))
    longest = max(map(len, rows.values()))
    if longest < max(columns or [_PLAIN_COLUMNS]):
        raise DataError(
            f"{path}: has {longest} columns, and so no errors. Write mass, value and error."
        )
    points = []
    for line, numbers in rows.items():
        place = f"{path}: line {line}"
        if columns and len(numbers) < longest:
            raise DataError(f"{place} has {len(numbers)} numbers, and others {longest}. Fill it.")
        if not columns and len(numbers) > _PLAIN_COLUMNS:
            raise DataError(
                f"{place} has {len(numbers)} numbers. Say which are mass, value and error, as in "
                "columns = [1, 3, 4]."
            )
        padded = np.append(numbers, [np.nan, np.nan])
        mass, value, error = (float(padded[column - 1]) for column in columns or (1, 2, 3))
        points.append(Point(place, (mass, mass), value, error))
    return points
