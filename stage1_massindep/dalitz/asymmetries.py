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
    keys = [term.difference.key if term.difference else None for term in model.terms]
    hidden = np.zeros(len(model.terms) + len(model.modes))
    for j, (term, key) in enumerate(zip(model.terms, keys, strict=True)):
        if key is not None:
            hidden[j] = hidden_offset(key, f"{term.name}.cp_asymmetry")
            overall = hidden_offset(key, f"overall asymmetry of {model.modes[term.mode]}")
            hidden[len(keys) + term.mode] = overall
    return hidden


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
    for suffix, numbers in (("", values), ("_error", errors)):
        result[f"cp_asymmetry{suffix}"] = "component", np.where(is_shared, 0.0, numbers[:count])
        if model.modes[0]:
            result[f"overall_cp_asymmetry{suffix}"] = "cp_mode", numbers[count:]
        else:
            result[f"overall_cp_asymmetry{suffix}"] = numbers[count]
    if model.modes[0]:
        result = result.assign_coords(cp_mode=list(model.modes))
    is_blinded = [term.name in model.blinded for term in model.terms]
    return result.assign(cp_differs=("component", ~is_shared), cp_blinded=("component", is_blinded))
