"""One number that stands for an event, from the columns that identify it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from argand.arrays import Hashes, mix
from argand.datasets.formats.expressions import Expression
from argand.datasets.formats.table import Chunk

_MOST_ROWS = 100  # of one event; more are suspect,
_EVENTS_AT_LEAST = 100  # unless the sample could hold this many such events
_FEW_ROWS = 20  # of a sample, which tell nothing


def _bits(values: NDArray[Any]) -> Hashes:
    """The same bits for the same value, whether it is stored as an integer or as a float."""
    if values.dtype.kind != "f":
        return values.astype(np.uint64)
    values = values.astype(float)
    whole = values.astype(np.int64)
    return np.where(whole == values, whole.astype(np.uint64), mix(values.view(np.uint64)))


def row_hashes(rows: NDArray[np.int64]) -> Hashes:
    """One number (n,) for each row of integers (n, k)."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        hashes = mix(hashes ^ column.astype(np.uint64))
    return hashes


def unordered_hash(values: NDArray[Any]) -> int:
    """A number that depends on the values, and not on their order. Add parts up modulo 2⁶⁴."""
    with np.errstate(invalid="ignore"):
        return int(mix(_bits(values)).sum())


def why_ids_are_no_events(ids: Hashes) -> str | None:
    """A sentence if one id covers so many rows that no errors can be computed from such events."""
    if len(ids) < _FEW_ROWS:
        return None
    _, counts = np.unique(ids, return_counts=True)
    rows = counts.max()
    if rows <= len(ids) / 2 and rows <= max(_MOST_ROWS, len(ids) / _EVENTS_AT_LEAST):
        return None
    return (
        f"{rows} of {len(ids)} rows have one and the same id, so the errors would be wrong. "
        'Give what tells events apart, as in ["run", "event"], or remove the key.'
    )


def event_ids(expressions: Sequence[Expression], chunk: Chunk) -> Hashes:
    """A hash of each row's values, which is equal for rows of one event."""
    hashes = np.zeros(len(chunk), np.uint64)
    for expression in expressions:
        values = expression.exact(chunk)
        if values.dtype.kind == "f":
            largest_exact = 2.0 ** (np.finfo(values.dtype).nmant + 1)
            rounded = np.abs(values) > largest_exact
            if rounded.any():
                fault = f"event_id = {expression.text} is too large for a {values.dtype.name}"
                remedy = "Different events may share it. Store it as an integer, or list its parts."
                raise chunk.error(rounded, fault, remedy)
        hashes = mix(hashes ^ mix(_bits(values)))
    return hashes
