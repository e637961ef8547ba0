"""What every format is opened as: named columns that come in chunks of rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from argand.errors import DataError, suggest

Integers = NDArray[np.int64]
LISTED = "the list of particles"  # the column (n, k, 4) of any beam, and then the final state


class EmptyFile(DataError):
    """A whole file without events, as a job leaves that found none."""


class AmbiguousName(DataError):
    """A name that fits several columns."""


@dataclass(frozen=True)
class Jagged:
    """A column of arrays: row i holds `counts[i]` of the `values`, from `starts[i]` on."""

    values: Any  # an array, or another Jagged
    starts: Integers
    counts: Integers

    @classmethod
    def of(cls, values: Any, counts: NDArray[Any]) -> "Jagged":
        """The column whose rows follow each other in `values`."""
        counts = counts.astype(np.int64)
        return cls(values, np.cumsum(counts) - counts, counts)

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: Any) -> "Jagged":
        return Jagged(self.values, self.starts[rows], self.counts[rows])


# An array has the file's own type and one entry for each row. It is masked where a value is null.
Column = NDArray[Any] | Jagged


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table. `rows` count from 0, and the `lines` of a text file from 1."""

    path: Path
    columns: Mapping[str, Column]
    rows: Integers
    lines: Integers | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def keep(self, kept: NDArray[np.bool_]) -> "Chunk":
        """The chunk of the rows that are `kept`."""
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def take(self, index: Integers | slice) -> "Chunk":
        """The chunk of the rows at these places."""
        columns = {name: column[index] for name, column in self.columns.items()}
        lines = None if self.lines is None else self.lines[index]
        return Chunk(self.path, columns, self.rows[index], lines)

    def error(self, faulty: NDArray[np.bool_], fault: str, remedy: str) -> DataError:
        """The error for the first of the `faulty` rows."""
        first = np.argmax(faulty)
        if self.lines is None:
            place = f"row {self.rows[first]} (counted from 0)"
        else:
            place = f"line {self.lines[first]}"
        return DataError(f"{self.path}: {fault} in {place}. {remedy}")


@dataclass(frozen=True)
class Table:
    """The columns of a file.

    Attributes
    ----------
    names : the column that each name stands for. A column may have several names.
    chunks : takes columns and a size, and gives their rows in chunks of exactly that size,
        but for the last.
    """

    path: Path
    names: Mapping[str, str]
    chunks: Callable[[Sequence[str], int], Iterator[Chunk]]

    @cached_property
    def _by_lower_case(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names:
            names.setdefault(name.lower(), []).append(name)
        return names

    def spellings(self, name: str) -> list[str]:
        """The table's names that equal `name` but for their letter case."""
        return self._by_lower_case.get(name.lower(), [])

    def find(self, *names: str, part: str = "") -> str | None:
        """The column of the first name that the table has, in any letter case.

        Of names that differ in case alone, the exact one counts, or else the one with this `part`.
        """
        for name in names:
            if name in self.names:
                return self.names[name]
            alike = self.spellings(name)
            for has_part in (str.__contains__, str.startswith, str.endswith):
                alike = [other for other in alike if has_part(other, part)] or alike
            if len({self.names[other] for other in alike}) > 1:
                raise AmbiguousName(
                    f'{self.path}: "{name}" may mean "{alike[0]}" or "{alike[1]}". '
                    "Name the column in its own letter case."
                )
            if alike:
                return self.names[alike[0]]
        return None

    def need(self, name: str, key: str) -> str:
        """The column of this name, which the config asks for under `key`."""
        if column := self.find(name):
            return column
        raise self.no_column(name, key)

    def no_column(self, name: str, key: str) -> DataError:
        """The error for an unknown name, with the nearest one in any letter case."""
        advice = suggest(name.lower(), self._by_lower_case)
        for lower, spellings in self._by_lower_case.items():
            advice = advice.replace(f'"{lower}"', f'"{spellings[0]}"')
        return DataError(f'{self.path}: there is no column "{name}" for {key}. {advice}')


def numbered(path: Path, parts: Iterator[dict[str, Any]]) -> Iterator[Chunk]:
    """Chunks of the columns that a binary file gives, part after part."""
    first = 0
    for columns in parts:
        size = len(next(iter(columns.values())))
        yield Chunk(path, columns, np.arange(first, first + size))
        first += size


def in_chunks(blocks: Iterator[Chunk], size: int) -> Iterator[Chunk]:
    """The rows of a text file's blocks, in chunks of exactly `size` rows but for the last."""
    waiting: list[Chunk] = []
    for block in filter(len, blocks):
        missing = size - sum(map(len, waiting))
        while missing <= len(block):
            yield _joined([*waiting, block.take(slice(missing))])
            block = block.take(slice(missing, None))
            waiting = []
            missing = size
        if len(block):
            waiting.append(block)
    if waiting:
        yield _joined(waiting)


def _joined(parts: list[Chunk]) -> Chunk:
    """One chunk of the rows of all parts, which come from a text file."""
    columns = {
        name: _concatenate([part.columns[name] for part in parts]) for name in parts[0].columns
    }
    rows = _concatenate([part.rows for part in parts])
    return Chunk(parts[0].path, columns, rows, _concatenate([part.lines for part in parts]))


def _concatenate(arrays: list[Any]) -> NDArray[Any]:
    """Join arrays. NumPy alone would make floats of signed and unsigned integers, and lose bits."""
    if {array.dtype.kind for array in arrays} == {"i", "u"} and min(map(np.min, arrays)) >= 0:
        arrays = [array.astype(np.uint64) for array in arrays]
    return np.concatenate(arrays)
