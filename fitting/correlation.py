"""The axes of a covariance or of a normal matrix, whatever the units of the parameters."""

import numpy as np

from argand.arrays import Floats


def correlation_axes(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Scale a symmetric matrix to a unit diagonal, and diagonalise it.

    Returns the scale (n,), the rising eigenvalues (n,) and the eigenvectors as columns (n, n).
    The scale is the root of the diagonal, and 1 where that is not positive.
    """
    diagonal = np.diag(matrix)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    eigenvalues, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    return scale, eigenvalues, vectors
