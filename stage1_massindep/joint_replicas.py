"""The replicas of one cell, which descend together as its starts do.

They share the whitened amplitudes of the data. A replica differs from the cell in the weights of
its events, and in its expected yield, which is xᵀ(1 + E)x for a small matrix E.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.propagation import alignment, real_matrix
from argand.stage1_massindep.cell import EQUAL_SOLUTIONS, REPLICA_STARTS, stack
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.integrals import Chunk, of_sector, weighted_products
from argand.stage1_massindep.likelihood32 import Evaluator, in_tiles, tile
from argand.stage1_massindep.preparation import Prepared, in_blocks, squared_amplitudes

_TOLERANCE = 1e-6  # in NLL
_YIELD_TOLERANCE = 0.01  # of expected over observed events, which is 1 at a minimum


class Counts(NamedTuple):
    """How often each row enters each replica, shape (replica, row). None is once in all."""

    data: Ints
    accepted: Ints | None
    generated: Ints | None


def _weighted(chunks: Sequence[Chunk], counts: Ints) -> list[Chunk]:
    """Blocks of Ψ, each with the weights (replica, event) of the replicas."""
    blocks = list(in_blocks(chunks))
    ends = np.cumsum([len(weights) for _, weights in blocks])
    pairs = zip(blocks, np.split(counts, ends[:-1], axis=1), strict=True)
    return [(psi, weights * own) for (psi, weights), own in pairs]


def _monte_carlo(prepared: Prepared, counts: Counts) -> tuple[Floats, Floats]:
    """Each replica's E (replica, parameter, parameter), and its mean |Ψ|² (replica, wave)."""
    cell = prepared.cell
    replicas = len(counts.data)
    if counts.accepted is None or counts.generated is None:
        size = sum(2 * len(sector.waves) * sector.rank for sector in cell.sectors)
        return np.zeros((replicas, size, size)), np.tile(prepared.normalisation, (replicas, 1))
    generated = _weighted(list(cell.generated()), counts.generated)
    sums = np.sum([weights @ squared_amplitudes(psi) for psi, weights in generated], axis=0)
    products = [np.zeros((replicas, len(s.waves), len(s.waves)), complex) for s in cell.sectors]
    for psi, weights in _weighted(list(cell.accepted()), counts.accepted):
        for sector, of_replicas in zip(cell.sectors, products, strict=True):
            own = np.ascontiguousarray(of_sector(psi, sector))
            of_replicas += [weighted_products(own, of_replica) for of_replica in weights]
    excess = []
    for i, weight in enumerate(sums[:, 0]):
        blocks = []
        for sector, basis, own in zip(cell.sectors, prepared.bases, products, strict=True):
            integral = basis.conj().T @ own[i].conj() @ basis / weight
            blocks.append(real_matrix(np.kron(integral - np.eye(len(basis)), np.eye(sector.rank))))
        excess.append(block_diag(*blocks))
    return np.array(excess), sums[:, 1:] / sums[:, :1]


def refit_together(
    prepared: Prepared, counts: Counts, nominal: Complexes, seeds: Sequence[Sequence[int]]
) -> Complexes:
    """T (replica, wave, rank) in the phases of the `nominal` T; NaN where a fit fails.

    Each replica starts from the nominal solution, and from random points that its seed gives. The
    cell's weights must not be negative.
    """
    sectors = prepared.cell.sectors
    likelihood = prepared.likelihood()
    descender = Descender(tile(likelihood), likelihood.shapes)
    weights = likelihood.weights * counts.data
    tiles = replace(descender.tiles, weights=in_tiles(likelihood, weights))
    evaluate = Evaluator(tiles, likelihood.shapes)
    excess, normalisations = _monte_carlo(prepared, counts)
    own = [nominal[sector.waves, : sector.rank] for sector in sectors]

    count = len(seeds)
    far = [descender.random_start((*seed, i)) for i in range(REPLICA_STARTS) for seed in seeds]
    points = np.vstack([np.tile(prepared.point(own), (count, 1)), descender.approach(far)])

    def objective(x: Floats, rows: Ints) -> tuple[Floats, Floats]:
        replicas = rows % count
        values, gradients = evaluate(x, replicas)
        shifts = np.array([excess[i] @ point for i, point in zip(replicas, x, strict=True)])
        return values + np.einsum("ij,ij->i", x, shifts), gradients + 2 * shifts

    ends, values = descender.settle(points, objective=objective)
    values[:count] -= EQUAL_SOLUTIONS  # of equal minima, take the one next to the nominal
    best = np.nan_to_num(values, nan=np.inf).reshape(-1, count).argmin(axis=0)
    chosen = ends[best * count + np.arange(count)]
    ends, _ = descender.settle(chosen, _TOLERANCE, objective, near=True)

    amplitudes = np.full((count, *stack(own, sectors).shape), np.nan, complex)
    for i, (x, observed) in enumerate(zip(ends, weights.sum(axis=1), strict=True)):
        if abs(x @ x + x @ excess[i] @ x - observed) < _YIELD_TOLERANCE * observed:
            scales = np.sqrt(normalisations[i] / prepared.normalisation)[:, None]
            parts = []
            for sector, part, target in zip(sectors, prepared.amplitudes(x), own, strict=True):
                scaled = scales[sector.waves] * part
                parts.append(scaled @ alignment(scaled, target))
            amplitudes[i] = stack(parts, sectors)
    return amplitudes
