"""The simulated events of each cell, on disk until they are joined into one file for each role.

These parts are kept small. A beam that never changes is one row, and the accepted Monte Carlo is
only a mark on each generated event.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from argand.arrays import Bools, Floats
from argand.datasets.files import remove
from argand.datasets.npz import write_npz


def _part(folder: Path, name: str, cell: int) -> Path:
    return folder / f"{name}-{cell}.npy"


def save_cell(
    folder: Path, cell: int, data: Floats, generated: Floats, is_accepted: Bools
) -> dict[str, int]:
    """Save four-momenta (n, 1 + particles, 4) with the beam first. Returns each role's size."""
    for role, momenta in (("data", data), ("generated", generated)):
        beam = np.ascontiguousarray(momenta[:, 0])
        if np.array_equal(beam[1:], beam[:-1]):
            beam = beam[:1]
        np.save(_part(folder, f"{role}-beam", cell), beam)
        np.save(_part(folder, f"{role}-final", cell), np.ascontiguousarray(momenta[:, 1:]))
    np.save(_part(folder, "accepted", cell), is_accepted)
    return {"data": len(data), "accepted": int(is_accepted.sum()), "generated": len(generated)}


def _rows(folder: Path, role: str, array: str, sizes: Sequence[int]) -> Iterator[Floats]:
    """The "beam" or the "final" state of a role, cell after cell."""
    source = "generated" if role == "accepted" else role
    for cell, size in enumerate(sizes):
        path = _part(folder, f"{source}-{array}", cell)
        rows = np.load(path)
        if role != "accepted":
            remove(path)  # at full size, two copies of everything fill a disk
        if len(rows) == 1:
            yield np.repeat(rows, size, axis=0)
        elif role == "accepted":
            yield rows.compress(np.load(_part(folder, "accepted", cell)), axis=0)
        else:
            yield rows


def join_cells(folder: Path, role: str, sizes: Sequence[int], particles: int, path: Path) -> None:
    """Write a role's events to an npz file, and delete the parts that are used up.

    `sizes` are its numbers of events in each cell. The accepted must come before the generated.
    """
    shapes = {"beam": (sum(sizes), 4), "final": (sum(sizes), particles, 4)}
    write_npz(path, {x: (shape, _rows(folder, role, x, sizes)) for x, shape in shapes.items()})
    if role == "accepted":
        for cell in range(len(sizes)):
            remove(_part(folder, "accepted", cell))
