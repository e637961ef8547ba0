"""Events sorted into (t′, mass) cells on disk, so that a worker reads only its own cell.

Each input file becomes these files, which share their stem:

    .f64     float64 rows (weight, decay variables), in which every chunk is sorted by cell
    .ids     the event id of each row, if the file has any
    .npy     the index of where each cell lies in each chunk
    .crc     the CRC-32 of each such slice of the rows and of the ids
    .survey  what the checks for duplicates and for uniformity need
    .json    the record: the cut flow, and checksums of the small files and of itself
    .seen    the sizes and times of the large files when they last matched their checksums
    .mass    the mass of each row, once a refit has asked for it; see `cell_masses`
"""

import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from argand.arrays import Floats, Hashes, Ints
from argand.datasets.cut_flow import CutFlow
from argand.datasets.event_checks import reduced_events
from argand.datasets.events import blocks, require_finite
from argand.datasets.files import digest, read_json, replacing, write_json
from argand.datasets.formats.request import EventFile
from argand.datasets.grid import Grid
from argand.datasets.surveys import Survey, read_survey, write_survey
from argand.errors import DataError
from argand.physics.reaction import Reaction

_INSIDE = "inside the cells"  # the last step of a cut flow
_ANY_FILE = "<file>"
_SUFFIXES = ".f64", ".ids", ".npy", ".crc", ".survey", ".seen", ".mass", ".json"
_PARTIAL = re.compile(rf"\.[0-9a-f]{{16}}({'|'.join(_SUFFIXES)})\.[0-9a-f]{{8}}\.partial")
_BLOCK = 2**24  # bytes that are compared at a time
_VALUE_BYTES = 8  # of a float64, and of an event id
_RELATIVE_ROUNDING = 1e-11  # by which two processors may differ in a decay variable
_ABSOLUTE_ROUNDING = 1e-13


@dataclass(frozen=True)
class Slices:
    """Where one cell's events lie in one sorted file: first rows, sizes, and their weight.

    `checksums` (2, slice) are those of the rows and of the ids. `with_mass` asks for each row's
    mass as a last variable of its decay, which needs the .mass file.
    """

    path: Path
    columns: int
    starts: Ints
    sizes: Ints
    weight: float
    has_ids: bool
    checksums: Ints
    with_mass: bool = False


@dataclass(frozen=True)
class SortedFile:
    """The sorted events of one of the user's files, which is its `source`.

    `offsets` (chunk, cell + 1) are row numbers, and `outside` events fell into no cell. `weights`
    (cell,) are sums, and `checksums` (2, chunk, cell) are those of the rows and of the ids.
    Its survey `has_histograms` if it was sorted as generated Monte Carlo.
    """

    path: Path
    columns: int
    offsets: Ints
    outside: int
    weights: Floats
    flow: CutFlow
    has_ids: bool
    checksums: Ints
    source: Path
    has_histograms: bool = True

    @property
    def counts(self) -> Ints:
        """The number of events (cell,) in each cell."""
        return np.diff(self.offsets, axis=1).sum(axis=0)

    def slices(self, cell: int) -> Slices:
        """Where this cell's events lie: one slice for each chunk that has any."""
        starts, ends = self.offsets[:, cell], self.offsets[:, cell + 1]
        filled = ends > starts
        return Slices(
            self.path,
            self.columns,
            starts[filled],
            (ends - starts)[filled],
            self.weights[cell],
            self.has_ids,
            self.checksums[:, filled, cell],
        )

    def survey(self, rows: float = np.inf) -> Survey:
        """What was noted of the events while they were sorted, as `read_survey` gives it."""
        try:
            return read_survey(self.path.with_suffix(".survey"), rows)
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            raise _damaged(self.path.with_suffix(".survey")) from None


@dataclass(frozen=True)
class _Index:
    """What the .npy file holds, with the names of `SortedFile`.

    It is one float64 array of cell + 1 columns. Row 0 begins with `columns` and `outside`, row 1
    has the `weights` and then that of the events outside, and the others are the `offsets`.
    """

    array: Floats

    @property
    def columns(self) -> int:
        return int(self.array[0, 0])

    @property
    def outside(self) -> int:
        return int(self.array[0, 1])

    @property
    def weights(self) -> Floats:
        return self.array[1, :-1]

    @property
    def offsets(self) -> Ints:
        return self.array[2:].astype(int)


def _damaged(path: Path) -> DataError:
    """The error for damage that left no trace in a file's times. The next run will look for it."""
    with suppress(OSError):
        path.with_suffix(".seen").unlink()
    return DataError(f"{path}: the sorted events are damaged. Rerun, and they are sorted again.")


def _rename(flow: CutFlow, old: str, new: str) -> CutFlow:
    """The cut flow with another name for the file in its warnings."""
    return replace(flow, warnings=[line.replace(old, new) for line in flow.warnings])


def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())


def _slice_checksums(path: Path, columns: int, offsets: Ints, *, has_ids: bool) -> Ints:
    """The checksums (2, chunk, cell) of the rows and ids as they are on disk."""
    sizes = np.diff(offsets, axis=1)
    checksums = np.zeros((2, *sizes.shape), np.uint32)
    row_sums, id_sums = checksums
    filled = sizes > 0
    row_sums[filled] = _checksums_in_turn(
        path.with_suffix(".f64"), _VALUE_BYTES * columns * sizes[filled]
    )
    if has_ids:
        id_sums[filled] = _checksums_in_turn(path.with_suffix(".ids"), _VALUE_BYTES * sizes[filled])
    return checksums


def _checksums_in_turn(path: Path, lengths: Ints) -> list[int]:
    """The CRC-32 of consecutive slices of these `lengths` in bytes, which must fill the file."""
    with path.open("rb") as file:
        checksums = [zlib.crc32(file.read(length)) for length in lengths.tolist()]
        if file.read(1):
            raise ValueError("the file is longer than its index says")
    return checksums


def _stamps(path: Path, record: dict[str, Any]) -> dict[str, Any]:
    """The sizes and times of the large files, which any writing to them changes."""
    suffixes = [".f64", ".survey", ".ids"] if record["has_ids"] else [".f64", ".survey"]
    stats = [path.with_suffix(suffix).stat() for suffix in suffixes]
    files = [[x.st_size, x.st_mtime_ns, x.st_ctime_ns] for x in stats]
    return {"record": digest(record), "files": files}


def _read_record(path: Path) -> dict[str, Any]:
    """The record of the sorted file at `path`. Raises ValueError unless it matches its checksum."""
    content = read_json(path.with_suffix(".json"))
    record = content.get("record")
    if not record or content.get("checksum") != digest([path.stem, record]):
        raise ValueError("the record is damaged")
    return record


def _require_whole(found: SortedFile, record: dict[str, Any]) -> None:
    """Raise ValueError unless the large files match their checksums, now or when last touched."""
    path = found.path
    stamps = _stamps(path, record)
    if read_json(path.with_suffix(".seen")) == stamps:
        return
    checksums = _slice_checksums(path, found.columns, found.offsets, has_ids=found.has_ids)
    survey = _checksum(path.with_suffix(".survey"))
    if (checksums != found.checksums).any() or survey != record["checksums"][".survey"]:
        raise ValueError("the events are damaged")
    with suppress(OSError):  # another user's cache may be read-only
        write_json(path.with_suffix(".seen"), stamps)


def open_sorted(file: EventFile, path: Path) -> SortedFile | None:
    """The sorted events of `file` at `path`, if they are complete and match their checksums."""
    try:
        record = _read_record(path)
        for suffix in (".npy", ".crc"):
            if _checksum(path.with_suffix(suffix)) != record["checksums"][suffix]:
                return None
        index = _Index(np.load(path.with_suffix(".npy")))
        found = SortedFile(
            path,
            columns=index.columns,
            offsets=index.offsets,
            outside=index.outside,
            weights=index.weights,
            flow=_rename(CutFlow(**record["flow"]), _ANY_FILE, str(file.path)),
            has_ids=record["has_ids"],
            checksums=np.load(path.with_suffix(".crc")),
            source=file.path,
            has_histograms=record.get("has_histograms", True),
        )
        _require_whole(found, record)
    except (OSError, ValueError):
        return None
    return found


def has_checksums(path: Path) -> bool:
    """Whether a release with checksums has sorted events to `path`, whatever became of them."""
    return any(path.with_suffix(suffix).exists() for suffix in (".crc", ".seen"))


def _same_numbers(first: Path, second: Path) -> bool:
    """Whether two files of float64 agree, but for another processor's rounding."""
    if not first.is_file() or first.stat().st_size != second.stat().st_size:
        return False
    with first.open("rb") as one, second.open("rb") as other, np.errstate(all="ignore"):
        while block := one.read(_BLOCK):
            own, others = np.frombuffer(block), np.frombuffer(other.read(_BLOCK))
            if not np.allclose(own, others, rtol=_RELATIVE_ROUNDING, atol=_ABSOLUTE_ROUNDING):
                return False
    return True


def _save(path: Path, array: Floats | Ints) -> None:
    with replacing(path) as temporary, temporary.open("wb") as out:
        np.save(out, array)


def cell_order(cells: Ints, grid: Grid) -> Ints:
    """The rows of a chunk that lie inside the grid, in the order in which they are written."""
    # NumPy sorts small integers by radix, which is faster. The events outside come last.
    order = np.argsort(cells.astype(np.min_scalar_type(grid.size)), kind="stable")
    return order[: (cells < grid.size).sum()]


def _write_rows(
    file: EventFile, path: Path, reaction: Reaction, grid: Grid, flow: CutFlow, survey: Survey
) -> tuple[_Index, list[Hashes]]:
    """Write the events inside the grid to `path`. Gives the index, and any ids of each chunk."""
    weights = np.zeros(grid.size + 1)
    offsets = []
    columns = outside = written = 0
    ids = []
    with path.open("wb") as out:
        for events, reduced in reduced_events(file, reaction, flow):
            cells = grid.locate(reduced.tprime, reduced.mass)
            inside = cells < grid.size
            if not np.isfinite(reduced.decay).all():
                decay = np.where(inside[:, None], reduced.decay, 0)
                require_finite(file.path, events.rows, {"the decay": decay})
            survey.add(reaction, events, reduced, inside, grid.mass_edges)
            order = cell_order(cells, grid)
            for part in blocks(len(order)):
                own = order[part]
                rows = np.column_stack([events.weight[own], reduced.decay.take(own, axis=0)])
                out.write(rows.tobytes())
            if events.event_id is not None:
                ids.append(events.event_id[order])
            offsets.append(written + np.searchsorted(cells[order], np.arange(grid.size + 1)))
            weights += np.bincount(cells, events.weight, grid.size + 1)
            columns = 1 + reduced.decay.shape[1]
            outside += len(cells) - len(order)
            written += len(order)
    flow.count(_INSIDE, written)
    header = np.zeros(grid.size + 1)
    header[:2] = columns, outside
    return _Index(np.array([header, weights, *offsets])), ids


class _AlreadyThere(Exception):
    """The rows that were just written are those that the cache holds."""


def sort_file(
    file: EventFile, path: Path, reaction: Reaction, grid: Grid, *, histograms: bool = True
) -> bool:
    """Read `file` once, and write its events inside the grid to `path`.

    Rows that are there with no checksums stay if they prove to be right, so that a resumed fit
    sees the same bits. Returns whether they did. The `histograms` are for the check of uniformity.
    """
    flow = CutFlow()
    survey = Survey(needs_histograms=histograms)
    may_stay = not has_checksums(path)
    stayed = False
    try:
        with replacing(path) as temporary:
            index, ids = _write_rows(file, temporary, reaction, grid, flow, survey)
            if may_stay and _same_numbers(path, temporary):
                raise _AlreadyThere
    except _AlreadyThere:
        stayed = True
    if ids:
        with replacing(path.with_suffix(".ids")) as temporary, temporary.open("wb") as out:
            out.writelines(chunk.tobytes() for chunk in ids)
    with replacing(path.with_suffix(".survey")) as temporary:
        write_survey(temporary, survey)
    _save(path.with_suffix(".npy"), index.array)
    checksums = _slice_checksums(path, index.columns, index.offsets, has_ids=bool(ids))
    _save(path.with_suffix(".crc"), checksums)
    _write_record(file, path, flow, has_ids=bool(ids), has_histograms=histograms)
    return stayed


def _write_record(
    file: EventFile, path: Path, flow: CutFlow, *, has_ids: bool, has_histograms: bool
) -> None:
    """Write the record, which comes last: it says that all other files are there."""
    record = {
        # Sorted events outlive a file's name and serve all its copies, so the record has no name.
        "flow": asdict(_rename(flow, str(file.path), _ANY_FILE)),
        "has_ids": has_ids,
        "has_histograms": has_histograms,
        "checksums": {x: _checksum(path.with_suffix(x)) for x in (".npy", ".crc", ".survey")},
    }
    write_json(path.with_suffix(".seen"), _stamps(path, record))
    content = {"record": record, "checksum": digest([path.stem, record])}
    write_json(path.with_suffix(".json"), content)


def _is_sorted_file(path: Path) -> bool:
    """Whether argand wrote the rows at `path`, as their record or else their index shows."""
    if not re.fullmatch("[0-9a-f]{16}", path.stem):
        return False
    with suppress(OSError, ValueError):
        return bool(_read_record(path))
    try:
        # The file may be a user's and hold anything, so nothing is rounded as in `_Index`.
        index = np.load(path.with_suffix(".npy"))
        columns = index[0, 0]
        rows = index[2:].max(initial=0)
        return bool(path.stat().st_size == _VALUE_BYTES * columns * rows)
    except (OSError, ValueError, EOFError, IndexError, TypeError):
        return False


def remove_others(folder: Path, wanted: Collection[Path]) -> None:
    """Delete the sorted files that are not `wanted`, and what killed runs left."""
    for path in list(folder.glob("*")):
        if _PARTIAL.fullmatch(path.name) and path.is_file():
            path.unlink()
        elif path.suffix == ".f64" and path not in wanted and _is_sorted_file(path):
            for suffix in _SUFFIXES:
                path.with_suffix(suffix).unlink(missing_ok=True)


def _read_slices(path: Path, width: int, part: Slices, checksums: Ints) -> Iterator[bytes]:
    """Each slice of a file whose rows have `width` bytes, once it has matched its checksum."""
    with path.open("rb") as file:
        for start, rows, checksum in zip(part.starts, part.sizes, checksums, strict=True):
            file.seek(width * start)
            raw = file.read(width * rows)
            if zlib.crc32(raw) != checksum:
                raise _damaged(path)
            yield raw


def read_ids(part: Slices) -> Ints:
    """The event ids (n,), as uint64, of the rows that `read_cell` gives of a part that has any."""
    _, checksums = part.checksums
    slices = _read_slices(part.path.with_suffix(".ids"), _VALUE_BYTES, part, checksums)
    return np.concatenate([np.empty(0, np.uint64), *(np.frombuffer(x, np.uint64) for x in slices)])


def _pieces(parts: Sequence[Slices], size: int) -> Iterator[Floats]:
    """The rows (n, columns) of all parts, in pieces of at most `size` rows."""
    for part in parts:
        checksums, _ = part.checksums
        slices = _read_slices(part.path, _VALUE_BYTES * part.columns, part, checksums)
        for start, raw in zip(part.starts, slices, strict=True):
            rows = np.frombuffer(raw).reshape(-1, part.columns)
            if part.with_mass:
                path = part.path.with_suffix(".mass")
                masses = np.fromfile(path, count=len(rows), offset=_VALUE_BYTES * start)
                rows = np.column_stack([rows, masses])
            for at in range(0, len(rows), size):
                yield rows[at : at + size]


def read_cell(parts: Sequence[Slices], size: int = 8192) -> Iterator[tuple[Floats, Floats]]:
    """The decay variables (n, k) and weights (n,) of a cell, `size` events at a time."""
    held: list[Floats] = []
    count = 0
    for piece in _pieces(parts, size):
        held.append(piece)
        count += len(piece)
        if count >= size:
            events = np.concatenate(held)
            held = [events[size:]]
            count -= size
            yield events[:size, 1:], events[:size, 0]
    if count:
        events = np.concatenate(held)
        yield events[:, 1:], events[:, 0]
