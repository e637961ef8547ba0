"""COMPASS's HEPData record 82958, read into the layout of a stage-1 result.

The layout is known from another program's reader. argand has not been run on a real copy.
"""

import json
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import yaml

from argand.arrays import Floats
from argand.datasets.amplitude_table import rank_one_result
from argand.errors import ConfigError, DataError

_AMPLITUDE = re.compile(r"(RE|IM)\(AMP\(\$(.*)\$\)\)")
_MATRIX = re.compile(r"covariance_matrix__m_([\d.]+)__t_([\d.]+)_to_([\d.]+)\.yaml$")
_LARGEST_MEMBER, _MOST_MEMBERS = 20_000_000, 100_000


def wave_name(latex: str) -> str:
    r"""``1^{++}0^{+} \rho(770) \pi S`` as ``1++ 0+ rho(770) pi S``."""
    text = re.sub(r"\\[,;! ]|\\(text|mathrm)|[\\^_{}\s]", "", latex)
    match = re.fullmatch(r"(\d+[+-]{2})(\d+[+-])(.+)pi([A-Z])", text)
    return "{} {} {} pi {}".format(*match.groups()) if match else latex


def _find_table(folder: Path) -> tuple[Path, Any]:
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


def _amplitudes(table: Any) -> tuple[Floats, Floats, list[str], Floats]:
    """t′ bins and mass bins as (low, high), the waves, and T (t′, mass, wave)."""
    columns = [_AMPLITUDE.match(header["name"]).groups() for header in table["headers"][1:]]  # type: ignore[union-attr]
    waves = list(dict.fromkeys(wave_name(latex) for _, latex in columns))
    limits = np.full((len(columns), 2), np.nan)
    for side, word in enumerate(("lower", "upper")):
        for entry in table["qualifiers"][f"$t'$ bin {word} limit"]:
            limits[entry["group"] : entry["group"] + entry.get("colspan", 1), side] = float(
                entry["value"].split()[0]
            )
    tprime, bin_of = np.unique(limits, axis=0, return_inverse=True)
    rows = sorted(table["values"], key=lambda row: float(row["x"][0]["value"]))
    centres = np.array([float(row["x"][0]["value"]) for row in rows])
    half = np.diff(centres).min() / 2 if len(rows) > 1 else 0.0
    mass = np.array(
        [
            [
                float(row["x"][0].get(key, m + step))
                for key, step in (("low", -half), ("high", half))
            ]
            for row, m in zip(rows, centres, strict=True)
        ]
    )
    values = np.zeros((len(tprime), len(rows), len(waves)), complex)
    places = [
        (t, waves.index(wave_name(latex)), 1 if part == "RE" else 1j)
        for t, (part, latex) in zip(bin_of, columns, strict=True)
    ]
    for m, row in enumerate(rows):
        for entry in row["y"]:
            t, w, unit = places[entry["group"]]
            values[t, m, w] += 0 if entry["value"] in ("-", "") else unit * float(entry["value"])
    if not (np.isfinite(values).all() and np.isfinite(tprime).all()):
        raise ValueError("a value or a t' limit is missing or not finite")
    return tprime, np.round(mass, 10), waves, values


def _members(folder: Path) -> Iterator[tuple[str, bytes]]:
    """The covariance files, from their archive or unpacked. Nothing is written to disk."""
    archives = sorted(folder.rglob("covariance_matrices*.t*[zr]"))
    if not archives:
        yield from (
            (str(path), path.read_bytes()) for path in folder.rglob("covariance_matrix__*.yaml")
        )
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


def _covariances(folder: Path, tprime: Floats, mass: Floats, size: int) -> Floats:
    out = np.full((len(tprime), len(mass), size, size), np.nan)
    for name, text in _members(folder):
        if not (match := _MATRIX.search(name)):
            continue
        centre, *limits = map(float, match.groups())
        t = np.flatnonzero((np.abs(tprime - limits) < 0.000501).all(axis=1))
        m = np.flatnonzero(np.abs(mass.mean(axis=1) - centre) < 0.00501)
        try:
            table = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
            matrix = np.reshape(
                [float(x["value"]) for x in table["dependent_variables"][0]["values"]], (size, size)
            )
        except (yaml.YAMLError, LookupError, TypeError, ValueError):
            raise DataError(
                f"{name}: is no HEPData table of {size} × {size} numbers. Download it again."
            ) from None
        out[np.ix_(t, m)] = (matrix + matrix.T) / 2
    return out


def read_hepdata(
    folder: Path, sector: Callable[[str], str], assumed_error: float | None
) -> xr.Dataset:
    """The amplitudes with their covariance; with `assumed_error`, the archive is not read."""
    path, table = _find_table(folder)
    try:
        tprime, mass, waves, values = _amplitudes(table)
        sectors = {wave: sector(wave) for wave in waves}
    except (AttributeError, LookupError, TypeError, ValueError, ConfigError) as error:
        raise DataError(
            f"{path}: does not have the layout of HEPData record 82958: {error}"
        ) from None
    on = np.repeat(values != 0, 2, axis=-1)
    if assumed_error:
        covariance = assumed_error**2 * on[..., None] * np.eye(2 * len(waves))
    else:
        covariance = _covariances(folder, tprime, mass, 2 * len(waves))
    for t, m in np.argwhere(on.any(axis=-1) & ~np.isfinite(covariance).all(axis=(-2, -1))):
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
