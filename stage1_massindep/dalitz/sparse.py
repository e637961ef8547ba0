"""A real sparse matrix times complex values. SciPy would first make the matrix complex."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.jit import vector_kernel


@vector_kernel
def _gather(values: Floats, columns: Ints, table: Complexes) -> Complexes:
    """The product matrix @ table. `values` and `columns` (row, entry) are those of `_rows`."""
    out = np.empty(len(values), np.complex128)
    for row in range(len(values)):
        re, im = 0.0, 0.0
        for k in range(values.shape[1]):
            z = table[np.uint32(columns[row, k])]
            re, im = re + values[row, k] * z.real, im + values[row, k] * z.imag
        out[row] = complex(re, im)
    return out


@vector_kernel
def _scatter(values: Floats, columns: Ints, vector: Complexes, size: int) -> Complexes:
    """The product matrixᵀ @ vector, for a matrix of `size` columns."""
    out = np.zeros(size, np.complex128)
    for row in range(len(values)):
        re, im = vector[row].real, vector[row].imag
        for k in range(values.shape[1]):
            out[np.uint32(columns[row, k])] += complex(values[row, k] * re, values[row, k] * im)
    return out


@vector_kernel
def _square(
    values: Floats, columns: Ints, weights: Floats, table: Complexes
) -> tuple[float, Complexes]:
    """The kernel of `weighted_square`."""
    total = 0.0
    out = np.zeros(len(table), np.complex128)
    for row in range(len(values)):
        re, im = 0.0, 0.0
        for k in range(values.shape[1]):
            z = table[np.uint32(columns[row, k])]
            re, im = re + values[row, k] * z.real, im + values[row, k] * z.imag
        total += weights[row] * (re * re + im * im)
        re, im = weights[row] * re, weights[row] * im
        for k in range(values.shape[1]):
            out[np.uint32(columns[row, k])] += complex(values[row, k] * re, values[row, k] * im)
    return total, out


def _rows(matrix: Any) -> tuple[Floats, Ints]:
    """The values and the columns (row, entry) of a CSR matrix whose rows are equally long."""
    count = matrix.shape[0]
    length = matrix.indptr[1] if count else 0
    shape = count, length
    return matrix.data.reshape(shape), matrix.indices.reshape(shape)


def apply(matrix: Any, table: Complexes) -> Complexes:
    """matrix @ table, for a CSR matrix with equally many entries in each row."""
    if table.ndim == 1:
        return _gather(*_rows(matrix), table)
    return (matrix @ np.ascontiguousarray(table).view(float)).view(complex)


def apply_transposed(matrix: Any, vector: Complexes) -> Complexes:
    """matrixᵀ @ vector, for such a matrix."""
    return _scatter(*_rows(matrix), vector, matrix.shape[1])


def intensity(matrices: Sequence[Any], table: Complexes) -> Floats:
    """Σ |matrix @ table|² over such matrices."""
    return np.sum([np.abs(apply(matrix, table)) ** 2 for matrix in matrices], axis=0)


def weighted_square(
    matrices: Sequence[Any], weights: Floats, table: Complexes
) -> tuple[float, Complexes]:
    """Σ w |a|² of a = matrix @ table, and matrixᵀ @ (w a), both summed over such matrices."""
    total, pull = _square(*_rows(matrices[0]), weights, table)
    for matrix in matrices[1:]:
        further, further_pull = _square(*_rows(matrix), weights, table)
        total += further
        pull += further_pull
    return total, pull
