"""Newton steps on an exact Hessian: the last digits of a minimum, and its covariance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats

_FLOOR = 1e-10  # of the largest eigenvalue


@dataclass(frozen=True)
class Minimum:
    """A point, with the Hessian there as eigenvalues (k,) and eigenvectors (parameter, k).

    `edm` is the estimated distance to the minimum, ½ gᵀH⁻¹g.
    """

    x: Floats
    value: float
    edm: float
    eigenvalues: Floats
    eigenvectors: Floats
    gradient: Floats

    @property
    def covariance(self) -> Floats:
        """The inverse Hessian. Meaningful only if all eigenvalues are positive."""
        return (self.eigenvectors / _positive(self.eigenvalues)) @ self.eigenvectors.T


def _positive(eigenvalues: Floats) -> Floats:
    return np.maximum(np.abs(eigenvalues), _FLOOR * np.abs(eigenvalues).max())


def polish(
    objective: Callable[[Floats], tuple[float, Floats]],
    hessian: Callable[[Floats], Floats],
    x: Floats,
    *,
    directions: Callable[[Floats], Floats] | None = None,
    tolerance: float = 1e-7,
    iterations: int = 60,
) -> Minimum:
    """Descend from x until the estimated distance to the minimum is below `tolerance`.

    `directions` gives an orthonormal basis (parameter, k) that leaves out exact symmetries.
    A saddle is left along its most negative direction.
    """
    value, gradient = objective(x)
    for _ in range(iterations):
        basis = directions(x) if directions else np.eye(len(x))
        eigenvalues, vectors = np.linalg.eigh(basis.T @ hessian(x) @ basis)
        vectors = basis @ vectors
        inverse = (vectors / _positive(eigenvalues)) @ vectors.T
        here = Minimum(x, value, gradient @ inverse @ gradient / 2, eigenvalues, vectors, gradient)
        saddle = eigenvalues[0] < -1e-5 * eigenvalues[-1]
        if here.edm < tolerance and not saddle:
            break
        escape = -np.copysign(1, gradient @ vectors[:, 0]) * vectors[:, 0] if saddle else 0.0
        for _ in range(4):  # a gradient costs far less than a Hessian
            step = escape - inverse @ gradient
            for shrink in 0.3 ** np.arange(12):
                trial = objective(x + shrink * step)
                if trial[0] < value:
                    x, (value, gradient) = x + shrink * step, trial
                    break
            if shrink < 1 or saddle or gradient @ inverse @ gradient < tolerance / 10:
                break
        if x is here.x:
            break
    return here
