"""The covariance of a cell's amplitudes: from weighted data, and from finite Monte Carlo.

Each event shifts the gradient of the NLL, and the inverse Hessian turns that into a shift of the
result. The covariance is the sum of the squared shifts (Langenbruch, arXiv:1911.01303).
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import block_diag

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.clusters import pair_products, sum_blocks_by_event
from argand.fitting.newton import Minimum
from argand.fitting.propagation import as_real
from argand.stage1_massindep.anchor import anchor_jacobian
from argand.stage1_massindep.freed.likelihood import SparseLikelihood
from argand.stage1_massindep.integrals import of_sector
from argand.stage1_massindep.likelihood import (
    Likelihood,
    basis_jacobian,
    intensity,
    intensity_slopes,
    outer_sum,
    slope_products,
    split,
)
from argand.stage1_massindep.preparation import Prepared, in_blocks, squared_amplitudes

_ROUNDING = 1e-9  # of its trace, by which a covariance's eigenvalue may lie below zero


def _scores(data: Likelihood, x: Floats) -> Iterator[tuple[Floats, Floats]]:
    """For each block of the data, g = ∂ ln I/∂x (row, parameter) and the weights (row,)."""
    for psi, weights, total, sums in data.terms(x):
        yield 2 * intensity_slopes(sums, psi) / total[:, None], weights


def data_covariance(data: Likelihood, best: Minimum, events: Ints | None) -> Floats:
    """The covariance of x that the data's own noise gives.

    It is w H⁻¹ if all events have the weight w, and else the sandwich
    H⁻¹ Σ_event (Σ_row w g)(Σ_row w g)ᵀ H⁻¹. `events` are the data's `EventNumbers`.
    """
    weights = data.weights
    inverse = best.covariance
    if events is None and np.ptp(weights) == 0:
        return weights[0] * inverse
    scatter = sum(
        slope_products(sums, psi, (2 * w / total) ** 2)
        for psi, w, total, sums in data.terms(best.x)
    )
    if events is not None:
        shifts = (w[:, None] * scores for scores, w in _scores(data, best.x))
        scatter += pair_products(shifts, events, len(best.x))
    return inverse @ scatter @ inverse


def largest_leverage(data: Likelihood, best: Minimum, events: Ints | None) -> float:
    """The most by which one event's negative weights change its own ln I. A spike has over 1.

    An event that has several such rows counts with the weighted mean over them.
    """

    def subtracted() -> Iterator[Floats]:
        for scores, weights in _scores(data, best.x):
            size = np.maximum(-weights, 0)
            yield np.column_stack([size, size[:, None] * scores])

    largest = 0.0
    for sums in sum_blocks_by_event(subtracted(), events):
        negative = sums[sums[:, 0] > 0]
        size = negative[:, 0]
        shifts = negative[:, 1:]
        leverage = ((shifts @ best.covariance) * shifts).sum(axis=1) / size
        largest = max(largest, leverage.max(initial=0))
    return largest


def _accepted_slopes(
    prepared: Prepared, data: Likelihood, x: Floats
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each block of accepted rows: their shifts of the gradient, `Sums`' u, and the weights.

    The gradient is that in the factors of the unnormalised Ψ, which spares whitening every event.
    """
    pairs = zip(prepared.bases, split(x, data.shapes), strict=True)
    factors = [basis @ part for basis, part in pairs]
    for block, weights in in_blocks(prepared.cell.accepted()):
        psi = np.ascontiguousarray(block)
        by_sector = [of_sector(psi, sector) for sector in prepared.cell.sectors]
        total, sums = intensity(factors, by_sector)
        shift = 2 * total / (total + data.floor) if data.floor else 2
        slopes = intensity_slopes([shift * a for a in sums], by_sector)
        yield slopes, squared_amplitudes(psi), weights


def _accepted_sums(
    prepared: Prepared, data: Likelihood, x: Floats
) -> tuple[Floats, Floats, Floats]:
    """The variance of the accepted rows' gradient, its covariance with `Sums`' u, and its sum."""
    common_weight = prepared.generated.common_weight
    if isinstance(data, SparseLikelihood):
        return data.accepted_sums(x, prepared.cell.accepted(), common_weight)  # type: ignore[arg-type]
    scatter = np.zeros((len(x), len(x)))
    mixed = np.zeros((len(x), len(prepared.generated.squares)))
    total = np.zeros(len(x))
    for slopes, squares, weights in _accepted_slopes(prepared, data, x):
        scatter += outer_sum(slopes, weights**2)
        squares *= (weights * (common_weight or weights))[:, None]
        mixed += slopes.T @ squares
        total += weights @ slopes
    return scatter, mixed, total


def _monte_carlo_covariance(
    prepared: Prepared,
    data: Likelihood,
    best: Minimum,
    response: Floats,
    parts: Sequence[Complexes],
    *,
    subset: bool,
) -> Floats:
    """The covariance of T that the finite Monte Carlo gives. `response` is ∂T/∂gradient.

    An accepted event adds to the expected yield, and a generated one to the normalisation of each
    wave and to the number generated. If the accepted events are a `subset`, these partly cancel.
    Where the generated weights vary, an accepted event is taken to have kept its own.
    """
    size = len(best.x)
    response = response @ basis_jacobian(prepared.bases, data.ranks).T  # see `_accepted_slopes`
    generated = prepared.generated
    scatter, mixed, total = _accepted_sums(prepared, data, best.x)
    mean = total / generated.weight
    events = prepared.cell.event_numbers.accepted
    if events is not None:
        rows = (
            weights[:, None] * np.hstack([slopes, squares])
            for slopes, squares, weights in _accepted_slopes(prepared, data, best.x)
        )
        pairs = pair_products(rows, events, size + len(generated.squares))
        scatter += pairs[:size, :size]
        if not generated.common_weight:  # an event's generated weight is the sum over its rows
            mixed += pairs[:size, size:]

    by_wave = np.zeros((size, len(prepared.normalisation)))  # ∂T/∂(mean |Ψ|²), times that mean
    waves = np.concatenate([np.repeat(s.waves, 2 * s.rank) for s in prepared.cell.sectors])
    by_wave[np.arange(size), waves] = np.concatenate([as_real(part) for part in parts]) / 2
    by_generated = np.column_stack(
        [-response @ mean - by_wave.sum(axis=1), by_wave / prepared.normalisation]
    )
    covariance = response @ scatter @ response.T + by_generated @ generated.squares @ by_generated.T
    if subset:
        cross = response @ mixed @ by_generated.T
        # A true subset gives a sum of squares. Anything else shows that the samples are separate.
        if np.linalg.eigvalsh(covariance + cross + cross.T)[0] > -_ROUNDING * np.trace(covariance):
            covariance += cross + cross.T
    return covariance / generated.weight**2


def anchored_result(
    prepared: Prepared, data: Likelihood, best: Minimum, monte_carlo: bool | str, more: Floats
) -> tuple[Sequence[Complexes], Floats, Floats]:
    """The anchored T of each sector, their covariance, and the part of it that is `more`.

    `monte_carlo` is False, True, or "independent" if the accepted events are a separate sample.
    `more` is a further covariance of x.
    """
    parts, jacobians = [], []
    for whitening, x in zip(prepared.whitening, split(best.x, data.shapes), strict=True):
        part, of_sector = anchor_jacobian(whitening, x)
        parts.append(part)
        jacobians.append(of_sector)
    jacobian = block_diag(*jacobians)
    added = jacobian @ more @ jacobian.T if more.any() else more
    of_data = data_covariance(data, best, prepared.cell.event_numbers.data)
    covariance = jacobian @ of_data @ jacobian.T + added
    if monte_carlo:
        response = -jacobian @ best.covariance
        covariance += _monte_carlo_covariance(
            prepared, data, best, response, parts, subset=monte_carlo is True
        )
    return parts, covariance, added
