"""The tables of stage 1, in cells or as one Dalitz fit: those to show, and those to export."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import xarray as xr

from argand.arrays import Ints
from argand.datasets.acceptance import is_corrected
from argand.datasets.binned_wave import binned_wave
from argand.datasets.covariance_tables import amplitude_table, knot_table, moment_table
from argand.datasets.result_table import Labels, Numbers, Table, text_table
from argand.datasets.spin_density import FLAT_DIRECTION, OK, PENDING, VETOED
from argand.datasets.statuses import is_any_tprime
from argand.fitting.verdict import RIVAL
from argand.reporting.fits import (
    Truth,
    exported_fractions,
    exported_parameters,
    fit_table,
    prediction_tables,
)
from argand.reporting.variables import PER_CENT, exported, exported_moments
from argand.stage1_massindep.observables import freed_owners
from argand.stage1_massindep.summaries import (
    contested_cells,
    intensities_in_cells,
    list_waves,
    minimum_heights,
    rank_notes,
)

_SYMBOLS = {OK: "#", PENDING: ".", VETOED: "v"}  # of a cell's status; any other is an x
_SHOWN_MINIMA = 5


def cell_notes(waves: xr.Dataset, *, mark: str) -> list[str]:
    """What the cells' own variables tell. `mark` is how a map shows a flat direction."""
    status = waves["status"].values
    solutions = waves["solutions"].values
    notes = []
    unconfirmed = (waves["starts_at_best"].values == 1) & (status == OK)
    if unconfirmed.any():
        remedy = "Raise stage1.starts."
        if waves.attrs.get("settings", {}).get("stage1", {}).get("starts") == "auto":
            remedy = "Fewer waves give fewer minima."
        notes.append(
            f"In {unconfirmed.sum()} cells only one start found the best minimum. {remedy}"
        )
    notes += rank_notes(waves)
    contested = contested_cells(waves)
    if contested:
        notes.append(
            f"In {contested} cells another minimum lies less than {RIVAL} above the best in "
            "−2 ln L. The errors do not cover it: see argand.plot.local_minima."
        )
    cushioned = (waves["intensity_floor"].values > 0).sum()
    if cushioned:
        notes.append(
            f"{cushioned} cells keep the cushion against negative weights; see intensity_floor."
        )
    flat = (status == FLAT_DIRECTION).sum()
    if flat and "moment" in waves.dims:
        notes.append(
            f"Warning: {flat} cells have a flat direction{mark}. The data fix their moments, but "
            "not their amplitudes. If there are many, lower the rank or drop waves."
        )
    if "mode_eigenvalue" in waves:
        most = int(np.isfinite(waves["mode_eigenvalue"].values).sum(axis=-1).max())
        if most:
            notes.append(
                f"A cell has up to {most} zero modes. They are fixed against the known isobars, "
                "so the steps are only as right as those shapes."
            )
    ambiguous = (solutions > 1).sum()
    if ambiguous:
        meaning = "Their rho is any one of them."
        if "moment" in waves.dims:
            meaning = "Their moments are unique, but rho is any one of them: see select_branch."
        notes.append(
            f"{ambiguous} cells have up to {solutions.max()} solutions of equal likelihood. "
            f"{meaning}"
        )
    return notes


def _cell_map(waves: xr.Dataset) -> Table:
    """A symbol for the status of each cell, and how many cells have each status."""
    status = waves["status"].values
    mass = waves["mass"].values
    rows = []
    for tprime, of_bins in zip(waves["tprime"].values, status, strict=True):
        symbols = "".join(_SYMBOLS.get(own, "x") for own in of_bins)
        rows.append(["any" if is_any_tprime(tprime) else f"{tprime:.4g}", symbols])
    counts = Counter(status.ravel().tolist()).most_common()
    title = f"Stage 1: {status.size} cells: " + ", ".join(f"{n} {name}" for name, n in counts)
    header = ["t'", f"m = {mass[0]:.4g} to {mass[-1]:.4g} GeV  (# ok, . pending, x failed)"]
    stored = [f"Warning: {line}" for line in waves.attrs.get("warnings", [])]
    return text_table(title, header, rows, [*stored, *cell_notes(waves, mark=" (x)")])


def _minima_table(fit: xr.Dataset) -> Table:
    """The lowest minima of a Dalitz fit side by side, each with its fit fractions."""
    lowest = fit.isel(minimum=slice(_SHOWN_MINIMA))
    rows = [
        ["Δ(−2 ln L)", *(f"{height:.1f}" for height in minimum_heights(lowest))],
        ["starts", *lowest["minimum_starts"].values],
    ]
    by_component = lowest["minimum_fit_fraction"].values.T
    for name, fractions in zip(lowest["component"].values, by_component, strict=True):
        rows.append([f"{name} [%]", *(f"{PER_CENT * fraction:.1f}" for fraction in fractions)])
    header = ["", *(str(i + 1) for i in range(lowest.sizes["minimum"]))]
    return text_table("The lowest minima", header, rows)


def shown(result: xr.Dataset, truth: Truth) -> list[Table]:
    """The tables that the commands and the report show."""
    if "tprime" in result.coords:
        return [_cell_map(result)]
    tables = [fit_table(result, truth, "stage1"), *prediction_tables(result)]
    if result.sizes["minimum"] > 1:
        tables.append(_minima_table(result))
    if result.sizes["detector_parameter"]:
        names = Labels("parameter", result["detector_parameter"].values)
        fitted = Numbers(
            "fitted", result["detector_value"].values, result["detector_error"].values, "error"
        )
        tables.append(Table("Fitted to their own samples", [names, fitted]))
    return tables


def _cell_columns(waves: xr.Dataset, tprime: Ints, mass: Ints) -> Iterator[Labels]:
    """The edges of the cells that lie in these bins."""
    for axis, bins in (("tprime", tprime), ("mass", mass)):
        for edge in (f"{axis}_low", f"{axis}_high"):
            yield Labels(edge, waves[edge].values[bins])


def _events(waves: xr.Dataset) -> str:
    """The unit of the intensities."""
    return "acceptance-corrected events" if is_corrected(waves) else "events"


def _exported_freed_waves(waves: xr.Dataset) -> Table:
    """The yield of each freed wave in each good cell that has it."""
    names = np.array(list(dict.fromkeys(freed_owners(waves).values())))
    has_wave = waves["active"].values @ (waves["freed_wave"].values[:, None] == names)
    t, m, wave = np.nonzero(has_wave & (waves["status"].values == OK)[..., None])
    value, error = intensities_in_cells(waves, names.tolist())[wave, :, t, m].T
    columns: list[Labels | Numbers] = [
        *_cell_columns(waves, t, m),
        Labels("wave", names[wave]),
        Numbers("intensity", value, error),
    ]
    title = f"Coherent sums of each freed wave's steps, less their noise, in {_events(waves)}."
    return Table(title, columns, name="freed_waves")


def _exported_waves(waves: xr.Dataset) -> Table:
    """The intensity and phase of each wave in each good cell."""
    entries = list_waves(waves)
    names = waves["wave"].values
    columns: list[Labels | Numbers] = [
        *_cell_columns(waves, entries.tprime, entries.mass),
        Labels("wave", names[entries.wave]),
        Labels("reference", names[entries.reference]),
        Numbers("intensity", entries.intensity, entries.intensity_error),
        Numbers("phase", entries.phase, entries.phase_error),
    ]
    title = f"Intensities in {_events(waves)}. Other units: GeV and degrees."
    solutions = waves["solutions"].values
    if solutions.max() > 1:
        columns.append(Numbers("solutions", solutions[entries.tprime, entries.mass]))
        title += " Where a cell has several equal solutions, this is any one of them."
    return Table(title, columns, name="waves")


def _exported_knots(fit: xr.Dataset) -> Iterator[Table]:
    """A table for each binned wave of a Dalitz fit."""
    for i, name in enumerate(dict.fromkeys(fit["knot_wave"].values)):
        wave = binned_wave(fit, name)
        title = f"The binned wave {name}, in GeV^2 and degrees. Its knots are strongly correlated."
        magnitudes = Numbers("magnitude", *wave.magnitudes())
        phases = Numbers("phase", *wave.phases())
        yield Table(title, [Labels("s", wave.s), magnitudes, phases], name=f"wave_{i + 1}")
        if fit["status"] == OK:
            yield knot_table(fit, name, i + 1)


def _exported_interference(fit: xr.Dataset) -> Table:
    """The table of interference fractions, with a row for each two components of one mode."""
    names = fit["component"].values
    modes = fit["mode"].values
    same_mode = modes[:, None] == modes
    first, second = np.nonzero(np.triu(same_mode, k=1))
    values = fit["interference_fraction"].values[first, second]
    errors = fit["interference_fraction_error"].values[first, second]
    columns: list[Labels | Numbers] = [
        Labels("component", names[first]),
        Labels("component_b", names[second]),
        Numbers("interference_fraction", values, errors),
    ]
    title = "As parts of 1, once for each pair of components."
    return Table(title, columns, name="interference_fractions")


def to_export(result: xr.Dataset) -> Iterator[Table]:
    """The tables that ``argand export`` writes."""
    if "rho" in result:
        yield _exported_waves(result)
        if freed_owners(result):
            yield _exported_freed_waves(result)
        yield amplitude_table(result)
        if "moment_value" in result:
            yield exported_moments("moments", result)
        if "free_moment_information" in result:
            yield moment_table(result)
        return
    yield from exported_parameters(result, "stage1")
    yield from _exported_knots(result)
    yield from exported_fractions(result)
    yield _exported_interference(result)
    if "coherence" in result:
        yield exported("coherence", "Phases in degrees.", result, "coherence")
