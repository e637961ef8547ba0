"""Zero modes: directions in which the data hardly fix the amplitudes, and a known shape does.

With the model T = B c + Z z of some chosen amplitudes, least squares gives ẑ = K T. The amplitudes
without their modes are then (1 − Z K) T.
"""

import numpy as np

from argand.arrays import Bools, Complexes, Floats, Ints
from argand.fitting.propagation import real_matrix, whitener


def on_parameters(columns: Complexes, waves: Ints, ranks: Ints) -> Floats:
    """Columns (wave, k) with a complex factor for each rank, as a real matrix over `as_real` of T.

    `waves` and `ranks` say which element of T each complex parameter is.
    """
    by_rank = columns[waves][:, :, None] * (ranks[:, None] == np.unique(ranks))[:, None]
    return real_matrix(by_rank.reshape(len(waves), -1))


def mode_remover(covariance: Floats, shapes: Floats, modes: Floats, chosen: Bools) -> Floats:
    """1 − Z K, for the `shapes` B and the `modes` Z, each (parameter, k)."""
    if not (modes.size and chosen.any()):
        return np.eye(len(covariance))
    whitening = whitener(covariance[np.ix_(chosen, chosen)])
    design = whitening @ np.hstack([shapes, modes])[chosen]
    sizes = np.linalg.norm(design, axis=0)
    sizes[sizes == 0] = np.inf
    estimator = np.zeros((modes.shape[1], len(covariance)))
    estimator[:, chosen] = (np.linalg.pinv(design / sizes) / sizes[:, None])[
        shapes.shape[1] :
    ] @ whitening
    return np.eye(len(covariance)) - modes @ estimator
