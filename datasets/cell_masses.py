"""The mass of each sorted event, which a refit needs and stage 1 does not.

The .mass file beside a file's sorted rows has one float64 for each row, in GeV, and then a CRC-32.
That covers the rows' own checksums too, so the masses of other rows are never taken for these.
"""

import zlib

import numpy as np

from argand.datasets.cells import SortedFile, cell_order
from argand.datasets.cut_flow import CutFlow
from argand.datasets.event_checks import reduced_events
from argand.datasets.files import replacing
from argand.datasets.formats.request import EventFile
from argand.datasets.grid import Grid
from argand.errors import DataError
from argand.physics.reaction import Reaction

_MASS_BYTES = 8
_CHECKSUM_BYTES = 4
_BLOCK = 2**24  # bytes that are checked at a time


def _first_checksum(rows: SortedFile) -> int:
    return zlib.crc32(rows.checksums.tobytes())


def has_masses(rows: SortedFile) -> bool:
    """Whether the masses of these sorted events are there, and match their checksum."""
    size = _MASS_BYTES * int(rows.counts.sum())
    checksum = _first_checksum(rows)
    try:
        with rows.path.with_suffix(".mass").open("rb") as file:
            for start in range(0, size, _BLOCK):
                checksum = zlib.crc32(file.read(min(_BLOCK, size - start)), checksum)
            return file.read() == checksum.to_bytes(_CHECKSUM_BYTES, "little")
    except OSError:
        return False


def write_masses(file: EventFile, rows: SortedFile, reaction: Reaction, grid: Grid) -> None:
    """Read `file` again, and write the masses of its events in the order of its sorted `rows`."""
    checksum = _first_checksum(rows)
    counts = []
    with replacing(rows.path.with_suffix(".mass")) as temporary, temporary.open("wb") as out:
        for _, reduced in reduced_events(file, reaction, CutFlow()):
            cells = grid.locate(reduced.tprime, reduced.mass)
            order = cell_order(cells, grid)
            masses = np.asarray(reduced.mass, float)[order].tobytes()
            out.write(masses)
            checksum = zlib.crc32(masses, checksum)
            counts.append(np.bincount(cells[order], minlength=grid.size))
        if not np.array_equal(np.reshape(counts, (-1, grid.size)), np.diff(rows.offsets, axis=1)):
            raise DataError(
                f"{file.path}: its events no longer fall into the cells as they do in the cache. "
                f"Delete {rows.path}, and they are sorted again."
            )
        out.write(checksum.to_bytes(_CHECKSUM_BYTES, "little"))
