"""Real fit parameters, with limits and Gaussian constraints."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from argand.arrays import Bools, Floats

# Of a resonance's shape; of a nonresonant term in one wave; of a Dalitz term's coupling; of a
# component's coupling to a wave in stage 2; of a binned wave's knot; of a sample's mixture; of the
# difference of a Dalitz term's coupling between the charges, and of that of a knot.
Role = Literal[
    "shape",
    "nonresonant",
    "coupling",
    "wave_coupling",
    "knot",
    "share",
    "difference",
    "knot_difference",
]
AT_A_LIMIT = "is at a limit"
# A parameter is at a limit if it is nearer to it than the sum of these two parts.
_OF_THE_LIMIT = 1e-6
_OF_THE_START = 1e-9  # for limits of zero; a start of zero, or above 1 in size, counts as 1


@dataclass(frozen=True)
class Parameter:
    """One real number of a fit. Its name is a label, and says nothing about it.

    Attributes
    ----------
    constraint : the mean and sigma of a Gaussian.
    scatter : the interval that random starts come from.
    angle : whether it is in degrees, so that whole turns do not matter.
    sign : +1 or −1 if the model cannot tell its sign, which is then this by convention.
    partner : the parameter whose sign must turn together with its own, if any.
    """

    name: str
    start: float
    free: bool = True
    limits: tuple[float, float] = (-np.inf, np.inf)
    constraint: tuple[float, float] | None = None
    scatter: tuple[float, float] | None = None
    role: Role = "shape"
    angle: bool = False
    sign: int = 0
    partner: str | None = None


@dataclass(frozen=True)
class Parameters:
    """An ordered set of parameters, seen as arrays."""

    members: Sequence[Parameter]

    @cached_property
    def names(self) -> list[str]:
        """The names, in the order of every array here."""
        return [p.name for p in self.members]

    @cached_property
    def start(self) -> Floats:
        """The start value of each parameter."""
        return np.array([p.start for p in self.members], float)

    @cached_property
    def free(self) -> Bools:
        """Whether each parameter is varied."""
        return np.array([p.free for p in self.members], bool)

    @cached_property
    def angles(self) -> Bools:
        """Whether each parameter is an angle in degrees."""
        return np.array([p.angle for p in self.members], bool)

    def vector(self, values: Mapping[str, float]) -> Floats:
        """The values of these parameters in their order, taken by name."""
        return np.array([values[name] for name in self.names], float)

    def start_near(self, values: Mapping[str, float]) -> Floats:
        """The start, with those `values` of another fit that free parameters here have by name."""
        taken = [values.get(p.name, p.start) if p.free else p.start for p in self.members]
        return np.clip(taken, *self.limits)

    @cached_property
    def limits(self) -> Floats:
        """The lower and the upper limits, shape (2, parameter)."""
        return np.array([p.limits for p in self.members], float).reshape(-1, 2).T

    @cached_property
    def constraints(self) -> Floats:
        """The mean and 1/sigma², shape (2, parameter); both zero where there is no constraint."""
        pairs = [p.constraint or (0.0, np.inf) for p in self.members]
        return np.array([(mean, sigma**-2) for mean, sigma in pairs]).reshape(-1, 2).T

    def holding(self, names: Collection[str]) -> "Parameters":
        """The same parameters, with the named ones fixed too."""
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
        near_zero = _OF_THE_START * np.where(self.start == 0, 1, np.minimum(np.abs(self.start), 1))
        close = np.isclose(x, self.limits, rtol=_OF_THE_LIMIT, atol=near_zero)
        touching = close.any(axis=0) & self.free
        return [f"{self.names[i]} {AT_A_LIMIT}" for i in np.flatnonzero(touching)]

    def with_conventional_signs(self, x: Floats) -> Floats:
        """The same model, with its mirror image undone wherever limits and constraints allow."""
        x = x.copy()
        low, high = self.limits
        _, weight = self.constraints
        may_turn = self.free & (weight == 0)
        for i, p in enumerate(self.members):
            group = [i, self.names.index(p.partner)] if p.partner else [i]
            if all(self.members[k].sign * x[k] < 0 for k in group):
                inside = (low[group] <= -x[group]) & (-x[group] <= high[group])
                if (inside & may_turn[group]).all():
                    x[group] = -x[group]
        return x

    def sign_flags(self, x: Floats) -> list[str]:
        """A remark on each parameter that has turned its sign without its partner."""
        wrong = {p.name: p.sign * value < 0 for p, value in zip(self.members, x, strict=True)}
        return [
            f"{p.name} has the unphysical sign"
            for p in self.members
            if p.partner and wrong[p.name] and not wrong[p.partner]
        ]


def shifts(values: Floats, nominal: Floats, angles: Bools) -> Floats:
    """values − nominal along the last axis. That of an angle is the shortest, in degrees."""
    difference = values - nominal
    return np.where(angles, (difference + 180) % 360 - 180, difference)
