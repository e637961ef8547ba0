"""Smooth curves through the phase-space integrals I_aa(m) of decay trees. GeV throughout."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
import scipy  # loads `interpolate` only when it is used, which spares most workers the time

from argand.arrays import Floats, Value
from argand.physics.reaction import TwoBodyPhaseSpace
from argand.physics.trees.integrals import ACCURACY, phase_space_integrals
from argand.physics.trees.states import IsobarModel, Particle, Places, State

_FIRST_EXCESS = 0.001  # GeV above the threshold; the first knots lie at 4ⁿ times that
_LEAST_REACH = 2.5  # GeV, up to which every curve has knots
_TOLERANCE = 3e-4  # of the curve between its knots, for three bodies
_SOBOL_TOLERANCE = 5e-3  # the same for more, whose integrals are less exact
_MOST_HALVINGS = 10  # of the step between two of the first knots
_AT_THRESHOLD = 1e-12  # GeV above it, where nothing is left of a curve


@dataclass(frozen=True, eq=False)
class PhaseSpaceCurve:
    """I_aa(m) as a cubic spline of ln I against ln(m − threshold), and as a power beyond its ends.

    It is zero below the threshold.
    """

    threshold: float
    knots: Floats
    coefficients: Floats

    def __call__(self, m: Value) -> Value:
        x = np.log(np.maximum(m - self.threshold, _AT_THRESHOLD))
        inside = np.minimum(np.maximum(x, self.knots[0]), self.knots[-1])
        i = np.searchsorted(self.knots[1:-1], inside)
        step = inside - self.knots[i]
        c = self.coefficients[:, i]
        logarithm = ((c[0] * step + c[1]) * step + c[2]) * step + c[3]
        slope = (3 * c[0] * step + 2 * c[1]) * step + c[2]
        return np.exp(logarithm + slope * (x - inside)) * (m > self.threshold)


def _first_knots(excess: float) -> tuple[float, ...]:
    """Even steps in ln(m − threshold) that go beyond this excess. Most excesses share them."""
    steps = math.ceil(math.log(max(excess, 1) / _FIRST_EXCESS, 4))
    return tuple(math.log(_FIRST_EXCESS * 4**step) for step in range(steps + 1))


def _refined_knots(
    logarithm: Callable[[float], float], first: Sequence[float], tolerance: float
) -> list[float]:
    """Knots that are halved wherever the spline through them misses the `logarithm` between two."""
    knots = list(first)
    doubtful = list(pairwise(knots))
    for _ in range(_MOST_HALVINGS):
        spline = scipy.interpolate.CubicSpline(knots, [logarithm(x) for x in knots])
        halves = []
        for low, high in doubtful:
            middle = (low + high) / 2
            knots.append(middle)
            if abs(spline(middle) - logarithm(middle)) > tolerance:
                halves += [(low, middle), (middle, high)]
        knots.sort()
        doubtful = halves
    return knots


@lru_cache(maxsize=256)
def _curves(
    model: IsobarModel,
    states: tuple[State, ...],
    first: tuple[float, ...],
    enough: float,
    refine: bool,
) -> list[PhaseSpaceCurve]:
    """The curves of states with equal daughters. No curve depends on which others there are."""
    integrals = phase_space_integrals(model, states, enough)
    tolerance = _TOLERANCE if len(model.particles) == 3 else _SOBOL_TOLERANCE

    @cache
    def logarithms(x: float) -> Floats:
        return np.log(integrals(model.threshold + np.exp(x)))

    def curve(i: int) -> PhaseSpaceCurve:
        knots = _refined_knots(lambda x: logarithms(x)[i], first, tolerance) if refine else first
        spline = scipy.interpolate.CubicSpline(knots, [logarithms(x)[i] for x in knots])
        return PhaseSpaceCurve(model.threshold, spline.x, spline.c)

    return [curve(i) for i in range(len(states))]


def phase_space_curves(
    model: IsobarModel,
    states: Sequence[State],
    highest: float = 0.0,
    *,
    masses: Sequence[float] = (),
    enough: float = ACCURACY,
) -> list[PhaseSpaceCurve]:
    """I_aa(m) of each state of X, up to the mass `highest`.

    The knots lie at any given `masses`, and else where they are needed. `enough` is that of
    `phase_space_integrals`.
    """
    first = _first_knots(max(highest, _LEAST_REACH) - model.threshold)
    if masses:
        first = tuple(np.log(np.array(masses) - model.threshold))
    alike = defaultdict(list)
    for state in dict.fromkeys(states):
        alike[state.daughters, state.isospin].append(state)
    curves: dict[State, PhaseSpaceCurve] = {}
    for own in alike.values():
        curves |= zip(own, _curves(model, tuple(own), first, enough, not masses), strict=True)
    return [curves[state] for state in states]


def _within(state: State, places: Places) -> State:
    """The state, with the places of its narrow descendants counted among these alone."""
    daughters = tuple(_within(daughter, places) for daughter in state.daughters)
    return replace(state, daughters=daughters, places=tuple(map(places.index, state.places)))


def _descendants(state: State) -> list[State]:
    return [x for daughter in state.daughters for x in (daughter, *_descendants(daughter))]


@dataclass(frozen=True)
class IsobarPhaseSpace:
    """I_aa(m) of an isobar's own decay, for a shape whose width follows that.

    The `state` has no shape, and decays to the `particles` at these `places`. Nothing is
    integrated until a shape asks for it.
    """

    state: State
    particles: tuple[Particle, ...]
    places: Places

    def __call__(self, m: Value) -> Value:
        own = tuple(self.particles[place] for place in self.places)
        state = _within(self.state, self.places)
        if len(own) == 2:
            return TwoBodyPhaseSpace((own[0].mass, own[1].mass), state.L, state.radius)(m)
        narrow = tuple(x for x in _descendants(state) if x.places)
        (curve,) = phase_space_curves(IsobarModel(own, narrow, state.radius), [state])
        return curve(m)
