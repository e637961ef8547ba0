"""The stored results as tables of numbers, for export."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from argand.datasets.acceptance import NOT_CORRECTED, is_corrected
from argand.datasets.binned_wave import binned_wave
from argand.datasets.exports import NumberTable
from argand.datasets.revisions import outdated_warning
from argand.datasets.roles import is_headline
from argand.datasets.spin_density import OK
from argand.reporting.summary import TOTALS


def _table(name: str, description: str, data: xr.Dataset, *variables: str) -> NumberTable:
    """A row for each element of variables that share their dimensions."""
    dims = data[variables[0]].dims
    grids = np.meshgrid(*(data[dim].values for dim in dims), indexing="ij")
    errors = {x: "error" if x == "value" else f"{x}_error" for x in variables}
    return NumberTable(
        name,
        description,
        {str(dim): grid.ravel().tolist() for dim, grid in zip(dims, grids, strict=True)},
        {
            x: (
                data[x].values.ravel().tolist(),
                data[e].values.ravel().tolist() if e in data else None,
            )
            for x, e in errors.items()
        },
    )


def _parameters(group: str, fit: xr.Dataset) -> Iterator[NumberTable]:
    remarks = [*fit.attrs["warnings"], *fit.attrs.get("conventions", [])]
    about = f"Status: {fit['status'].item()}. " + " ".join(remarks)
    yield _table(
        f"{group}_parameters",
        f"Parameters in GeV and degrees, with statistical errors. {about}",
        fit,
        "value",
    )
    listed = fit["free"].values & (is_headline(fit) | (group == "stage1"))
    names = list(fit["parameter"].values[listed])
    if names:
        part = fit[["covariance"]].sel(parameter=names, parameter_b=names)
        yield _table(f"{group}_covariance", f"Statistical covariance. {about}", part, "covariance")


def _cells(waves: xr.Dataset) -> NumberTable:
    """Intensities, and phases against the strongest wave of each sector, of the good cells."""
    rho, names, sector = waves["rho"].values, waves["wave"].values, waves["sector"].values
    good = waves["active"].values & (waves["status"].values == OK)[..., None]
    totals = np.where(good, np.einsum("tmaa->tma", rho).real, 0).sum(axis=(0, 1))
    references = np.array([np.argmax(np.where(sector == label, totals, -1)) for label in sector])
    t, m, w = np.nonzero(good)
    labels: dict[str, Any] = {
        f"{x}_{side}": waves[f"{x}_{side}"].values[i]
        for x, i in (("tprime", t), ("mass", m))
        for side in ("low", "high")
    }
    pair = t, m, w, references[w]
    phase_error = np.where(w == references[w], 0, waves["phase_error"].values[pair])
    columns: dict[str, Any] = {
        "intensity": (rho[t, m, w, w].real, waves["intensity_error"].values[t, m, w]),
        "phase": (
            np.where(np.isfinite(phase_error), np.angle(rho[pair], deg=True), np.nan),
            phase_error,
        ),
    }
    events = "acceptance-corrected events" if is_corrected(waves) else "events"
    about = f"Intensities in {events}. Other units: GeV and degrees."
    if (solutions := waves["solutions"].values).max() > 1:
        columns["solutions"] = solutions[t, m], None
        about += " Where a cell has several equal solutions, this is any one of them."
    return NumberTable(
        "waves",
        about,
        labels | {"wave": names[w].tolist(), "reference": names[references[w]].tolist()},
        columns,
    )


def _moments(name: str, result: xr.Dataset) -> NumberTable:
    good = result["status"] == OK
    part = xr.Dataset({key: result[f"moment_{key}"].where(good) for key in ("value", "error")})
    events = "corrected events" if is_corrected(result) else "events"
    return _table(name, f"In {events} for each bin. Masses in GeV.", part, "value")


def _knots(result: xr.Dataset) -> Iterator[NumberTable]:
    for i, name in enumerate(dict.fromkeys(result["knot_wave"].values)):
        wave = binned_wave(result, name)
        errors, degrees = wave.errors(polar=True), np.degrees(np.unwrap(np.angle(wave.amplitude)))
        columns: dict[str, Any] = {
            "magnitude": (np.abs(wave.amplitude), errors[:, 0]),
            "phase": (degrees, np.degrees(errors[:, 1])),
        }
        about = f"The binned wave {name}, in GeV^2 and degrees. Its knots are strongly correlated."
        yield NumberTable(f"wave_{i + 1}", about, {"s": wave.s.tolist()}, columns)


def _interference(result: xr.Dataset) -> NumberTable:
    """A row for each two components of one mode."""
    names, modes = result["component"].values, result["mode"].values
    pairs = np.nonzero(np.triu(modes[:, None] == modes, 1))
    values, errors = (result[f"interference_fraction{x}"].values[pairs] for x in ("", "_error"))
    return NumberTable(
        "interference_fractions",
        "As parts of 1, once for each pair of components.",
        {"component": names[pairs[0]].tolist(), "component_b": names[pairs[1]].tolist()},
        {"interference_fraction": (values.tolist(), errors.tolist())},
    )


def result_tables(results: Mapping[str, xr.Dataset]) -> Iterator[NumberTable]:
    """The tables of the groups that belong to the config, each with the caveats of them all."""
    caveats = {}
    faults = [fault for x in results.values() for fault in x.attrs.get("outdated", [])]
    if faults:
        caveats["may be wrong: made before a correction"] = outdated_warning(
            list(dict.fromkeys(faults))
        )
    if not all(is_corrected(result) for result in results.values()):
        caveats["not acceptance-corrected"] = NOT_CORRECTED
    for table in _group_tables(results):
        missing = [sentence for sentence in caveats.values() if sentence not in table.description]
        description = " ".join([table.description, *missing])
        yield replace(table, description=description, caveat="; ".join(caveats))


def _group_tables(results: Mapping[str, xr.Dataset]) -> Iterator[NumberTable]:
    if (waves := results.get("stage1")) is not None:
        if "rho" in waves:
            yield _cells(waves)
            if "moment_value" in waves:
                yield _moments("moments", waves)
        else:
            yield from _parameters("stage1", waves)
            yield from _knots(waves)
            yield _table(
                "fit_fractions",
                "As parts of 1.",
                waves,
                "fit_fraction",
                "fit_fraction_per_combination",
            )
            yield _interference(waves)
            if "coherence" in waves:
                yield _table("coherence", "Phases in degrees.", waves, "coherence")
    if (moments := results.get("moments")) is not None:
        yield _moments("legendre_moments", moments)
        yield _table(
            "corrected_yield",
            " ".join(["In events.", *moments.attrs["warnings"]]),
            moments,
            "corrected_yield",
        )
    if (built := results.get("model_building")) is not None:
        yield _table(
            "model_building", "Gain in -2 ln L, and the step of removal.", built, "gain", "step"
        )
    if (scan := results.get("spin_scan")) is not None:
        yield _table(
            "spin_scan", f"-2 ln L above the best, for {scan['component'].item()}.", scan, "delta"
        )
    if (fit := results.get("stage2")) is not None:
        yield from _parameters("stage2", fit)
        if "branching_fraction" in fit:
            yield _table("branching_fractions", "As parts of 1.", fit, "branching_fraction")
        if "term" in fit.coords:
            yield _table(
                "tprime_spectra",
                "Events in the fit range, and coupling phases in degrees.",
                fit,
                "term_yield",
                "coupling_phase",
            )
            yield _table("tprime_slopes", "b of t'^|M| exp(-b t'), in 1/GeV^2.", fit, "slope")
            yield _table(
                "branching_ratios",
                "Ratios of yields, with no isospin correction.",
                fit,
                "branching_ratio",
            )
    if (shifts := results.get("systematics")) is not None:
        yield _table("systematic_shifts", "Each variant minus the nominal fit.", shifts, "shift")
        yield _table(
            "systematic_totals",
            "Totals over the variants.",
            shifts,
            "value",
            *(x for xs in TOTALS.values() for x in xs),
        )
    if (replicas := results.get("bootstrap")) is not None:
        yield _table(
            "bootstrap",
            "Nominal values, with the spread of the replicas as errors.",
            replicas,
            "value",
        )
        if "intensity_error" in replicas:
            about = "The spread of the replicas' intensities, in events."
            yield _table("bootstrap_intensities", about, replicas, "intensity_error")
