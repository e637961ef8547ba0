"""Events sorted into (t′, mass) cells on disk, so that a worker reads only its own cell.

Each input file becomes one file of float64 rows (weight, decay variables), in which every chunk
is sorted by cell, and an index of where each cell lies in each chunk. Beside them lie the record
of its cut flow and, if it has an `event_id`, the id of each row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from argand.arrays import Floats, Ints
from argand.datasets.cut_flow import CutFlow
from argand.datasets.events import read_events, require_finite, require_plausible
from argand.datasets.files import read_json, replacing, write_json
from argand.datasets.formats.request import EventFile, Particles
from argand.errors import ConfigError, DataError
from argand.physics.reaction import Reaction

_INSIDE = "inside the cells"  # the last step of a cut flow
_ANY_FILE = "<file>"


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
    has_ids: bool


@dataclass(frozen=True)
class SortedFile:
    """`offsets` (chunk, cell + 1) are row numbers; `outside` events fell into no cell.

    `weights` (cell,) are sums. `flow` is None for a file of a release that kept no such record.
    """

    path: Path
    columns: int
    offsets: Ints
    outside: int
    weights: Floats
    flow: CutFlow | None
    has_ids: bool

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
            self.has_ids,
        )


def _rename(flow: CutFlow, old: str, new: str) -> CutFlow:
    return replace(flow, warnings=[line.replace(old, new) for line in flow.warnings])


def _write_record(path: Path, file: EventFile, flow: CutFlow, *, has_ids: bool) -> None:
    """Sorted events outlive a file's name and serve all its copies, so the record has no name."""
    flow = _rename(flow, str(file.path), _ANY_FILE)
    write_json(path.with_suffix(".json"), {"flow": asdict(flow), "has_ids": has_ids})


def open_sorted(file: EventFile, path: Path) -> SortedFile | None:
    """The sorted events of `file` at `path`, if they are complete."""
    record = read_json(path.with_suffix(".json"))
    flow = _rename(CutFlow(**record["flow"]), _ANY_FILE, str(file.path)) if record else None
    try:
        index = np.load(path.with_suffix(".npy"))
        found = SortedFile(
            path,
            columns=int(index[0, 0]),
            offsets=index[2:].astype(int),
            outside=int(index[0, 1]),
            weights=index[1, :-1],
            flow=flow,
            has_ids=record.get("has_ids", False),
        )
        rows = found.counts.sum()
        complete = path.stat().st_size == 8 * found.columns * rows
        if found.has_ids:
            complete &= path.with_suffix(".ids").stat().st_size == 8 * rows
    except (OSError, ValueError, EOFError):
        return None
    return found if complete else None


def particles_of(reaction: Reaction) -> Particles:
    """What a reaction wants to be read from a file."""
    return Particles(reaction.names, reaction.masses, reaction.beam_mass)


def sort_file(file: EventFile, path: Path, reaction: Reaction, grid: Grid) -> None:
    """Read `file` once, and write its events inside the grid to `path`."""
    flow = CutFlow()
    path.with_suffix(".npy").unlink(missing_ok=True)  # the index says that all else is there
    index: list[Floats] = [np.zeros(grid.size + 1), np.zeros(grid.size + 1)]  # header, weights
    written = 0
    ids = []
    with replacing(path) as temporary, temporary.open("wb") as out:
        for events in read_events(file, particles_of(reaction), flow):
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
                file.path, events.rows, {"the decay": np.where(inside[:, None], decay, 0)}
            )
            order = np.argsort(cells.astype(np.min_scalar_type(grid.size)), kind="stable")
            order = order[: inside.sum()]
            rows = np.column_stack([events.weight, decay])[order]
            out.write(rows.tobytes())
            if events.event_id is not None:
                ids.append(events.event_id[order])
            index.append(written + np.searchsorted(cells[order], np.arange(grid.size + 1)))
            index[0][:2] = rows.shape[1], index[0][1] + len(cells) - len(order)
            index[1] += np.bincount(cells, events.weight, grid.size + 1)
            written += len(order)
    if ids:
        with replacing(path.with_suffix(".ids")) as temporary, temporary.open("wb") as out:
            out.writelines(chunk.tobytes() for chunk in ids)
    flow.count(_INSIDE, written)
    _write_record(path, file, flow, has_ids=bool(ids))
    with replacing(path.with_suffix(".npy")) as temporary, temporary.open("wb") as out:
        np.save(out, np.array(index))


def add_record(file: EventFile, found: SortedFile, reaction: Reaction) -> None:
    """Give a sorted file that has no cut flow the part of it that needs no second sorting.

    The first chunk of `file` shows its weight and its warnings, and the index has the counts.
    """
    flow = CutFlow()
    next(read_events(file, particles_of(reaction), flow), None)
    inside = int(found.counts.sum())
    rows = {"read and selected": inside + found.outside, _INSIDE: inside}
    _write_record(found.path, file, replace(flow, rows=rows), has_ids=False)


def read_ids(part: Slices) -> Ints:
    """The event ids (n,), as uint64, of the rows that `read_cell` gives of a part that has any."""
    path = part.path.with_suffix(".ids")
    pieces = [
        np.fromfile(path, np.uint64, count=size, offset=8 * start)
        for start, size in zip(part.starts, part.sizes, strict=True)
    ]
    return np.concatenate([np.empty(0, np.uint64), *pieces])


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
