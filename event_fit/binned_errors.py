"""The covariance of a binned refit, and the χ² of its cells' yields."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from argand.arrays import Floats, Hashes
from argand.event_fit.block_newton import Group
from argand.event_fit.cell_likelihood import CellExpansion, CellLikelihood
from argand.event_fit.cell_noise import FittedCell, data_scatter, monte_carlo_scatter
from argand.event_fit.cell_source import NormalisedSource, PreparedCell
from argand.event_fit.joint_likelihood import JointLikelihood, in_cell, slopes_in_cell
from argand.fitting.clusters import sum_by_event
from argand.fitting.tasks import Tasks


class Errors(NamedTuple):
    """The `covariance` of x; each cell's observed and expected events; and the χ² of those."""

    covariance: Floats
    observed: Floats
    expected: Floats
    chi2: float
    ndf: int


def _rows(cells: Sequence[PreparedCell]) -> tuple[Floats, Hashes]:
    """The weight and the id of every row of the cells' data."""
    weights = [block.weights for cell in cells for block in cell.likelihood.data]
    ids = [own for cell in cells for own in cell.ids]
    return np.concatenate([np.empty(0), *weights]), np.concatenate([np.empty(0, np.uint64), *ids])


def event_weights(cells: Sequence[PreparedCell]) -> Floats:
    """The weight of each event of the cells' data, which is the sum over its rows."""
    weights, ids = _rows(cells)
    return np.append(weights[ids == 0], sum_by_event(weights[ids != 0], ids[ids != 0]))


def _sandwich_filling(
    prepared: Sequence[PreparedCell],
    fitted: Sequence[FittedCell],
    groups: Sequence[Group],
    size: int,
) -> Floats | None:
    """The covariance of the gradient that the data give; None if it is simply the Hessian.

    The rows of one event are added before they are squared, even if they lie in several cells.
    """
    weights, ids = _rows(prepared)
    distinct, counts = np.unique(ids[ids != 0], return_counts=True)
    repeated = distinct[counts > 1]
    if not len(repeated) and np.ptp(weights) == 0:
        return None
    scatter = np.zeros((size, size))
    by_event = np.zeros((len(repeated), size))
    for cell, at_minimum, group in zip(prepared, fitted, groups, strict=True):
        of_single_rows, shifts, their_ids = data_scatter(at_minimum, cell.ids, repeated)
        scatter[np.ix_(group.shared, group.shared)] += of_single_rows
        np.add.at(by_event, np.ix_(np.searchsorted(repeated, their_ids), group.shared), shifts)
    return scatter + by_event.T @ by_event


def _of_monte_carlo(subset: bool, item: tuple[FittedCell, NormalisedSource]) -> Floats:
    return monte_carlo_scatter(*item, subset=subset)


def _yield_variance(cell: PreparedCell, expected: float) -> float:
    """The variance of a cell's sum of weights, if it should be `expected`.

    The events that it lacks count with the weight of those that it has. Without weights, this
    gives Pearson's variance, which is the expected number.
    """
    weights = event_weights([cell])
    positive = weights[weights > 0]
    typical = positive @ positive / positive.sum() if len(positive) else cell.likelihood.unit
    variance = weights @ weights + typical * (expected - weights.sum())
    return float(max(variance, typical * expected / 2))


def _leverage(cell: CellLikelihood, own: CellExpansion, group: Group, inverse: Floats) -> float:
    """The part of the variance of a cell's yield that the fit absorbs, from 0 to 1.

    A cushion flattens the NLL by the share that its events have, and the data's pull alike.
    """
    n = len(group.shared)
    of_cell = group.inverse() @ own.expected_slopes[n:]
    of_model = own.expected_slopes[:n] - of_cell @ group.mixed
    variance = of_cell @ own.expected_slopes[n:]
    variance += of_model @ inverse[np.ix_(group.shared, group.shared)] @ of_model
    cushioned = own.expected + sum(block.weights.sum() for block in cell.cushion)
    return float(np.clip(variance / (cell.unit * cushioned), 0, 1))


def errors_at(
    likelihood: JointLikelihood,
    prepared: Sequence[PreparedCell],
    minimum: tuple[Floats, Sequence[Floats]],
    monte_carlo: bool | str,
    tasks: Tasks,
) -> Errors:
    """The errors at a `minimum`, which is x and each cell's y.

    `monte_carlo` is False, True, or "independent" if the accepted events are a separate sample.
    """
    x, ys = minimum
    cells = likelihood.cells
    parameters = likelihood.parameters
    expansion, by_cell = likelihood.expand_cells(x, ys)
    groups = expansion.groups
    inverse = expansion.covariance(parameters.free)
    observed = np.array([cell.counts.sum() for cell in cells])
    expected = np.array([own.expected for own in by_cell])
    if np.isnan(inverse).any():
        return Errors(inverse, observed, expected, np.nan, 0)

    amplitudes = likelihood.mesh.amplitudes(x)
    slopes = likelihood.mesh.slopes(x)
    fitted = []
    for cell, y, group in zip(cells, ys, groups, strict=True):
        response = group.mixed.T @ group.inverse()
        own = in_cell(cell, amplitudes), slopes_in_cell(cell, slopes)
        fitted.append(FittedCell(cell, *own, y, response))
    covariance = inverse
    filling = _sandwich_filling(prepared, fitted, groups, len(x))
    if filling is not None:
        covariance = inverse @ (filling + np.diag(parameters.constraints[1])) @ inverse

    variances = np.array([_yield_variance(*pair) for pair in zip(prepared, expected, strict=True)])
    if monte_carlo:
        items = [
            (own.without_data(), cell.normalised)
            for own, cell in zip(fitted, prepared, strict=True)
        ]
        scatters = tasks.map("Refit: Monte Carlo", _of_monte_carlo, monte_carlo is True, items)
        filling = np.zeros_like(inverse)
        for i, (scatter, group) in enumerate(zip(scatters, groups, strict=True)):
            filling[np.ix_(group.shared, group.shared)] += scatter[:-1, :-1]
            variances[i] += scatter[-1, -1] * cells[i].unit ** 2
        covariance = covariance + inverse @ filling @ inverse

    counted = np.flatnonzero(expected > 0).tolist()
    chi2 = ((observed - expected)[counted] ** 2 / variances[counted]).sum()
    ndf = sum(1 - _leverage(cells[i], by_cell[i], groups[i], inverse) for i in counted)
    return Errors(covariance, observed, expected, float(chi2), round(ndf))
