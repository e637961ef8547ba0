"""Events sorted into (t′, mass) cells on disk, so that a worker reads only its own cell.

Each input file becomes one file of float64 rows (weight, decay variables), in which every chunk
is sorted by cell, and an index of where each cell lies in each chunk.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from argand.arrays import Floats, Ints
from argand.datasets.events import read_events, require_finite, require_plausible
from argand.datasets.files import replacing
from argand.datasets.formats.request import EventFile, Particles
from argand.errors import ConfigError, DataError
from argand.physics.reaction import Reaction


@dataclass(frozen=True)
class Grid:
    """Bin edges in GeV² and GeV. Bins are [low, high); cells count through the masses first."""

    tprime_edges: Floats
    mass_edges: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.tprime_edges) - 1, len(self.mass_edges) - 1

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def tprime(self) -> Floats:
        return np.round((self.tprime_edges[1:] + self.tprime_edges[:-1]) / 2, 10)

    @property
    def mass(self) -> Floats:
        return np.round((self.mass_edges[1:] + self.mass_edges[:-1]) / 2, 10)

    def locate(self, tprime: Floats, mass: Floats) -> Ints:
        """The cell of each event, or `size` for one outside the grid."""
        t = np.searchsorted(self.tprime_edges, tprime, side="right") - 1
        m = np.searchsorted(self.mass_edges, mass, side="right") - 1
        inside = (t >= 0) & (t < self.shape[0]) & (m >= 0) & (m < self.shape[1])
        return np.where(inside, t * self.shape[1] + m, self.size)


@dataclass(frozen=True)
class Slices:
    """Where one cell's events lie in one sorted file: first rows, sizes, and their weight."""

    path: Path
    columns: int
    starts: Ints
    sizes: Ints
    weight: float


@dataclass(frozen=True)
class SortedFile:
    """`offsets` (chunk, cell + 1) are row numbers; `outside` events fell into no cell.

    `weights` (cell,) are sums.
    """

    path: Path
    columns: int
    offsets: Ints
    outside: int
    weights: Floats

    @property
    def counts(self) -> Ints:
        return np.diff(self.offsets, axis=1).sum(axis=0)

    def slices(self, cell: int) -> Slices:
        starts, ends = self.offsets[:, cell], self.offsets[:, cell + 1]
        return Slices(
            self.path,
            self.columns,
            starts[ends > starts],
            (ends - starts)[ends > starts],
            self.weights[cell],
        )


def open_sorted(path: Path) -> SortedFile | None:
    """The sorted file at `path`, if it is complete."""
    try:
        index = np.load(path.with_suffix(".npy"))
        found = SortedFile(
            path, int(index[0, 0]), index[2:].astype(int), int(index[0, 1]), index[1, :-1]
        )
        complete = path.stat().st_size == 8 * found.columns * found.counts.sum()
    except (OSError, ValueError, EOFError):
        return None
    return found if complete else None


def sort_file(file: EventFile, path: Path, reaction: Reaction, grid: Grid) -> None:
    """Read `file` once, and write its events inside the grid to `path`."""
    particles = Particles(reaction.names, reaction.masses, reaction.beam_mass)
    index: list[Floats] = [np.zeros(grid.size + 1), np.zeros(grid.size + 1)]  # header, weights
    written = 0
    with replacing(path) as temporary, temporary.open("wb") as out:
        for events in read_events(file, particles):
            if events.first == 0 or len(events.weight) > 100:
                require_plausible(file.path, events, reaction.beam_momentum, reaction.masses)
            with np.errstate(invalid="ignore"):
                try:
                    mass, tprime, decay = reaction.reduce(events.beam, events.final, events.extra)
                except ConfigError as error:
                    raise DataError(f"{file.path}: {error}") from None
                if doubt := reaction.doubt(decay[np.isfinite(mass)]):
                    raise DataError(f"{file.path}: {doubt}")
            cells = grid.locate(tprime, mass)
            inside = cells < grid.size
            require_finite(
                file.path, events.first, {"the decay": np.where(inside[:, None], decay, 0)}
            )
            order = np.argsort(cells.astype(np.min_scalar_type(grid.size)), kind="stable")
            order = order[: inside.sum()]
            rows = np.column_stack([events.weight, decay])[order]
            out.write(rows.tobytes())
            index.append(written + np.searchsorted(cells[order], np.arange(grid.size + 1)))
            index[0][:2] = rows.shape[1], index[0][1] + len(cells) - len(order)
            index[1] += np.bincount(cells, events.weight, grid.size + 1)
            written += len(order)
    with replacing(path.with_suffix(".npy")) as temporary, temporary.open("wb") as out:
        np.save(out, np.array(index))


def _pieces(parts: Sequence[Slices], size: int) -> Iterator[Floats]:
    for part in parts:
        with part.path.open("rb") as file:
            for start, rows in zip(part.starts, part.sizes, strict=True):
                file.seek(8 * part.columns * start)
                for at in range(0, rows, size):
                    raw = file.read(8 * part.columns * min(size, rows - at))
                    yield np.frombuffer(raw).reshape(-1, part.columns)


def read_cell(parts: Sequence[Slices], size: int = 8192) -> Iterator[tuple[Floats, Floats]]:
    """The decay variables (n, k) and weights (n,) of a cell, `size` events at a time."""
    held: list[Floats] = []
    count = 0
    for piece in _pieces(parts, size):
        held.append(piece)
        if (count := count + len(piece)) >= size:
            events = np.concatenate(held)
            held, count = [events[size:]], count - size
            yield events[:size, 1:], events[:size, 0]
    if count:
        events = np.concatenate(held)
        yield events[:, 1:], events[:, 0]
