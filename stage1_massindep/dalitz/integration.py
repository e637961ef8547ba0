"""How far a Dalitz fit's integrals are from the exact ones, and how to make them better."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from argand.arrays import Floats
from argand.fitting.bounded import curvatures
from argand.stage1_massindep.dalitz.layout import DEFAULT_ORDER
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DalitzModel, next_order
from argand.stage1_massindep.dalitz.slices import Slices

LARGEST_ERROR = 0.3  # in −2 ln L; a fit with a larger one is flagged
MOST_REFINEMENTS = 6
_WANTED_ERROR = 0.1  # leaves a margin, since the finer rule is not exact either
_HIGHEST_ORDER = 14  # that is chosen unasked
_DAMPING = 1e-6  # is added to the diagonal of a correlation matrix, which may be singular


def _should_raise(order: int, error: float) -> bool:
    """Whether to go to the next order. One below the default is the user's wish, and stays."""
    return error > _WANTED_ERROR and order >= DEFAULT_ORDER and next_order(order) <= _HIGHEST_ORDER


def integration_error(likelihood: DalitzLikelihood, x: Floats) -> float:
    """By how much the minimum at x of −2 ln L moves with a quadrature of the next order.

    That is the change at x, and what a refit would gain.
    """
    with np.errstate(all="ignore"):
        value, gradient = likelihood(x)
        finer_value, finer_gradient = likelihood.finer(x)
        if not np.isfinite([value, finer_value]).all():
            return np.nan
        free = likelihood.parameters.free
        information = likelihood.information(x)[np.ix_(free, free)]
    scale = np.sqrt(curvatures(information, x[free]))
    push = (finer_gradient - gradient)[free] / scale
    correlation = information / np.outer(scale, scale) + _DAMPING * np.eye(len(scale))
    gain = push @ np.linalg.solve(correlation, push)
    return float(2 * abs(finer_value - value) + gain)


def refined(fits: Sequence[tuple[DalitzModel, Floats]], error: float) -> list[DalitzModel] | None:
    """The models of some fits (model, x) with one better integration; None if there is no need.

    They share their integration already, and `error` is the largest `integration_error`. Peaks
    that have moved are resolved first.
    """
    first, _ = fits[0]
    shared = first.resolving([term for model, x in fits for term in model.terms_at(x)])
    if shared is first:
        if not _should_raise(first.order, error):
            return None
        shared = replace(first, order=next_order(first.order))
    return [replace(model, order=shared.order, layout=shared.resolved) for model, _ in fits]


def _bin_error(slices: Slices, finer: Slices, i: int, order: int) -> float:
    """A bound on the change of −2 ln L in bin i, from that of the efficiency's moments."""
    bound = 0.0
    for k, sample in enumerate(slices.likelihood.samples):
        rows, _ = slices.events(k, i)
        own = slices.efficiency_moments(k, i, order)
        better = finer.efficiency_moments(k, i, order)
        if len(rows) and better[0] > 0:
            weights = sample.weights[rows]
            change = (2 * np.arange(order + 1) + 1) @ np.abs(own - better) / better[0]
            bound += 2 * change * weights.sum() ** 2 / (weights @ weights)
    return bound


def exact_slices(slices: Slices, order: int) -> tuple[Slices, Floats]:
    """Slices whose integrals suit intensities up to P_`order`, and each bin's error in −2 ln L."""
    while True:
        finer = replace(slices, likelihood=slices.likelihood.finer)
        bins = range(len(slices.edges) - 1)
        errors = np.array([_bin_error(slices, finer, i, order) for i in bins])
        if not _should_raise(slices.likelihood.model.order, errors.max()):
            return slices, errors
        slices = finer


def integration_flags(error: float) -> list[str]:
    """Why a fit with this `integration_error` cannot be trusted; empty if it can."""
    if not error >= LARGEST_ERROR:
        return []
    return [
        f"the integration error could move −2 ln L by {error:.2g}. Raise stage1.integration_order"
    ]
