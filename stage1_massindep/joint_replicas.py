"""The replicas of one cell, which descend together as its starts do.

They share the whitened amplitudes of the data. A replica differs from the cell in the weights of
its events, and in its expected yield, which is xᵀ(1 + E)x for a small matrix E.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.propagation import alignment, real_matrix
from argand.stage1_massindep.cell import EQUAL_SOLUTIONS, REPLICA_STARTS, stack
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.integrals import Chunk, weighted_products
from argand.stage1_massindep.likelihood import Likelihood
from argand.stage1_massindep.likelihood32 import Evaluator, in_tiles, tile
from argand.stage1_massindep.preparation import Prepared, squared_amplitudes
from argand.stage1_massindep.raised_starts import is_stranded

_TOLERANCE = 1e-5  # in NLL
_LEAST_CURVATURE = 0.03  # a replica may change one that is smaller many times over
_YIELD_TOLERANCE = 0.01  # of expected over observed events, which is 1 at a minimum


class Counts(NamedTuple):
    """How often each row enters each replica, shape (replica, row). None is once in all."""

    data: Ints
    accepted: Ints | None
    generated: Ints | None


def _weighted(chunks: Iterable[Chunk], counts: Ints) -> Iterator[Chunk]:
    """The chunks of Ψ, each with the weights (replica, event) of the replicas."""
    first = 0
    for psi, weights in chunks:
        yield psi, weights * counts[:, first : first + len(weights)]
        first += len(weights)


def _monte_carlo(prepared: Prepared, counts: Counts) -> tuple[Floats, Floats]:
    """Each replica's E (replica, parameter, parameter), and its mean |Ψ|² (replica, wave)."""
    cell = prepared.cell
    replicas = len(counts.data)
    if counts.accepted is None or counts.generated is None:
        size = sum(2 * len(sector.waves) * sector.rank for sector in cell.sectors)
        return np.zeros((replicas, size, size)), np.tile(prepared.normalisation, (replicas, 1))
    generated = _weighted(cell.generated(), counts.generated)
    sums = np.sum([weights @ squared_amplitudes(psi) for psi, weights in generated], axis=0)
    products = [np.zeros((replicas, len(s.waves), len(s.waves)), complex) for s in cell.sectors]
    for psi, weights in _weighted(cell.accepted(), counts.accepted):
        for of_replicas, whitened in zip(products, prepared.whitened(psi), strict=True):
            single = whitened.astype(np.complex64)  # which is ample once all sums are of one size
            of_replicas += [weighted_products(single, of_replica) for of_replica in weights]
    excess = []
    for i, weight in enumerate(sums[:, 0]):
        blocks = []
        for sector, own in zip(cell.sectors, products, strict=True):
            deviation = own[i].conj() / weight - np.eye(len(sector.waves))
            blocks.append(real_matrix(np.kron(deviation, np.eye(sector.rank))))
        excess.append(block_diag(*blocks))
    return np.array(excess), sums[:, 1:] / sums[:, :1]


def _inverse_hessian(likelihood: Likelihood, x: Floats) -> Floats:
    """That of the minimum x, made positive, and zero along the free phases."""
    basis = likelihood.directions(x)
    eigenvalues, vectors = np.linalg.eigh(basis.T @ likelihood.hessian(x) @ basis)
    axes = basis @ vectors
    return (axes / np.maximum(eigenvalues, _LEAST_CURVATURE)) @ axes.T


def refit_together(
    prepared: Prepared, counts: Counts, nominal: Complexes, seeds: Sequence[Sequence[int]]
) -> Complexes:
    """T (replica, wave, rank) in the phases of the `nominal` T; NaN where a fit fails.

    Each replica starts from the nominal solution, and from random points that its seed gives,
    unless they strand. The cell's weights must not be negative.
    """
    sectors = prepared.cell.sectors
    likelihood = prepared.likelihood()
    descender = Descender(tile(likelihood), likelihood.shapes)
    weights = in_tiles(likelihood, likelihood.weights.astype(np.float32) * counts.data)
    tiles = replace(descender.tiles, weights=weights)
    evaluate = Evaluator(tiles, likelihood.shapes)
    excess, normalisations = _monte_carlo(prepared, counts)
    own = [nominal[sector.waves, : sector.rank] for sector in sectors]

    def objective(replicas: Ints, x: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """The NLL at some `rows` of a set of points, each of which has one of the `replicas`."""
        values, gradients = evaluate(x, replicas[rows])
        shifts = np.array([excess[i] @ point for i, point in zip(replicas[rows], x, strict=True)])
        return values + np.einsum("ij,ij->i", x, shifts), gradients + 2 * shifts

    count = len(seeds)
    centre = prepared.point(own)
    ends, values = descender.settle(
        [centre] * count,
        _TOLERANCE,
        partial(objective, np.arange(count)),
        near=True,
        inverse=_inverse_hessian(likelihood, centre),
    )
    # Of equal minima, the one next to the nominal stays.
    to_beat = np.nan_to_num(values, nan=np.inf) - EQUAL_SOLUTIONS

    far = [descender.random_start((*seed, i)) for seed in seeds for i in range(REPLICA_STARTS)]
    points = descender.approach(far)
    kept = np.flatnonzero(~is_stranded(descender, points, centre[None]))
    owners = kept // REPLICA_STARTS
    rivals, rival_values = descender.settle(points[kept], objective=partial(objective, owners))
    is_beaten = np.zeros(count, bool)
    for i, x, value in zip(owners.tolist(), rivals, rival_values, strict=True):
        if value < to_beat[i]:
            ends[i], to_beat[i], is_beaten[i] = x, value, True
    moved = np.flatnonzero(is_beaten)
    ends[moved], _ = descender.settle(ends[moved], _TOLERANCE, partial(objective, moved), near=True)

    amplitudes = np.full((count, *stack(own, sectors).shape), np.nan, complex)
    for i, (x, observed) in enumerate(zip(ends, weights.sum(axis=(1, 2)), strict=True)):
        if abs(x @ x + x @ excess[i] @ x - observed) < _YIELD_TOLERANCE * observed:
            scales = np.sqrt(normalisations[i] / prepared.normalisation)[:, None]
            parts = []
            for sector, part, target in zip(sectors, prepared.amplitudes(x), own, strict=True):
                scaled = scales[sector.waves] * part
                parts.append(scaled @ alignment(scaled, target))
            amplitudes[i] = stack(parts, sectors)
    return amplitudes
