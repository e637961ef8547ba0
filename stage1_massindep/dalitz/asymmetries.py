"""The CP asymmetries of a Dalitz amplitude: integrals over the whole plot, with no efficiency."""

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.fitting.propagation import propagate
from argand.physics.dalitz.charges import asymmetry
from argand.stage1_massindep.dalitz.differences import hidden_offset
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.model import DalitzModel


def _hidden(model: DalitzModel) -> Floats:
    """The hidden offset of each term's asymmetry, and then that of each mode's."""
    hidden = np.zeros(len(model.terms) + len(model.modes))
    for j, term in enumerate(model.terms):
        if term.difference is None:
            continue
        if term.difference.key:
            hidden[j] = hidden_offset(term.difference.key, f"{term.name}.cp_asymmetry")
        if model.blinding_key and any(p.free for p in term.difference.parameters):
            name = f"overall asymmetry of {model.modes[term.mode]}"
            hidden[len(model.terms) + term.mode] = hidden_offset(model.blinding_key, name)
    return hidden


def offset_parameters(model: DalitzModel) -> list[str]:
    """The names of the parameters that have a hidden offset."""
    names = []
    for term in model.terms:
        if term.difference:
            pairs = zip(term.difference.parameters, term.difference.offsets, strict=True)
            names += [parameter.name for parameter, offset in pairs if offset]
    return names


class Asymmetries:
    """A_CP = (Γ₋ − Γ₊)/(Γ₋ + Γ₊) of each term alone and then of each mode, as a function of x.

    For an isobar that is (|c₋|² − |c₊|²)/(|c₋|² + |c₊|²). Any hidden offsets are added.
    `near` is as for `Fractions`.
    """

    def __init__(self, model: DalitzModel, near: Floats | None = None) -> None:
        self.fractions = Fractions(model, near)
        self.hidden = _hidden(model)

    def __call__(self, x: Floats) -> Floats:
        rates = []
        for products in self.fractions.products(x):
            of_modes = [products[np.ix_(own, own)].sum() for own in self.fractions.members]
            rates.append(np.concatenate([np.diag(products), of_modes]))
        with np.errstate(invalid="ignore"):  # a term that is switched off has none
            return np.nan_to_num(asymmetry(*rates), nan=0.0) + self.hidden


def cp_asymmetries(model: DalitzModel, x: Floats, covariance: Floats) -> xr.Dataset:
    """The asymmetry of each component and the overall one, with errors; empty with no charges."""
    if not model.charged:
        return xr.Dataset()
    values, errors = propagate(Asymmetries(model, near=x), x, covariance)
    count = len(model.terms)
    is_shared = np.array([term.difference is None for term in model.terms])
    result = xr.Dataset(coords={"component": [term.name for term in model.terms]})
    if model.modes[0]:
        result = result.assign_coords(cp_mode=list(model.modes))
    result["cp_differs"] = "component", ~is_shared
    values[:count][is_shared] = 0.0
    errors[:count][is_shared] = 0.0
    is_hidden = _hidden(model) != 0
    for name, entries in (
        ("cp_asymmetry", values),
        ("cp_asymmetry_error", errors),
        ("cp_blinded", is_hidden),
    ):
        result[name] = "component", entries[:count]
        result[f"overall_{name}"] = (
            ("cp_mode", entries[count:]) if model.modes[0] else entries[count]
        )
    return result
