"""Parameters that no data can fix, because others can undo what they do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats
from argand.fitting.correlation import correlation_axes
from argand.fitting.parameters import Parameters

_FLAT = 1e-12  # an eigenvalue of a correlation matrix, of which rounding gives about 10⁻¹⁵
_GENERIC = 0.03  # by which a shape parameter is moved off its start, as a part of it
_TAKES_PART = 1e-3  # of the largest share of any parameter in the flat directions
_MOST_NAMES = 8  # that a message lists


@dataclass(frozen=True)
class Redundancy:
    """The parameters that take part in flat directions, and how many such directions there are."""

    names: Sequence[str] = ()
    directions: int = 0

    def __bool__(self) -> bool:
        return self.directions > 0

    def __str__(self) -> str:
        listed = ", ".join(self.names[:_MOST_NAMES])
        if len(self.names) > _MOST_NAMES:
            listed += ", …"
        return f"No data can fix all of {listed}"


def generic_point(parameters: Parameters, x: Floats, rng: np.random.Generator) -> Floats:
    """x with its free parameters moved a little, so that no two are equal by the user's choice."""
    moved = x + _GENERIC * rng.uniform(-1, 1, len(x)) * np.where(x == 0, 1, np.abs(x))
    return np.where(parameters.free, np.clip(moved, *parameters.limits), x)


def find_redundancy(normal: Floats, parameters: Parameters) -> Redundancy:
    """The flat directions of JᵀJ, where J is the derivative of a model at a generic point.

    Unlike a Hessian near a minimum, JᵀJ is singular along a flat valley however that curves.
    A parameter with a constraint is fixed by that.
    """
    _, constraint_weight = parameters.constraints
    loose = np.flatnonzero(parameters.free & (constraint_weight == 0))
    part = normal[np.ix_(loose, loose)]
    if not (len(loose) and np.isfinite(part).all()):
        return Redundancy()
    _, eigenvalues, vectors = correlation_axes(part)
    flat = eigenvalues < _FLAT
    shares = (vectors[:, flat] ** 2).sum(axis=1)
    names = [parameters.names[i] for i in loose[shares > _TAKES_PART * shares.max()]]
    return Redundancy(names, int(flat.sum()))
