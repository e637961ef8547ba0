"""The errors that a covariance matrix gives."""

import numpy as np

from argand.arrays import Floats


def standard_errors(covariance: Floats) -> Floats:
    """The error (n,) of each parameter: the square root of the diagonal of `covariance` (n, n)."""
    return np.sqrt(np.diag(covariance))
