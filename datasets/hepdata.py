"""COMPASS's HEPData record 82958, read into the layout of a stage-1 result.

The layout is known from another program's reader. argand has not been run on a real copy.
"""

import json
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import yaml

from argand.arrays import Complexes, Floats
from argand.datasets.amplitude_table import rank_one_result
from argand.errors import ConfigError, DataError

_AMPLITUDE = re.compile(r"(RE|IM)\(AMP\(\$(.*)\$\)\)")
_MATRIX = re.compile(r"covariance_matrix__m_([\d.]+)__t_([\d.]+)_to_([\d.]+)\.yaml$")
_LARGEST_MEMBER = 20_000_000  # bytes of one file in the archive
_MOST_MEMBERS = 100_000
# How far the numbers in a covariance file's name may lie from those of its cell.
_TPRIME_ROUNDING = 0.000501  # GeV²
_MASS_ROUNDING = 0.00501  # GeV
_EDGE_DECIMALS = 10  # so that neighbouring bins share their edge exactly


def wave_name(latex: str) -> str:
    r"""Spell ``1^{++}0^{+} \rho(770) \pi S`` as ``1++ 0+ rho(770) pi S``."""
    text = re.sub(r"\\[,;! ]|\\(text|mathrm)|[\\^_{}\s]", "", latex)
    match = re.fullmatch(r"(\d+[+-]{2})(\d+[+-])(.+)pi([A-Z])", text)
    return "{} {} {} pi {}".format(*match.groups()) if match else latex


def _find_table(folder: Path) -> tuple[Path, Any]:
    """The path and the content of the one JSON table of amplitudes in a folder."""
    found = []
    for path in sorted(folder.rglob("[!.]*.json")):  # macOS leaves ._NAME.json beside files
        try:
            content = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise DataError(
                f"{path}: this is no complete JSON ({error}). Download it again."
            ) from None
        if isinstance(content, dict) and "RE(AMP(" in str(content.get("headers")):
            found.append((path, content))
    if len(found) != 1:
        raise DataError(
            f"{folder}: holds {len(found)} JSON tables of amplitudes. Name a store, or a "
            "folder with the one table of HEPData record 82958 and its covariance_matrices.tar.gz."
        )
    return found[0]


def _columns(table: Any) -> list[tuple[str, complex]]:
    """The wave of each column of values, and its factor: 1 for Re T, and i for Im T."""
    columns = []
    for header in table["headers"][1:]:  # the first is the mass
        part, latex = _AMPLITUDE.match(header["name"]).groups()  # type: ignore[union-attr]
        columns.append((wave_name(latex), 1 if part == "RE" else 1j))
    return columns


def _tprime_limits(table: Any, columns: int) -> Floats:
    """The t′ bin (column, 2) of each column in GeV², with NaN where the table has none."""
    limits = np.full((columns, 2), np.nan)
    for side, word in enumerate(("lower", "upper")):
        for entry in table["qualifiers"][f"$t'$ bin {word} limit"]:
            first = entry["group"]
            end = first + entry.get("colspan", 1)
            limits[first:end, side] = float(entry["value"].split()[0])
    return limits


def _mass_entry(row: Any) -> Any:
    """What a row says of its mass: a value, and perhaps a low and a high edge."""
    return row["x"][0]


def _mass_bins(rows: Sequence[Any]) -> Floats:
    """The bins (mass, 2) of sorted rows in GeV. One without edges is as wide as the least step."""
    entries = [_mass_entry(row) for row in rows]
    centres = np.array([float(entry["value"]) for entry in entries])
    half_width = np.diff(centres).min() / 2 if len(rows) > 1 else 0.0
    bins = []
    for entry, centre in zip(entries, centres, strict=True):
        low = float(entry.get("low", centre - half_width))
        high = float(entry.get("high", centre + half_width))
        bins.append([low, high])
    return np.round(bins, _EDGE_DECIMALS)


def _amplitudes(table: Any) -> tuple[Floats, Floats, list[str], Complexes]:
    """The t′ bins and the mass bins as (low, high), the waves, and T (t′, mass, wave)."""
    columns = _columns(table)
    waves = list(dict.fromkeys(wave for wave, _ in columns))
    limits = _tprime_limits(table, len(columns))
    tprime, bin_of_column = np.unique(limits, axis=0, return_inverse=True)
    rows = sorted(table["values"], key=lambda row: float(_mass_entry(row)["value"]))
    mass = _mass_bins(rows)
    values = np.zeros((len(tprime), len(rows), len(waves)), complex)
    for m, row in enumerate(rows):
        for entry in row["y"]:
            wave, factor = columns[entry["group"]]
            t = bin_of_column[entry["group"]]
            if entry["value"] not in ("-", ""):
                values[t, m, waves.index(wave)] += factor * float(entry["value"])
    if not (np.isfinite(values).all() and np.isfinite(tprime).all()):
        raise ValueError("a value or a t' limit is missing or not finite")
    return tprime, mass, waves, values


def _covariance_files(folder: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of each covariance file, from their archive or unpacked.

    Nothing is written to disk.
    """
    archives = sorted(folder.rglob("covariance_matrices*.t*[zr]"))
    if not archives:
        for path in folder.rglob("covariance_matrix__*.yaml"):
            yield str(path), path.read_bytes()
        return
    try:
        with tarfile.open(archives[0], "r|*") as archive:
            for count, member in enumerate(archive):
                if member.size > _LARGEST_MEMBER or count > _MOST_MEMBERS:
                    raise DataError(f"{archives[0]}: is far too large. Download it again.")
                if member.isfile() and Path(member.name).name.startswith("covariance_matrix__"):
                    yield f"{archives[0]}: {member.name}", archive.extractfile(member).read()  # type: ignore[union-attr]
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise DataError(f"{archives[0]}: is damaged ({error}). Download it again.") from None


def _read_matrix(name: str, text: bytes, size: int) -> Floats:
    """The matrix (size, size) in the text of a covariance file."""
    try:
        table = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        entries = table["dependent_variables"][0]["values"]
        return np.reshape([float(entry["value"]) for entry in entries], (size, size))
    except (yaml.YAMLError, LookupError, TypeError, ValueError):
        raise DataError(
            f"{name}: is no HEPData table of {size} × {size} numbers. Download it again."
        ) from None


def _covariances(folder: Path, tprime: Floats, mass: Floats, size: int) -> Floats:
    """The matrices (t′, mass, size, size) of these bins, with NaN for a cell that has no file."""
    covariance = np.full((len(tprime), len(mass), size, size), np.nan)
    for name, text in _covariance_files(folder):
        match = _MATRIX.search(name)
        if not match:
            continue
        centre, *limits = map(float, match.groups())
        t = np.flatnonzero((np.abs(tprime - limits) < _TPRIME_ROUNDING).all(axis=1))
        m = np.flatnonzero(np.abs(mass.mean(axis=1) - centre) < _MASS_ROUNDING)
        matrix = _read_matrix(name, text, size)
        covariance[np.ix_(t, m)] = (matrix + matrix.T) / 2
    return covariance


def read_hepdata(
    folder: Path, sector: Callable[[str], str], assumed_error: float | None
) -> xr.Dataset:
    """Read the amplitudes with their covariance. With `assumed_error`, the archive is not read."""
    path, table = _find_table(folder)
    try:
        tprime, mass, waves, values = _amplitudes(table)
        sectors = {wave: sector(wave) for wave in waves}
    except (AttributeError, LookupError, TypeError, ValueError, ConfigError) as error:
        raise DataError(
            f"{path}: does not have the layout of HEPData record 82958: {error}"
        ) from None
    active = np.repeat(values != 0, 2, axis=-1)
    if assumed_error:
        covariance = assumed_error**2 * active[..., None] * np.eye(2 * len(waves))
    else:
        covariance = _covariances(folder, tprime, mass, 2 * len(waves))
    lacking = active.any(axis=-1) & ~np.isfinite(covariance).all(axis=(-2, -1))
    if lacking.any():
        t, m = np.argwhere(lacking)[0]
        raise DataError(
            f"{folder}: no covariance for m = {mass[m].mean():.3f}, t' from {tprime[t, 0]:.3f}. "
            "Add covariance_matrices.tar.gz, or set stage2.assumed_error."
        )
    return rank_one_result(
        tprime,
        mass,
        sectors,
        values,
        np.nan_to_num(covariance),
        "assumed" if assumed_error else "fit",
    )
