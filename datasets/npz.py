"""NumPy's .npz and .npy files, read and written in chunks of rows. Nothing is ever unpickled."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from argand.arrays import Floats
from argand.datasets.files import replacing
from argand.errors import DataError

_MOST_QUOTED = 120  # characters of a library's error in a message
_NOT_NUMBERS = "must be an array of real numbers, with one row for each event."


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn damage that shows inside the block into a message."""
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError) as error:
        kind = ".npy" if path.suffix.lower() == ".npy" else ".npz"
        reason = str(error).split(";")[0][:_MOST_QUOTED]
        raise DataError(
            f"{path}: this is no complete {kind} file ({reason}). Copy or write it again."
        ) from None


@contextmanager
def _members(path: Path) -> Iterator[dict[str, Callable[[], IO[bytes]]]]:
    """What opens each array, by its name. The only array of an .npy file is called arr_0."""
    with _reading(path):
        if path.suffix.lower() == ".npy":
            yield {"arr_0": lambda: path.open("rb")}
            return
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            yield {name.removesuffix(".npy"): partial(archive.open, name) for name in names}


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Read an array's shape, whether it is in Fortran order, and its type."""
    if npy.read_magic(file) == (1, 0):
        return npy.read_array_header_1_0(file)
    return npy.read_array_header_2_0(file)


def array_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """The shape of each array in the file."""
    shapes = {}
    with _members(path) as members:
        for name, open_member in members.items():
            with open_member() as file:
                shapes[name], _, _ = _header(file)
    return shapes


def _rows(file: IO[bytes], where: str, size: int) -> Iterator[NDArray[Any]]:
    """One array, `size` rows at a time. `where` names it in a message."""
    shape, fortran, dtype = _header(file)
    if dtype.kind not in "fiubc" or not shape:
        raise DataError(f"{where} {_NOT_NUMBERS}")
    if fortran:  # the rows are scattered over the file
        whole = np.frombuffer(file.read(), dtype).reshape(shape, order="F")
    for at in range(0, shape[0], size):
        part = (min(size, shape[0] - at), *shape[1:])
        if fortran:
            yield np.ascontiguousarray(whole[at : at + size])
        else:
            yield np.frombuffer(file.read(prod(part) * dtype.itemsize), dtype).reshape(part)


def array_chunks(path: Path, names: Sequence[str], size: int) -> Iterator[dict[str, NDArray[Any]]]:
    """The named arrays in their own type, `size` rows at a time."""
    with _members(path) as members, ExitStack() as stack:
        arrays = [
            _rows(stack.enter_context(members[name]()), f"{path}: {name}", size) for name in names
        ]
        for parts in zip(*arrays, strict=True):
            yield dict(zip(names, parts, strict=True))


def require_equal_lengths(path: Path, shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Refuse arrays that differ in their number of rows."""
    lengths = {name: shape[0] for name, shape in shapes.items() if shape}
    if len(set(lengths.values())) > 1:
        raise DataError(f"{path}: the arrays need one row for each event, but have {lengths}.")


def read_npz(
    path: Path, required: Sequence[str], optional: Sequence[str], size: int
) -> Iterator[dict[str, Floats]]:
    """The named arrays in double precision, `size` rows at a time."""
    shapes = array_shapes(path)
    if missing := [name for name in required if name not in shapes]:
        raise DataError(
            f'{path}: there is no array "{missing[0]}". It needs {", ".join(required)}, '
            f"and holds {', '.join(shapes) or 'nothing'}."
        )
    wanted = {name: shapes[name] for name in (*required, *optional) if name in shapes}
    require_equal_lengths(path, wanted)
    for arrays in array_chunks(path, list(wanted), size):
        for name, values in arrays.items():
            if values.dtype.kind == "c":
                raise DataError(f"{path}: {name} {_NOT_NUMBERS}")
        yield {name: values.astype(float) for name, values in arrays.items()}


def write_npz(path: Path, arrays: Mapping[str, tuple[tuple[int, ...], Iterable[Floats]]]) -> None:
    """Write float64 arrays, each given as its whole shape and its chunks of rows.

    Equal arrays give equal files.
    """
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, (shape, chunks) in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as file:
                header = {"descr": "<f8", "fortran_order": False, "shape": tuple(map(int, shape))}
                npy.write_array_header_1_0(file, header)
                for chunk in chunks:
                    file.write(np.ascontiguousarray(chunk, "<f8").reshape(-1).view(np.uint8).data)
