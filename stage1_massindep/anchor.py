"""The Chung-Trueman form: T is lower-trapezoidal, with a real and positive diagonal."""

import numpy as np

from argand.arrays import Complexes, Floats
from argand.fitting.propagation import gauge_directions, real_matrix


def anchor(amplitudes: Complexes) -> tuple[Complexes, Complexes]:
    """The anchored form T U of the amplitudes T (wave, rank), and the unitary U that gives it."""
    unitary, triangle = np.linalg.qr(amplitudes.conj().T)
    phases = np.exp(1j * np.angle(np.diag(triangle)))
    anchored = triangle.conj().T * phases
    np.fill_diagonal(anchored, np.abs(np.diag(triangle)))
    return anchored, unitary * phases


def anchor_jacobian(whitening: Complexes, x: Complexes) -> tuple[Complexes, Floats]:
    """The anchored T = W x U, and its derivative ∂as_real(T)/∂as_real(x)."""
    anchored, unitary = anchor(whitening @ x)
    wave, rank, part = np.indices((*anchored.shape, 2)).reshape(3, -1)
    # The anchored form holds these at zero: all above the diagonal, and Im on it.
    held = (rank > wave) | ((rank == wave) & (part == 1))
    jacobian = real_matrix(np.kron(whitening, unitary.T))
    # U follows x. It adds the rotation of T that keeps the held numbers at zero.
    gauge = gauge_directions(anchored)
    jacobian -= gauge @ np.linalg.lstsq(gauge[held], jacobian[held], rcond=None)[0]
    jacobian[held] = 0
    return anchored, jacobian
