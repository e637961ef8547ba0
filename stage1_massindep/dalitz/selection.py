"""Comparing amplitude models by their likelihood: model building, and the scan of a spin."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.fitting.fit import Attempt, Seed
from argand.fitting.starts import run_starts
from argand.fitting.tasks import Tasks
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.integration import (
    MOST_REFINEMENTS,
    integration_error,
    integration_flags,
    refined,
)
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood, Sample
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.search import is_unfinished, minimise, run_start
from argand.stage1_massindep.dalitz.terms import Term, is_reference

_TOLERANCE = 0.01  # in NLL


@dataclass(frozen=True)
class _NamedAttempt(Attempt):
    """Where a start of some model ended, with the names along x and the summed interference."""

    names: Sequence[str]
    interference: float

    @property
    def values(self) -> dict[str, float]:
        return dict(zip(self.names, self.x, strict=True))


@dataclass(frozen=True)
class _Hypothesis:
    """A model of the samples. The start with no seed begins at any `values` given."""

    model: DalitzModel
    samples: Sequence[Sample]
    values: Mapping[str, float] | None = None

    def likelihood(self) -> DalitzLikelihood:
        """A new likelihood of a copy of the model, so that its tables go when the task ends."""
        return DalitzLikelihood(replace(self.model), self.samples)

    def run_start(self, seed: Seed) -> _NamedAttempt:
        likelihood = self.likelihood()
        parameters = likelihood.parameters
        with np.errstate(all="ignore"):
            if seed is None and self.values is not None:
                found = minimise(likelihood, parameters.vector(self.values), _TOLERANCE)
            else:
                found = run_start(likelihood, seed, _TOLERANCE)
            interference = Fractions(likelihood.model).interference(found.x)
        return _NamedAttempt(found.x, found.value, found.flags, parameters.names, interference)


class _Fitted(NamedTuple):
    """A model, and the best of its starts."""

    model: DalitzModel
    best: _NamedAttempt


def _best(attempts: Iterable[_NamedAttempt], limit: float) -> _NamedAttempt:
    """The lowest true minimum, if possible among those whose interference is below the limit."""
    return min(attempts, key=lambda x: (not x.interference < limit, is_unfinished(x), x.value))


def _fit_all(
    hypotheses: Sequence[_Hypothesis],
    seeds: Sequence[Seed],
    tasks: Tasks,
    label: str,
    limit: float = np.inf,
) -> list[_Fitted]:
    """The best start of each hypothesis."""
    attempts = run_starts(hypotheses, seeds, tasks, label)
    return [
        _Fitted(hypothesis.model, _best(own, limit))
        for hypothesis, own in zip(hypotheses, attempts, strict=True)
    ]


def _integration_error(samples: Sequence[Sample], fitted: _Fitted) -> float:
    return integration_error(_Hypothesis(fitted.model, samples).likelihood(), fitted.best.x)


def _with_exact_integrals(
    fits: list[_Fitted], samples: Sequence[Sample], tasks: Tasks
) -> tuple[list[_Fitted], float]:
    """Refine the integration that the fits share until it suits all, and give its largest error."""
    for refinements in count():
        errors = tasks.map("Integrals", _integration_error, samples, fits)
        error = max((x for x in errors if np.isfinite(x)), default=np.nan)
        models = refined([(fit.model, fit.best.x) for fit in fits], error)
        if models is None or refinements == MOST_REFINEMENTS:
            break
        hypotheses = [
            _Hypothesis(model, samples, fit.best.values)
            for model, fit in zip(models, fits, strict=True)
        ]
        fits = _fit_all(hypotheses, [None], tasks, "Refining")
    return fits, error


def without_terms(model: DalitzModel, terms: Sequence[Term]) -> DalitzModel:
    """The model with fewer terms, and the same integration."""
    kept = [term for term in model.terms if term not in terms]
    return replace(model, terms=kept, layout=model.resolved)


def _status(problems: Sequence[str]) -> dict[str, str]:
    return {"status": "flagged" if problems else "ok", "message": " ".join(problems)}


def _integration_problems(error: float) -> list[str]:
    return [f"Of the fits that are compared, {flag}." for flag in integration_flags(error)]


@dataclass(frozen=True)
class BuildingRule:
    """When a term may go.

    Attributes
    ----------
    threshold : the gain in −2 ln L that a term must bring.
    interference_limit : of the modulus of the summed interference fractions.
    keep : the terms that stay in any case.
    """

    threshold: float
    interference_limit: float
    keep: Collection[str]


def build_model(
    likelihood: DalitzLikelihood,
    minima: Sequence[Mapping[str, float]],
    rule: BuildingRule,
    seeds: Sequence[Seed],
    tasks: Tasks,
) -> xr.Dataset:
    """Drop one term after another, starting from the best of some `minima` with all terms.

    While the interference exceeds its limit, the term goes whose loss costs least, preferring
    models within the limit. After that a term goes if the limit holds without it, and it gains
    less than the threshold.
    """
    samples = likelihood.samples
    limit = rule.interference_limit
    full = [_Hypothesis(likelihood.model, samples, values) for values in minima]
    refitted = _fit_all(full, [None], tasks, "All components")
    current = _Fitted(likelihood.model, _best((fit.best for fit in refitted), limit))
    names = [term.name for term in likelihood.model.terms]
    gains = dict.fromkeys(names, np.nan)
    steps = dict.fromkeys(names, 0)  # in which each term was dropped; 0 if it stays
    error = 0.0
    for step in count(1):
        terms = [t for t in current.model.terms if not is_reference(t) and t.name not in rule.keep]
        if not terms:
            break
        smaller = [
            _Hypothesis(without_terms(current.model, [term]), samples, current.best.values)
            for term in terms
        ]
        fits = _fit_all(smaller, seeds, tasks, f"Without one of {len(terms)}", limit)
        (current, *fits), error_left = _with_exact_integrals([current, *fits], samples, tasks)
        error = max(error, error_left)
        without = {term.name: fit for term, fit in zip(terms, fits, strict=True)}
        for name, fit in without.items():
            gains[name] = 2 * (fit.best.value - current.best.value)
        within_limit = [name for name, fit in without.items() if fit.best.interference < limit]
        cheapest = min(within_limit or without, key=lambda name: without[name].best.value)
        is_weak = cheapest in within_limit and gains[cheapest] < rule.threshold
        if current.best.interference < limit and not is_weak:
            break
        current = without[cheapest]
        steps[cheapest] = step

    best = current.best
    problems = []
    if not best.interference < limit:
        problems.append(f"The interference stays at {best.interference:.2f}.")
    problems += [f"The last fit is flagged: {flag}." for flag in best.flags]
    problems += _integration_problems(error)
    warnings = [
        f"{name} stays only because the interference is too large without it."
        for name in names
        if not steps[name] and gains[name] < rule.threshold
    ]
    return xr.Dataset(
        {
            "kept": ("component", [not step for step in steps.values()]),
            "step": ("component", list(steps.values())),
            "gain": ("component", list(gains.values())),
            "value": ("parameter", best.x),
            "nll": best.value * likelihood.unit,
            "interference": best.interference,
            "integration_error": error,
            **_status(problems),
        },
        {"component": names, "parameter": list(best.names)},
        {"warnings": warnings},
    )


def compare_spins(
    likelihood: DalitzLikelihood,
    models: Mapping[str, DalitzModel],
    seeds: Sequence[Seed],
    tasks: Tasks,
) -> xr.Dataset:
    """Fit each model to the likelihood's events. `delta` is its −2 ln L above the best."""
    hypotheses = [_Hypothesis(model, likelihood.samples) for model in models.values()]
    fits = _fit_all(hypotheses, seeds, tasks, "Spin hypotheses")
    fits, error = _with_exact_integrals(fits, likelihood.samples, tasks)
    nll = np.array([fit.best.value for fit in fits])
    problems = _integration_problems(error)
    failed = [name for name, fit in zip(models, fits, strict=True) if is_unfinished(fit.best)]
    if failed:
        problems.append(f"No start converged for {', '.join(failed)}. Raise stage1.starts.")
    return xr.Dataset(
        {
            "nll": ("hypothesis", nll * likelihood.unit),
            "delta": ("hypothesis", 2 * (nll - nll.min())),
            "flags": ("hypothesis", ["; ".join(fit.best.flags) for fit in fits]),
            "integration_error": error,
            **_status(problems),
        },
        {"hypothesis": list(models)},
        {"warnings": []},
    )
