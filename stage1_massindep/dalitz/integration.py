"""How far a Dalitz fit's integrals are from the exact ones, and how to make them better."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from argand.arrays import Floats
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DEFAULT_ORDER, DalitzModel

LARGEST_ERROR = 0.3  # in −2 ln L; a fit with a larger one is flagged
MOST_REFINEMENTS = 6
_WANTED_ERROR = 0.1  # leaves a margin, since the finer rule is not exact either
_HIGHEST_ORDER = 14  # that is chosen unasked


def _next_order(order: int) -> int:
    return max(ceil(1.5 * order), DEFAULT_ORDER + 2)


def integration_error(likelihood: DalitzLikelihood, x: Floats) -> float:
    """By how much the minimum at x of −2 ln L moves with a quadrature of the next order.

    That is the change at x, and what a refit would gain. With weights, ln L is scaled by Σw/Σw².
    """
    finer_model = replace(likelihood.model, order=_next_order(likelihood.model.order))
    with np.errstate(all="ignore"):
        value, gradient = likelihood(x)
        finer_value, finer_gradient = replace(likelihood, model=finer_model)(x)
        if not np.isfinite([value, finer_value]).all():
            return np.nan
        free = likelihood.parameters.free
        information = likelihood.information(x)[np.ix_(free, free)]
    scale = np.sqrt(np.maximum(np.diag(information), 1e-12))
    push = (finer_gradient - gradient)[free] / scale
    correlation = information / np.outer(scale, scale) + 1e-6 * np.eye(len(scale))
    gain = push @ np.linalg.solve(correlation, push)
    weights = np.concatenate([sample.event_weights for sample in likelihood.samples])
    return float((2 * abs(finer_value - value) + gain) * weights.sum() / (weights @ weights))


def refined(fits: Sequence[tuple[DalitzModel, Floats]], error: float) -> list[DalitzModel] | None:
    """The models of some fits (model, x) with one better integration; None if there is no need.

    They share their integration already, and `error` is the largest `integration_error`. Peaks
    that have moved are resolved first. An order below the default is the user's wish, and stays.
    """
    first = fits[0][0]
    shared = first.resolving([term for model, x in fits for term in model.terms_at(x)])
    if shared is first:
        order = _next_order(first.order)
        if not (error > _WANTED_ERROR and first.order >= DEFAULT_ORDER and order <= _HIGHEST_ORDER):
            return None
        shared = replace(first, order=order)
    return [replace(model, order=shared.order, layout=shared.resolved) for model, _ in fits]


def integration_flags(error: float) -> list[str]:
    """Why a fit with this `integration_error` cannot be trusted; empty if it can."""
    if not error >= LARGEST_ERROR:
        return []
    return [
        f"the integration error could move −2 ln L by {error:.2g}. Raise stage1.integration_order"
    ]
