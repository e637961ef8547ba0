"""Where a Dalitz fit starts, and where it hops to from a minimum of a binned wave.

Such a wave has many minima. In most, a stretch of it is mirrored or turned against the rest, and
broad isobars make up for that. The hops undo these.
"""

from collections.abc import Callable

import numpy as np

from argand.arrays import Complexes, Floats
from argand.fitting.parameters import Parameters
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.terms import (
    BinnedTerm,
    IsobarTerm,
    couplings,
    is_reference,
    real_pairs,
)

Move = Callable[[Complexes, np.random.Generator], Complexes]  # of a wave's values at its knots

_PHASE_MOTION = -2.0, 4 * np.pi  # from the first knot to the last: each resonance adds up to π
_WEAKENED = 0.1  # the factor on an isobar's coupling while a wave settles

# The range of log₁₀ of a term's random fit fraction, over that of the reference.
_WAVE_STRENGTH = 0, 1.3
_ISOBAR_STRENGTH = -2, 0.5

_SMALLEST_TURN = 1  # in radians
_WINDING = -1, 3  # the range of a further phase motion across a wave, in units of π


def reference_fractions(model: DalitzModel, fractions: Floats) -> Floats:
    """For each mode, the sum of the fit `fractions` (term,) of the terms that are references."""
    references = [is_reference(term) for term in model.terms]
    return np.bincount([term.mode for term in model.terms], fractions * references)


def random_start(model: DalitzModel, parameters: Parameters, rng: np.random.Generator) -> Floats:
    """A start whose couplings have random phases and fit fractions.

    A binned wave starts with a constant magnitude and a steadily moving phase.
    """
    x = parameters.draw(rng)
    unit = x.copy()  # with free couplings of magnitude 1, whose fractions then give their scales
    drawn = []
    for term, span in zip(model.terms, model.spans, strict=True):
        size, polar = couplings(term)
        phases = rng.uniform(-np.pi, np.pi) + rng.uniform(*_PHASE_MOTION) * np.linspace(0, 1, size)
        at = span[: 2 * size]
        drawn.append((at, np.exp(1j * phases), polar, term.mode))
        unit[at] = np.where(
            parameters.free[at], real_pairs(np.exp(1j * phases), polar=polar), x[at]
        )
    shares = Fractions(model).of_terms(unit)
    fixed = reference_fractions(model, shares)
    for (at, values, polar, mode), share in zip(drawn, shares, strict=True):
        strength = _WAVE_STRENGTH if len(values) > 1 else _ISOBAR_STRENGTH
        exponent = rng.uniform(*strength)
        scale = np.sqrt(10**exponent * fixed[mode] / share)
        x[at] = np.where(parameters.free[at], real_pairs(scale * values, polar=polar), x[at])
    return np.clip(x, *parameters.limits)


def rising(values: Complexes, rng: np.random.Generator) -> Complexes:
    """The wave with every fall of its phase made a rise, as resonances have it, about its peak."""
    steps = np.abs(np.angle(values[1:] * values[:-1].conj()))
    phases = np.append(0, np.cumsum(steps))
    peak = np.abs(values).argmax()
    return np.abs(values) * np.exp(1j * (phases - phases[peak] + np.angle(values[peak])))


def turned(values: Complexes, rng: np.random.Generator) -> Complexes:
    """The wave with all knots on one side of a random place turned by a random angle."""
    above = np.arange(len(values)) >= rng.integers(1, len(values))
    side = above if rng.random() < 0.5 else ~above
    angle = rng.uniform(_SMALLEST_TURN, 2 * np.pi - _SMALLEST_TURN)
    return values * np.exp(1j * np.where(side, angle, 0.0))


def wound(values: Complexes, rng: np.random.Generator) -> Complexes:
    """The wave with a further steady motion of its phase, about a random place."""
    places = np.linspace(0, 1, len(values)) - rng.random()
    return values * np.exp(1j * np.pi * rng.uniform(*_WINDING) * places)


def mirrored(values: Complexes, rng: np.random.Generator) -> Complexes:
    """The wave with its phase mirrored on one side of a random knot."""
    pivot = rng.integers(len(values))
    above = np.arange(len(values)) >= pivot
    side = above if rng.random() < 0.5 else ~above
    return np.where(side, values.conj() * np.exp(2j * np.angle(values[pivot])), values)


RANDOM_MOVES: tuple[Move, ...] = turned, wound, mirrored


def hop(
    model: DalitzModel, parameters: Parameters, x: Floats, move: Move, rng: np.random.Generator
) -> Floats:
    """x with one of the binned waves moved. A strong wave is picked more often."""
    waves = [j for j, term in enumerate(model.terms) if isinstance(term, BinnedTerm)]
    strengths = np.sqrt(Fractions(model).of_terms(x)[waves])
    j = rng.choice(waves, p=strengths / strengths.sum())
    term = model.terms[j]
    span = model.spans[j]
    moved = x.copy()
    assert isinstance(term, BinnedTerm)
    values = real_pairs(move(term.at_knots(x[span]), rng), polar=term.knots.polar)
    moved[span] = np.where(parameters.free[span], values, x[span])
    return moved


def with_weak_isobars(
    model: DalitzModel, parameters: Parameters, x: Floats
) -> tuple[Floats, Parameters]:
    """x with all floating isobars turned down, and the parameters with their couplings held."""
    x = x.copy()
    held = []
    for term, span in zip(model.terms, model.spans, strict=True):
        if isinstance(term, IsobarTerm):
            sizes = span[:1] if term.polar else span[:2]
            x[sizes] *= np.where(parameters.free[sizes], _WEAKENED, 1)
            held += [p.name for p in term.coupling]
    return np.clip(x, *parameters.limits), parameters.holding(held)
