"""A text table of a binned Dalitz wave, read into the layout of a stage-1 result."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats
from argand.datasets.numbers import is_number, number_rows, split_numbers
from argand.datasets.tables import TextTable, read_table
from argand.datasets.text_files import text_lines
from argand.datasets.wave_lists import PUBLISHED
from argand.errors import ConfigError, DataError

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
_CENTRE_DECIMALS = 10  # so that a bin's centre is 1.1, and not 1.1000000000000001
_ASYMMETRY = 1e-3  # relative; the rounding of a printed matrix may leave so much


def _column(table: TextTable, *names: str) -> Floats | None:
    """The numbers in the first of these columns that the table has, or None."""
    return next((table.numbers(name) for name in names if name in table.columns), None)


def _knots(table: TextTable) -> Floats:
    """The rising m² of the knots in GeV²: as given, or else the centres of their bins."""
    s = _column(table, "s", "u")
    if s is None:
        low, high = _column(table, "s_lo", "u_lo"), _column(table, "s_hi", "u_hi")
        if low is None or high is None:
            raise DataError(f"{table.path}: add the column s, or s_lo and s_hi, in GeV².")
        s = np.round((low + high) / 2, _CENTRE_DECIMALS)
    if not (np.diff(s) > 0).all():
        raise table.error(int(np.argmin(np.diff(s) > 0)) + 1, "s must rise. Sort the rows.")
    return s


def _read(path: Path) -> TextTable:
    """The table, with an underscore for each blank in the names of its columns."""
    table = read_table(path, ["magnitude|mag", "phase|phase_deg"])
    return replace(table, columns={name.replace(" ", "_"): x for name, x in table.columns.items()})


def table_values(path: Path) -> tuple[Floats, Floats, Floats]:
    """The knots in GeV², the magnitudes, and the phases in degrees."""
    table = _read(path)
    return _knots(table), table.numbers("magnitude"), table.numbers("phase")


def _header_lines(path: Path, size: int) -> int:
    """The number of lines above the first that is mostly a row of a matrix of this size."""
    header = 0
    for line in text_lines(path):
        fields = split_numbers(line)
        numbers = sum(map(is_number, fields))
        if fields and (numbers == len(fields) or numbers > size / 2):
            break
        header += 1
    return header


def read_matrix(path: Path, size: int) -> Floats:
    """Read a covariance or correlation matrix (size, size), below an optional header."""
    blocks = list(number_rows(path, skip=_header_lines(path, size)))
    sizes = [row for block in blocks for row in block.sizes]
    if sizes != [size] * size:
        raise DataError(
            f"{path}: needs {size} rows of {size} numbers: all magnitudes, then all phases."
        )
    matrix = np.concatenate([block.values for block in blocks]).reshape(size, size)
    if not np.isfinite(matrix).all():
        row = np.argmin(np.isfinite(matrix).all(axis=1))
        raise DataError(f"{path}: row {row + 1} of the matrix is not finite. Mend it.")
    is_symmetric = np.allclose(matrix, matrix.T, rtol=_ASYMMETRY)
    if not (is_symmetric and np.linalg.eigvalsh(matrix).min() > 0):
        raise DataError(
            f"{path}: the matrix is not symmetric and positive. Give it with more digits."
        )
    return (matrix + matrix.T) / 2


def _errors(table: TextTable, suffix: str, *other_suffixes: str) -> Floats:
    """The errors of all magnitudes and then of all phases, from columns like phase_SUFFIX."""
    suffixes = suffix, *other_suffixes
    magnitude_names = [f"{name}_{end}" for name in ("magnitude", "mag") for end in suffixes]
    of_magnitude = _column(table, *magnitude_names)
    of_phase = _column(table, *(f"phase_{end}" for end in suffixes))
    if of_magnitude is None or of_phase is None:
        raise DataError(f"{table.path}: add the columns magnitude_{suffix} and phase_{suffix}.")
    errors = np.concatenate([of_magnitude, of_phase])
    if (errors < 0).any():
        row = int(np.argmax(errors < 0)) % len(of_phase)
        raise table.error(row, "an error is negative. Mend the row.")
    return errors


def _one_wave(
    name: str, s: Floats, amplitude: Complexes, values: dict[str, float], covariance: Floats
) -> xr.Dataset:
    """The result of a fit of one binned wave, whose parameters have these `values`."""
    return xr.Dataset(
        {
            "amplitude": ("knot", amplitude),
            "value": ("parameter", list(values.values())),
            "covariance": (("parameter", "parameter_b"), covariance),
            "status": "ok",
        },
        {
            "knot": np.arange(len(s)),
            "knot_s": ("knot", s),
            "knot_wave": ("knot", [name] * len(s)),
            "parameter": list(values),
            "parameter_b": list(values),
        },
    )


def knot_result(name: str, s: Floats, amplitude: Complexes, covariance: Floats) -> xr.Dataset:
    """A binned wave at knots s in GeV², with the covariance of Re and Im of each in turn."""
    values: dict[str, float] = {}
    for i, z in enumerate(amplitude):
        values |= {f"{name}.re[{i}]": z.real, f"{name}.im[{i}]": z.imag}
    return _one_wave(name, s, amplitude, values, covariance)


def read_wave_table(
    path: Path,
    *,
    systematic: bool = False,
    matrix: Path | None = None,
    assumed_error: float | None = None,
) -> xr.Dataset:
    """Read magnitudes, and phases in degrees, at knots in m².

    Errors are independent, unless `matrix` names a file with their covariance or, if its diagonal
    is 1, their correlation. With `systematic`, those errors are added in quadrature, uncorrelated.
    A table with no errors takes an `assumed_error` of the real and of the imaginary parts.
    """
    table = _read(path)
    s = _knots(table)
    magnitude = table.numbers("magnitude")
    phase = table.numbers("phase")
    amplitude = magnitude * np.exp(1j * np.radians(phase))
    has_errors = matrix or any(name.endswith(("_error", "_stat")) for name in table.columns)
    if assumed_error and (has_errors or systematic):
        raise ConfigError(f"{path} has errors of its own. Remove stage2.assumed_error.")
    if assumed_error:
        result = knot_result("wave", s, amplitude, assumed_error**2 * np.eye(2 * len(s)))
        return result.assign_attrs(errors="assumed")
    if not has_errors:
        raise DataError(
            f"{path}: the table has no errors. Add the columns magnitude_error and phase_error, "
            "or set stage2.assumed_error."
        )
    values = np.concatenate([magnitude, phase])
    covariance = read_matrix(matrix, len(values)) if matrix else np.eye(len(values))
    if np.allclose(np.diag(covariance), 1):
        errors = _errors(table, "error", "stat")
        covariance = covariance * np.outer(errors, errors)
    if systematic:
        covariance = covariance + np.diag(_errors(table, "syst") ** 2)
    names = [f"wave.{part}[{i}]" for part in ("magnitude", "phase") for i in range(len(s))]
    result = _one_wave("wave", s, amplitude, dict(zip(names, values, strict=True)), covariance)
    return result.assign_attrs(errors="correlated" if matrix else "uncorrelated")
