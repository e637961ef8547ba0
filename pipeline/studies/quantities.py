"""The numbers of a stored fit that the bootstrap and the variants compare."""

from collections.abc import Collection, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.datasets.roles import angles_of, roles_of
from argand.stage1_massindep.dalitz.coherence import ANGLES as COHERENCE_ANGLES
from argand.stage2_resfit.spectra import ratio_label


class Quantity(NamedTuple):
    """A number that a study compares. Two of one name are the same only if their `scope` is.

    The scope of a knot is its place, and that of a sum over bins their range of masses.
    """

    value: float
    error: float
    role: str
    angle: bool = False
    scope: tuple[float, ...] = ()


def _fitted(result: xr.Dataset) -> dict[str, Quantity]:
    columns = result["value"].values, result["error"].values, roles_of(result), angles_of(result)
    found = {
        str(name): Quantity(float(value), float(error), str(role), bool(angle))
        for name, value, error, role, angle in zip(
            result["parameter"].values, *columns, strict=True
        )
    }
    if "knot_s" in result.coords:
        # Each wave lists one part of all its knots, and then the other part.
        owners, s = result["knot_wave"].values, result["knot_s"].values
        places = [x for wave in dict.fromkeys(owners) for x in np.tile(s[owners == wave], 2)]
        knots = [name for name, quantity in found.items() if quantity.role == "knot"]
        for name, place in zip(knots, places, strict=True):
            found[name] = found[name]._replace(scope=(float(place),))
    return found


def _derived(result: xr.Dataset, variable: str, role: str) -> dict[str, Quantity]:
    """A variable of one dimension with its error, by the labels along that."""
    labels = result[result[variable].dims[0]].values
    rows = zip(labels, result[variable].values, result[f"{variable}_error"].values, strict=True)
    return {str(label): Quantity(float(x), float(error), role) for label, x, error in rows}


def _of_dalitz_fit(waves: xr.Dataset, taken: Collection[str]) -> dict[str, Quantity]:
    found = {
        f"stage1.{name}" if name in taken else name: quantity
        for name, quantity in _fitted(waves).items()
    }
    for name, quantity in _derived(waves, "fit_fraction", "fit_fraction").items():
        found[f"{name}.fit_fraction"] = quantity
    if "coherence" in waves:
        for name, quantity in _derived(waves, "coherence", "coherence").items():
            found[f"coherence.{name}"] = quantity._replace(angle=name in COHERENCE_ANGLES)
    return found


def _spectra(fit: xr.Dataset) -> dict[str, Quantity]:
    """The slopes and the branching ratios."""
    terms, waves = fit["term"].values, fit["term_wave"].values
    ranges = list(
        zip(fit["term_low"].values.tolist(), fit["term_high"].values.tolist(), strict=True)
    )
    found = {}
    for (term, slope), masses in zip(_derived(fit, "slope", "slope").items(), ranges, strict=True):
        found[f"{term}.slope"] = slope._replace(scope=masses)
    scopes = {
        ratio_label(terms[a], waves[b]): ranges[a] + ranges[b]
        for a, b in product(range(len(terms)), repeat=2)
    }
    for name, ratio in _derived(fit, "branching_ratio", "ratio").items():
        found[name] = ratio._replace(scope=scopes[name])
    return found


def quantities(
    waves: xr.Dataset | None,
    fit: xr.Dataset | None,
    *,
    shapes_only: bool = False,
    nominal_fit: xr.Dataset | None = None,
) -> dict[str, Quantity]:
    """By name: a Dalitz fit's parameters and fractions, then those of stage 2.

    A name that stage 2 has too, here or in the `nominal_fit`, gets the prefix "stage1.".
    `shapes_only` leaves out the couplings of stage 2, and adds its slopes and branching ratios.
    """
    found: dict[str, Quantity] = {}
    if waves is not None and "value" in waves:
        naming = fit if nominal_fit is None else nominal_fit
        found |= _of_dalitz_fit(waves, [] if naming is None else list(naming["parameter"].values))
    if fit is not None:
        later = _fitted(fit)
        if shapes_only:
            later = {name: x for name, x in later.items() if x.role != "wave_coupling"}
        if shapes_only and "term" in fit.coords:
            later |= _spectra(fit)
        found |= {name: x for name, x in later.items() if name not in found}
    return found


def quantity_table(found: Mapping[str, Quantity]) -> xr.Dataset:
    """Their values, errors and roles along `parameter`."""
    columns = {"value": float, "error": float, "role": str, "angle": bool}
    return xr.Dataset(
        {
            key: ("parameter", np.array([getattr(x, key) for x in found.values()], kind))
            for key, kind in columns.items()
        },
        {"parameter": np.array(list(found), str)},
    )
