"""Stored results that a later correction affects, as far as the store itself tells.

Each group carries the `revision` of the corrections with which it was made. Those of the first
release carry none.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from argand.datasets.roles import angles_of

REVISION = 1
_MAP_TABLES = "efficiency", "background", "samples", "stage1"
_WEIGHT_SCALE = "the result depended on the scale of the weights"
_FIXED_CONSTRAINTS = "resampling left out the errors of constraints"
_NEARLY_ONE = 0.05  # Σw²/Σw this close to 1 moved neither χ² nor a constraint by much
_LEAST_MEAN_WEIGHT = 0.05  # below which the search of a cell stopped early
_BUILT_IN = "diffractive", "two_pseudoscalars", "dalitz"  # reactions of the first release
_NEARLY_NORMALISED = 0.1  # by which the mean |Ψ|² of a wave may differ from 1
_WELL_INTEGRATED = 2.0  # GeV, up to which every I_aa(m) of three pions was within 1 %
_FORMER_DEFAULT_STARTS = 8  # of a Dalitz fit


def is_current(result: xr.Dataset) -> bool:
    """Whether a stored result was made with all corrections."""
    return bool(result.attrs.get("revision", 0) >= REVISION)


def _leaves(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each key of a nested table with its value. Of a dotted key, the last part counts."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _leaves(value)
        else:
            yield key.rpartition(".")[2], value


def _has_key(table: Mapping[str, Any], wanted: str) -> bool:
    """Whether a nested table has a value under this key, at any depth."""
    return any(key == wanted for key, _ in _leaves(table))


def _has_rough_maps(tables: Mapping[str, Any]) -> bool:
    """Whether these config tables have a map with steps or narrow peaks, or an edge cut."""
    return any(
        (key == "shape" and value in ("histogram", "kernel")) or (key == "edge_cut" and value != 1)
        for key, value in _leaves(tables)
    )


def _has_constraints(config: Mapping[str, Any], *tables: str) -> bool:
    """Whether any of these tables of the config constrains a parameter."""
    return any(_has_key(config.get(name, {}), "constraint") for name in tables)


def _integration_faults(result: xr.Dataset, config: Mapping[str, Any]) -> Iterator[str]:
    """The faults in the integrals over a Dalitz plot."""
    tables = {name: config.get(name, {}) for name in _MAP_TABLES}
    if config.get("stage2", {}).get("input"):
        tables = {}
    if "variant" in result.dims:
        tables["variants"] = config["variants"]
    if _has_rough_maps(tables):
        yield "histograms, kernel estimates and the edge cut were not integrated exactly"


def _plot_faults(result: xr.Dataset) -> Iterator[str]:
    """The faults of a fit to a whole Dalitz plot."""
    if any("a spike" in flags for flags in result["start_flags"].values):
        yield "negative weights had no cushion"
    weight_scale = float((result["projection_error"] ** 2).sum() / result["projection_data"].sum())
    if abs(weight_scale - 1) > _NEARLY_ONE:
        yield _WEIGHT_SCALE
    is_default = result.sizes["start"] == _FORMER_DEFAULT_STARTS
    if result.sizes["knot"] and is_default and result["starts_at_best"] == 1:
        yield "the search often missed the best minimum of a binned wave"


def _cell_faults(result: xr.Dataset) -> Iterator[str]:
    """The faults of a stage 1 in cells, as its fullest good cell shows them."""
    events = np.where(result["status"].values == "ok", result["data_events"].values, 0)
    if not events.any():
        return
    t, m = np.unravel_index(events.argmax(), events.shape)
    cell = result[["rho", "accepted_integral"]].isel(tprime=t, mass=m)
    expected = (cell["rho"].values * cell["accepted_integral"].values).sum().real
    if expected < _LEAST_MEAN_WEIGHT * events[t, m]:
        yield _WEIGHT_SCALE


def _moment_faults(result: xr.Dataset) -> Iterator[str]:
    """The fault of an ambiguous stage 1 whose moments are those of Ψ that are not normalised."""
    used = result["active"].values & (result["status"].values == "ok")[..., None]
    is_off = np.abs(result["normalisation"].values[used] - 1) > _NEARLY_NORMALISED
    if is_off.any() and (result["solutions"] > 1).any():
        yield "moments ignored the size of the decay amplitudes"


def _pole_faults(result: xr.Dataset, config: Mapping[str, Any]) -> Iterator[str]:
    """The fault of a fit in which a free pole has ended in the upper half-plane."""
    tables = config.get("stage2", {}).get("resonances", {})
    if "start_nll" in result:
        tables = config["components"]
    values = dict(zip(result["parameter"].values, result["value"].values, strict=True))
    for name, table in tables.items():
        is_free = not table.get("imag", {}).get("fixed", True)
        if table["shape"] == "pole" and is_free and values.get(f"{name}.imag", 0) > 0:
            yield "a pole could end with a positive imaginary part"


def _phase_space_faults(result: xr.Dataset) -> Iterator[str]:
    """The fault of a three-pion stage 2 whose phase-space integrals missed a narrow isobar."""
    fitted = (
        result["fitted"].isel(mass=result["mass"].values > _WELL_INTEGRATED).any(["tprime", "mass"])
    )
    if any(" f0(1500) " in wave for wave in result["wave"].values[fitted.values]):
        yield f"the phase space of f0(1500)π was off by up to 7 % above {_WELL_INTEGRATED} GeV"


def _study_faults(result: xr.Dataset, config: Mapping[str, Any]) -> Iterator[str]:
    """The faults of a bootstrap or of a table of systematic shifts."""
    if "shift" in result:
        moved = result["shift"].values
        if _has_key(config["variants"], "knots"):
            yield "knots were compared by their number, even where a variant moves them"
    else:
        moved = result["replica_value"].values - result["value"].values
        if config["reaction"]["type"] not in _BUILT_IN:
            yield "the bootstrap told events apart by their first variable alone"
        if _has_constraints(config, "components", "modes", "samples", "background", "stage2"):
            yield _FIXED_CONSTRAINTS
    if (np.abs(moved[:, angles_of(result)]) > 180).any():
        yield "some phases were compared across a whole turn"


def known_faults(result: xr.Dataset) -> list[str]:
    """What was wrong with the fit behind a stored result; empty if nothing was."""
    config = result.attrs.get("config", {})
    if is_current(result) or not config:
        return []
    faults: list[str] = []
    if config["reaction"]["type"] == "dalitz":
        faults += _integration_faults(result, config)
    if "projection_data" in result:
        faults += _plot_faults(result)
    if "accepted_integral" in result:
        faults += _cell_faults(result)
    is_users_own = config["reaction"]["type"] not in _BUILT_IN
    if is_users_own and "free_moment" in result and "normalisation" in result:
        faults += _moment_faults(result)
    if "start_flags" in result:
        faults += _pole_faults(result, config)
    if config["reaction"]["type"] == "diffractive" and "fitted" in result:
        faults += _phase_space_faults(result)
    if result.attrs.get("error_method") == "resampling" and _has_constraints(config, "stage2"):
        faults.append(_FIXED_CONSTRAINTS)
    if "shift" in result or "replica_value" in result:
        faults += _study_faults(result, config)
    return list(dict.fromkeys(faults))


def outdated_warning(faults: Sequence[str]) -> str:
    """The sentences that every output of an affected result shows."""
    return (
        f"This result may be wrong. It comes from an earlier argand, in which {'; '.join(faults)}. "
        'Refit it: "argand run --overwrite".'
    )


def with_faults(result: xr.Dataset, faults: Sequence[str]) -> xr.Dataset:
    """The result with these faults in its attribute `outdated`, and their warning first."""
    known = result.attrs.get("outdated", [])
    if set(faults) <= set(known):
        return result
    warnings = [x for x in result.attrs.get("warnings", []) if x != outdated_warning(known)]
    faults = list(dict.fromkeys([*known, *faults]))
    return result.assign_attrs(outdated=faults, warnings=[outdated_warning(faults), *warnings])
