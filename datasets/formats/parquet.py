"""Parquet files, through pyarrow."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from argand.datasets.formats.table import Chunk, Column, EmptyFile, Jagged, Table, numbered
from argand.errors import DataError

_BUFFER_BYTES = 1 << 20  # that are read at a time


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Open the file. Damage that shows inside the block becomes a message."""
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise DataError(
            f"{path}: this is no complete parquet file ({error}). Copy it again."
        ) from None


def open_parquet(path: Path) -> Table:
    """The table of a parquet file. The field x of a struct K is the column K.x."""
    with _opened(path) as file:
        if not file.metadata.num_rows:
            raise EmptyFile(f"{path}: has no rows.")
        places = {
            ".".join(place): place
            for field in file.schema_arrow
            for place in _leaves(field.type, (field.name,))
        }
    return Table(path, {name: name for name in places}, partial(_chunks, path, places))


def arrow_columns(name: str, array: Any) -> Iterator[tuple[str, Column]]:
    """The columns of one array of pyarrow's, with the names that they would have in a file."""
    for place in _leaves(array.type, (name,)):
        yield ".".join(place), _column(array, place[1:])


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _leaves(kind: Any, place: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The way through the structs to each number of a column of pyarrow's type `kind`."""
    if isinstance(kind, pa.BaseExtensionType):  # as awkward makes them
        yield from _leaves(kind.storage_type, place)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(field.type, (*place, field.name))
    elif _is_list(kind):
        yield from _leaves(kind.value_type, place)
    else:
        yield place


def _chunks(
    path: Path, places: dict[str, tuple[str, ...]], names: Sequence[str], size: int
) -> Iterator[Chunk]:
    """The named columns, `size` rows at a time. `places` has the way to each."""

    def columns(table: Any) -> dict[str, Column]:
        found = {}
        for name in names:
            outer, *fields = places[name]
            found[name] = _column(table[outer].combine_chunks(), fields)
        return found

    outermost = list(dict.fromkeys(places[name][0] for name in names))
    with _opened(path) as file:
        batches = file.iter_batches(size, columns=outermost, use_threads=False)
        yield from numbered(path, map(columns, _of_size(batches, size)))


def _of_size(batches: Iterator[Any], size: int) -> Iterator[Any]:
    """Tables of exactly `size` rows but for the last, wherever the file's row groups end."""
    waiting = None
    for batch in batches:
        table = pa.Table.from_batches([batch])
        waiting = table if waiting is None else pa.concat_tables([waiting, table])
        if waiting.num_rows >= size:
            yield waiting.slice(0, size)
            waiting = waiting.slice(size)
    if waiting is not None and waiting.num_rows:
        yield waiting


def _column(array: Any, fields: Sequence[str]) -> Any:
    """The `Column` that lies down these `fields` of the structs in pyarrow's array."""
    if isinstance(array, pa.ExtensionArray):
        return _column(array.storage, fields)
    if pa.types.is_struct(array.type):
        return _column(pc.struct_field(array, [fields[0]]), fields[1:])
    if pa.types.is_dictionary(array.type):
        return _column(array.dictionary_decode(), fields)
    if pa.types.is_decimal(array.type):
        return _column(array.cast(pa.float64()), fields)
    if _is_list(array.type):
        counts = np.asarray(pc.list_value_length(array).fill_null(0))
        return Jagged.of(_column(array.flatten(), fields), counts)
    if array.null_count and (pa.types.is_integer(array.type) or pa.types.is_boolean(array.type)):
        zero = pa.scalar(0).cast(array.type)
        return np.ma.masked_array(np.asarray(array.fill_null(zero)), np.asarray(array.is_null()))
    return array.to_numpy(zero_copy_only=False)
