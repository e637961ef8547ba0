"""Named arrays, or tf-pwa's single array of four-vectors: in NumPy's files, or in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from argand.datasets.formats.request import EventArrays
from argand.datasets.formats.table import LISTED, Chunk, Column, EmptyFile, Jagged, Table, numbered
from argand.datasets.npz import array_chunks, array_shapes, require_equal_lengths
from argand.errors import DataError

ONLY_ARRAY = "arr_0"  # NumPy's name for an array that was given none
# Takes the names of arrays and a size, and gives their rows in parts of that size.
Reader = Callable[[Sequence[str], int], Iterator[dict[str, Any]]]


def open_numpy(path: Path, particles: int) -> Table:
    """The table of an .npz or .npy file, whose events have so many `particles`, with any beam."""
    return _table(path, array_shapes(path), partial(array_chunks, path), particles)


def open_arrays(name: Path, arrays: EventArrays, particles: int) -> Table:
    """The table of events in memory, which have so many `particles`. Messages call it `name`."""
    columns = arrays.columns

    def read(names: Sequence[str], size: int) -> Iterator[dict[str, Any]]:
        for start in range(0, len(columns[names[0]]), size):
            yield {name: columns[name][start : start + size] for name in names}

    return _table(name, column_shapes(columns), read, particles)


def column_shapes(columns: Mapping[str, Column]) -> dict[str, tuple[int, ...]]:
    """The shape of each column. Of a jagged one, that is only its number of rows."""
    return {
        name: (len(column),) if isinstance(column, Jagged) else column.shape
        for name, column in columns.items()
    }


def _table(
    path: Path, shapes: Mapping[str, tuple[int, ...]], read: Reader, particles: int
) -> Table:
    """The table of arrays with these names and `shapes`, wherever they are read from."""
    if not any(shape[0] for shape in shapes.values() if shape):
        raise EmptyFile(f"{path}: has no rows.")
    if list(shapes) == [ONLY_ARRAY] and len(shapes[ONLY_ARRAY]) > 1 and particles:
        return _listed(path, shapes[ONLY_ARRAY], read, particles)

    def chunks(names: Sequence[str], size: int) -> Iterator[Chunk]:
        require_equal_lengths(path, {name: shapes[name] for name in names})
        return numbered(path, read(names, size))

    return Table(path, {name: name for name in shapes}, chunks)


def _listed(path: Path, shape: tuple[int, ...], read: Reader, particles: int) -> Table:
    """The table of tf-pwa's single array, which lists each event's `particles` in turn."""
    in_one_list = len(shape) == 2 and shape[1] == 4 and shape[0] % particles == 0
    if not in_one_list and shape[1:] != (particles, 4):
        raise DataError(
            f"{path}: its array has the shape {shape}. Events of {particles} particles need "
            f"(n, {particles}, 4) or ({particles} n, 4), as (E, px, py, pz)."
        )
    rows_per_event = particles if in_one_list else 1
    chunks = partial(_listed_chunks, path, read, particles, rows_per_event)
    return Table(path, {LISTED: LISTED}, chunks)


def _listed_chunks(
    path: Path, read: Reader, particles: int, rows_per_event: int, names: Sequence[str], size: int
) -> Iterator[Chunk]:
    """The one column (n, particles, 4), `size` events at a time."""
    parts = read([ONLY_ARRAY], size * rows_per_event)
    return numbered(path, ({LISTED: part[ONLY_ARRAY].reshape(-1, particles, 4)} for part in parts))
