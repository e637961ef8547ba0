"""What a store writes down about itself, so that a reader can tell whether it is whole.

The root lists the groups. A group's attribute `checksums` covers its other attributes and all
files that were made with it. Each cell has a record of the checksums of its own chunks.
"""

import os
import re
import time
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import google_crc32c

from argand.datasets.files import digest, read_json, write_json
from argand.datasets.store_chunks import CRC_BYTES
from argand.datasets.store_format1 import is_foreign
from argand.errors import DataError

FORMAT_VERSION = 2
GROUPS = (
    "selection",
    "stage1",
    "stage2",
    "refit",
    "bootstrap",
    "systematics",
    "comparison",
    "toys",
    "moments",
    "model_building",
    "spin_scan",
)
METADATA = "zarr.json"
MISSING, BROKEN = "missing", "damaged"  # in place of a checksum
WRITING = {"writing": True}  # the record of a cell until all of its chunks are there
_SETTLED = 2.0  # seconds after which any change of a file also changes its time stamps
_OWN_FILE = re.compile(r"zarr\.json|c(\.\d+)*|checksums\.\d+\.\d+|.*\.partial")

Index = tuple[int, int]  # of a cell: its t′ bin and its mass bin


def _read_checksum(path: str) -> str:
    """The CRC-32C of a chunk in hexadecimal, or `BROKEN` if the chunk ends with another."""
    with open(path, "rb") as file:  # noqa: PTH123  (a large store has 30000 chunks)
        content = file.read()
    payload, stored = content[:-CRC_BYTES], content[-CRC_BYTES:]
    checksum = google_crc32c.value(payload)
    if not payload or checksum != int.from_bytes(stored, "little"):
        return BROKEN
    return f"{checksum:08x}"


@lru_cache(maxsize=2**18)
def _remembered_checksum(path: str, *stamp: int) -> str:
    """A chunk's checksum, which is read again only when the file's `stamp` has changed."""
    return _read_checksum(path)


def chunk_checksum(path: Path | str) -> str:
    """The CRC-32C at the end of a chunk, if its content has it; else `MISSING` or `BROKEN`."""
    try:
        stat = os.stat(path)  # noqa: PTH116  (a Path takes longer to make than this)
        if time.time() - max(stat.st_mtime, stat.st_ctime) < _SETTLED:
            return _read_checksum(str(path))
        stamp = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return _remembered_checksum(str(path), *stamp)
    except (FileNotFoundError, NotADirectoryError):
        return MISSING
    except IsADirectoryError:
        return BROKEN


def file_checksum(path: Path) -> str:
    """The checksum of a chunk, or of what an array's metadata say, however they are indented."""
    if path.name != METADATA:
        return chunk_checksum(path)
    if not path.exists():
        return MISSING
    metadata = read_json(path)
    return digest(metadata) if metadata else BROKEN


def node_attributes(folder: Path) -> dict[str, Any]:
    """The attributes of a zarr group; none if its metadata are not those of one."""
    metadata = read_json(folder / METADATA)
    attributes = metadata.get("attributes")
    is_group = metadata.get("zarr_format") == 3 and metadata.get("node_type") == "group"
    known_keys = {"zarr_format", "node_type", "attributes", "consolidated_metadata"}
    if is_group and set(metadata) <= known_keys and isinstance(attributes, dict):
        return attributes
    return {}


def write_node(folder: Path, attributes: Mapping[str, Any]) -> None:
    """Write the metadata of a zarr group in one step."""
    metadata = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    write_json(folder / METADATA, metadata)


def seal(folder: Path, per_cell: Iterable[str]) -> None:
    """Give a new group its `checksums`. `per_cell` names the arrays that cells will fill."""
    attributes = node_attributes(folder)
    files = {f"{x.parent.name}/{x.name}": file_checksum(x) for x in sorted(folder.glob("*/*"))}
    checksums: dict[str, Any] = {"files": files, "per_cell": sorted(per_cell)}
    checksums["attributes"] = digest([attributes, checksums])
    write_node(folder, attributes | {"checksums": checksums})


def sound_attributes(folder: Path) -> dict[str, Any] | None:
    """The attributes of one of argand's groups, or None if they are lost or altered."""
    attributes = node_attributes(folder)
    if "checksums" not in attributes:
        complete = all(isinstance(attributes.get(x), dict) for x in ("settings", "config"))
        is_format_1 = attributes.get("argand_format") == 1 and "coordinates" in attributes
        return attributes if complete and is_format_1 else None
    others = dict(attributes)
    checksums = others.pop("checksums")
    if not isinstance(checksums, dict):
        return None
    covered = {key: x for key, x in checksums.items() if key != "attributes"}
    return attributes if checksums.get("attributes") == digest([others, covered]) else None


def amend_attributes(folder: Path, changes: Mapping[str, Any]) -> None:
    """Change some attributes of a group that is whole, in one step. Its arrays stay as they are."""
    attributes = node_attributes(folder) | dict(changes)
    checksums = attributes.pop("checksums", None)  # a group of format 1 has none
    if checksums is not None:
        covered = {key: x for key, x in checksums.items() if key != "attributes"}
        attributes["checksums"] = covered | {"attributes": digest([attributes, covered])}
    write_node(folder, attributes)


def own_arrays(folder: Path) -> set[str]:
    """The names of the arrays of a group that argand wrote. Any others are the user's."""
    listed = (sound_attributes(folder) or {}).get("checksums", {}).get("files", {})
    if listed:
        return {name.partition("/")[0] for name in listed}
    members = (path for path in folder.glob("*") if path.is_dir())
    return {path.name for path in members if not is_foreign(read_json(path / METADATA))}


def own_files(folder: Path) -> list[Path]:
    """The files of a group that argand wrote. Any others are the user's."""
    arrays = own_arrays(folder)
    files = [
        path
        for path in folder.glob("*/*")
        if _OWN_FILE.fullmatch(path.name) and path.parent.name in arrays
    ]
    return [x for x in (folder / METADATA, *files) if x.is_file()]


def cell_chunk(index: Index, dimensions: int) -> str:
    """The name of a cell's file in an array of that many dimensions."""
    t, m = index
    return f"c.{t}.{m}" + ".0" * (dimensions - len(index))


def record_path(folder: Path, index: Index) -> Path:
    """Where a cell's record lies: inside an array, since zarr warns of other files in a group."""
    t, m = index
    return folder / "status" / f"checksums.{t}.{m}"


def fit_identity(attributes: Mapping[str, Any]) -> str:
    """A short name for what the cells of a group were fitted with."""
    return digest([attributes["settings"], attributes.get("revision", 0)])


def cell_record(identity: str, index: Index, chunks: Mapping[str, str]) -> dict[str, Any]:
    """The record that ties the checksums of a cell's chunks, by array, to one fit and place."""
    return {"chunks": chunks, "checksum": digest([identity, index, chunks])}


def is_record_of(record: Mapping[str, Any], identity: str, index: Index) -> bool:
    """Whether a record is unaltered, and belongs to this fit and place."""
    return record == cell_record(identity, index, record.get("chunks", {}))


def is_absent(store: Path) -> bool:
    """Whether nothing is at this path, or an empty folder."""
    if not store.is_dir():
        return not store.exists()
    return all(child.name.endswith(".partial") for child in store.iterdir())


def is_earlier_group(name: str) -> bool:
    """Whether this is the name under which a result of other settings stays in the store."""
    return bool(re.fullmatch(rf"({'|'.join(GROUPS)})(_outdated)?_[0-9a-f]{{8}}", name))


def _holds_results(store: Path) -> bool:
    """Whether a folder has a group that argand wrote, whatever became of its root."""
    for folder in store.iterdir():
        if folder.name in GROUPS or is_earlier_group(folder.name):
            has_arrays = (folder / "status").is_dir() and (folder / "message").is_dir()
            if has_arrays or "argand_format" in node_attributes(folder):
                return True
    return False


def is_store(path: Path) -> bool:
    """Whether a path is a zarr folder, or what is left of one of argand's."""
    return (path / METADATA).exists() or (path.is_dir() and _holds_results(path))


def read_contents(store: Path) -> dict[str, list[str]] | None:
    """The `groups` that a store must have, and those that are `discarded`; None if that is lost.

    A discarded group was damaged, and the user has asked for it to be made again. A store of
    format 1 lists nothing. A path that holds anything but a store is refused.
    """
    if is_absent(store):
        return {"groups": [], "discarded": []}
    attributes = node_attributes(store)
    version = attributes.get("argand_format")
    contents = attributes.get("contents")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise DataError(f"{store}: format {version} is newer than this argand. Upgrade argand.")
    if version == 1 and not attributes.keys() & {"contents", "checksum"}:
        return {"groups": [], "discarded": []}
    if version == FORMAT_VERSION and attributes.get("checksum") == digest(contents):
        return contents
    if version is None and not (store.is_dir() and _holds_results(store)):
        raise DataError(f"{store}: this is no argand store. Choose another path.")
    return None


def write_contents(store: Path, groups: Iterable[str], discarded: Iterable[str]) -> None:
    """Write the root, and keep any attributes that the user has given it."""
    contents = {"groups": sorted(groups), "discarded": sorted(discarded)}
    own = {"argand_format": FORMAT_VERSION, "contents": contents, "checksum": digest(contents)}
    write_node(store, node_attributes(store) | own)
