"""Finding the files of a group that are missing, damaged, or not its own."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import zarr

from argand.datasets import store_format1 as format1
from argand.datasets.files import digest, read_json
from argand.datasets.store_records import (
    BROKEN,
    METADATA,
    MISSING,
    WRITING,
    Index,
    cell_chunk,
    chunk_checksum,
    file_checksum,
    fit_identity,
    is_record_of,
    own_files,
    record_path,
    sound_attributes,
)

_FOREIGN = "not what was written"
_SAME_NLL = 1e-4  # a start that ends this close to the best NLL has found the best minimum
Faults = dict[str, str]  # by a file's path inside its group: what is wrong with it


@dataclass(frozen=True)
class Damage:
    """The faults of a group: in its `frame`, which is all but the cells' chunks, and by cell.

    A cell is `interrupted` if its writer has not ended. That is no fault.
    """

    frame: Faults = field(default_factory=dict)
    cells: dict[Index, Faults] = field(default_factory=dict)
    interrupted: list[Index] = field(default_factory=list)

    @property
    def files(self) -> Faults:
        """What is wrong with each faulty file, of the frame and of the cells."""
        files = dict(self.frame)
        for faults in self.cells.values():
            files |= faults
        return files

    @property
    def without_status(self) -> list[Index]:
        """The cells that lack nothing but their status, which marks a cell as not fitted."""
        return [
            index
            for index, faults in self.cells.items()
            if faults == {f"status/{cell_chunk(index, 2)}": MISSING}
        ]


def _fault(checksum: str) -> str:
    """What is wrong with a file in which this checksum was found, and not the right one."""
    return checksum if checksum in (MISSING, BROKEN) else _FOREIGN


def metadata_fault(folder: Path) -> Faults:
    """The fault of a group or root whose own metadata have proved to be unusable."""
    return {METADATA: BROKEN if (folder / METADATA).exists() else MISSING}


def decoded(folder: Path, name: str, index: Any = ...) -> Any:
    """The part of an array at this `index`, or None if zarr cannot decode it."""
    try:
        return zarr.open_array(str(folder / name), mode="r", zarr_format=3)[index]
    except (OSError, ValueError, RuntimeError, LookupError, TypeError, AttributeError):
        return None


@lru_cache(maxsize=1024)
def _decodes(folder: Path, name: str, *checksums: str) -> bool:
    """Whether zarr can decode an array. The answer holds while its files have these checksums."""
    return decoded(folder, name) is not None


def _frame_faults(folder: Path, listed: Mapping[str, str]) -> Faults:
    """The faults of the files that are `listed` with their checksums."""
    found = {name: file_checksum(folder / name) for name in listed}
    return {name: _fault(found[name]) for name in listed if found[name] != listed[name]}


def _format1_frame_faults(folder: Path, attributes: Mapping[str, Any]) -> Faults:
    """The faults of a frame that has no list of its files.

    They are told from the kind of group, and from its arrays' shapes.
    """
    present = {path.parent.name for path in own_files(folder)}
    has_cells = format1.has_cells(folder.name, attributes)
    faults: Faults = {}
    sizes: dict[str, dict[str, int]] = defaultdict(dict)
    for name in sorted(format1.expected_arrays(folder.name, attributes, present)):
        metadata = read_json(folder / name / METADATA)
        per_cell = has_cells and name in format1.PER_CELL
        if not format1.is_as_written(name, metadata, per_cell=per_cell):
            faults[f"{name}/{METADATA}"] = _fault(file_checksum(folder / name / METADATA))
            continue
        shape = metadata["shape"]
        for dimension, size in zip(metadata.get("dimension_names") or [], shape, strict=True):
            sizes[str(dimension)][name] = size
        if per_cell or 0 in shape:
            continue
        chunk = f"{name}/c" + ".0" * len(shape)
        checksum = chunk_checksum(folder / chunk)
        if checksum in (MISSING, BROKEN) or not _decodes(folder, name, checksum, digest(metadata)):
            faults[chunk] = _fault(checksum)
    return faults | _size_faults(sizes)


def _size_faults(sizes: Mapping[str, Mapping[str, int]]) -> Faults:
    """The arrays that give a dimension another size than most do. `sizes` are by dimension."""
    faults = {}
    for by_array in sizes.values():
        usual = mode(by_array.values())
        for name, size in by_array.items():
            if size != usual:
                faults[f"{name}/{METADATA}"] = BROKEN
    return faults


def per_cell_arrays(folder: Path, attributes: Mapping[str, Any]) -> dict[str, int]:
    """The arrays that cells fill, each with its number of dimensions. `status` is the first."""
    if "checksums" in attributes:
        names = attributes["checksums"]["per_cell"]
    elif format1.has_cells(folder.name, attributes):
        names = sorted(name for name in format1.PER_CELL if (folder / name).is_dir())
    else:
        names = []
    names = sorted(names, key=lambda name: name != "status")
    return {name: len(read_json(folder / name / METADATA)["shape"]) for name in names}


def _start_found_best(folder: Path, index: Index) -> bool:
    """Whether any start of a cell ended at its best minimum."""
    starts = decoded(folder, "start_nll", index)
    best = decoded(folder, "nll", index)
    if starts is None or best is None:
        return False
    return bool((starts < best + _SAME_NLL).any())


@dataclass(frozen=True)
class _Cells:
    """What the checks of all cells of a group share."""

    folder: Path
    arrays: Mapping[str, int]  # see `per_cell_arrays`
    identity: str
    all_recorded: bool  # in format 1, only the cells that were added later have a record
    statuses: dict[str, str] = field(default_factory=dict)  # by the checksum of their chunk


def _implied_missing(cells: _Cells, index: Index, found: Mapping[str, str]) -> set[str]:
    """The arrays in which a cell with no record lacks a chunk. `found` has their checksums."""
    folder = cells.folder
    present = {name for name, checksum in found.items() if checksum != MISSING}
    if "status" not in present:
        lacking = format1.expected_chunks("ok", found) - present
        return lacking if lacking == {"status"} else set()
    if found["status"] not in cells.statuses:
        cells.statuses[found["status"]] = str(decoded(folder, "status", index) or "")
    status = cells.statuses[found["status"]]
    if not status.isidentifier():
        return {"status"}
    expected = format1.expected_chunks(status, found)
    if "nll" in expected and "starts_at_best" not in present and _start_found_best(folder, index):
        expected.add("starts_at_best")
    return expected - present


def _cell_faults(cells: _Cells, index: Index, record: Mapping[str, Any] | None) -> Faults:
    """The faults of one cell's files. `record` is None if the cell has none."""
    chunks = {name: f"{name}/{cell_chunk(index, x)}" for name, x in cells.arrays.items()}
    found = {name: chunk_checksum(f"{cells.folder}/{chunk}") for name, chunk in chunks.items()}
    record_name = record_path(Path(), index).as_posix()
    wrong = {name for name in chunks if found[name] == BROKEN}
    if record == WRITING:
        if found["status"] != MISSING:
            wrong |= _implied_missing(cells, index, found)
    elif record is not None:
        if not is_record_of(record, cells.identity, index):
            return {record_name: _FOREIGN if record else BROKEN}
        wrong |= {name for name in chunks if found[name] != record["chunks"].get(name)}
    elif not cells.all_recorded:
        wrong |= _implied_missing(cells, index, found)
    elif set(found.values()) != {MISSING}:
        return {record_name: MISSING}
    return {chunks[name]: _fault(found[name]) for name in sorted(wrong)}


def _read_record(folder: Path, index: Index) -> dict[str, Any] | None:
    """A cell's record: None if it is missing, and empty if it is damaged."""
    path = record_path(folder, index)
    return read_json(path) if path.exists() else None


def find_damage(folder: Path) -> Damage:
    """Check every file of a group. Cells are checked only in a sound frame."""
    attributes = sound_attributes(folder)
    if attributes is None:
        return Damage(metadata_fault(folder))
    is_listed = "checksums" in attributes
    if is_listed:
        frame = _frame_faults(folder, attributes["checksums"]["files"])
    else:
        frame = _format1_frame_faults(folder, attributes)
    if frame:
        return Damage(frame)
    arrays = per_cell_arrays(folder, attributes)
    if not arrays:
        return Damage()
    return _cell_damage(_Cells(folder, arrays, fit_identity(attributes), all_recorded=is_listed))


def _cell_damage(cells: _Cells) -> Damage:
    """The damaged and the interrupted cells of a group with a sound frame."""
    folder = cells.folder
    damage = Damage()
    for t, m in np.ndindex(*read_json(folder / "status" / METADATA)["shape"]):
        record = _read_record(folder, (t, m))
        faults = _cell_faults(cells, (t, m), record)
        if faults and _read_record(folder, (t, m)) == record:  # or else another job is writing it
            damage.cells[t, m] = faults
        elif record == WRITING:
            damage.interrupted.append((t, m))
    return damage
