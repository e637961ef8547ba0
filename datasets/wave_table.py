"""A text table of a binned Dalitz wave, read into the layout of a stage-1 result."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.datasets.numbers import is_number, number_rows, split_numbers
from argand.datasets.tables import TextTable, read_table
from argand.datasets.text_files import text_lines
from argand.datasets.wave_lists import PUBLISHED
from argand.errors import DataError

WAVE_TABLES = {
    name: PUBLISHED / f"{name.replace('-', '_')}.csv"
    for name in (
        "cleo-table8",
        "cleo-table8-total",
        "cleo-table9",
        "cleo-table10-p",
        "cleo-table10-d",
    )
}


def _column(table: TextTable, *names: str) -> Floats | None:
    return next((table.numbers(name) for name in names if name in table.columns), None)


def _knots(table: TextTable) -> Floats:
    s = _column(table, "s", "u")
    if s is None:
        low, high = _column(table, "s_lo", "u_lo"), _column(table, "s_hi", "u_hi")
        if low is None or high is None:
            raise DataError(f"{table.path}: add the column s, or s_lo and s_hi, in GeV².")
        s = np.round((low + high) / 2, 10)
    if not (np.diff(s) > 0).all():
        raise table.error(int(np.argmin(np.diff(s) > 0)) + 1, "s must rise. Sort the rows.")
    return s


def _read(path: Path) -> TextTable:
    table = read_table(path, ["magnitude|mag", "phase|phase_deg"])
    return replace(table, columns={name.replace(" ", "_"): x for name, x in table.columns.items()})


def table_values(path: Path) -> tuple[Floats, Floats, Floats]:
    """The knots in GeV², the magnitudes, and the phases in degrees."""
    table = _read(path)
    return _knots(table), table.numbers("magnitude"), table.numbers("phase")


def read_matrix(path: Path, size: int) -> Floats:
    """A covariance or correlation matrix: rows of numbers, below an optional header."""
    header = 0
    for line in text_lines(path):
        fields = split_numbers(line)
        numbers = sum(map(is_number, fields))
        if fields and (numbers == len(fields) or numbers > size / 2):
            break
        header += 1
    blocks = list(number_rows(path, skip=header))
    sizes = [row for block in blocks for row in block.sizes]
    if sizes != [size] * size:
        raise DataError(
            f"{path}: needs {size} rows of {size} numbers: all magnitudes, then all phases."
        )
    matrix = np.concatenate([block.values for block in blocks]).reshape(size, size)
    if not np.isfinite(matrix).all():
        row = np.argmin(np.isfinite(matrix).all(axis=1))
        raise DataError(f"{path}: row {row + 1} of the matrix is not finite. Mend it.")
    if not (np.allclose(matrix, matrix.T, rtol=1e-3) and np.linalg.eigvalsh(matrix)[0] > 0):
        raise DataError(
            f"{path}: the matrix is not symmetric and positive. Give it with more digits."
        )
    return (matrix + matrix.T) / 2


def read_wave_table(
    path: Path, *, systematic: bool = False, matrix: Path | None = None
) -> xr.Dataset:
    """Magnitudes, and phases in degrees, at knots in m².

    Errors are independent, unless `matrix` names a file with their covariance or, if its diagonal
    is 1, their correlation. With `systematic`, those errors are added in quadrature, uncorrelated.
    """
    table = _read(path)
    s, values = _knots(table), np.concatenate([table.numbers("magnitude"), table.numbers("phase")])

    def errors(*suffixes: str) -> Floats:
        found = [
            _column(table, *(f"{x}_{suffix}" for x in names for suffix in suffixes))
            for names in (("magnitude", "mag"), ("phase",))
        ]
        if found[0] is None or found[1] is None:
            raise DataError(
                f"{path}: add the columns magnitude_{suffixes[0]} and phase_{suffixes[0]}."
            )
        both = np.concatenate([found[0], found[1]])
        if (both < 0).any():
            raise table.error(
                int(np.argmax(both < 0)) % len(s), "an error is negative. Mend the row."
            )
        return both

    covariance = read_matrix(matrix, len(values)) if matrix else np.eye(len(values))
    if np.allclose(np.diag(covariance), 1):
        covariance = covariance * np.outer(errors("error", "stat"), errors("error", "stat"))
    if systematic:
        covariance = covariance + np.diag(errors("syst") ** 2)
    names = [f"wave.{part}[{i}]" for part in ("magnitude", "phase") for i in range(len(s))]
    return xr.Dataset(
        {
            "amplitude": ("knot", values[: len(s)] * np.exp(1j * np.radians(values[len(s) :]))),
            "value": ("parameter", values),
            "covariance": (("parameter", "parameter_b"), covariance),
            "status": "ok",
        },
        {
            "knot": np.arange(len(s)),
            "knot_s": ("knot", s),
            "knot_wave": ("knot", ["wave"] * len(s)),
            "parameter": names,
            "parameter_b": names,
        },
        {"errors": "correlated" if matrix else "uncorrelated"},
    )
