"""Copying events in memory out of the containers of NumPy, pandas, pyarrow and awkward."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa

from argand.datasets.formats.numpy_files import ONLY_ARRAY, column_shapes
from argand.datasets.formats.parquet import arrow_columns
from argand.datasets.formats.request import EventArrays
from argand.datasets.formats.table import Column, Jagged
from argand.datasets.npz import require_equal_lengths
from argand.errors import DataError

_MOST_QUOTED = 120  # characters of a library's error in a message


def copy_events(events: Any, key: str) -> EventArrays:
    """A copy of the events at this key of the config, which later changes to them do not reach."""
    columns: dict[str, Column] = {}
    try:
        for name, column in _table_columns(events, key):
            if name in columns:
                raise DataError(f'{key}: two columns are called "{name}". Rename one.')
            columns[name] = _frozen_copy(column)
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise DataError(
            f"{key}: these events cannot be read ({str(error)[:_MOST_QUOTED]}). "
            "Give columns of numbers, with one row for each event."
        ) from None
    require_equal_lengths(Path(key), column_shapes(columns))
    return EventArrays(_sha256(columns), columns)


def _fields(values: Any) -> list[tuple[Any, Any]]:
    """The name and the values of each field of an array of records; none for any other array."""
    if isinstance(values, ak.Array):
        return [(name, values[name]) for name in values.fields]
    if isinstance(values, np.ndarray):
        return [(name, values[name]) for name in values.dtype.names or ()]
    return []


def _table_columns(events: Any, key: str) -> Iterator[tuple[str, Column]]:
    """The name and the values of each column of any kind of table."""
    is_data_frame = hasattr(events, "columns") and hasattr(events, "items")
    if isinstance(events, Mapping) or is_data_frame:
        named = list(events.items())
    elif hasattr(events, "schema"):
        table = pa.table(events)
        named = list(zip(table.column_names, table.columns, strict=True))
    else:
        named = _fields(events) or [(ONLY_ARRAY, _plain_array(events, key))]
    for name, values in named:
        yield from _columns(str(name), values, key)


def _plain_array(events: Any, key: str) -> Column:
    """The one array of four-vectors that events without names of columns must be."""
    array = np.asanyarray(events)
    if array.ndim < 2 or array.shape[-1] != 4 or array.dtype.kind not in "fiu":
        raise DataError(
            f"{key}: an array without names must hold four-vectors (n, particles, 4), and this "
            f"is {array.dtype} of the shape {array.shape}. Name the columns, as in "
            '{"m12_sq": …, "m13_sq": …}.'
        )
    return array


def _columns(name: str, values: Any, key: str) -> Iterator[tuple[str, Column]]:
    """The columns that one entry of a table holds. The field x of records K is the column K.x."""
    if fields := _fields(values):
        for field, inner in fields:
            yield from _columns(f"{name}.{field}", inner, key)
    elif isinstance(values, pa.ChunkedArray):
        yield from arrow_columns(name, values.combine_chunks())
    elif isinstance(values, pa.Array):
        yield from arrow_columns(name, values)
    elif isinstance(values, ak.Array):
        yield from _awkward_columns(name, values)
    else:
        yield from _numpy_columns(name, values, key)


def _awkward_columns(name: str, values: Any) -> Iterator[tuple[str, Column]]:
    """The column of an awkward array without fields."""
    try:
        yield name, ak.to_numpy(values)
    except ValueError:  # its rows differ in length
        yield from arrow_columns(name, ak.to_arrow(ak.to_packed(values), extensionarray=False))


def _numpy_columns(name: str, values: Any, key: str) -> Iterator[tuple[str, Column]]:
    """The columns of a NumPy array, a pandas series or a list. Arrow reads Python's objects."""
    try:
        array = np.asanyarray(values)
    except ValueError:  # a list whose rows differ in length
        array = np.fromiter(values, object)
    if not array.ndim:
        raise DataError(
            f'{key}: "{name}" is no array with one row for each event. Options go beside the '
            'events, as in {"path": events, "units": "MeV"}.'
        )
    if array.dtype.kind != "O":
        yield name, array
        return
    try:
        rows = [row.tolist() if isinstance(row, np.ndarray) else row for row in array]
        yield from arrow_columns(name, pa.array(rows, from_pandas=True))
    except (pa.ArrowException, OverflowError):  # no numbers, which matters only if they are used
        yield name, array


def _frozen_copy(column: Column) -> Column:
    """A read-only copy. Of text and other values that are no numbers, only the shape is kept."""
    if isinstance(column, Jagged):
        return Jagged.of(_frozen_copy(column.values), column.counts)
    copy: Any
    if column.dtype.kind not in "fiubc":
        copy = np.full(column.shape, "")
    elif not np.ma.is_masked(column):
        copy = np.array(column, order="C")
    elif column.dtype.kind in "fc":
        copy = np.array(np.ma.filled(column, np.nan), order="C")
    else:
        copy = np.ma.masked_array(np.ma.filled(column, 0), np.ma.getmaskarray(column), copy=True)
    copy.flags.writeable = False
    return copy


def _parts(column: Column) -> list[Any]:
    """The plain arrays that make up a column."""
    if isinstance(column, Jagged):
        return [column.counts, *_parts(column.values)]
    if np.ma.isMaskedArray(column):
        return [np.ma.getdata(column), np.ma.getmaskarray(column)]
    return [column]


def _sha256(columns: Mapping[str, Column]) -> str:
    """The SHA-256 of the columns' names, types and values, whatever their order."""
    checksum = hashlib.sha256()
    for name in sorted(columns):
        column = columns[name]
        for part in _parts(column):
            header = name, isinstance(column, Jagged), part.dtype.str, part.shape
            checksum.update(repr(header).encode())
            checksum.update(part.ravel().data)
    return checksum.hexdigest()
