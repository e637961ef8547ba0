"""One start of a Dalitz fit, and the finish of the best one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from argand.arrays import Floats
from argand.fitting.bounded import Finished, descend, finish
from argand.fitting.fit import Attempt
from argand.fitting.parameters import AT_A_LIMIT, Parameters
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.starts import (
    RANDOM_MOVES,
    hop,
    random_start,
    rising,
    with_weak_isobars,
)
from argand.stage1_massindep.dalitz.terms import (
    BinnedTerm,
    couplings,
    is_reference,
    real_pairs,
)

_FIRST_EVENTS = 15_000  # a random start finds its valley on so many
_HELD_AT_FIRST = "shape", "share"
_WAVES_FIRST = 0.8  # the chance that a descent begins with weak isobars
_MOST_HOPS = 8
_MOST_FAILURES = 2  # hops in a row
_GAIN = 3.0  # in NLL, by which a hop counts as a success
_RUNAWAY = 30.0  # a fit fraction
_MOST_TURNS = 3  # of a phase from one knot to the next
_NEAR = 4.0  # in −2 ln L; or the number of parameters, if that is larger
_MOST_LEVERAGE = 0.5  # by which an event of negative weight may move its own ln density


def _convert(source: DalitzModel, target: DalitzModel, x: Floats) -> Floats:
    """The same values at the knots, in the parameters of another interpolation."""
    x = x.copy()
    for old, new, span in zip(source.terms, target.terms, source.spans, strict=True):
        if isinstance(old, BinnedTerm) and isinstance(new, BinnedTerm) and old is not new:
            x[span] = real_pairs(old.at_knots(x[span]), polar=new.knots.polar)
    return x


def in_real_parts(model: DalitzModel, *, fixed_knots_too: bool = False) -> DalitzModel:
    """The model with Re and Im for magnitude and phase, whose windings make false minima."""
    terms = []
    for term in model.terms:
        floats = all(p.free for p in term.parameters)
        if isinstance(term, BinnedTerm) and term.knots.polar and (floats or fixed_knots_too):
            term = replace(term, knots=replace(term.knots, interpolation="real_imag"))
        terms.append(term)
    return replace(model, terms=terms)


def canonical(likelihood: DalitzLikelihood, x: Floats) -> Floats:
    """The same amplitude with the usual signs, and phases close to their starts."""
    parameters = likelihood.parameters
    x = parameters.with_conventional_signs(x)
    for term, span in zip(likelihood.model.terms, likelihood.model.spans, strict=True):
        size, polar = couplings(term)
        at = span[: 2 * size]
        unbound = (
            np.isinf(parameters.limits[:, at]).all() and not parameters.constraints[1, at].any()
        )
        if polar and unbound and parameters.free[at].all():
            magnitudes, phases = x[at].reshape(2, -1)
            if magnitudes.sum() < 0:
                magnitudes, phases = -magnitudes, phases + 180
            offset = np.median(phases - parameters.start[at][size:])
            x[at] = np.concatenate([magnitudes, phases - 360 * np.round(offset / 360)])
    return x


def _wound_up(model: DalitzModel, x: Floats) -> list[str]:
    """The waves whose phase turns so often between two knots that no quadrature can follow it."""
    return [
        term.name
        for term, span in zip(model.terms, model.spans, strict=True)
        if isinstance(term, BinnedTerm)
        and term.knots.polar
        and np.abs(np.diff(x[span].reshape(2, -1)[1])).max() > _MOST_TURNS * 360
    ]


def judge(likelihood: DalitzLikelihood, x: Floats, nll: float, *, converged: bool) -> Attempt:
    """Flag limits, and runaways, whose terms dwarf the whole or switch the reference off."""
    model, parameters = likelihood.model, likelihood.parameters
    x = canonical(likelihood, x)
    flags = parameters.limit_flags(x) + parameters.sign_flags(x)
    if np.isfinite(nll):
        fractions = np.diag(Fractions(model)(x))
        fixed = fractions * list(map(is_reference, model.terms))
        reference = np.bincount([term.mode for term in model.terms], fixed).min()
        if fractions.max() > _RUNAWAY or reference < 1e-5:
            flags.append(f"runaway of {model.terms[int(fractions.argmax())].name}")
        flags += [f"runaway of the phase of {name}" for name in _wound_up(model, x)]
        if (negative := likelihood.weights < 0).any():
            density = np.concatenate([d / np.median(d) for d in likelihood.densities(x)])
            if density[negative].min() < 1e-7:
                flags.append("a spike at an event of negative weight")
    if not converged:
        flags.append("not converged")
    return Attempt(x, nll, tuple(flags))


def is_unfinished(attempt: Attempt) -> bool:
    """Whether it is no minimum. One with a parameter at its limit still has a valid NLL."""
    return any(not flag.endswith(AT_A_LIMIT) for flag in attempt.flags)


def minimise(likelihood: DalitzLikelihood, x: Floats, tolerance: float = 1e-4) -> Attempt:
    """Descend from x on all events."""
    x, nll, converged = descend(
        likelihood, likelihood.information, likelihood.parameters, x, tolerance
    )
    return judge(likelihood, x, nll, converged=converged)


def without_cushion(
    likelihood: DalitzLikelihood, x: Floats
) -> tuple[DalitzLikelihood, Finished] | None:
    """The plain likelihood and its minimum next to the cushioned one at x, if that is sound.

    It is not if it lies beyond the errors of x, or if any event of negative weight changes its own
    ln density by much.
    """
    plain, lowest = replace(likelihood, cushioned=False), likelihood(x)[0]
    x, nll, converged = descend(plain, plain.information, plain.parameters, x, 1e-4, rounds=3)
    distance = 2 * (likelihood(x)[0] - lowest)
    if not distance < max(_NEAR, plain.parameters.free.sum()):
        return None
    if judge(plain, x, nll, converged=converged).flags:
        return None
    found = finish(plain, plain.information, plain.parameters, x)
    negative = plain.weights < 0
    scores = plain.scores(found.x)[negative]
    leverage = (
        -plain.weights[negative] / plain.unit * ((scores @ found.covariance) * scores).sum(axis=1)
    )
    return (plain, found) if found.edm < 0.01 and leverage.max() < _MOST_LEVERAGE else None


def _settle(
    rough: DalitzLikelihood, parameters: Parameters, x: Floats, *, waves_first: bool
) -> tuple[Floats, float]:
    """The nearest minimum and its NLL. With `waves_first`, no isobar can stand in for a wave."""
    if waves_first:
        x, held = with_weak_isobars(rough.model, parameters, x)
        x = descend(rough, rough.information, held, x, 0.5, rounds=2)[0]
    return descend(rough, rough.information, parameters, x, 0.05, rounds=6)[:2]


def _walk(
    rough: DalitzLikelihood, parameters: Parameters, x: Floats, rng: np.random.Generator
) -> Floats:
    """From x to a minimum of a model with binned waves, and on to lower ones by hops."""
    x, value = _settle(rough, parameters, x, waves_first=rng.random() < _WAVES_FIRST)
    failures = 0
    for _ in range(_MOST_HOPS):
        if failures == _MOST_FAILURES or not np.isfinite(value):
            break
        move = RANDOM_MOVES[rng.integers(len(RANDOM_MOVES))] if failures else rising
        moved = hop(rough.model, parameters, x, move, rng)
        end, lower = _settle(rough, parameters, moved, waves_first=rng.random() < _WAVES_FIRST)
        failures = 0 if lower < value - _GAIN else failures + 1
        if lower < value:
            x, value = end, lower
    return x


def run_start(
    likelihood: DalitzLikelihood, seed: Sequence[int] | None, tolerance: float = 1e-4
) -> Attempt:
    """With no seed, start from the config's values. A random start first holds the line shapes."""
    parameters, model = likelihood.parameters, likelihood.model
    with np.errstate(all="ignore"):
        if seed is None:
            return minimise(likelihood, parameters.start, tolerance)
        rng = np.random.default_rng(seed)
        rough = likelihood.thinned(_FIRST_EVENTS, rng, replace(in_real_parts(model), order=2))
        held = parameters.holding([p.name for p in parameters.members if p.role in _HELD_AT_FIRST])
        x = _convert(model, rough.model, random_start(model, parameters, rng))
        if any(isinstance(term, BinnedTerm) for term in model.terms):
            x = _walk(rough, held, x, rng)
            if len(likelihood.weights) > _FIRST_EVENTS:
                whole = likelihood.thinned(len(likelihood.weights), rng, rough.model)
                x = descend(whole, whole.information, held, x, 0.5, rounds=2)[0]
        else:
            x = _settle(rough, held, x, waves_first=False)[0]
        return minimise(likelihood, _convert(rough.model, model, x), tolerance)


def distinct_minima(
    model: DalitzModel, attempts: Sequence[Attempt]
) -> list[tuple[Attempt, Floats, int]]:
    """The minima with no flag, best first, with their fit fractions and numbers of starts."""
    fractions = Fractions(model)
    found: list[tuple[Attempt, Floats, int]] = []
    for attempt in sorted((a for a in attempts if not a.flags), key=lambda a: a.value):
        own = np.diag(fractions(attempt.x))
        for i, (first, others, count) in enumerate(found):
            if attempt.value - first.value < 0.1 and np.allclose(own, others, rtol=0.1, atol=0.01):
                found[i] = first, others, count + 1
                break
        else:
            found.append((attempt, own, 1))
    return found
