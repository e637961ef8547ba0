"""Rows that belong to one event, such as its several candidates, are not independent.

A variance must therefore add up the rows of each event before it squares them.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from argand.arrays import Floats, Ints


def sum_by_event(rows: Floats, ids: np.ndarray | None) -> Floats:
    """The sum of the `rows` (row, …) of each event, shape (event, …), in order of rising id.

    `ids` (row,) are integers in any order. Without them, every row is an event.
    """
    if ids is None or len(rows) == 0:
        return rows
    order = np.argsort(ids, kind="stable")
    _, first_rows = np.unique(ids[order], return_index=True)
    return np.add.reduceat(rows[order], first_rows, axis=0)


def sum_blocks_by_event(blocks: Iterable[Floats], ids: Ints | None) -> Iterator[Floats]:
    """`sum_by_event` of rows that come in blocks: for each block, the events that end in it.

    `ids` runs over the rows of all blocks, and must not fall.
    """
    if ids is None:
        yield from blocks
        return
    end = 0
    unfinished = None  # the sum so far of an event that goes on in the next block
    for block in blocks:
        start = end
        end += len(block)
        sums = sum_by_event(block, ids[start:end])
        if len(block) > 0:
            if unfinished is not None:
                sums[0] += unfinished
                unfinished = None
            if end < len(ids) and ids[end] == ids[end - 1]:
                unfinished = sums[-1]
                sums = sums[:-1]
        yield sums


def pair_products(blocks: Iterable[Floats], ids: Ints, size: int) -> Floats:
    """Σ a bᵀ over all pairs of different rows a and b of one event, shape (size, size).

    It turns a sum of squares over rows into that over events. Each block is (row, size), and `ids`
    is as in `sum_blocks_by_event`.
    """
    by_row = np.zeros((size, size))
    by_event = np.zeros((size, size))

    def squared_on_the_way() -> Iterator[Floats]:
        """Pass the blocks on, and add each to `by_row`. They may be readable only once."""
        for rows in blocks:
            by_row[...] += rows.T @ rows
            yield rows

    for events in sum_blocks_by_event(squared_on_the_way(), ids):
        by_event += events.T @ events
    return by_event - by_row
