"""Rows that have a few dense columns, and a few entries among many others; and their products."""

from typing import NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.jit import vector_kernel
from argand.physics.sparse_amplitudes import SparseAmplitudes


class Rows(NamedTuple):
    """A matrix (n, `size`): `dense` (n, k) in the `dense_columns`, and `values` in `columns`.

    The last two have the shape (n, slot).
    """

    size: int
    dense: Floats
    dense_columns: Ints
    values: Floats
    columns: Ints


@vector_kernel
def _sparse_products(
    values: Floats, columns: Ints, others: Floats, other_columns: Ints, out: Floats
) -> None:
    for e in range(len(values)):
        for i in range(values.shape[1]):
            value, row = values[e, i], out[columns[e, i]]
            for j in range(others.shape[1]):
                row[np.uint32(other_columns[e, j])] += value * others[e, j]


@vector_kernel
def _mixed_products(values: Floats, columns: Ints, dense: Floats, size: int) -> Floats:
    out = np.zeros((size, dense.shape[1]), values.dtype)
    for e in range(len(values)):
        for i in range(values.shape[1]):
            value, row = values[e, i], out[columns[e, i]]
            for j in range(len(row)):
                row[j] += value * dense[e, j]
    return out


def products(a: Rows, b: Rows, weights: Floats) -> Floats:
    """Σ_row w a_i b_j*, shape (a.size, b.size)."""
    dense, values = a.dense * weights[:, None], a.values * weights[:, None]
    other_dense, other_values = b.dense.conj(), b.values.conj()
    out = np.zeros((a.size, b.size), values.dtype)
    out[np.ix_(a.dense_columns, b.dense_columns)] = dense.T @ other_dense
    out[:, b.dense_columns] += _mixed_products(values, a.columns, other_dense, a.size)
    out[a.dense_columns] += _mixed_products(other_values, b.columns, dense, b.size).T
    _sparse_products(values, a.columns, other_values, b.columns, out)
    return out


def weighted_sum(rows: Rows, weights: Floats) -> Floats:
    """Σ_row w a of real rows, shape (size,)."""
    total = _mixed_products(rows.values, rows.columns, weights[:, None].copy(), rows.size)[:, 0]
    total[rows.dense_columns] += weights @ rows.dense
    return total


def _by_event(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array.T)


def amplitude_products(psi: SparseAmplitudes, weights: Floats) -> Complexes:
    """Σ_event Σ_row w Ψ_a Ψ_b*, shape (wave, wave), between sectors too."""
    total = np.zeros((psi.size, psi.size), complex)
    for row in range(psi.shape[1]):
        dense, values = _by_event(psi.dense[:, row]), _by_event(psi.values[:, row])
        rows = Rows(psi.size, dense, psi.dense_waves, values, _by_event(psi.waves))
        total += products(rows, rows, weights)
    return total


def square_rows(psi: SparseAmplitudes) -> Rows:
    """For each event, 1 and then Σ_row |Ψ|² of each wave."""
    dense, values = ((x.real**2 + x.imag**2).sum(axis=1) for x in (psi.dense, psi.values))
    dense = np.vstack([np.ones(psi.shape[-1]), dense])
    columns = np.append(0, psi.dense_waves + 1)
    return Rows(
        psi.size + 1, _by_event(dense), columns, _by_event(values), _by_event(psi.waves + 1)
    )
