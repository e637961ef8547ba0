"""A second table with further columns for the same rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, zip_longest

import numpy as np

from argand.datasets.formats.identity import unordered_hash
from argand.datasets.formats.request import CHUNK
from argand.datasets.formats.table import Chunk, Column, Jagged, Table
from argand.errors import DataError

_MAIN, _FRIEND = "main.", "friend."
_MOST_TRIED = 20  # shared columns, of which the first rows are looked at
_ROWS_TRIED = 1000
_MOST_WITNESSES = 3  # shared columns that are read whole, to check the order of the rows

Origin = tuple[str | None, str | None]  # a column's name in the main table, and in the friend


def with_friend(main: Table, friend: Table) -> Table:
    """The table with the columns of both.

    A name that both have is read from both, and must have the same values there.
    ``main.NAME`` and ``friend.NAME`` stand for one of the two.
    """
    origins: dict[str, Origin] = {}
    names: dict[str, str] = {}

    def add(name: str, origin: Origin) -> None:
        own, other = origin
        if own and other:
            column = f"{own} in both files"
        elif own:
            column = own
        else:
            column = f"{_FRIEND}{other}"
        origins[column] = origin
        names.setdefault(name, column)

    for name, column in main.names.items():
        add(name, (column, _twin(name, friend, main)))
    for name, column in friend.names.items():
        add(name, (_twin(name, main, friend), column))
    for name, column in main.names.items():
        add(_MAIN + name, (column, None))
    for name, column in friend.names.items():
        add(_FRIEND + name, (None, column))
    return Table(main.path, names, partial(_chunks, main, friend, origins))


def _twin(name: str, there: Table, here: Table) -> str | None:
    """The column of the other table that has this name, in any letter case."""
    if name in there.names:
        return there.names[name]
    alike = there.spellings(name)
    if len(alike) == 1 and len(here.spellings(name)) == 1:
        return there.names[alike[0]]
    return None


def _varies(table: Table, column: str) -> bool:
    """Whether a column holds one number for each row, and more values than a flag has."""
    try:
        values = next(table.chunks([column], _ROWS_TRIED)).columns[column]
    except (DataError, StopIteration):
        return False
    if isinstance(values, Jagged) or values.ndim > 1 or values.dtype.kind not in "iuf":
        return False
    return len(np.unique(values)) > 2


def _require_same_order(main: Table, friend: Table, origins: dict[str, Origin]) -> None:
    """Refuse a friend that has the values of a column of the main table in another order."""
    shared = [(own, other) for own, other in origins.values() if own and other][:_MOST_TRIED]
    witnesses = (
        (own, other) for own, other in shared if _varies(main, own) and _varies(friend, other)
    )
    for here, there in islice(witnesses, _MOST_WITNESSES):
        in_order = True
        difference = 0
        pairs = zip(main.chunks([here], CHUNK), friend.chunks([there], CHUNK), strict=False)
        for own, other in pairs:
            first, second = own.columns[here], other.columns[there]
            in_order = in_order and _equal(first, second)
            difference += unordered_hash(np.asarray(first)) - unordered_hash(np.asarray(second))
        if not in_order and difference % 2**64 == 0:
            raise DataError(
                f'{friend.path}: its column "{there}" shows that it has the rows of '
                f"{main.path.name} in another order. A friend is paired row by row, so write it "
                "in that file's order."
            )


def _chunks(
    main: Table, friend: Table, origins: dict[str, Origin], names: Sequence[str], size: int
) -> Iterator[Chunk]:
    """The named columns of both tables side by side, `size` rows at a time."""
    _require_same_order(main, friend, origins)
    streams = []
    for side, table in enumerate((main, friend)):
        on_this_side = [origins[name][side] for name in names]
        columns = [column for column in on_this_side if column]
        # Some column is read in any case, so that the rows are counted.
        columns = columns or [next(iter(table.names.values()))]
        streams.append(table.chunks(list(dict.fromkeys(columns)), size))
    for own, other in zip_longest(*streams):
        if own is None or other is None or len(own) != len(other):
            relation = "fewer" if len(other or ()) < len(own or ()) else "more"
            raise DataError(
                f"{friend.path}: has {relation} rows than {main.path.name}, whose friend it is. "
                "A friend needs the same rows in the same order, before any cut."
            )
        joined = {name: _column(origins[name], own, other) for name in names}
        yield Chunk(main.path, joined, own.rows, own.lines)


def _column(origin: Origin, own: Chunk, other: Chunk) -> Column:
    """A column from the chunk that has it. If both do, they must agree."""
    here, there = origin
    if here is None:
        return other.columns[str(there)]
    if there is not None and not _equal(own.columns[here], other.columns[there]):
        raise DataError(
            f'{own.path}: it and its friend {other.path.name} differ in their column "{here}". '
            "Do they have the same rows in the same order? "
            f'Say which one is meant, with "{_MAIN}{here}" or "{_FRIEND}{there}".'
        )
    return own.columns[here]


def _equal(a: Column, b: Column) -> bool:
    """Whether two columns have the same values. NaN equals NaN."""
    if isinstance(a, Jagged) and isinstance(b, Jagged):
        return _equal(a.counts, b.counts) and _equal(a.values, b.values)
    if isinstance(a, Jagged) or isinstance(b, Jagged):
        return False
    return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind == "f")
