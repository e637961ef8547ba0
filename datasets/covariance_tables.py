"""The tables of an export that hold all that stage 2 fits: how they are written, and read back.

Each row is one real number, followed by its row of the matrix of its cell or its binned wave. Only
the lower triangle of that matrix is filled.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats, Ints
from argand.datasets.acceptance import uncorrected_attributes
from argand.datasets.binned_wave import binned_wave
from argand.datasets.measured_waves import with_moments
from argand.datasets.result_table import Labels, Numbers, Table
from argand.datasets.spin_density import FLAT_DIRECTION, OK, coordinates
from argand.datasets.store import CELL
from argand.datasets.tables import TextTable, find_columns, read_table
from argand.datasets.wave_table import knot_result
from argand.errors import DataError

AMPLITUDES = "amplitude_covariance"
MOMENTS = "moment_information"
KNOTS = "knot_covariance"
_EDGES = "tprime_low", "tprime_high", "mass_low", "mass_high"
_ABOUT = "Each row ends in its row of the lower triangle. stage2.input reads this back."


def _matrix_columns(word: str, matrices: Floats) -> list[Numbers]:
    """The columns of the lower triangles of matrices (…, n, n), one matrix below the other."""
    size = matrices.shape[-1]
    rows = np.where(np.tri(size, dtype=bool), matrices, np.nan).reshape(-1, size)
    return [Numbers(f"{word}_{i + 1}", rows[:, i]) for i in range(size)]


def _cell_labels(waves: xr.Dataset, rows: int, variables: Sequence[str]) -> list[Labels]:
    """These variables of each cell, repeated for the cell's so many rows."""
    cells = waves["status"]
    return [
        Labels(name, np.repeat(waves[name].broadcast_like(cells).values.ravel(), rows))
        for name in variables
    ]


def amplitude_table(waves: xr.Dataset) -> Table:
    """Re T and Im T of each wave, rank and cell of a stage 1, with their covariance."""
    owners = waves["parameter_wave"].values.tolist()
    names = waves["wave"].values.tolist()
    wave = np.array([names.index(owner) for owner in owners])
    ranks, is_imaginary = np.divmod([i - owners.index(owner) for i, owner in enumerate(owners)], 2)
    amplitudes = waves["amplitude"].values[..., wave, ranks]
    values = np.where(is_imaginary, amplitudes.imag, amplitudes.real)
    cells = waves["status"].size
    columns: list[Labels | Numbers] = [
        *_cell_labels(waves, len(owners), [*_EDGES, "status", "solutions"]),
        Labels("wave", np.tile(owners, cells)),
        Labels("active", waves["active"].values[..., wave].ravel().astype(float)),
        Labels("rank", np.tile(ranks, cells)),
        Labels("part", np.tile(np.where(is_imaginary, "im", "re"), cells)),
        Numbers("value", values.ravel()),
        *_matrix_columns("covariance", waves["covariance"].values),
    ]
    return Table(f"Amplitudes and covariance. {_ABOUT}", columns, name=AMPLITUDES, csv_only=True)


def moment_table(waves: xr.Dataset) -> Table:
    """The moments that stage 2 fits in each cell of a stage 1, with their inverse covariance."""
    names = waves["moment"].values
    columns: list[Labels | Numbers] = [
        *_cell_labels(waves, len(names), _EDGES),
        Labels("moment", np.tile(names, waves["status"].size)),
        Numbers("value", waves["free_moment"].values.ravel()),
        *_matrix_columns("information", waves["free_moment_information"].values),
    ]
    return Table(f"Moments and inverse covariance. {_ABOUT}", columns, name=MOMENTS, csv_only=True)


def knot_table(fit: xr.Dataset, name: str, number: int) -> Table:
    """Re and Im at each knot of the binned wave `name` of a Dalitz fit, with their covariance."""
    wave = binned_wave(fit, name).converted(polar=False)
    component = fit.attrs["config"]["components"][name]
    rows = 2 * len(wave.s)
    first, second = component["pair"]
    constants = {"wave": name, "first": first, "second": second, "spin": component["spin"]}
    columns: list[Labels | Numbers] = [
        *(Labels(header, [value] * rows) for header, value in constants.items()),
        Labels("s", np.repeat(wave.s, 2)),
        Labels("part", np.tile(["re", "im"], len(wave.s))),
        Numbers("value", np.ascontiguousarray(wave.amplitude, complex).view(float)),
        *_matrix_columns("covariance", wave.covariance),
    ]
    title = f"The binned wave {name} and its covariance. {_ABOUT}"
    return Table(title, columns, name=f"{KNOTS}_{number}", csv_only=True)


def exported_files(path: Path, name: str) -> list[Path]:
    """The tables of this name in an export or its folder of CSV files, or the one at `path`."""
    if path.is_file():
        return [path] if find_columns(path, [["part", "value", "covariance_1"]]) else []
    return sorted([*path.glob(f"{name}*.csv"), *path.glob(f"csv/{name}*.csv")])


def _matrices(table: TextTable, word: str) -> Floats:
    """The symmetric matrices (block, n, n) in the columns of this word, with NaN where empty."""
    size = sum(name.startswith(f"{word}_") for name in table.columns)
    names = [f"{word}_{i + 1}" for i in range(size)]
    if len(table.lines) % size or not set(names) <= set(table.columns):
        raise DataError(f"{table.path}: rows or columns are missing. Export it again.")
    rows = np.column_stack([table.optional_numbers(name) for name in names])
    lower = rows.reshape(-1, size, size)
    return np.where(np.tri(size, dtype=bool), lower, lower.mT)


def _require_order(table: TextTable, found: Sequence[object], expected: Sequence[object]) -> None:
    """Refuse a table whose rows are not those of a whole export, in their order."""
    if list(found) != list(expected):
        raise DataError(
            f"{table.path}: its rows were sorted, changed or removed, so they no longer match the "
            "columns of its matrix. Export it again."
        )


def _require_finite(table: TextTable, is_finite: Ints, needed: Ints) -> None:
    """Refuse the first row that is `needed` and has an empty field."""
    lacking = np.flatnonzero(needed.ravel() & ~is_finite.ravel())
    if len(lacking):
        raise table.error(int(lacking[0]), "a number is missing. Export the table again.")


def _grid(table: TextTable, rows: int) -> tuple[Floats, Floats]:
    """The t′ and mass bins as (low, high), of a table with so many rows for each cell."""
    edges = np.column_stack([table.numbers(name) for name in _EDGES])
    tprime = np.unique(edges[:, :2], axis=0)
    mass = np.unique(edges[:, 2:], axis=0)
    expected = [[*t, *m] for t in tprime for m in mass for _ in range(rows)]
    _require_order(table, edges.tolist(), expected)
    return tprime, mass


def caveat_attributes(table: TextTable) -> dict[str, object]:
    """The attributes that hand the note of an exported table on to a fit of it."""
    notes = set(table.names("note")[0].split("; ")) - {""}
    uncorrected = {"not acceptance-corrected"}
    attributes = uncorrected_attributes() if notes & uncorrected else {}
    others = [f'The input has the note "{note}".' for note in sorted(notes - uncorrected)]
    return attributes | {"event_warnings": others}


def read_amplitudes(path: Path, sector: Callable[[str], str]) -> xr.Dataset:
    """The stage-1 result that `amplitude_table` wrote, as far as stage 2 needs it."""
    required = [*_EDGES, "status", "solutions", "wave", "active", "rank", "part", "value"]
    table = read_table(path, [*required, "covariance_1"])
    covariance = _matrices(table, "covariance")
    size = covariance.shape[-1]
    tprime, mass = _grid(table, size)
    shape = len(tprime), len(mass), size
    owners = table.names("wave")[:size]
    sectors = {wave: sector(wave) for wave in owners}
    ranks = {sectors[wave]: max(owners.count(wave) // 2, 1) for wave in sectors}
    coords = coordinates(tprime, mass, sectors, ranks)
    labels = zip(table.names("part"), table.names("wave"), table.numbers("rank"), strict=True)
    found = [f"{part} T[{wave}, {rank:.0f}]" for part, wave, rank in labels]
    _require_order(table, found, coords["parameter"] * len(covariance))

    values = table.optional_numbers("value").reshape(shape)
    active = table.numbers("active").reshape(shape) != 0
    status = np.reshape(table.names("status"), shape)[..., 0]
    covariance = covariance.reshape(*shape, size)
    is_finite = np.isfinite(values) & (np.isfinite(covariance) | ~active[..., None, :]).all(axis=-1)
    _require_finite(table, is_finite, active & (status == OK)[..., None])
    amplitude = np.zeros((*shape[:2], len(sectors), max(ranks.values())), complex)
    firsts = [owners.index(wave) for wave in sectors]
    for i, (wave, first) in enumerate(zip(sectors, firsts, strict=True)):
        own = values[..., first : first + owners.count(wave)]
        amplitude[..., i, : own.shape[-1] // 2] = own[..., ::2] + 1j * own[..., 1::2]
    variables = {
        "amplitude": ((*CELL, "wave", "rank"), amplitude),
        "covariance": ((*CELL, "parameter", "parameter_b"), covariance),
        "active": ((*CELL, "wave"), active[..., firsts]),
        "status": (CELL, np.where(np.isin(status, [OK, FLAT_DIRECTION]), status, "failed")),
        "solutions": (CELL, table.numbers("solutions").reshape(shape)[..., 0].astype(int)),
    }
    return xr.Dataset(variables, coords, {"errors": "fit"} | caveat_attributes(table))


def read_moments(path: Path, waves: xr.Dataset, matrices: Mapping[str, Complexes]) -> xr.Dataset:
    """The `waves`, with the moments that `moment_table` wrote, whose `matrices` are these."""
    table = read_table(path, [*_EDGES, "moment", "value", "information_1"])
    information = _matrices(table, "information")
    tprime, mass = _grid(table, information.shape[-1])
    _require_order(table, table.names("moment"), list(matrices) * waves["status"].size)
    _require_order(table, tprime[:, 0].tolist(), waves["tprime_low"].values.tolist())
    _require_order(table, mass[:, 0].tolist(), waves["mass_low"].values.tolist())
    values = table.optional_numbers("value").reshape(len(tprime), len(mass), -1)
    information = information.reshape(*values.shape, -1)
    is_finite = np.isfinite(values) & np.isfinite(information).all(axis=-1)
    good = (waves["status"].values == OK)[..., None]
    _require_finite(table, is_finite, np.broadcast_to(good, values.shape))
    matrix = np.array(list(matrices.values()))
    return with_moments(waves, list(matrices), values, information, matrix)


def read_knots(path: Path) -> xr.Dataset:
    """The binned wave that `knot_table` wrote, with the pair and spin that it was fitted with."""
    required = ["wave", "first", "second", "spin", "s", "part", "value", "covariance_1"]
    table = read_table(path, required)
    covariance = _matrices(table, "covariance")[0]
    s = table.numbers("s")
    knots = np.unique(s)
    _require_order(table, s.tolist(), np.repeat(knots, 2).tolist())
    _require_order(table, table.names("part"), ["re", "im"] * (len(covariance) // 2))
    _require_finite(table, np.isfinite(covariance).all(axis=-1), np.ones(len(s), bool))
    name = table.names("wave")[0]
    first, second, spin = (int(table.numbers(key)[0]) for key in ("first", "second", "spin"))
    result = knot_result(name, knots, table.numbers("value").view(complex), covariance)
    config = {"components": {name: {"pair": [first, second], "spin": spin}}}
    return result.assign_attrs(caveat_attributes(table) | {"errors": "fit", "config": config})
