"""Comparing amplitude models by their likelihood: model building, and the scan of a spin."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.cluster import Executor
from argand.config.dalitz import Isobar
from argand.dalitz.setup import Dalitz, make_model
from argand.dalitz.stage1 import prepare, start_seeds
from argand.errors import ArgandError, ConfigError, suggest
from argand.fitting.attempts import Attempt
from argand.inputs import labelled
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood, Sample
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.search import minimise, run_start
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
            attempt = minimise(
                likelihood, np.array([start[name] for name in parameters.names]), 0.01
            )
        else:
            attempt = run_start(likelihood, start, 0.01)
        return attempt, parameters.names, Fractions(likelihood.model).interference(attempt.x)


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
        attempt, names, interference = min(
            own, key=lambda r: (not r[2] < limit, _unfinished(r[0]), r[0].value)
        )
        fitted.append(
            Fitted(model, attempt, dict(zip(names, attempt.x, strict=True)), interference)
        )
    return fitted


def _unfinished(attempt: Attempt) -> bool:
    """A parameter at its limit, as of a component that the data lack, still gives a valid NLL."""
    return any("at a limit" not in flag for flag in attempt.flags)


def _without(model: DalitzModel, terms: Sequence[Term]) -> DalitzModel:
    return replace(model, terms=[term for term in model.terms if term not in terms])


def _unweighted(analysis: Dalitz, x: Floats | None = None) -> DalitzLikelihood:
    likelihood = prepare(analysis, x)[0]
    if (likelihood.weights != 1).any():
        raise analysis.error("events", "with weights, Δ(−2 ln L) is no test. Model the background.")
    return likelihood


def build_model(analysis: Dalitz, executor: Executor, waves: xr.Dataset) -> xr.Dataset:
    """Drop one term after another, starting from the fit `waves` of them all.

    While the interference exceeds its limit, the term goes whose loss costs least, preferring
    models within the limit. After that a term goes if the limit holds without it, and it gains
    less than the threshold.
    """
    config, likelihood = (
        analysis.config.model_building,
        _unweighted(analysis, waves["value"].values),
    )
    names, limit = [term.name for term in likelihood.model.terms], config.interference_limit
    for name in set(config.keep) - set(names):
        raise analysis.error("model_building.keep", f'there is no "{name}". {suggest(name, names)}')
    minima = [waves["value"].values, *waves["minimum_value"].values[1:4]]
    starts: list[Start] = [dict(zip(likelihood.parameters.names, x, strict=True)) for x in minima]
    (current,) = _fit_all(
        executor, "All components", likelihood.samples, [likelihood.model], starts, limit
    )
    gains, kept = dict.fromkeys(names, np.nan), dict.fromkeys(names, 0)
    while terms := [
        t for t in current.model.terms if not is_reference(t) and t.name not in config.keep
    ]:
        models = [_without(current.model, [term]) for term in terms]
        starts = [current.values, *start_seeds(analysis, config.starts)[1:]]
        found = _fit_all(
            executor, f"Without one of {len(terms)}", likelihood.samples, models, starts, limit
        )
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
    weak_ones = [x for x in names if not kept[x] and gains[x] < config.threshold]
    return xr.Dataset(
        {
            "kept": ("component", [not step for step in kept.values()]),
            "step": ("component", list(kept.values())),
            "gain": ("component", list(gains.values())),
            "value": ("parameter", list(current.values.values())),
            "nll": current.attempt.value,
            "interference": current.interference,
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
    config, likelihood, models = analysis.config, _unweighted(analysis), {}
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
            models[str(spin)] = make_model(varied)[0]
    model = likelihood.model
    own = [t for t in model.terms if t.name == labelled(model.modes[t.mode], name)]
    if not any(map(is_reference, own)):
        models["absent"] = _without(model, own)
    seeds = start_seeds(analysis, config.stage1.starts)
    found = _fit_all(executor, "Spin hypotheses", likelihood.samples, list(models.values()), seeds)
    nll, flags = (
        np.array([x.attempt.value for x in found]),
        ["; ".join(x.attempt.flags) for x in found],
    )
    failed = [x for x, fitted in zip(models, found, strict=True) if _unfinished(fitted.attempt)]
    return xr.Dataset(
        {
            "nll": ("hypothesis", nll),
            "delta": ("hypothesis", 2 * (nll - nll.min())),
            "flags": ("hypothesis", flags),
            "status": "flagged" if failed else "ok",
            "message": f"No start converged for {', '.join(failed)}. Raise stage1.starts."
            * bool(failed),
        },
        {"hypothesis": list(models), "component": name},
        {"warnings": []},
    )
