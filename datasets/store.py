"""The zarr store: sibling groups that xarray opens by itself, with a checksum on every chunk."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from argand.datasets.files import read_json, remove, remove_partial, replacing, write_json
from argand.datasets.revisions import REVISION, known_faults, outdated_warning, with_faults
from argand.errors import DataError

FORMAT_VERSION = 1
CELL = ("tprime", "mass")
STUDIES = "bootstrap", "systematics", "moments", "model_building", "spin_scan"  # groups
_LIBRARIES = "argand", "numpy", "scipy", "numba", "zarr", "xarray", "dask", "iminuit"


class Variable(NamedTuple):
    """A per-cell array: its further dimensions, the value of an unwritten cell, its meaning."""

    dims: tuple[str, ...]
    fill: Any
    description: str


def require_store(path: Path) -> None:
    """Refuse a path that is no store which this release can read."""
    if not path.exists():
        raise DataError(f'{path}: there is no such store. "argand run" writes it.')
    found = read_json(path / "zarr.json").get("attributes", {}).get("argand_format")
    if not isinstance(found, int):
        raise DataError(f"{path}: this is no argand store. Choose another path.")
    if found > FORMAT_VERSION:
        raise DataError(f"{path}: format {found} is newer than this argand. Upgrade argand.")


def _ensure_store(path: Path) -> None:
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        attributes = {"argand_format": FORMAT_VERSION}
        with replacing(path) as temporary:
            root = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
            write_json(temporary / "zarr.json", root)
    require_store(path)


def group_attributes(path: Path, group: str) -> dict[str, Any] | None:
    """The attributes of a group, or None if it is not there."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return None
    require_store(path)
    return (
        read_json(path / group / "zarr.json").get("attributes") if (path / group).exists() else None
    )


def _create(
    group: zarr.Group, name: str, dims: Any, shape: Any, chunks: Any, dtype: Any, **more: Any
) -> Any:
    return group.create_array(
        name,
        shape=shape,
        chunks=tuple(max(size, 1) for size in chunks),
        dtype=str if np.dtype(dtype).kind in "UOT" else dtype,
        dimension_names=dims,
        compressors=[ZstdCodec(level=1), Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        **more,
    )


def write_group(
    path: Path, name: str, content: xr.Dataset, per_cell: Mapping[str, Variable] | None = None
) -> None:
    """Create a group in one step: `content` whole, and the empty arrays that cells will fill."""
    _ensure_store(path)
    provenance = {
        "argand_format": FORMAT_VERSION,
        "revision": REVISION,
        "versions": {library: version(library) for library in _LIBRARIES},
        "coordinates": " ".join(str(x) for x in content.coords if x not in content.dims),
    }
    remove_partial(path.with_name(f".{path.name}.{name}"))
    # Built beside the store, where a killed run leaves nothing that a reader would trip over.
    with replacing(path.with_name(f".{path.name}.{name}")) as temporary:
        group = zarr.create_group(str(temporary), attributes=content.attrs | provenance)
        for key, x in content.variables.items():
            array = _create(group, str(key), x.dims, x.shape, x.shape, x.dtype, attributes=x.attrs)
            array.with_config({"write_empty_chunks": True})[...] = x.values
        for key, (dims, fill, description) in (per_cell or {}).items():
            shape = tuple(content.sizes[dim] for dim in (*CELL, *dims))
            more = {"fill_value": fill, "attributes": {"description": description}}
            _create(
                group, key, (*CELL, *dims), shape, (1, 1, *shape[2:]), np.array(fill).dtype, **more
            )
        remove_group(path, name)
        remove(path.with_name(f".{path.name}.{name}"))
    path.with_name(f".{path.name}.{name}").rename(path / name)


def remove_group(path: Path, name: str) -> None:
    """Delete a group in one step."""
    if (path / name).exists():
        trash = path.with_name(f".{path.name}.{name}.deleted")
        remove(trash)
        (path / name).rename(trash)
        remove(trash)


def write_cell(path: Path, group: str, index: tuple[int, int], arrays: Mapping[str, Any]) -> None:
    """Write one cell's chunk of each array. `status` goes last: it says that the rest is there."""
    for name in sorted(arrays, key="status".__eq__):
        array = zarr.open_array(str(path / group / name), mode="r+", zarr_format=3)
        chunk = tuple(slice(i, i + 1) for i in index)
        array[chunk] = np.asarray(arrays[name])[None, None]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failed checksum inside the block into a message."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if "checksum" not in str(error).lower() and "zstd" not in str(error).lower():
            raise
        raise DataError(
            f"{path}: a chunk is damaged. Run again with --overwrite, which refits what is lost."
        ) from None


def damaged_cells(path: Path, group: str, names: Iterable[str]) -> set[int]:
    """The cells, counted through the masses first, of which a chunk fails its checksum."""
    damaged = set()
    for name in names:
        array = zarr.open_array(str(path / group / name), mode="r", zarr_format=3)
        for number, index in enumerate(np.ndindex(array.shape[:2])):
            try:
                array[index]
            except (ValueError, RuntimeError):
                damaged.add(number)
    return damaged


def open_group(path: Path, group: str) -> xr.Dataset:
    """A group, of which each array is read when it is first used.

    One that a later correction affects has a warning in its attributes.
    """
    require_store(path)
    if not (path / group).exists():
        raise DataError(f'{path}: there is no {group} result yet. "argand run" makes it.')
    with reading(path):
        result = xr.open_zarr(path, group=group, consolidated=False, chunks=None)
        return with_faults(result, known_faults(result))


def as_dataset(result: xr.Dataset | xr.DataTree) -> xr.Dataset:
    """A group as a Dataset, with the t′ dimension back if one bin of it was selected."""
    result = result.to_dataset() if isinstance(result, xr.DataTree) else result
    if "tprime" in result.coords and "tprime" not in result.dims:
        edges = {x: ("tprime", [result[x].item()]) for x in ("tprime_low", "tprime_high")}
        return result.expand_dims("tprime").assign_coords(edges)
    return result


def open_store(path: Path) -> xr.DataTree:
    """All groups. Those that a later correction affects are named in the log."""
    require_store(path)
    names = sorted(child.parent.name for child in path.glob("*/zarr.json"))
    groups = {name: open_group(path, name) for name in names}
    for name, group in groups.items():
        if faults := group.attrs.get("outdated"):
            logging.getLogger("argand").warning("%s: %s: %s", path, name, outdated_warning(faults))
    root = xr.Dataset(attrs=read_json(path / "zarr.json")["attributes"])
    return xr.DataTree.from_dict({"/": root} | groups)
