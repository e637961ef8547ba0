"""A text table of rank-1 transition amplitudes, read into the layout of a stage-1 result."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats, Ints
from argand.datasets.numbers import AmbiguousNumber
from argand.datasets.spin_density import OK, coordinates
from argand.datasets.store import CELL
from argand.datasets.tables import TextTable, read_table
from argand.errors import ConfigError, DataError
from argand.physics.three_pion.wave_names import standard_name

_COLUMNS = ["mass|m3pi", "tprime_lo|tprime_low", "tprime_hi|tprime_high", "wave", "re", "im"]


def _mass_edges(table: TextTable) -> tuple[str, str]:
    """The columns of a mass bin's edges. Both are the centre if the table has no edges."""
    low = next((name for name in ("mass_lo", "mass_low") if name in table.columns), None)
    high = next((name for name in ("mass_hi", "mass_high") if name in table.columns), None)
    return (low, high) if low and high else ("mass", "mass")


def former_table_misreadings(path: Path) -> list[str]:
    """Each way in which release 0.1.0 read this table differently, without refusing it."""
    try:
        table = read_table(path, _COLUMNS)
        edges = _mass_edges(table)
        for name in ("tprime_lo", "tprime_hi", *edges, "re", "im", "re_error", "im_error"):
            if name in table.columns:
                table.numbers(name)
    except AmbiguousNumber:
        return ["an ambiguous comma or point was taken for a decimal mark"]
    except DataError:
        return []  # not a table of amplitudes, or one that was refused then too
    if edges in (("mass", "mass"), ("mass_lo", "mass_hi")):
        return []
    low, high = edges
    return [f"the columns {low} and {high} were ignored, so the bins had no width"]


def _bins(table: TextTable, low: str, high: str) -> tuple[Floats, Ints]:
    """The distinct bins (bin, 2) in these two columns in rising order, and the bin of each row."""
    edges = np.column_stack([table.numbers(low), table.numbers(high)])
    return np.unique(edges, axis=0, return_inverse=True)


def _sectors(table: TextTable, names: list[str], sector: Callable[[str], str]) -> dict[str, str]:
    """The sector of each distinct wave, from the waves' `names` in the table's rows."""
    sectors = {}
    for row, wave in enumerate(names):
        try:
            sectors[wave] = sector(wave)
        except ConfigError as error:
            raise table.error(row, str(error)) from None
    return sectors


def read_amplitude_table(
    path: Path,
    sector: Callable[[str], str],
    assumed_error: float | None,
    spell: Callable[[str], str] = standard_name,
) -> xr.Dataset:
    """Read a table with one row for each wave and cell.

    An amplitude of exactly zero marks a wave that is off. The optional columns are re_error and
    im_error, which count as independent, and mass_low and mass_high, or mass_lo and mass_hi.
    Without the latter, the bins have no width. `spell` gives each wave the name that its reaction
    knows it by.
    """
    table = read_table(path, _COLUMNS)
    has_errors = {"re_error", "im_error"} <= table.columns.keys()
    if has_errors and assumed_error is not None:
        raise ConfigError(f"{path} has errors of its own. Remove stage2.assumed_error.")
    if not has_errors and assumed_error is None:
        raise ConfigError(f"{path} has no columns re_error and im_error. Set stage2.assumed_error.")
    tprime, t = _bins(table, "tprime_lo", "tprime_hi")
    mass, m = _bins(table, *_mass_edges(table))
    values = table.numbers("re") + 1j * table.numbers("im")
    errors = np.full((len(values), 2), assumed_error, float)
    if has_errors:
        errors = np.column_stack([table.numbers("re_error"), table.numbers("im_error")])

    names = [spell(name) for name in table.columns["wave"]]
    sectors = _sectors(table, names, sector)
    waves = list(sectors)
    amplitude = np.full((len(tprime), len(mass), len(waves)), np.nan, complex)
    variance = np.zeros((*amplitude.shape, 2))
    for row, wave in enumerate(names):
        at = t[row], m[row], waves.index(wave)
        if not np.isnan(amplitude[at]):
            raise table.error(row, f'"{wave}" appears twice in this cell. Remove one row.')
        if values[row] and (errors[row].min() < 0 or not errors[row].any()):
            raise table.error(row, "the errors must be positive. Mend the row.")
        amplitude[at] = values[row]
        if values[row]:
            variance[at] = errors[row] ** 2
    amplitude = np.nan_to_num(amplitude)
    covariance = variance.reshape(len(tprime), len(mass), -1, 1) * np.eye(2 * len(waves))
    kind = "uncorrelated" if has_errors else "assumed"
    return rank_one_result(tprime, mass, sectors, amplitude, covariance, kind)


def rank_one_result(
    tprime: Floats,
    mass: Floats,
    sectors: dict[str, str],
    amplitude: Complexes,
    covariance: Floats,
    errors: str,
) -> xr.Dataset:
    """A stage-1 result of rank 1, from its amplitudes T (t′, mass, wave).

    `tprime` and `mass` are bins as (low, high) rows, in GeV² and GeV. The `covariance` is that of
    Re T and Im T of each wave in turn, and `errors` says where it comes from.
    """
    return xr.Dataset(
        {
            "amplitude": ((*CELL, "wave", "rank"), amplitude[..., None]),
            "covariance": ((*CELL, "parameter", "parameter_b"), covariance),
            "active": ((*CELL, "wave"), amplitude != 0),
            "status": (CELL, np.full(amplitude.shape[:2], OK)),
        },
        coordinates(tprime, mass, sectors, dict.fromkeys(sectors.values(), 1)),
        {"errors": errors},
    )
