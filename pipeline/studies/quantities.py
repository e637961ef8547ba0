"""The numbers of a stored fit that the bootstrap and the variants compare."""

from collections.abc import Collection, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.datasets.roles import angles_of, roles_of
from argand.stage1_massindep.dalitz.coherence import ANGLES as COHERENCE_ANGLES
from argand.stage1_massindep.summaries import blinded_asymmetries, named_asymmetries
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
    blinded: bool = False


def _fitted(result: xr.Dataset) -> dict[str, Quantity]:
    """The parameters of a stored fit, by name."""
    names = result["parameter"].values
    values = result["value"].values
    errors = result["error"].values
    roles = roles_of(result)
    angles = angles_of(result)
    found = {}
    for name, value, error, role, angle in zip(names, values, errors, roles, angles, strict=True):
        found[str(name)] = Quantity(float(value), float(error), str(role), bool(angle))
    if "blinded" in result:
        for name in names[result["blinded"].values].tolist():
            found[name] = found[name]._replace(blinded=True)
    if "knot_s" in result.coords:
        knots = [name for name, quantity in found.items() if quantity.role == "knot"]
        for name, s in zip(knots, _knot_positions(result), strict=True):
            found[name] = found[name]._replace(scope=(s,))
    return found


def _knot_positions(result: xr.Dataset) -> list[float]:
    """The squared mass in GeV² of each parameter that belongs to a knot.

    Each wave lists one part of all its knots, such as the magnitude, and then the other part.
    """
    wave_of_knot = result["knot_wave"].values
    positions = []
    for wave in dict.fromkeys(wave_of_knot):
        s = result["knot_s"].values[wave_of_knot == wave].tolist()
        positions += [*s, *s]
    return positions


def _derived(result: xr.Dataset, variable: str, role: str) -> dict[str, Quantity]:
    """A variable of one dimension with its error, by the labels along that."""
    labels = result[result[variable].dims[0]].values
    rows = zip(labels, result[variable].values, result[f"{variable}_error"].values, strict=True)
    return {str(label): Quantity(float(x), float(error), role) for label, x, error in rows}


def _of_dalitz_fit(waves: xr.Dataset, taken: Collection[str]) -> dict[str, Quantity]:
    """The parameters of a Dalitz fit, and what follows from them. `taken` names get a prefix."""
    found = {}
    for name, quantity in _fitted(waves).items():
        label = f"stage1.{name}" if name in taken else name
        found[label] = quantity
    for name, quantity in _derived(waves, "fit_fraction", "fit_fraction").items():
        found[f"{name}.fit_fraction"] = quantity
    if "coherence" in waves:
        for name, quantity in _derived(waves, "coherence", "coherence").items():
            found[f"coherence.{name}"] = quantity._replace(angle=name in COHERENCE_ANGLES)
    if "cp_asymmetry" in waves:
        pairs = zip(named_asymmetries(waves).items(), blinded_asymmetries(waves), strict=True)
        for (name, (value, error)), blinded in pairs:
            found[name] = Quantity(value, error, "cp_asymmetry", blinded=bool(blinded))
    return found


def _spectra(fit: xr.Dataset) -> dict[str, Quantity]:
    """The slopes in t′ and the branching ratios of a stage 2, by name."""
    terms = fit["term"].values
    waves = fit["term_wave"].values
    lows = fit["term_low"].values.tolist()
    highs = fit["term_high"].values.tolist()
    ranges = list(zip(lows, highs, strict=True))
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
    """The numbers to compare, by name: those of a Dalitz fit, and then those of stage 2.

    A name that stage 2 has too, here or in the `nominal_fit`, gets the prefix "stage1.".
    `shapes_only` leaves out the couplings of stage 2, and adds its slopes and branching ratios.
    """
    found: dict[str, Quantity] = {}
    if waves is not None and "value" in waves:
        stage2 = fit if nominal_fit is None else nominal_fit
        taken = [] if stage2 is None else list(stage2["parameter"].values)
        found |= _of_dalitz_fit(waves, taken)
    if fit is not None:
        later = _fitted(fit)
        if shapes_only:
            later = {name: x for name, x in later.items() if x.role != "wave_coupling"}
        if shapes_only and "term" in fit.coords:
            later |= _spectra(fit)
        found |= {name: x for name, x in later.items() if name not in found}
    return found


def quantity_table(found: Mapping[str, Quantity]) -> xr.Dataset:
    """The quantities as a Dataset of values, errors and roles along `parameter`."""
    rows = found.values()
    return xr.Dataset(
        {
            "value": ("parameter", np.array([row.value for row in rows], float)),
            "error": ("parameter", np.array([row.error for row in rows], float)),
            "role": ("parameter", np.array([row.role for row in rows], str)),
            "angle": ("parameter", np.array([row.angle for row in rows], bool)),
        },
        {"parameter": np.array(list(found), str)},
    )
