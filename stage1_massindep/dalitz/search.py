"""One start of a Dalitz fit, and the finish of the best one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from argand.arrays import Floats
from argand.fitting.bounded import Finished, descend, finish
from argand.fitting.fit import SAME_MINIMUM, Attempt
from argand.fitting.parameters import AT_A_LIMIT, Parameters
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.layout import is_too_narrow
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.starts import (
    RANDOM_MOVES,
    hop,
    random_start,
    reference_fractions,
    rising,
    with_weak_isobars,
)
from argand.stage1_massindep.dalitz.terms import (
    BinnedTerm,
    couplings,
    real_pairs,
)

LARGEST_EDM = 0.01  # in NLL: a minimum that may lie further away has not converged

# The steps of a start. Tolerances are in NLL.
_FIRST_EVENTS = 15_000  # a random start finds its valley on so many
_HELD_AT_FIRST = "shape", "share"  # the roles of the parameters that wait for the last step
_DIFFERENCES = "difference", "knot_difference"  # and of those that wait while a wave hops
_WAVES_FIRST = 0.8  # the chance that a descent begins with weak isobars
_QUICK_TOLERANCE = 0.5  # of a descent that another follows at once
_QUICK_ROUNDS = 2
_VALLEY_TOLERANCE = 0.05  # of one whose NLL is compared with that of a hop
_VALLEY_ROUNDS = 6
_TOLERANCE = 1e-4  # of the last one
_PLAIN_ROUNDS = 3  # from a cushioned minimum to the plain one
_MOST_HOPS = 8
_MOST_FAILURES = 2  # hops in a row
_GAIN = 3.0  # in NLL, by which a hop counts as a success

# What is flagged.
_RUNAWAY = 30.0  # a fit fraction above this
_SWITCHED_OFF = 1e-5  # a fit fraction of the reference below this
_MOST_TURNS = 3  # of a phase from one knot to the next
_SPIKE = 1e-7  # a density below this part of the median, at an event of negative weight

# When the cushion may go.
_NEAR = 4.0  # in −2 ln L; or the number of parameters, if that is larger
_MOST_LEVERAGE = 0.5  # by which an event of negative weight may move its own ln density

# By how much the fit fractions of two starts at one minimum may differ.
_FRACTION_RTOL = 0.1
_FRACTION_ATOL = 0.01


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
        is_free = all(p.free for p in term.parameters)
        if isinstance(term, BinnedTerm) and term.knots.polar and (is_free or fixed_knots_too):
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
                magnitudes = -magnitudes
                phases = phases + 180
            offset = np.median(phases - parameters.start[at][size:])
            x[at] = np.concatenate([magnitudes, phases - 360 * np.round(offset / 360)])
    return x


def _wound_up(model: DalitzModel, x: Floats) -> list[str]:
    """The waves whose phase turns so often between two knots that no quadrature can follow it."""
    names = []
    for term, span in zip(model.terms, model.spans, strict=True):
        if isinstance(term, BinnedTerm) and term.knots.polar:
            _, phases = x[span].reshape(2, -1)
            if np.abs(np.diff(phases)).max() > _MOST_TURNS * 360:
                names.append(term.name)
    return names


def judge(likelihood: DalitzLikelihood, x: Floats, nll: float, *, converged: bool) -> Attempt:
    """The end of a start, with a flag for each reason to distrust it.

    In a runaway, terms that cancel each other dwarf the whole, or the reference is switched off.
    """
    model = likelihood.model
    parameters = likelihood.parameters
    x = canonical(likelihood, x)
    flags = parameters.limit_flags(x) + parameters.sign_flags(x)
    if np.isfinite(nll):
        fractions = Fractions(model).of_terms(x)
        reference = reference_fractions(model, fractions).min()
        if fractions.max() > _RUNAWAY or reference < _SWITCHED_OFF:
            flags.append(f"runaway of {model.terms[int(fractions.argmax())].name}")
        flags += [f"runaway of the phase of {name}" for name in _wound_up(model, x)]
        narrow = [term.name for term in model.terms_at(x) if is_too_narrow(term)]
        flags += [
            f"the width of {name} vanishes beside its resolution, so fix it" for name in narrow
        ]
        negative = likelihood.weights < 0
        if negative.any():
            density = np.concatenate([d / np.median(d) for d in likelihood.densities(x)])
            if density[negative].min() < _SPIKE:
                flags.append("a spike at an event of negative weight")
    if not converged:
        flags.append("not converged")
    return Attempt(x, nll, tuple(flags))


def is_unfinished(attempt: Attempt) -> bool:
    """Whether it is no minimum. One with a parameter at its limit still has a valid NLL."""
    return any(not flag.endswith(AT_A_LIMIT) for flag in attempt.flags)


def minimise(likelihood: DalitzLikelihood, x: Floats, tolerance: float = _TOLERANCE) -> Attempt:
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
    plain = replace(likelihood, cushioned=False)
    lowest, _ = likelihood(x)
    x, nll, converged = descend(
        plain, plain.information, plain.parameters, x, _TOLERANCE, rounds=_PLAIN_ROUNDS
    )
    distance = 2 * (likelihood(x)[0] - lowest)
    if not distance < max(_NEAR, plain.parameters.free.sum()):
        return None
    if judge(plain, x, nll, converged=converged).flags:
        return None
    found = finish(plain, plain.information, plain.parameters, x)
    negative = plain.weights < 0
    scores = plain.scores(found.x)[negative]
    subtracted = -plain.weights[negative] / plain.unit
    leverage = subtracted * ((scores @ found.covariance) * scores).sum(axis=1)
    if found.edm < LARGEST_EDM and leverage.max() < _MOST_LEVERAGE:
        return plain, found
    return None


def _settle(
    rough: DalitzLikelihood, parameters: Parameters, x: Floats, *, waves_first: bool
) -> tuple[Floats, float]:
    """The nearest minimum and its NLL. With `waves_first`, no isobar can stand in for a wave."""
    if waves_first:
        x, held = with_weak_isobars(rough.model, parameters, x)
        x, _, _ = descend(rough, rough.information, held, x, _QUICK_TOLERANCE, rounds=_QUICK_ROUNDS)
    x, nll, _ = descend(
        rough, rough.information, parameters, x, _VALLEY_TOLERANCE, rounds=_VALLEY_ROUNDS
    )
    return x, nll


def _walk(
    rough: DalitzLikelihood, parameters: Parameters, x: Floats, rng: np.random.Generator
) -> Floats:
    """Go from x to a minimum of a model with binned waves, and on to lower ones by hops."""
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
            x = end
            value = lower
    return x


def run_start(
    likelihood: DalitzLikelihood, seed: Sequence[int] | None, tolerance: float = _TOLERANCE
) -> Attempt:
    """Go from one start to its minimum.

    With no seed, it begins at the config's values. A random start first finds its valley on a part
    of the events, with rough integrals and with the line shapes and shares held.
    """
    parameters = likelihood.parameters
    model = likelihood.model
    with np.errstate(all="ignore"):
        if seed is None:
            return minimise(likelihood, parameters.start, tolerance)
        rng = np.random.default_rng(seed)
        rough = likelihood.thinned(_FIRST_EVENTS, rng, replace(in_real_parts(model), order=2))
        held = parameters.holding([p.name for p in parameters.members if p.role in _HELD_AT_FIRST])
        x = _convert(model, rough.model, random_start(model, parameters, rng))
        if any(isinstance(term, BinnedTerm) for term in model.terms):
            waiting = [p.name for p in parameters.members if p.role in _DIFFERENCES]
            x = _walk(rough, held.holding(waiting), x, rng)
            if len(likelihood.weights) > _FIRST_EVENTS:
                whole = likelihood.thinned(len(likelihood.weights), rng, rough.model)
                x, _, _ = descend(
                    whole, whole.information, held, x, _QUICK_TOLERANCE, rounds=_QUICK_ROUNDS
                )
        else:
            x, _ = _settle(rough, held, x, waves_first=False)
        return minimise(likelihood, _convert(rough.model, model, x), tolerance)


def distinct_minima(
    model: DalitzModel, attempts: Sequence[Attempt]
) -> list[tuple[Attempt, Floats, int]]:
    """The minima with no flag, best first, with their fit fractions and numbers of starts."""
    fractions = Fractions(model)
    found: list[tuple[Attempt, Floats, int]] = []
    for attempt in sorted((a for a in attempts if not a.flags), key=lambda a: a.value):
        own = fractions.of_terms(attempt.x)
        for i, (first, others, count) in enumerate(found):
            same_nll = attempt.value - first.value < SAME_MINIMUM
            if same_nll and np.allclose(own, others, rtol=_FRACTION_RTOL, atol=_FRACTION_ATOL):
                found[i] = first, others, count + 1
                break
        else:
            found.append((attempt, own, 1))
    return found
