"""What the store keeps of a Dalitz fit besides its parameters: waves, fractions and minima."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.linalg import block_diag

from argand.arrays import Floats
from argand.fitting.fit import Attempt
from argand.fitting.propagation import propagate, propagate_covariance
from argand.physics.dalitz.decay import Pair
from argand.stage1_massindep.dalitz.asymmetries import cp_asymmetries
from argand.stage1_massindep.dalitz.coherence import Coherence
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.search import distinct_minima
from argand.stage1_massindep.dalitz.terms import BinnedTerm


@dataclass(frozen=True)
class CoherenceRequest:
    """Which two modes to compare, and in which `region`: a pair and its mass range in GeV.

    `inputs` are [value, error] of the relative phase in degrees, and then of the ratio of rates,
    as far as they are known from elsewhere.
    """

    modes: list[int]
    region: tuple[Pair, list[float]] | None
    inputs: Sequence[Sequence[float]]


def binned_waves(model: DalitzModel, x: Floats) -> xr.Dataset:
    """The knots of all binned waves, one wave after the other."""
    owners, places, amplitudes = [], [], []
    for term, span in zip(model.terms, model.spans, strict=True):
        if isinstance(term, BinnedTerm):
            owners += [term.name] * len(term.knots.s)
            places += list(term.knots.s)
            amplitudes += list(term.at_knots(x[span]))
    return xr.Dataset(
        {"amplitude": ("knot", np.array(amplitudes, complex))},
        {
            "knot": np.arange(len(owners)),
            "knot_s": ("knot", np.array(places, float), {"units": "GeV^2"}),
            "knot_wave": ("knot", np.array(owners, str)),
        },
    )


def fractions(model: DalitzModel, x: Floats, covariance: Floats) -> xr.Dataset:
    """Fit and interference fractions as parts of 1, with their errors and the covariance."""
    names = [term.name for term in model.terms]
    values, joint = propagate_covariance(Fractions(model, near=x), x, covariance)
    errors = np.sqrt(np.einsum("ijij->ij", joint))
    of_fractions = np.einsum("iijj->ij", joint[:-1, :, :-1])
    out: dict[str, tuple[tuple[str, ...], Floats]] = {
        "fit_fraction_covariance": (("component", "component_b"), of_fractions)
    }
    for suffix, matrix in (("", values), ("_error", errors)):
        interference = np.triu(matrix[:-1], 1)
        out[f"fit_fraction{suffix}"] = ("component",), np.diag(matrix)
        out[f"fit_fraction_per_combination{suffix}"] = ("component",), matrix[-1]
        out[f"interference_fraction{suffix}"] = ("component", "component_b"), interference
    combinations = [len(model.combinations(term.pair, term.symmetrised)) for term in model.terms]
    return xr.Dataset(
        out,
        {
            "component": names,
            "component_b": names,
            "combinations": ("component", combinations),
            "mode": ("component", [model.modes[term.mode] for term in model.terms]),
        },
    )


def coherence(
    model: DalitzModel, request: CoherenceRequest | None, x: Floats, covariance: Floats
) -> xr.Dataset:
    """The coherence of two modes, with the errors of the fit and of the outside inputs."""
    if request is None:
        return xr.Dataset()
    function = Coherence(model, request.modes, request.region)
    inputs, errors = np.reshape(request.inputs, (-1, 2)).T

    def quantities(y: Floats) -> Floats:
        return np.array(list(function(y[: len(x)], *y[len(x) :]).values()))

    joint_covariance = block_diag(covariance, np.diag(errors**2))
    found, error = propagate(quantities, np.concatenate([x, inputs]), joint_covariance)
    return xr.Dataset(
        {"coherence": ("quantity", found), "coherence_error": ("quantity", error)},
        {"quantity": list(function(x, *inputs))},
    )


def prediction(model: DalitzModel, request: CoherenceRequest | None, x: Floats) -> xr.Dataset:
    """The fractions, and any coherence and CP asymmetries at x, with no errors."""
    exact = np.zeros((len(x), len(x)))
    result = fractions(model, x, exact).merge(coherence(model, request, x, exact))
    result = result.merge(cp_asymmetries(model, x, exact), compat="no_conflicts", join="exact")
    of_errors = [name for name in result.data_vars if str(name).endswith(("_error", "_covariance"))]
    return result.drop_vars(of_errors)


def minima(model: DalitzModel, attempts: Sequence[Attempt]) -> xr.Dataset:
    """The distinct minima that the starts found, best first."""
    found = distinct_minima(model, attempts)
    return xr.Dataset(
        {
            "minimum_nll": ("minimum", np.array([a.value for a, _, _ in found], float)),
            "minimum_starts": ("minimum", np.array([count for _, _, count in found], int)),
            "minimum_value": (
                ("minimum", "parameter"),
                np.reshape([a.x for a, _, _ in found], (len(found), len(attempts[0].x))),
            ),
            "minimum_fit_fraction": (
                ("minimum", "component"),
                np.reshape([f for _, f, _ in found], (len(found), len(model.terms))),
            ),
        }
    )
