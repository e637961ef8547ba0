"""One start of a Dalitz fit, and the finish of the best one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from argand.arrays import Floats
from argand.fitting.attempts import Attempt
from argand.fitting.bounded import Finished, descend, finish
from argand.fitting.parameters import Parameters
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.terms import (
    BinnedTerm,
    IsobarTerm,
    couplings,
    is_reference,
    real_pairs,
)

_FIRST_EVENTS = 15_000  # a random start finds its valley on so many
_RUNAWAY = 30.0  # a fit fraction
_NEAR = 4.0  # in −2 ln L; or the number of parameters, if that is larger
_MOST_LEVERAGE = 0.5  # by which an event of negative weight may move its own ln density


def random_start(likelihood: DalitzLikelihood, rng: np.random.Generator) -> Floats:
    """Couplings of random phase and share. A binned wave starts smooth, with a random slope."""
    model, parameters = likelihood.model, likelihood.parameters
    x = parameters.draw(rng)
    unit, drawn = x.copy(), []
    for term, span in zip(model.terms, model.spans, strict=True):
        size, polar = couplings(term)
        phases = rng.uniform(-np.pi, np.pi) + rng.uniform(-2, 2) * np.linspace(0, 1, size)
        at = span[: 2 * size]
        drawn.append((at, np.exp(1j * phases), polar, term.mode))
        unit[at] = np.where(
            parameters.free[at], real_pairs(np.exp(1j * phases), polar=polar), x[at]
        )
    shares = np.diag(Fractions(model)(unit))
    fixed = np.bincount(
        [t.mode for t in model.terms], shares * list(map(is_reference, model.terms))
    )
    for (at, values, polar, mode), share in zip(drawn, shares, strict=True):
        exponent = rng.uniform(0, 1.3) if len(values) > 1 else rng.uniform(-2, 0.5)
        scale = np.sqrt(10**exponent * fixed[mode] / share)
        x[at] = np.where(parameters.free[at], real_pairs(scale * values, polar=polar), x[at])
    return np.clip(x, *parameters.limits)


def _convert(source: DalitzModel, target: DalitzModel, x: Floats) -> Floats:
    """The same values at the knots, in the parameters of another interpolation."""
    x = x.copy()
    for old, new, span in zip(source.terms, target.terms, source.spans, strict=True):
        if isinstance(old, BinnedTerm) and isinstance(new, BinnedTerm) and old is not new:
            x[span] = real_pairs(old.at_knots(x[span]), polar=new.knots.polar)
    return x


def _rough(model: DalitzModel) -> DalitzModel:
    """A coarse grid, and Re and Im for magnitude and phase, whose windings make false minima."""
    terms = [
        replace(term, knots=replace(term.knots, interpolation="real_imag"))
        if isinstance(term, BinnedTerm)
        and term.knots.polar
        and all(p.free for p in term.parameters)
        else term
        for term in model.terms
    ]
    return replace(model, terms=terms, order=2)


def canonical(likelihood: DalitzLikelihood, x: Floats) -> Floats:
    """The same amplitude with positive magnitudes, and phases close to their starts."""
    x, parameters = x.copy(), likelihood.parameters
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


def judge(likelihood: DalitzLikelihood, x: Floats, nll: float, *, converged: bool) -> Attempt:
    """Flag limits, and runaways, whose terms dwarf the whole or switch the reference off."""
    model, flags = likelihood.model, likelihood.parameters.limit_flags(x)
    if np.isfinite(nll):
        fractions = np.diag(Fractions(model)(x))
        fixed = fractions * list(map(is_reference, model.terms))
        reference = np.bincount([term.mode for term in model.terms], fixed).min()
        if fractions.max() > _RUNAWAY or reference < 1e-5:
            flags.append(f"runaway of {model.terms[int(fractions.argmax())].name}")
        if (negative := likelihood.weights < 0).any():
            density = np.concatenate([d / np.median(d) for d in likelihood.densities(x)])
            if density[negative].min() < 1e-7:
                flags.append("a spike at an event of negative weight")
    return Attempt(canonical(likelihood, x), nll, (*flags, *["not converged"] * (not converged)))


def is_unfinished(attempt: Attempt) -> bool:
    """Whether it is no minimum. One with a parameter at its limit still has a valid NLL."""
    return any("at a limit" not in flag for flag in attempt.flags)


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
    distance = 2 * (likelihood(x)[0] - lowest) * likelihood.scale
    if not distance < max(_NEAR, plain.parameters.free.sum()):
        return None
    if judge(plain, x, nll, converged=converged).flags:
        return None
    found = finish(plain, plain.information, plain.parameters, x)
    negative = plain.weights < 0
    scores = plain.scores(found.x)[negative]
    leverage = -plain.weights[negative] * ((scores @ found.covariance) * scores).sum(axis=1)
    return (plain, found) if found.edm < 0.01 and leverage.max() < _MOST_LEVERAGE else None


def refit_part(
    likelihood: DalitzLikelihood, x: Floats, parameters: Parameters
) -> tuple[Floats, float]:
    """The minimum and its −2 ln L, over the free ones of `parameters`."""
    x, nll, _ = descend(likelihood, likelihood.information, parameters, x, 1e-5)
    return x, 2 * nll


def run_start(
    likelihood: DalitzLikelihood, seed: Sequence[int] | None, tolerance: float = 1e-4
) -> Attempt:
    """With no seed, start from the config's values. A random start first holds the line shapes."""
    parameters, model = likelihood.parameters, likelihood.model
    with np.errstate(all="ignore"):
        if seed is None:
            return minimise(likelihood, parameters.start, tolerance)
        rng = np.random.default_rng(seed)
        rough = likelihood.thinned(_FIRST_EVENTS, rng, _rough(model))
        shapes = {
            p.name for t in model.terms if isinstance(t, IsobarTerm) for p in t.shape.values()
        }
        held = parameters.holding(shapes | set(parameters.names[len(model.parameters) :]))
        x = _convert(model, rough.model, random_start(likelihood, rng))
        x = descend(rough, rough.information, held, x, 0.05, rounds=6)[0]
        if len(likelihood.weights) > _FIRST_EVENTS and any(
            isinstance(t, BinnedTerm) for t in model.terms
        ):
            whole = likelihood.thinned(len(likelihood.weights), rng, rough.model)
            x = descend(whole, whole.information, held, x, 0.5, rounds=2)[0]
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
