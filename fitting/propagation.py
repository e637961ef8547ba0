"""Errors of ρ = T T†, for complex T with a Gaussian error.

A covariance of T (n, r) is a real matrix over `as_real(T)`: Re and Im of T[0, 0], of T[0, 1], ….
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import null_space

from argand.arrays import Complexes, Floats
from argand.fitting.correlation import correlation_axes

_NO_VARIANCE = 1e-12  # of the largest; a direction with less is taken to have none
_DIFFERENCE_STEP = 1e-3  # standard deviations
_LEAST_EIGENVALUE = 1e-14  # of a correlation matrix, for its axis to add to an error


def as_real(z: Complexes) -> Floats:
    """Re and Im of every element in turn, as one vector."""
    return np.ascontiguousarray(z, complex).reshape(-1).view(float)


def as_complex(x: Floats, shape: tuple[int, ...]) -> Complexes:
    """The inverse of `as_real`."""
    return np.ascontiguousarray(x, float).view(complex).reshape(shape)


def real_matrix(matrix: Complexes) -> Floats:
    """The real matrix that does to `as_real(z)` what `matrix` does to z."""
    return np.kron(matrix.real, np.eye(2)) + np.kron(matrix.imag, [[0.0, -1.0], [1.0, 0.0]])


def alignment(amplitudes: Complexes, target: Complexes) -> Complexes:
    """The unitary U that brings T U closest to `target`. Both may be stacks of matrices."""
    overlap = np.nan_to_num(amplitudes.conj().mT @ target, posinf=0, neginf=0)
    left, _, right = np.linalg.svd(overlap)
    return left @ right


def principal_axes(amplitudes: Complexes) -> Complexes:
    """The unitary U for which the columns of T U are orthogonal, the longest first."""
    _, _, right = np.linalg.svd(amplitudes)
    return right.conj().mT


def gauge_directions(amplitudes: Complexes) -> Floats:
    """Orthonormal directions (2nr, ≤ r²) of T → T U, U unitary, which leave ρ as it is."""
    size, rank = amplitudes.shape
    axes = principal_axes(amplitudes)
    # There are at most as many orthogonal columns as waves. Any further ones are rounding errors.
    columns = amplitudes @ axes * (np.arange(rank) < size)
    directions = []
    for i, j in zip(*np.triu_indices(rank), strict=True):
        phases = [1j] if i == j else [1, 1j]
        for phase in phases:
            generator = np.zeros((rank, rank), complex)  # anti-Hermitian
            generator[i, j] = phase
            generator[j, i] = -np.conj(phase)
            direction = as_real(columns @ generator @ axes.conj().T)
            norm = np.linalg.norm(direction)
            if norm != 0:
                directions.append(direction / norm)
    return np.reshape(directions, (-1, 2 * size * rank)).T


def physical_directions(amplitudes: Complexes) -> Floats:
    """An orthonormal basis of the directions that change ρ."""
    return null_space(gauge_directions(amplitudes).T)


def whitener(covariance: Floats) -> Floats:
    """The matrix W with WᵀW = C⁻¹, for a covariance C. Directions of no variance get zero rows."""
    variances, axes = np.linalg.eigh(covariance)
    known = variances > _NO_VARIANCE * variances[..., -1:]
    weights = np.where(known, 1 / np.sqrt(np.where(known, variances, 1)), 0)
    return (axes * weights[..., None, :]).mT


def density_covariance(
    amplitudes: Complexes, covariance: Floats, *, second_order: bool = False
) -> tuple[Floats, Floats, Floats]:
    """Variance of Re ρ_ab, variance of Im ρ_ab and their covariance, each of shape (n, n).

    The second-order term, from Isserlis' theorem, keeps the variance above zero where T vanishes.
    """
    n, rank = amplitudes.shape
    # The blocks of the covariance, with x = Re T and y = Im T.
    xx, xy = covariance[0::2, 0::2], covariance[0::2, 1::2]
    yx, yy = covariance[1::2, 0::2], covariance[1::2, 1::2]
    shape = n, rank, n, rank
    gamma = (xx + yy + 1j * (yx - xy)).reshape(shape)  # ⟨δT δT*⟩
    pseudo = (xx - yy + 1j * (yx + xy)).reshape(shape)  # ⟨δT δT⟩
    share = 1.0 if second_order else 0.0
    mean_gamma = np.multiply.outer(amplitudes, amplitudes.conj()) + share * gamma / 2
    mean_pseudo = np.multiply.outer(amplitudes, amplitudes) + share * pseudo / 2

    def pairs(pattern: str, u: Complexes, v: Complexes) -> Complexes:
        return np.einsum(pattern, u, v.conj()) + np.einsum(pattern, v, u.conj())

    direct, crossed = "aras,brbs->ab", "arbs,bras->ab"
    # ⟨|δρ|²⟩ and ⟨δρ²⟩
    modulus = (pairs(direct, mean_gamma, gamma) + pairs(crossed, mean_pseudo, pseudo)).real
    square = pairs(direct, mean_pseudo, pseudo) + pairs(crossed, mean_gamma, gamma)
    real = np.maximum(modulus + square.real, 0) / 2
    imag = np.maximum(modulus - square.real, 0) / 2
    return real, imag, square.imag / 2


def square_noise(product: Floats) -> tuple[Floats, Floats]:
    """The mean and the variance of δᵀMδ for Gaussian noise δ, from the `product` M C or a stack."""
    return np.einsum("...ii->...", product), 2 * np.einsum("...ij,...ji->...", product, product)


def phase_variance(rho: Complexes, real: Floats, imag: Floats, mixed: Floats) -> Floats:
    """Variance of arg ρ in rad², from the result of `density_covariance`; NaN where ρ = 0."""
    total = rho.imag**2 * real + rho.real**2 * imag - 2 * rho.real * rho.imag * mixed
    return np.maximum(total, 0) / np.where(rho == 0, np.nan, np.abs(rho) ** 4)


def _one_sigma_changes(
    function: Callable[[Floats], Floats], x: Floats, covariance: Floats
) -> Iterator[Floats]:
    """The linear change of the function along each of the covariance's axes, by one σ."""
    scale, eigenvalues, axes = correlation_axes(covariance)
    one_sigma = (scale[:, None] * axes * np.sqrt(np.maximum(eigenvalues, 0))).T
    steps = _DIFFERENCE_STEP * one_sigma[eigenvalues > _LEAST_EIGENVALUE]
    steps[:, np.diag(covariance) == 0] = 0  # rounding must not move a fixed parameter
    for step in steps:
        yield (function(x + step) - function(x - step)) / (2 * _DIFFERENCE_STEP)


def propagate(
    function: Callable[[Floats], Floats], x: Floats, covariance: Floats
) -> tuple[Floats, Floats]:
    """function(x), and its linear error, by central differences along the covariance's axes."""
    value = function(x)
    if not np.isfinite(covariance).all():
        return value, np.full(value.shape, np.nan)
    variance = np.zeros(value.shape)
    for change in _one_sigma_changes(function, x, covariance):
        variance = variance + change**2
    return value, np.sqrt(variance)


def propagate_covariance(
    function: Callable[[Floats], Floats], x: Floats, covariance: Floats
) -> tuple[Floats, Floats]:
    """function(x), and the covariance of any two of its elements, which has its shape twice."""
    value = function(x)
    if not np.isfinite(covariance).all():
        return value, np.full(value.shape * 2, np.nan)
    changes = np.reshape(list(_one_sigma_changes(function, x, covariance)), (-1, *value.shape))
    return value, np.tensordot(changes, changes, (0, 0))
