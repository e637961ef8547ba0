"""Comparing amplitude models by their likelihood: model building, and the scan of a spin."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.dalitz.build import Dalitz, make_model
from argand.analyses.dalitz.stage1 import fitted_likelihood, prepare, start_seeds
from argand.config.dalitz import Isobar
from argand.config.sources import labelled
from argand.errors import ArgandError, ConfigError, suggest
from argand.execution.executor import Executor
from argand.fitting.fit import Attempt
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

Start = dict[str, float] | tuple[int, ...] | None  # values by name, a seed, or the config's values


class Fitted(NamedTuple):
    """A model's best attempt, its values by name, and its summed interference."""

    model: DalitzModel
    attempt: Attempt
    values: dict[str, float]
    interference: float


def _fit(
    samples: Sequence[Sample], item: tuple[DalitzModel, Start]
) -> tuple[Attempt, list[str], float]:
    model, start = item
    likelihood = DalitzLikelihood(replace(model), samples)
    parameters = likelihood.parameters
    with np.errstate(all="ignore"):
        if isinstance(start, dict):
            attempt = minimise(likelihood, parameters.vector(start), 0.01)
        else:
            attempt = run_start(likelihood, start, 0.01)
        return attempt, parameters.names, Fractions(likelihood.model).interference(attempt.x)


def _fitted(model: DalitzModel, attempt: Attempt, names: list[str], interference: float) -> Fitted:
    return Fitted(model, attempt, dict(zip(names, attempt.x, strict=True)), interference)


def _fit_all(
    executor: Executor,
    label: str,
    samples: Sequence[Sample],
    models: Sequence[DalitzModel],
    starts: Sequence[Start],
    limit: float = np.inf,
) -> list[Fitted]:
    """Each start of each model is a task. The best minimum within the interference limit wins."""
    results = executor.map(label, _fit, samples, [(m, start) for m in models for start in starts])
    fitted = []
    for i, model in enumerate(models):
        own = results[i * len(starts) : (i + 1) * len(starts)]
        best = min(own, key=lambda r: (not r[2] < limit, is_unfinished(r[0]), r[0].value))
        fitted.append(_fitted(model, *best))
    return fitted


def _integration_error(samples: Sequence[Sample], fitted: Fitted) -> float:
    return integration_error(DalitzLikelihood(replace(fitted.model), samples), fitted.attempt.x)


def _with_exact_integrals(
    executor: Executor, samples: Sequence[Sample], fits: list[Fitted]
) -> tuple[list[Fitted], float]:
    """Refine the integration that the fits share until it suits all, and give its largest error."""
    for refinements in count():
        errors = executor.map("Integrals", _integration_error, samples, fits)
        error = max((x for x in errors if np.isfinite(x)), default=np.nan)
        models = refined([(x.model, x.attempt.x) for x in fits], error)
        if models is None or refinements == MOST_REFINEMENTS:
            break
        items = [(model, x.values) for model, x in zip(models, fits, strict=True)]
        results = executor.map("Refining", _fit, samples, items)
        fits = [_fitted(model, *result) for model, result in zip(models, results, strict=True)]
    return fits, error


def _without(model: DalitzModel, terms: Sequence[Term]) -> DalitzModel:
    """The model with fewer terms, and the same integration."""
    kept = [term for term in model.terms if term not in terms]
    return replace(model, terms=kept, layout=model.resolved)


def _require_unweighted(analysis: Dalitz, likelihood: DalitzLikelihood) -> None:
    if likelihood.is_weighted:
        raise analysis.error("events", "with weights, Δ(−2 ln L) is no test. Model the background.")


def build_model(analysis: Dalitz, executor: Executor, waves: xr.Dataset) -> xr.Dataset:
    """Drop one term after another, starting from the fit `waves` of them all.

    While the interference exceeds its limit, the term goes whose loss costs least, preferring
    models within the limit. After that a term goes if the limit holds without it, and it gains
    less than the threshold.
    """
    config, likelihood = analysis.config.model_building, fitted_likelihood(analysis, waves)
    _require_unweighted(analysis, likelihood)
    names, limit = [term.name for term in likelihood.model.terms], config.interference_limit
    for name in set(config.keep) - set(names):
        raise analysis.error("model_building.keep", f'there is no "{name}". {suggest(name, names)}')
    minima = [waves["value"].values, *waves["minimum_value"].values[1:4]]
    starts: list[Start] = [dict(zip(waves["parameter"].values, x, strict=True)) for x in minima]
    (current,) = _fit_all(
        executor, "All components", likelihood.samples, [likelihood.model], starts, limit
    )
    gains, kept = dict.fromkeys(names, np.nan), dict.fromkeys(names, 0)
    error = 0.0
    while terms := [
        t for t in current.model.terms if not is_reference(t) and t.name not in config.keep
    ]:
        models = [_without(current.model, [term]) for term in terms]
        starts = [current.values, *start_seeds(analysis, config.starts)[1:]]
        found = _fit_all(
            executor, f"Without one of {len(terms)}", likelihood.samples, models, starts, limit
        )
        (current, *found), left = _with_exact_integrals(
            executor, likelihood.samples, [current, *found]
        )
        error = max(error, left)
        gains |= {
            t.name: 2 * (x.attempt.value - current.attempt.value)
            for t, x in zip(terms, found, strict=True)
        }
        term, best = min(
            zip(terms, found, strict=True),
            key=lambda pair: (not pair[1].interference < limit, pair[1].attempt.value),
        )
        weak = best.interference < limit and gains[term.name] < config.threshold
        if current.interference < limit and not weak:
            break
        current, kept[term.name] = best, max(kept.values()) + 1
    faults = [f"The interference stays at {current.interference:.2f}."] * (
        not current.interference < limit
    )
    faults += [f"The last fit is flagged: {flag}." for flag in current.attempt.flags]
    faults += [f"Of the fits that are compared, {flag}." for flag in integration_flags(error)]
    weak_ones = [x for x in names if not kept[x] and gains[x] < config.threshold]
    return xr.Dataset(
        {
            "kept": ("component", [not step for step in kept.values()]),
            "step": ("component", list(kept.values())),
            "gain": ("component", list(gains.values())),
            "value": ("parameter", list(current.values.values())),
            "nll": current.attempt.value * likelihood.unit,
            "interference": current.interference,
            "integration_error": error,
            "status": "flagged" if faults else "ok",
            "message": " ".join(faults),
        },
        {"component": names, "parameter": list(current.values)},
        {
            "warnings": [
                f"{x} stays only because the interference is too large without it."
                for x in weak_ones
            ]
        },
    )


def scan_spin(analysis: Dalitz, executor: Executor, name: str) -> xr.Dataset:
    """Fit with the component `name` at each spin that it can have, and without it."""
    config, likelihood, models = analysis.config, prepare(analysis)[0], {}
    _require_unweighted(analysis, likelihood)
    isobars = [
        x for x, table in config.components.items() if isinstance(table, Isobar) and table.pair
    ]
    if name not in isobars:
        raise ArgandError(f'"{name}" is no isobar of {analysis.path}. {suggest(name, isobars)}')
    for spin in range(4):
        components = config.components | {
            name: config.components[name].model_copy(update={"spin": spin})
        }
        with suppress(ConfigError):  # the daughters, the shape or the spin factor forbid it
            varied = replace(analysis, config=config.model_copy(update={"components": components}))
            models[str(spin)] = replace(make_model(varied)[0], layout=likelihood.model.resolved)
    model = likelihood.model
    own = [t for t in model.terms if t.name == labelled(model.modes[t.mode], name)]
    if not any(map(is_reference, own)):
        models["absent"] = _without(model, own)
    seeds = start_seeds(analysis, config.stage1.starts)
    found = _fit_all(executor, "Spin hypotheses", likelihood.samples, list(models.values()), seeds)
    found, error = _with_exact_integrals(executor, likelihood.samples, found)
    nll, flags = (
        np.array([x.attempt.value for x in found]),
        ["; ".join(x.attempt.flags) for x in found],
    )
    failed = [x for x, fitted in zip(models, found, strict=True) if is_unfinished(fitted.attempt)]
    faults = [f"Of the fits that are compared, {flag}." for flag in integration_flags(error)]
    if failed:
        faults.append(f"No start converged for {', '.join(failed)}. Raise stage1.starts.")
    return xr.Dataset(
        {
            "nll": ("hypothesis", nll * likelihood.unit),
            "delta": ("hypothesis", 2 * (nll - nll.min())),
            "flags": ("hypothesis", flags),
            "integration_error": error,
            "status": "flagged" if faults else "ok",
            "message": " ".join(faults),
        },
        {"hypothesis": list(models), "component": name},
        {"warnings": []},
    )
