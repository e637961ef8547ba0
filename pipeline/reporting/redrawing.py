"""Which figures of an earlier report are still right, judged by all that goes into them.

A figure's key is the SHA-256 of its name, function and arguments, the style, argand's source, and
the libraries and fonts. A record has the SHA-256 of the files that were drawn for each key.
"""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
import xarray as xr

import argand
from argand.datasets.files import read_json, sha256, write_json

Files = dict[str, bytes]  # the content of a figure's files, by their type

_KINDS = "png", "pdf"
_LIBRARIES = "argand", "matplotlib", "mplhep", "numpy", "particle", "pillow", "scipy", "xarray"


class _UnknownContentError(Exception):
    """An object of which it is not known how to tell whether it has changed."""


def _members(thing: Any) -> list[Any]:
    """All that an object which holds others consists of."""
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, dict):
        return list(thing.items())
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, xr.Dataset):
        variables = [(name, thing.variables[name]) for name in sorted(thing.variables, key=str)]
        return [variables, sorted(map(str, thing.coords)), thing.attrs]
    if isinstance(thing, xr.Variable):
        return [thing.dims, thing.values, thing.attrs]
    if isinstance(thing, np.ndarray) and type(thing) is np.ndarray:
        is_numbers = thing.dtype.kind in "biufc"
        return [str(thing.dtype), thing.shape, thing.tobytes() if is_numbers else thing.tolist()]
    if is_dataclass(thing) and not isinstance(thing, type):
        return [getattr(thing, field.name) for field in fields(thing)]
    # The source of argand's functions is in every key. A closure would hide its data.
    is_plain_function = isinstance(thing, FunctionType) and "<" not in thing.__qualname__
    if is_plain_function and thing.__module__.startswith("argand."):
        return [thing.__module__, thing.__qualname__]
    raise _UnknownContentError


def _checksum(thing: Any, datasets: dict[int, tuple[xr.Dataset, bytes]]) -> bytes:
    """Bytes that differ for any two objects which could be drawn differently.

    `datasets` has those that are known already by their identity, since figures share them.
    """
    if thing is None or isinstance(thing, str | int | float | complex | np.generic):
        return hashlib.sha256(f"value {thing!r}".encode()).digest()
    if isinstance(thing, bytes):
        return hashlib.sha256(b"bytes " + thing).digest()
    if id(thing) in datasets:
        return datasets[id(thing)][1]
    checksum = hashlib.sha256(f"{type(thing).__qualname__} of ".encode())
    for member in _members(thing):
        checksum.update(_checksum(member, datasets))
    if isinstance(thing, xr.Dataset):
        datasets[id(thing)] = thing, checksum.digest()
    return checksum.digest()


def _sources(package: Path) -> Iterator[Path]:
    """The Python files of a package and its subpackages, which may be behind links."""
    yield from sorted(package.glob("*.py"))
    for marker in sorted(package.glob("*/__init__.py")):
        yield from _sources(marker.parent)


@cache
def _software() -> list[Any]:
    """The checksums of argand's source, and the versions of the libraries that draw."""
    found: list[Any] = [sha256(path) for path in _sources(Path(argand.__file__).parent)]
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found.append((library, version(library)))
    return found


def figure_keys(figures: Mapping[str, Any], style: str) -> dict[str, str | None]:
    """The key of each figure by name, in a `style`. One whose key is None is always drawn."""
    datasets: dict[int, tuple[xr.Dataset, bytes]] = {}
    common = _checksum([_software(), style], datasets)
    keys: dict[str, str | None] = dict.fromkeys(figures)
    for name, draw in figures.items():
        with suppress(_UnknownContentError):
            keys[name] = _checksum([common, name, draw], datasets).hex()
    return keys


def _file_checksums(files: Files) -> dict[str, str]:
    return {kind: hashlib.sha256(content).hexdigest() for kind, content in files.items()}


@dataclass(frozen=True)
class EarlierFigures:
    """The `folder` of the last report, and the `record` of what its figures were drawn from."""

    folder: Path
    record: Path

    def unchanged(self, keys: Mapping[str, str | None]) -> dict[str, Files]:
        """The files of those figures that were drawn for these keys, and are still whole."""
        recorded = {}
        with suppress(OSError):
            recorded = read_json(self.record)
        found = {}
        for name, key in keys.items():
            if key is None or key not in recorded:
                continue
            with suppress(OSError):
                files = {kind: (self.folder / f"{name}.{kind}").read_bytes() for kind in _KINDS}
                if _file_checksums(files) == recorded[key]:
                    found[name] = files
        return found

    def remember(self, keys: Mapping[str, str | None], drawn: Mapping[str, Files]) -> None:
        """Record these figures for the next report, if that is possible."""
        with suppress(OSError):
            write_json(
                self.record, {key: _file_checksums(drawn[x]) for x, key in keys.items() if key}
            )
