"""Newton steps on an exact Hessian: the last digits of a minimum, and its covariance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats

_FLOOR = 1e-10  # the least size of an eigenvalue, as a part of the largest
_SADDLE = 1e-5  # the part of the largest eigenvalue beyond which a negative one marks a saddle
_STEPS_PER_HESSIAN = 4  # a gradient costs far less than a Hessian
_STEP_LENGTHS = 0.3 ** np.arange(12)  # the parts of a step that are tried in turn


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
    """The sizes of the eigenvalues, kept above zero, so that a Newton step goes downhill."""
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
    x = x.copy()  # the result must not follow later changes of the caller's array
    value, gradient = objective(x)
    for _ in range(iterations):
        basis = directions(x) if directions else np.eye(len(x))
        eigenvalues, vectors = np.linalg.eigh(basis.T @ hessian(x) @ basis)
        vectors = basis @ vectors
        inverse = (vectors / _positive(eigenvalues)) @ vectors.T
        edm = gradient @ inverse @ gradient / 2
        here = Minimum(x, value, edm, eigenvalues, vectors, gradient)
        saddle = eigenvalues[0] < -_SADDLE * eigenvalues[-1]
        if edm < tolerance and not saddle:
            break

        escape = 0.0
        if saddle:
            most_negative = vectors[:, 0]
            escape = -np.copysign(1, gradient @ most_negative) * most_negative
        for _ in range(_STEPS_PER_HESSIAN):
            step = escape - inverse @ gradient
            for length in _STEP_LENGTHS:
                trial = x + length * step
                trial_value, trial_gradient = objective(trial)
                if trial_value < value:
                    x, value, gradient = trial, trial_value, trial_gradient
                    break
            needs_new_hessian = length < 1 or saddle
            if needs_new_hessian or gradient @ inverse @ gradient < tolerance / 10:
                break
        if x is here.x:  # no step went downhill
            break
    return here
