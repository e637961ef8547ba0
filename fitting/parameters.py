"""Real fit parameters, with limits and Gaussian constraints."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from argand.arrays import Bools, Floats

# Of a resonance's shape; of a nonresonant term in one wave; of a Dalitz term's coupling; of a
# component's coupling to a wave in stage 2; of a binned wave's knot; of a sample's mixture.
Role = Literal["shape", "nonresonant", "coupling", "wave_coupling", "knot", "share"]


@dataclass(frozen=True)
class Parameter:
    """One real number of a fit. Its name is a label, and says nothing about it.

    Attributes
    ----------
    constraint : the mean and sigma of a Gaussian.
    scatter : the interval that random starts come from.
    angle : whether it is in degrees, so that whole turns do not matter.
    """

    name: str
    start: float
    free: bool = True
    limits: tuple[float, float] = (-np.inf, np.inf)
    constraint: tuple[float, float] | None = None
    scatter: tuple[float, float] | None = None
    role: Role = "shape"
    angle: bool = False


@dataclass(frozen=True)
class Parameters:
    """An ordered set of parameters, seen as arrays."""

    members: Sequence[Parameter]

    @cached_property
    def names(self) -> list[str]:
        return [p.name for p in self.members]

    @cached_property
    def start(self) -> Floats:
        return np.array([p.start for p in self.members], float)

    @cached_property
    def free(self) -> Bools:
        return np.array([p.free for p in self.members], bool)

    @cached_property
    def angles(self) -> Bools:
        return np.array([p.angle for p in self.members], bool)

    def vector(self, values: Mapping[str, float]) -> Floats:
        """The values of these parameters in their order, taken by name."""
        return np.array([values[name] for name in self.names], float)

    @cached_property
    def limits(self) -> Floats:
        """Shape (2, parameter)."""
        return np.array([p.limits for p in self.members], float).reshape(-1, 2).T

    @cached_property
    def constraints(self) -> Floats:
        """Mean and 1/sigma², shape (2, parameter); both zero where there is no constraint."""
        pairs = [p.constraint or (0.0, np.inf) for p in self.members]
        return np.array([(mean, sigma**-2) for mean, sigma in pairs]).reshape(-1, 2).T

    def holding(self, names: Collection[str]) -> "Parameters":
        """The same, with some more fixed."""
        return Parameters([replace(p, free=p.free and p.name not in names) for p in self.members])

    def penalty(self, x: Floats) -> tuple[float, Floats, Floats]:
        """χ² of the constraints, half its gradient, and half its diagonal Hessian."""
        mean, weight = self.constraints
        return float(weight @ (x - mean) ** 2), weight * (x - mean), weight

    def draw(self, rng: np.random.Generator) -> Floats:
        """A random start, uniform in the part of each `scatter` that is inside the limits."""
        x = self.start.copy()
        for i, p in enumerate(self.members):
            if p.free and p.scatter:
                x[i] = rng.uniform(*np.clip(p.scatter, *p.limits))
        return x

    def limit_flags(self, x: Floats) -> list[str]:
        """A remark on each free parameter that sits on a limit."""
        touching = np.isclose(x, self.limits, rtol=1e-6, atol=1e-9).any(axis=0) & self.free
        return [f"{self.names[i]} is at a limit" for i in np.flatnonzero(touching)]
