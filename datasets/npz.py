"""NumPy's .npz files, read and written in chunks of rows. Nothing is ever unpickled."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from math import prod
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from argand.arrays import Floats
from argand.datasets.files import replacing
from argand.errors import DataError


def _rows(file: IO[bytes], where: str, size: int, kinds: str) -> tuple[int, Iterator[Floats]]:
    read = (
        npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    )
    shape, fortran, dtype = read(file)
    if dtype.kind not in kinds or not shape:
        raise DataError(f"{where} must be an array of real numbers, with one row for each event.")

    wanted = complex if dtype.kind == "c" else float

    def chunks() -> Iterator[Floats]:
        if fortran:  # the rows are scattered over the file
            whole = np.frombuffer(file.read(), dtype).reshape(shape, order="F")
        for at in range(0, shape[0], size):
            part = (min(size, shape[0] - at), *shape[1:])
            if fortran:
                yield whole[at : at + size].astype(wanted, order="C")
            else:
                raw = file.read(prod(part) * dtype.itemsize)
                yield np.frombuffer(raw, dtype).reshape(part).astype(wanted)

    return shape[0], chunks()


def read_npz(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str],
    size: int,
    *,
    may_be_complex: Sequence[str] = (),
) -> Iterator[dict[str, Floats]]:
    """The named arrays in double precision, `size` rows at a time."""
    try:
        with zipfile.ZipFile(path) as archive, ExitStack() as stack:
            present = [name.removesuffix(".npy") for name in archive.namelist()]
            if missing := [name for name in required if name not in present]:
                raise DataError(
                    f'{path}: there is no array "{missing[0]}". It needs {", ".join(required)}, '
                    f"and holds {', '.join(present) or 'nothing'}."
                )
            arrays = {
                name: _rows(
                    stack.enter_context(archive.open(f"{name}.npy")),
                    f"{path}: {name}",
                    size,
                    "fiu" + "c" * (name in may_be_complex),
                )
                for name in (*required, *optional)
                if name in present
            }
            lengths = {name: length for name, (length, _) in arrays.items()}
            if len(set(lengths.values())) > 1:
                raise DataError(
                    f"{path}: the arrays need one row for each event, but have {lengths}."
                )
            for parts in zip(*(chunks for _, chunks in arrays.values()), strict=True):
                yield dict(zip(arrays, parts, strict=True))
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError) as error:
        raise DataError(
            f"{path}: this is no complete .npz file ({error}). Copy or write it again."
        ) from None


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
                    file.write(np.ascontiguousarray(chunk, "<f8").tobytes())
