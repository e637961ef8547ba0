"""The amplitude of one wave against mass and t′, from a table or a stage 1, to serve as a shape."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats
from argand.datasets.point_tables import read_named_table, table_points
from argand.datasets.points import Point, grid_of, may_be_radians
from argand.datasets.spin_density import OK
from argand.datasets.tables import TextTable, find_columns
from argand.errors import ConfigError, DataError, suggest

_LAYOUTS = ["re", "im"], ["intensity"], ["magnitude"]


class TemplateBin(NamedTuple):
    """One t′ bin (2,) in GeV², its mass bins (bin, 2) in GeV, and the amplitude (bin,) in those."""

    tprime: Floats
    mass: Floats
    amplitude: Complexes


def _bins(path: Path, tprime: Floats, mass: Floats, amplitude: Complexes) -> list[TemplateBin]:
    """The t′ bins of amplitudes (t′, mass), without the cells that are NaN."""
    parts = []
    for edges, row in zip(tprime, amplitude, strict=True):
        known = np.isfinite(row)
        if known.sum() >= 2 and row[known].any():
            parts.append(TemplateBin(edges, mass[known], row[known]))
        elif known.any() or len(tprime) <= 2:
            raise DataError(
                f"{path}: a template needs two masses in each t' bin, and a value that is not 0."
            )
    if len(parts) < min(len(tprime), 2):
        raise DataError(f"{path}: has too few good cells for a template.")
    return parts


def _require_wave(path: Path, wave: str, known: Sequence[str]) -> None:
    if wave not in known:
        raise ConfigError(f'"{wave}" is not in {path}. {suggest(wave, list(dict.fromkeys(known)))}')


def stage1_template(
    path: Path, waves: xr.Dataset, wave: str, reference: str | None
) -> list[TemplateBin]:
    """√intensity of a wave in the good cells of a stage 1, with its phase against any `reference`.

    It is 0 where the wave is off.
    """
    for name in filter(None, (wave, reference)):
        _require_wave(path, name, list(waves["wave"].values))
    own = waves["amplitude"].sel(wave=wave).values
    amplitude = np.linalg.norm(own, axis=-1) + 0j
    if reference:
        if waves["sector"].sel(wave=wave) != waves["sector"].sel(wave=reference):
            raise ConfigError(f'"{wave}" and "{reference}" do not interfere. Choose another.')
        rho = (own * waves["amplitude"].sel(wave=reference).values.conj()).sum(axis=-1)
        amplitude *= np.where(rho != 0, np.exp(1j * np.angle(rho)), np.nan)
    amplitude = np.where(waves["active"].sel(wave=wave).values, amplitude, 0)
    amplitude = np.where(waves["status"].values == OK, amplitude, np.nan)
    tprime, mass = (
        np.column_stack([waves[f"{axis}_low"], waves[f"{axis}_high"]])
        for axis in ("tprime", "mass")
    )
    return _bins(path, tprime, mass, amplitude)


def _amplitudes(table: TextTable, layout: Sequence[str], phases: bool) -> Complexes:
    """The amplitude in each row. An intensity or a magnitude is real, unless it takes `phases`."""
    if len(layout) == 2:
        return table.optional_numbers("re") + 1j * table.optional_numbers("im")
    size = table.optional_numbers(layout[0])
    if layout[0] == "intensity":
        size = np.sqrt(np.maximum(size, 0))
    if not phases:
        return size + 0j
    turns = np.exp(1j * np.radians(table.optional_numbers("phase")))
    return np.where(size == 0, 0, size * turns)


def table_template(
    path: Path, wave: str, reference: str | None, spell: Callable[[str], str]
) -> list[TemplateBin]:
    """The rows of a table, or those of `wave` if it has that column.

    Phases that the table gives against some wave are taken only if that is the `reference`.
    """
    layout = find_columns(path, _LAYOUTS)
    if layout is None:
        raise DataError(f"{path}: no header names the columns re and im, intensity, or magnitude.")
    table = read_named_table(path, layout)
    is_relative = "reference" in table.columns and "phase" in table.columns
    if reference and (len(layout) == 2 or not is_relative):
        raise ConfigError(f"{path} has no phases against a reference. Remove that key.")
    takes_phases = bool(reference) if is_relative else "phase" in table.columns
    amplitudes = _amplitudes(table, layout, takes_phases)
    points: list[Point] = table_points(table, "wave", layout[0], None)
    rows = list(range(len(points)))
    if "wave" in table.columns:
        _require_wave(path, wave, [spell(point.name) for point in points])
        rows = [row for row in rows if spell(points[row].name) == wave]
    if reference:
        _require_wave(path, reference, [spell(points[row].reference) for row in rows])
        rows = [row for row in rows if spell(points[row].reference) == reference]
    if (
        takes_phases
        and len(layout) == 1
        and may_be_radians(table.optional_numbers("phase")[rows].tolist())
    ):
        raise DataError(
            f"{path}: all phases lie within ±6.3, and look like radians. Write them in degrees. "
            "If these are degrees, add 360 to say so."
        )
    tprime, mass, cells = grid_of([replace(points[row], error=0.0) for row in rows])
    amplitude = np.full((len(tprime), len(mass)), np.nan, complex)
    for row, cell in zip(rows, cells, strict=True):
        if np.isnan(amplitudes[row]):
            continue
        if not np.isnan(amplitude[cell]) and amplitude[cell] != amplitudes[row]:
            raise points[row].fault("this cell appears twice. Remove one row.")
        amplitude[cell] = amplitudes[row]
    return _bins(path, tprime, mass, amplitude)
