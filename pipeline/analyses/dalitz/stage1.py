"""Stage 1 of a Dalitz analysis. All knots are one fit, so Dask spreads the starts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import xarray as xr

from argand.analyses.dalitz.build import Dalitz, make_model, make_region, require_reference
from argand.analyses.dalitz.samples import describe_samples, read_samples, sample_remarks
from argand.arrays import Floats
from argand.config.common import Events
from argand.config.plugins import plugin_settings
from argand.config.sources import settings_of
from argand.datasets.dalitz_events import DalitzEvents
from argand.datasets.files import digest
from argand.datasets.revisions import is_current
from argand.datasets.store import group_attributes, open_group, reading, rename_group, write_group
from argand.execution.executor import Executor
from argand.execution.multistart import (
    describe_search,
    parameter_table,
    starts_at_best,
    stored_values,
    with_cause,
)
from argand.execution.stored import bring_forward, log, provenance, set_aside, writing
from argand.fitting.bounded import finish
from argand.fitting.fit import Attempt, choose
from argand.fitting.weights import effective_events
from argand.physics.lineshapes.registry import SHAPES
from argand.stage1_massindep.dalitz import results as record
from argand.stage1_massindep.dalitz.integration import (
    MOST_REFINEMENTS,
    integration_error,
    integration_flags,
    refined,
)
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.redundancy import (
    emptiest_knot,
    redundant_parameters,
    redundant_shares,
)
from argand.stage1_massindep.dalitz.search import (
    is_unfinished,
    judge,
    minimise,
    run_start,
    without_cushion,
)

GROUP = "stage1"
_SAME_MINIMUM = 0.005  # in NLL
MOST_STARTS = 40  # where the config gives no number
_FEW_EVENTS = 30  # for each parameter
_FITTED = {
    "reaction",
    "components",
    "modes",
    "vetoes",
    "efficiency",
    "background",
    "coherence",
    "stage1",
}


def _start_values(analysis: Dalitz, stored: dict[str, Any]) -> list[float]:
    """The start of each parameter: as it is stored, if another processor only rounded it apart."""
    if not analysis.config.components:
        return []
    start, known = make_model(analysis)[1], stored.get("settings", {}).get("start", [])
    if len(known) == len(start) and np.allclose(known, start, rtol=1e-12, atol=1e-12):
        return list(known)
    return start.tolist()


def stage1_settings(analysis: Dalitz, *, may_be_gone: bool = False) -> dict[str, Any]:
    """All that a stage-1 result depends on."""
    config, files = analysis.config, set(Events.model_fields)
    plugins = plugin_settings(
        analysis,
        shapes=not config.stage1.bins
        and any(x.shape not in (*SHAPES, "binned") for x in config.components.values()),
    )
    stored = group_attributes(analysis.output, GROUP) or {}
    return (
        settings_of(config, include=_FITTED)
        | plugins
        | {
            "samples": {name: settings_of(x, exclude=files) for name, x in config.samples.items()},
            "seed": config.seed,
            "start": _start_values(analysis, stored),
            "events": describe_samples(analysis, may_be_gone=may_be_gone),
        }
    )


def prepare(analysis: Dalitz) -> tuple[DalitzLikelihood, list[DalitzEvents]]:
    """Read the events, and build their likelihood, with integrals that suit the start values."""
    model = make_model(analysis)[0]
    require_reference(analysis, model)
    samples, events = read_samples(analysis)
    negative = any(sample.weights.min() < 0 for sample in samples)
    likelihood = DalitzLikelihood(model, samples, cushioned=negative)
    if (size := len(likelihood.weights)) < (free := likelihood.parameters.free.sum()):
        message = f"too few events: {size} cannot fix {free} parameters. Simplify the model."
        raise analysis.error("events.data", message)
    return likelihood, events


def fitted_likelihood(analysis: Dalitz, waves: xr.Dataset) -> DalitzLikelihood:
    """The likelihood of which the stored fit `waves` is the minimum."""
    likelihood = prepare(analysis)[0]
    order = int(waves.get("integration_order", likelihood.model.order))
    model = likelihood.model.around(stored_values(waves, likelihood.parameters))
    model = replace(model, order=order)
    return replace(likelihood, model=model, cushioned=bool(waves.get("intensity_floor", 0)))


def _thin_monte_carlo(likelihood: DalitzLikelihood, x: Floats) -> list[str]:
    return [
        f"Weighted by the fit, the Monte Carlo is worth only {worth:.0f} events, "
        "and dominates the errors. Generate more."
        for k, sample in enumerate(likelihood.samples)
        if sample.detector.accepted
        and (worth := likelihood.effective_monte_carlo(x, k))
        < effective_events(sample.event_weights)
    ]


def _follow(likelihood: DalitzLikelihood, attempt: Attempt) -> Attempt:
    """Where a start's minimum lies with other integrals. One that has none only gets its NLL."""
    with np.errstate(all="ignore"):
        if is_unfinished(attempt):
            return replace(attempt, value=likelihood(attempt.x)[0])
        return minimise(likelihood, attempt.x)


def _follow_all(
    likelihood: DalitzLikelihood, attempts: Sequence[Attempt], executor: Executor
) -> list[Attempt]:
    """`_follow` for all starts. Of those that share a minimum, the lowest stands for the others."""
    leaders: dict[int, int] = {}
    for i in sorted(range(len(attempts)), key=lambda i: attempts[i].value):
        leaders[i] = i
        for k in set(leaders.values()) - {i}:
            close = attempts[i].value - attempts[k].value < _SAME_MINIMUM
            if close and attempts[i].flags == attempts[k].flags:
                leaders[i] = k
    chosen = sorted(set(leaders.values()))
    results = executor.map("Stage 1: refining", _follow, likelihood, [attempts[k] for k in chosen])
    followed = dict(zip(chosen, results, strict=True))
    out = []
    for i, attempt in enumerate(attempts):
        leader = followed[leaders[i]]
        if leaders[i] == i:
            out.append(leader)
        else:
            above = attempt.value - attempts[leaders[i]].value
            out.append(Attempt(attempt.x, leader.value + above, leader.flags))
    return out


def _with_exact_integrals(
    likelihood: DalitzLikelihood, attempts: list[Attempt], executor: Executor
) -> tuple[DalitzLikelihood, list[Attempt], float]:
    """Refine the integration until it suits the best start, and give the error that is left.

    All starts are taken along, so that they stay comparable.
    """
    for refinements in count():
        x = choose(attempts).x
        (error,) = executor.map("Stage 1: integrals", integration_error, likelihood, [x])
        models = refined([(likelihood.model, x)], error)
        if models is None or refinements == MOST_REFINEMENTS:
            break
        if models[0].order == likelihood.model.order:
            likelihood = replace(likelihood, model=models[0])
        else:  # this one may have its integrals already
            likelihood = likelihood.finer
        attempts = _follow_all(likelihood, attempts, executor)
    return likelihood, attempts, error


def _finish(
    shared: tuple[Dalitz, DalitzLikelihood, bool], attempts: Sequence[Attempt]
) -> xr.Dataset:
    analysis, likelihood, degenerate = shared
    x, remarks = choose(attempts).x, []
    config, (a, b) = analysis.config, analysis.config.reaction.square_pair
    model, parameters = likelihood.model, likelihood.parameters
    if model.around(x) is not model:
        remarks.append(
            "A peak kept moving, so the integrals may be poor. Start it at its fitted values."
        )
    with np.errstate(all="ignore"):
        minima = record.minima(model, attempts)
        if likelihood.cushioned and (plain := without_cushion(likelihood, x)):
            likelihood, found = plain
        else:
            found = finish(likelihood, likelihood.information, parameters, x)
        if likelihood.cushioned:
            remarks.append("The fit keeps the cushion against negative weights.")
        noisy = config.stage1.monte_carlo_errors and any(
            s.detector.accepted for s in likelihood.samples
        )
        covariance = likelihood.covariance(found.x, found.covariance, monte_carlo=noisy)
        if degenerate:  # a curved valley gives the Hessian a curvature that measures nothing
            covariance[np.ix_(parameters.free, parameters.free)] = np.nan
        parts = [
            parameter_table(parameters, found.x, covariance),
            record.binned_waves(model, found.x),
            record.fractions(model, found.x, covariance),
            record.coherence(analysis, model, found.x, covariance),
            record.comparison(likelihood, found.x, (a - 1, b - 1)),
            minima,
        ]
        remarks += _thin_monte_carlo(likelihood, found.x)
    fit = xr.merge(parts, compat="no_conflicts", join="exact")
    fit = fit.assign(nll=found.nll, edm=found.edm, intensity_floor=max(likelihood.cushions))
    return fit.assign_attrs(
        flags=judge(likelihood, found.x, found.nll, converged=found.edm < 0.01).flags,
        remarks=remarks,
    )


def start_seeds(analysis: Dalitz, count: int) -> list[tuple[int, ...] | None]:
    """The first start is the config's values, and the others are random."""
    return [None, *((analysis.config.seed, 1, i) for i in range(1, count))]


def amplitude_degeneracy(analysis: Dalitz) -> str:
    """What no events can fix in the amplitude, with the remedy; empty if there is nothing."""
    found = redundant_parameters(make_model(analysis)[0], make_region(analysis))
    if not found:
        return ""
    return (
        f"{found}: a change of some can be undone by the others. Remove a component that another "
        f"can imitate, or a knot outside the fitted region, or fix {found.directions} of them."
    )


def share_degeneracy(likelihood: DalitzLikelihood) -> str:
    """What no events can fix among the fractions and yields, with the remedy; else empty."""
    found = redundant_shares(likelihood)
    return f"{found}: their shapes are alike. Fix {found.directions} of them." if found else ""


def _search(analysis: Dalitz, likelihood: DalitzLikelihood, executor: Executor) -> list[Attempt]:
    """The config's number of starts. If it gives none, more follow until two find the best."""
    stage1, attempts = analysis.config.stage1, list[Attempt]()
    most = stage1.starts if "starts" in stage1.model_fields_set else MOST_STARTS
    while not attempts or (starts_at_best(attempts) == 1 and len(attempts) < most):
        seeds = start_seeds(analysis, len(attempts) + stage1.starts)[len(attempts) :]
        attempts += executor.map("Stage 1: starts", run_start, likelihood, seeds)
    return attempts


def _shortage(likelihood: DalitzLikelihood) -> str:
    """A sentence if the events are few for the parameters, or for a knot."""
    events, free = effective_events(likelihood.event_weights), likelihood.parameters.free.sum()
    if events < _FEW_EVENTS * free:
        return (
            f"Too few events are the likely cause: the sample is worth {events:.0f}, for {free} "
            "parameters. Fix some, or use fewer knots."
        )
    if knot := emptiest_knot(likelihood):
        wave, s, count = knot
        if count < _FEW_EVENTS:
            return (
                f"Too few events are the likely cause: {count:.0f} lie around the knot of {wave} "
                f"at {s:.4g} GeV². Remove that knot."
            )
    return ""


def _in_weights_as_given(fit: xr.Dataset, unit: float) -> xr.Dataset:
    """The fit with each NLL as that of the user's weights, and the `unit` that it was fitted in."""
    scaled = {name: fit[name] * unit for name in ("nll", "start_nll", "minimum_nll")}
    return fit.assign(scaled).assign(weight_unit=unit)


def fit_plot(analysis: Dalitz, likelihood: DalitzLikelihood, executor: Executor) -> xr.Dataset:
    """The best minimum that the search finds, with its errors, fractions and histograms."""
    if degeneracy := amplitude_degeneracy(analysis) or share_degeneracy(likelihood):
        log.warning("Stage 1: %s", degeneracy)
    attempts = _search(analysis, likelihood, executor)
    likelihood, attempts, error = _with_exact_integrals(likelihood, attempts, executor)
    shared = analysis, likelihood, bool(degeneracy)
    (fit,) = executor.map("Stage 1: errors", _finish, shared, [attempts])
    fit = fit.assign(integration_error=error, integration_order=likelihood.model.order)
    flags, remarks = [*fit.attrs.pop("flags"), *integration_flags(error)], fit.attrs.pop("remarks")
    parameters = likelihood.parameters
    fit = describe_search(fit, parameters, attempts, "nll", "stage1", degeneracy=degeneracy)
    fit.attrs["warnings"] += remarks
    if flags and fit["status"] == "ok":
        fit = fit.assign(
            status="flagged", message=f"At the end of the best start: {'; '.join(flags)}."
        )
    if not degeneracy:
        fit = with_cause(fit, _shortage(likelihood))
    return _in_weights_as_given(fit, likelihood.unit)


def _is_stored(analysis: Dalitz, settings: dict[str, Any]) -> bool:
    """Whether the store has this fit, which is then the current one.

    The default number of starts has the same settings whether it is given or not. So a search
    that went on beyond a given number, or that stopped where it should go on, is set aside.
    """
    if not bring_forward(analysis, GROUP, settings):
        return False
    stored, stage1 = open_group(analysis.output, GROUP), analysis.config.stage1
    starts = stored.sizes["start"]
    if "starts" in stage1.model_fields_set:
        suits = starts == stage1.starts
    else:
        suits = (
            int(stored["starts_at_best"]) != 1 or starts >= MOST_STARTS or not is_current(stored)
        )
    if not suits:
        rename_group(analysis.output, GROUP, f"{GROUP}_{starts}_starts_{digest(settings)[:8]}")
    return suits


def run_stage1(
    analysis: Dalitz, executor: Executor, *, overwrite: bool = False, cells: str | None = None
) -> xr.Dataset:
    """Fit the plot, unless the store has this very fit. Any other stays there under a new name."""
    if cells is not None:
        raise analysis.error("reaction.type", "a Dalitz plot is one fit. Leave out --cells.")
    with writing(analysis), reading(analysis.output):
        settings = stage1_settings(analysis)
        if not _is_stored(analysis, settings) or overwrite:
            likelihood, events = prepare(analysis)
            fit = fit_plot(analysis, likelihood, executor)
            keys = {k: x for s in likelihood.samples for k, x in s.detector.fitted.items()}
            fitted = np.reshape(list(keys.values()), (-1, 2))
            fit = fit.assign(
                data_events=len(likelihood.weights),
                outside_events=sum(data.outside for data in events),
                detector_value=("detector_parameter", fitted[:, 0]),
                detector_error=("detector_parameter", fitted[:, 1]),
            ).assign_coords(detector_parameter=np.array(list(keys), str))
            fit.attrs["event_warnings"] = sample_remarks(likelihood.samples, events)
            fit.attrs["warnings"] += fit.attrs["event_warnings"]
            fit.attrs |= provenance(analysis, settings) | {
                "errors": "fit",
                "error_method": "hessian",
            }
            set_aside(analysis, GROUP, settings)
            write_group(analysis.output, GROUP, fit)
        return open_group(analysis.output, GROUP).load()
