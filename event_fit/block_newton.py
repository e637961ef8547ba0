"""Newton's method for shared parameters x, and many groups y that each meet only those.

Each group is eliminated by its Schur complement, so a step costs in proportion to their number.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from argand.arrays import Bools, Floats, Ints

_FLAT = 1e-5  # the least curvature of a group, whose parameters have a curvature of about 1
_FLAT_SHARED = 1e-11  # the same for the shared parameters, in units of their `scale`
_SADDLE = -0.01  # a curvature below this is followed downhill, even where there is no slope
_ESCAPE = 0.5  # the length of that step
_FIRST_DAMPING = 1e-3
_LEAST_DAMPING = 1e-9
_MOST_DAMPING = 1e8
_MORE_DAMPING = 6.0
_LESS_DAMPING = 0.15
_STALLED = 100  # tolerances: so near a minimum, rounding may prevent any further step


@dataclass(frozen=True)
class Group:
    """The derivatives by one group y: `gradient` (y,), `hessian` (y, y), and `mixed` (y, shared).

    `shared` has the places in x of the parameters that the group meets.
    """

    shared: Ints
    gradient: Floats
    hessian: Floats
    mixed: Floats

    @cached_property
    def _axes(self) -> tuple[Floats, Floats]:
        curvatures, axes = np.linalg.eigh(self.hessian)
        return curvatures, axes

    def inverse(self, damping: float = 0.0) -> Floats:
        """The inverse Hessian, with every curvature made positive."""
        curvatures, axes = self._axes
        return (axes / (np.maximum(np.abs(curvatures), _FLAT) + damping)) @ axes.T

    def escape(self, damping: float) -> Floats:
        """A step downhill from a saddle, such as a wave of zero that should grow; else zeros."""
        curvatures, axes = self._axes
        if not len(curvatures) or curvatures[0] > _SADDLE:
            return np.zeros(len(curvatures))
        length = _ESCAPE * curvatures[0] / (curvatures[0] - damping)
        return -np.copysign(length, self.gradient @ axes[:, 0]) * axes[:, 0]


@dataclass(frozen=True)
class Expansion:
    """A function to second order. `scale` (x,) is a positive estimate of each x's curvature."""

    value: float
    gradient: Floats
    hessian: Floats
    scale: Floats
    groups: Sequence[Group]

    @property
    def is_finite(self) -> bool:
        matrices = [self.hessian, *(group.hessian for group in self.groups)]
        return bool(np.isfinite(self.value)) and all(np.isfinite(x).all() for x in matrices)

    def profiled(self, damping: float = 0.0) -> tuple[Floats, Floats]:
        """The gradient and Hessian in x, when every group follows its own minimum."""
        gradient = self.gradient.copy()
        hessian = self.hessian.copy()
        for group in self.groups:
            response = group.mixed.T @ group.inverse(damping)
            gradient[group.shared] -= response @ group.gradient
            hessian[np.ix_(group.shared, group.shared)] -= response @ group.mixed
        return gradient, hessian

    def _axes(self, hessian: Floats, moving: Bools) -> tuple[Floats, Floats]:
        """The curvatures of the `moving` x in units of their scale, and the axes (x, curvature)."""
        sizes = np.sqrt(np.where(self.scale > 0, self.scale, 1))[moving]
        curvatures, vectors = np.linalg.eigh(
            hessian[np.ix_(moving, moving)] / np.outer(sizes, sizes)
        )
        axes = np.zeros((len(moving), len(sizes)))
        axes[moving] = vectors / sizes[:, None]
        return curvatures, axes

    def step(self, moving: Bools, damping: float) -> tuple[Floats, list[Floats]]:
        """The damped Newton step of x, and that of each group."""
        gradient, hessian = self.profiled(damping)
        curvatures, axes = self._axes(hessian, moving)
        shift = -axes @ (gradient @ axes / (np.maximum(np.abs(curvatures), _FLAT_SHARED) + damping))
        return shift, self.group_steps(shift, damping)

    def group_steps(self, shift: Floats, damping: float) -> list[Floats]:
        """The step of each group that goes with this `shift` of x."""
        return [
            group.escape(damping)
            - group.inverse(damping) @ (group.gradient + group.mixed @ shift[group.shared])
            for group in self.groups
        ]

    def distance(self, moving: Bools) -> float:
        """The estimated drop to the minimum, which is large at a group's saddle."""
        if any(group.escape(0.0).any() for group in self.groups):
            return np.inf
        shift, steps = self.step(moving, 0.0)
        slopes = [group.gradient @ step for group, step in zip(self.groups, steps, strict=True)]
        return float(-(self.gradient @ shift + sum(slopes)) / 2)

    def covariance(self, free: Bools) -> Floats:
        """The block of x in the inverse Hessian. It is NaN unless the Hessian is positive."""
        curvatures, axes = self._axes(self.profiled()[1], free)
        if (curvatures <= _FLAT_SHARED).any():
            return np.where(np.outer(free, free), np.nan, 0.0)
        return (axes / curvatures) @ axes.T


class Point(NamedTuple):
    """The end of a descent: x, each group's y, the value there, and whether it is a minimum."""

    x: Floats
    groups: Sequence[Floats]
    value: float
    converged: bool


def minimise(
    function: Callable[[Floats, Sequence[Floats]], float],
    expand: Callable[[Floats, Sequence[Floats]], Expansion],
    start: tuple[Floats, Sequence[Floats]],
    free: Bools,
    limits: Floats,
    *,
    tolerance: float = 1e-6,
    iterations: int = 200,
) -> Point:
    """Descend from `start`, with Levenberg's damping. `limits` (2, x) bound the `free` x."""
    x, groups = start
    low, high = limits
    damping = _FIRST_DAMPING**2
    value = np.inf
    for _ in range(iterations):
        here = expand(x, groups)
        if not here.is_finite:
            return Point(x, groups, np.inf, False)
        value = here.value
        slope, _ = here.profiled()
        moving = free & ~np.where(slope > 0, x <= low, x >= high)
        distance = here.distance(moving)
        if distance < tolerance:
            return Point(x, groups, value, True)
        while True:
            shift, _ = here.step(moving, damping)
            trial = np.where(moving, np.clip(x + shift, low, high), x)
            steps = here.group_steps(trial - x, damping)
            trial_groups = [y + step for y, step in zip(groups, steps, strict=True)]
            trial_value = function(trial, trial_groups)
            if trial_value < value:
                break
            damping = max(_MORE_DAMPING * damping, min(_FIRST_DAMPING, damping / _FIRST_DAMPING))
            if damping > _MOST_DAMPING:
                return Point(x, groups, value, distance < _STALLED * tolerance)
        x, groups, value = trial, trial_groups, trial_value
        damping = max(_LESS_DAMPING * damping, _LEAST_DAMPING)
    return Point(x, groups, value, False)
