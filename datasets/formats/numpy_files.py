"""NumPy's files: an .npz of named arrays, and tf-pwa's single array of four-vectors."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from argand.datasets.formats.table import LISTED, Chunk, EmptyFile, Table, numbered
from argand.datasets.npz import array_chunks, array_shapes, require_equal_lengths
from argand.errors import DataError


def open_numpy(path: Path, particles: int) -> Table:
    """The table of an .npz or .npy file, whose events have so many `particles`, with any beam."""
    shapes = array_shapes(path)
    if not any(shape[0] for shape in shapes.values() if shape):
        raise EmptyFile(f"{path}: has no rows.")
    if list(shapes) == ["arr_0"] and len(shapes["arr_0"]) > 1 and particles:
        return _listed(path, shapes["arr_0"], particles)

    def chunks(names: Sequence[str], size: int) -> Iterator[Chunk]:
        require_equal_lengths(path, {name: shapes[name] for name in names})
        return numbered(path, array_chunks(path, names, size))

    return Table(path, {name: name for name in shapes}, chunks)


def _listed(path: Path, shape: tuple[int, ...], particles: int) -> Table:
    """The table of tf-pwa's single array, which lists each event's `particles` in turn."""
    in_one_list = len(shape) == 2 and shape[1] == 4 and shape[0] % particles == 0
    if not in_one_list and shape[1:] != (particles, 4):
        raise DataError(
            f"{path}: its array has the shape {shape}. Events of {particles} particles need "
            f"(n, {particles}, 4) or ({particles} n, 4), as (E, px, py, pz)."
        )
    rows_per_event = particles if in_one_list else 1
    return Table(path, {LISTED: LISTED}, partial(_listed_chunks, path, particles, rows_per_event))


def _listed_chunks(
    path: Path, particles: int, rows_per_event: int, names: Sequence[str], size: int
) -> Iterator[Chunk]:
    """The one column (n, particles, 4), `size` events at a time."""
    parts = array_chunks(path, ["arr_0"], size * rows_per_event)
    return numbered(path, ({LISTED: part["arr_0"].reshape(-1, particles, 4)} for part in parts))
