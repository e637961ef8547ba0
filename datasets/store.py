"""The zarr store: sibling groups that xarray opens by itself, and that prove to be whole."""

import logging
from collections.abc import AsyncIterator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
import zarr
from numpy.typing import DTypeLike
from zarr.abc.store import ByteRequest
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import LocalStore

from argand.datasets.files import (
    digest,
    read_json,
    remove,
    remove_partial,
    replacing,
    temporary_beside,
    write_json,
)
from argand.datasets.revisions import REVISION, known_faults, outdated_warning, with_faults
from argand.datasets.store_checks import (
    Damage,
    decoded,
    find_damage,
    metadata_fault,
    per_cell_arrays,
)
from argand.datasets.store_chunks import ZSTD_LEVEL, chunk_bytes
from argand.datasets.store_records import (
    FORMAT_VERSION,
    GROUPS,
    METADATA,
    WRITING,
    Index,
    cell_chunk,
    cell_record,
    chunk_checksum,
    fit_identity,
    is_absent,
    is_earlier_group,
    is_record_of,
    node_attributes,
    own_arrays,
    own_files,
    read_contents,
    record_path,
    seal,
    sound_attributes,
    write_contents,
)
from argand.errors import DataError

log = logging.getLogger("argand")

CELL = ("tprime", "mass")
STAGES = "stage1", "stage2"
STUDIES = tuple(group for group in GROUPS if group not in STAGES)
_MOST_NAMED = 8  # files in one message
_CHUNKS_AT_ONCE = 32  # that zarr decodes in one step; with 1, a read takes half as long again
_LIBRARIES = "argand", "numpy", "scipy", "numba", "zarr", "xarray", "dask", "iminuit"


class Variable(NamedTuple):
    """A per-cell array: its further dimensions, the value of an unwritten cell, its meaning."""

    dims: tuple[str, ...]
    fill: Any
    description: str


class DamageError(DataError):
    """Files of a store are missing or damaged. The `finding` names them."""

    def __init__(self, finding: str, remedy: str) -> None:
        super().__init__(finding, remedy)
        self.finding = finding
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.finding} {self.remedy}"


def repair_advice(command: str) -> str:
    """The sentence that tells the user how to repair damage with this command."""
    return (
        f'Restore it from a copy, or run "argand {command} --overwrite" on the analysis that '
        "wrote it, which makes again only what is lost."
    )


def _damage_error(path: Path, group: str, faults: Mapping[str, str]) -> DamageError:
    """The error for a damaged group, or for the damaged root if `group` is "".

    `faults` says what is wrong with each of its files.
    """
    named = [f"{Path(group, file).as_posix()} is {fault}" for file, fault in faults.items()]
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED} more files"]
    remedy = repair_advice(group if group in STAGES else "run")
    if is_earlier_group(group):
        remedy = "This is an earlier result, which is not in use. Restore or delete its folder."
    return DamageError(f"{path}: the store is damaged: {', '.join(named)}.", remedy)


def _contents(path: Path) -> dict[str, list[str]]:
    """The root's lists `groups` and `discarded`. A damaged root is refused."""
    contents = read_contents(path)
    if contents is None:
        raise _damage_error(path, "", metadata_fault(path))
    return contents


def _list_group(path: Path, name: str, state: str | None) -> None:
    """Put a group into the root's list "groups" or "discarded", or with None into neither."""
    contents = _contents(path)
    lists = {key: set(names) - {name} for key, names in contents.items()}
    if node_attributes(path).get("argand_format") == 1:
        lists["groups"] = {x for x in GROUPS if x != name and (path / x).exists()}
    if state and name in GROUPS:
        lists[state].add(name)
    write_contents(path, lists["groups"], lists["discarded"])


def require_store(path: Path) -> None:
    """Refuse a path that is no store which this release can read."""
    if is_absent(path):
        raise DataError(f'{path}: there is no such store. "argand run" writes it.')
    _contents(path)


def has_group(path: Path, group: str) -> bool:
    """Whether the store has this group, or should have it."""
    contents = _contents(path)
    if group in contents["discarded"]:
        return False
    return group in contents["groups"] or (path / group).exists()


def discarded_groups(path: Path) -> list[str]:
    """The names of the groups that were given up as damaged, and are not made again yet."""
    return _contents(path)["discarded"]


def group_attributes(path: Path, group: str) -> dict[str, Any] | None:
    """The attributes of a group, or None if the store never had it. Damaged ones are refused."""
    if not has_group(path, group):
        return None
    attributes = sound_attributes(path / group)
    if attributes is None:
        raise _damage_error(path, group, find_damage(path / group).files)
    return attributes


def require_whole(path: Path, group: str) -> Damage:
    """Refuse a group of which any file is missing or damaged. Gives its interrupted cells."""
    damage = find_damage(path / group)
    if damage.files:
        raise _damage_error(path, group, damage.files)
    return damage


def require_undamaged(path: Path) -> None:
    """Refuse a store of which a group in use is not whole."""
    for group in GROUPS:
        if has_group(path, group):
            require_whole(path, group)


def stored_state(path: Path) -> str:
    """A short name for the results in use, which a new fit, cell or study changes."""
    state = []
    for group in GROUPS:
        attributes = sound_attributes(path / group) or {}
        files = attributes.get("checksums", {}).get("files")
        status_chunks = (path / group).glob("status/c.*")
        statuses = sorted((chunk.name, chunk_checksum(chunk)) for chunk in status_chunks)
        state.append([attributes.get("settings"), attributes.get("revision"), files, statuses])
    return digest(state)


class _DirectStore(LocalStore):
    """A folder whose files zarr reads and writes with no detour through another thread.

    Most files are so small that the detour takes longer than the access itself.
    """

    async def get(
        self,
        key: str,
        prototype: BufferPrototype | None = None,
        byte_range: ByteRequest | None = None,
    ) -> Buffer | None:
        return self.get_sync(key, prototype=prototype, byte_range=byte_range)

    async def set(self, key: str, value: Buffer) -> None:
        self.set_sync(key, value)


@cache
def _library_versions() -> dict[str, str]:
    """The versions of the libraries with which this process runs."""
    return {library: version(library) for library in _LIBRARIES}


def _create_array(
    folder: Path,
    dims: Sequence[Hashable],
    dtype: DTypeLike,
    *,
    shape: tuple[int, ...],
    chunks: tuple[int, ...],
    **options: Any,
) -> zarr.Array[Any]:
    """Create an array in a folder of its own.

    If it were created through its group, zarr would write the group's attributes once more.
    """
    is_text = np.dtype(dtype).kind in "UOT"
    return zarr.create_array(
        _DirectStore(folder),
        shape=shape,
        chunks=tuple(max(size, 1) for size in chunks),
        dtype=str if is_text else np.dtype(dtype),
        dimension_names=[str(dim) for dim in dims],
        compressors=[ZstdCodec(level=ZSTD_LEVEL), Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        zarr_format=3,
        config={"write_empty_chunks": True},
        **options,
    )


def _write_whole_array(folder: Path, variable: xr.Variable) -> None:
    """Write a variable as an array of one chunk."""
    array = _create_array(
        folder,
        variable.dims,
        variable.dtype,
        shape=variable.shape,
        chunks=variable.shape,
        attributes=variable.attrs,
    )
    array[...] = variable.values


def _create_per_cell_array(folder: Path, variable: Variable, sizes: Mapping[Hashable, int]) -> None:
    """Create an empty array with one chunk for each cell. `sizes` are those of the dimensions."""
    grid = tuple(sizes[dim] for dim in CELL)
    one_cell = tuple(sizes[dim] for dim in variable.dims)
    _create_array(
        folder,
        (*CELL, *variable.dims),
        np.array(variable.fill).dtype,
        shape=(*grid, *one_cell),
        chunks=(1, 1, *one_cell),
        fill_value=variable.fill,
        attributes={"description": variable.description},
    )


@contextmanager
def _new_group(
    path: Path, name: str, content: xr.Dataset, per_cell: Mapping[str, Variable]
) -> Iterator[Path]:
    """Build a group beside the store, and give its folder.

    There, a killed run leaves nothing that a reader sees.
    """
    provenance = {
        "argand_format": FORMAT_VERSION,
        "revision": REVISION,
        "versions": _library_versions(),
        "coordinates": " ".join(str(x) for x in content.coords if x not in content.dims),
    }
    stem = path.resolve().with_name(f".{path.name}.{name}")
    remove_partial(stem)
    with temporary_beside(stem) as folder:
        zarr.create_group(str(folder), attributes=content.attrs | provenance)
        for key, whole in content.variables.items():
            _write_whole_array(folder / str(key), whole)
        for key, variable in per_cell.items():
            _create_per_cell_array(folder / key, variable, content.sizes)
        seal(folder, per_cell)
        yield folder


def _empty_into(old: Path, new: Path) -> None:
    """Delete a replaced group. The files in it that are the user's move to its successor."""
    for file in own_files(old):
        file.unlink()
    for entry in sorted(old.rglob("*"), reverse=True):
        if entry.is_dir() and not entry.is_symlink():
            entry.rmdir()
            continue
        target = new / entry.relative_to(old)
        while target.exists():
            target = target.with_name(f"{target.name}.kept")
        target.parent.mkdir(parents=True, exist_ok=True)
        entry.rename(target)
    old.rmdir()


def _install(path: Path, folder: Path, name: str) -> None:
    """Make a folder the group `name`. A run that is killed meanwhile leaves it whole or absent."""
    target = path / name
    trash = path.resolve().with_name(f".{path.name}.{name}.deleted")
    if trash.exists():
        _empty_into(trash, folder)
    _list_group(path, name, "discarded")
    if target.exists():
        target.rename(trash)
    folder.rename(target)
    _list_group(path, name, "groups")
    if trash.exists():
        _empty_into(trash, target)


def write_group(
    path: Path, name: str, content: xr.Dataset, per_cell: Mapping[str, Variable] | None = None
) -> None:
    """Create a group in one step: `content` whole, and the empty arrays that cells will fill."""
    _contents(path)  # refuses a damaged root before any work is done
    with _new_group(path, name, content, per_cell or {}) as folder:
        _install(path, folder, name)


def rename_group(path: Path, name: str, new_name: str) -> None:
    """Give a group another name, and replace any that has it."""
    _list_group(path, name, None)
    _install(path, path / name, new_name)


def write_cell(path: Path, group: str, index: Index, arrays: Mapping[str, Any]) -> None:
    """Write one cell's chunk of each array. `status` goes last: it says that the rest is there."""
    folder = path / group
    t, m = index
    index = int(t), int(m)  # JSON cannot hold NumPy's integers
    attributes = group_attributes(path, group) or {}
    write_json(record_path(folder, index), WRITING)
    if "status" in arrays:
        (folder / "status" / cell_chunk(index, len(CELL))).unlink(missing_ok=True)
    stored = per_cell_arrays(folder, attributes)  # a group of an earlier release has fewer
    status_last = sorted(arrays.keys() & stored.keys(), key=lambda name: name == "status")
    for name in status_last:
        content = chunk_bytes(arrays[name], read_json(folder / name / METADATA))
        with replacing(folder / name / cell_chunk(index, stored[name])) as temporary:
            temporary.write_bytes(content)
    checksums = {
        name: chunk_checksum(folder / name / cell_chunk(index, dimensions))
        for name, dimensions in stored.items()
    }
    write_json(record_path(folder, index), cell_record(fit_identity(attributes), index, checksums))


def clear_cells(path: Path, group: str, cells: Iterable[Index]) -> None:
    """Make cells pending again, by deleting their chunks and their records."""
    folder = path / group
    arrays = per_cell_arrays(folder, group_attributes(path, group) or {})
    for index in cells:
        write_json(record_path(folder, index), WRITING)
        for name, dimensions in arrays.items():
            remove(folder / name / cell_chunk(index, dimensions))
        remove(record_path(folder, index))


def discard_damage(path: Path, groups: Iterable[str]) -> list[str]:
    """Give up what is damaged in these groups, so that a run makes it again, and name it.

    A damaged cell becomes pending. Any other damaged group counts as absent from now on, though
    its files stay until they are replaced. A damaged root is written again.
    """
    damaged = []
    if read_contents(path) is None:
        damaged.append(METADATA)
        log.warning("%s: %s was damaged, and is written again.", path, METADATA)
        write_contents(path, [name for name in GROUPS if (path / name).exists()], [])
    for group in groups:
        damage = find_damage(path / group) if has_group(path, group) else Damage()
        if damage.frame:
            _list_group(path, group, "discarded")
        elif damage.cells:
            clear_cells(path, group, damage.cells)
        if damage.files:
            log.warning("%s: what is damaged in %s has to be made again.", path, group)
            damaged.append(group)
    return damaged


def _has_cell_of_fit(folder: Path, identity: str, shape: Sequence[int]) -> bool:
    """Whether the record of any cell of a grid of this `shape` has this `fit_identity`."""
    return any(
        is_record_of(read_json(record_path(folder, (t, m))), identity, (t, m))
        for t, m in np.ndindex(*shape)
    )


def _replacements_in_format1(folder: Path, new: Path) -> list[Path]:
    """The files of the `new` group for the damaged arrays of a group that has no checksums."""
    arrays = {file.partition("/")[0] for file in find_damage(folder).frame}
    return [file for array in sorted(arrays) for file in new.glob(f"{array}/*")]


def restore_frame(
    path: Path, name: str, content: xr.Dataset, per_cell: Mapping[str, Variable]
) -> bool:
    """Give a discarded group a new frame, as from `write_group`, and keep its cells.

    The frame is all but the cells' chunks. The cells must prove that they were fitted with the
    settings in the attributes of `content`. Returns whether the group is restored.
    """
    folder = path / name
    if not folder.is_dir():
        return False
    old_attributes = sound_attributes(folder)
    with _new_group(path, name, content, per_cell) as new:
        new_attributes = node_attributes(new)
        if old_attributes is not None and "checksums" not in old_attributes:
            is_same_fit = old_attributes["settings"] == new_attributes["settings"]
            files = _replacements_in_format1(folder, new)
        else:
            shape = [content.sizes[dim] for dim in CELL]
            is_same_fit = _has_cell_of_fit(folder, fit_identity(new_attributes), shape)
            files = [*new.glob("*/*"), new / METADATA]
        if not is_same_fit:
            return False
        for file in files:
            target = folder / file.relative_to(new)
            target.parent.mkdir(exist_ok=True)
            file.replace(target)
    damage = find_damage(folder)
    if damage.frame:
        return False
    _list_group(path, name, "groups")
    clear_cells(path, name, damage.cells)
    return True


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a chunk that fails its checksum inside the block, after its check, into a message."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if "checksum" not in str(error).lower() and "zstd" not in str(error).lower():
            raise
        raise DamageError(f"{path}: a chunk is damaged.", repair_advice("run")) from None


class _OwnArrays(_DirectStore):
    """A group's folder that lists only the arrays which argand wrote."""

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        own = own_arrays(self.root)
        async for name in super().list_dir(prefix):
            is_inside_array = bool(prefix)
            if is_inside_array or (name in own and (self.root / name / METADATA).exists()):
                yield name


def _open_own(path: Path, group: str) -> xr.Dataset:
    """The arrays that argand wrote in a group, each to be read when it is first used."""
    with reading(path), zarr.config.set({"codec_pipeline.batch_size": _CHUNKS_AT_ONCE}):
        return xr.open_zarr(
            _OwnArrays(path / group, read_only=True), consolidated=False, chunks=None, zarr_format=3
        )


def _users_groups(path: Path) -> Iterator[tuple[str, xr.Dataset]]:
    """The groups that the user has added to a store, as far as xarray can open them."""
    for child in sorted(path.glob(f"*/{METADATA}")):
        name = child.parent.name
        if name in GROUPS or is_earlier_group(name):
            continue
        try:
            yield name, xr.open_zarr(path, group=name, consolidated=False, chunks=None)
        except (ValueError, KeyError, OSError):
            log.warning("%s is not argand's, and is left out.", child.parent)


def open_group(path: Path, group: str) -> xr.Dataset:
    """A group that has proved to be whole, of which each array is read when it is first used.

    One that a later correction affects has a warning in its attributes.
    """
    require_store(path)
    if not has_group(path, group):
        raise DataError(f'{path}: there is no {group} result yet. "argand run" makes it.')
    require_whole(path, group)
    result = _open_own(path, group)
    result.attrs.pop("checksums", None)
    return with_faults(result, known_faults(result))


def as_dataset(result: xr.Dataset | xr.DataTree) -> xr.Dataset:
    """A group as a Dataset, with the t′ dimension back if one bin of it was selected."""
    result = result.to_dataset() if isinstance(result, xr.DataTree) else result
    if "tprime" in result.coords and "tprime" not in result.dims:
        edges = {x: ("tprime", [result[x].item()]) for x in ("tprime_low", "tprime_high")}
        return result.expand_dims("tprime").assign_coords(edges)
    return result


def scanned_component(path: Path) -> str:
    """The component of the stored spin scan, from whichever of its two places is whole; else ""."""
    folder = path / "spin_scan"
    if attributes := sound_attributes(folder):
        return str(attributes["settings"].get("component", ""))
    return str(decoded(folder, "component") or "")


def earlier_groups(path: Path) -> list[str]:
    """The names of the results of other settings that the store keeps."""
    return sorted(child.name for child in path.glob("*") if is_earlier_group(child.name))


def open_store(path: Path) -> xr.DataTree:
    """All groups of a store, as a tree.

    Those that a later correction affects are named in the log. A damaged one is refused; or left
    out with a warning, if it is a result of earlier settings.
    """
    require_store(path)
    groups = {name: open_group(path, name) for name in GROUPS if has_group(path, name)}
    for name in earlier_groups(path):
        try:
            groups[name] = open_group(path, name)
        except DamageError as error:
            log.warning("%s", error)
    for name, group in groups.items():
        if faults := group.attrs.get("outdated"):
            log.warning("%s: %s: %s", path, name, outdated_warning(faults))
    groups.update(_users_groups(path))
    attributes = node_attributes(path)
    shown = attributes.keys() - {"contents", "checksum"}
    root = xr.Dataset(attrs={key: attributes[key] for key in shown})
    return xr.DataTree.from_dict({"/": root} | dict(sorted(groups.items())))
