"""Predicting branching fractions, and refitting the parameters to measured ones."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np
import xarray as xr

from argand.analyses.fat.measurements import evaluate, read_measured, run_start, too_few_points
from argand.analyses.fat.modes import Fat, predictions
from argand.analyses.fat.parameters import conventions, make_parameters
from argand.analyses.stage2 import fit_once
from argand.arrays import Floats
from argand.config.fat import CHI_T_UNVERIFIED
from argand.config.sources import settings_of
from argand.datasets.files import digest
from argand.datasets.store import reading
from argand.execution.executor import Executor
from argand.execution.multistart import describe_search, parameter_table
from argand.execution.stored import log, writing
from argand.fitting.fit import choose
from argand.fitting.levenberg import invert_normal
from argand.fitting.propagation import propagate
from argand.reporting.summary import Section, describe_parameters, unverified


def _fractions(analysis: Fat, x: Floats, covariance: Floats) -> xr.Dataset:
    known = predictions(analysis)
    function = partial(evaluate, list(known.values()), make_parameters(analysis))
    with np.errstate(all="ignore"):
        values, errors = propagate(function, x, covariance)
    return xr.Dataset(
        {"branching_fraction": ("mode", values), "branching_fraction_error": ("mode", errors)},
        {"mode": list(known)},
    )


def predict(analysis: Fat) -> xr.Dataset:
    """The branching fractions at the config's start values, as parts of 1."""
    x = make_parameters(analysis).start
    result = _fractions(analysis, x, np.zeros((len(x), len(x))))
    if not (result["branching_fraction"] <= 1).all():
        raise analysis.error(
            "parameters", "give a branching fraction above 1. Is Lambda too low? Raise it."
        )
    result = result.drop_vars("branching_fraction_error")
    return result.assign_attrs(conventions=conventions(analysis))


def validate(analysis: Fat) -> list[Section]:
    config = analysis.config
    if unused := config.model_fields_set & {"events", "bootstrap"}:
        raise analysis.error(min(unused), "this analysis has no events. Remove the table.")
    notes = [describe_parameters({p.name: p for p in make_parameters(analysis).members})]
    notes += unverified(config.unverified)
    if config.stage2:
        read_measured(analysis)
    return [
        Section(f"{predict(analysis).sizes['mode']} modes", notes=notes),
        Section("Conventions", notes=conventions(analysis)),
    ]


def degeneracies(analysis: Fat) -> list[str]:
    """What the measured modes cannot fix."""
    return too_few_points(read_measured(analysis)) if analysis.config.stage2 else []


def stage2_settings(analysis: Fat) -> dict[str, Any]:
    table, config = read_measured(analysis), analysis.config
    fitted = {"reaction", "mesons", "form_factors", "parameters", "modes", "decays"}
    content = digest([table.names, table.values.tolist(), table.errors.tolist()])
    starts = analysis.need(config.stage2, "stage2").starts
    return settings_of(config, include=fitted) | {
        "seed": config.seed,
        "starts": starts,
        "input": content,
    }


def run_stage2(
    analysis: Fat, executor: Executor, waves: None = None, *, overwrite: bool = False
) -> xr.Dataset:
    """Refit the floating parameters to ``stage2.input``. The first start is the config's."""
    validate(analysis)
    table, config = read_measured(analysis), analysis.need(analysis.config.stage2, "stage2")
    parameters = table.parameters

    def fit() -> xr.Dataset:
        warnings = too_few_points(table)
        for line in warnings:
            log.warning("%s: %s", analysis.path, line)
        if CHI_T_UNVERIFIED in (analysis.config.unverified or ""):
            warnings.append(CHI_T_UNVERIFIED)  # as a warning, it reaches the table of variants
        seeds = [None, *((analysis.config.seed, 2, i) for i in range(1, config.starts))]
        attempts = executor.map("Refit: starts", run_start, table, seeds)
        best, constraints = (
            choose(attempts),
            np.count_nonzero(parameters.constraints[1][parameters.free]),
        )
        covariance = invert_normal(table.linearise(best.x).normal, parameters.free)
        result = parameter_table(parameters, best.x, covariance)
        points = len(table.names)
        result = result.assign(
            chi2=best.value, points=points, ndf=points + constraints - parameters.free.sum()
        )
        result = result.merge(_fractions(analysis, best.x, covariance))
        result = describe_search(result, parameters, attempts, "chi2", "stage2")
        return result.assign_attrs(
            error_method="hessian",
            conventions=conventions(analysis),
            warnings=[*warnings, *result.attrs["warnings"]],
        )

    with writing(analysis), reading(analysis.output):
        return fit_once(analysis, stage2_settings(analysis), fit, overwrite=overwrite)


def refitter(analysis: Fat, stage: int) -> tuple[Any, Any]:
    """A `Refit`, and its parameters."""
    table = read_measured(analysis)
    return table.refit, table.parameters


def run_stage1(analysis: Fat, *_: Any, **__: Any) -> NoReturn:
    raise analysis.error("reaction.type", 'this analysis has no events. Use "argand predict".')


run_simulation = run_stage1


def figures(analysis: Fat, fit: xr.Dataset | None) -> dict[str, Callable[[], Any]]:
    return {}
