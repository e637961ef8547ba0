"""The studies of a Dalitz plot: model building, the scan of a spin, and Legendre moments."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import xarray as xr

from argand.analyses.corrections import with_outdated_warning
from argand.analyses.dalitz.build import Dalitz, make_model
from argand.analyses.dalitz.kind import DalitzKind
from argand.analyses.dalitz.mass_bins import make_slices
from argand.analyses.dalitz.samples import sample_remarks
from argand.analyses.dalitz.stage1 import fitted_likelihood, prepare
from argand.analyses.kind import kind
from argand.analyses.study_settings import study_settings
from argand.config.dalitz import Isobar
from argand.config.load import Analysis
from argand.config.order import as_fitted
from argand.datasets.files import digest
from argand.datasets.samples import labelled
from argand.datasets.store import group_attributes, open_group
from argand.errors import ArgandError, ConfigError, suggest
from argand.execution.executor import Executor
from argand.fitting.fit import Seed
from argand.fitting.starts import Starts
from argand.stage1_massindep.dalitz.legendre import corrected_moments, moment_remarks
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.selection import (
    BuildingRule,
    build_model,
    compare_spins,
    without_terms,
)
from argand.stage1_massindep.dalitz.terms import is_reference
from argand.studies.nominal import stored_study

_OTHER_MINIMA = 3  # of the full model, from which model building starts as well as from the best
_SPINS = range(4)


def _require_whole_plot(analysis: Analysis) -> None:
    if not (isinstance(kind(analysis), DalitzKind) and analysis.config.fits_events):
        raise analysis.error("reaction.type", "this study is for a fit of a whole Dalitz plot.")


def _require_unweighted(analysis: Dalitz, likelihood: DalitzLikelihood) -> None:
    if likelihood.is_weighted:
        raise analysis.error("events", "with weights, Δ(−2 ln L) is no test. Model the background.")


def _seeds(analysis: Dalitz, count: int) -> list[Seed]:
    """The seeds of `count` starts of stage 1, of which the first is the config's own."""
    return Starts(analysis.config.seed, stage=1, count=count, first_from_config=True).seeds()


def _build(analysis: Dalitz, waves: xr.Dataset, executor: Executor) -> xr.Dataset:
    """Drop terms by the rule of ``[model_building]``, starting from the fit `waves` of them all."""
    config = analysis.config.model_building
    likelihood = fitted_likelihood(analysis, waves)
    _require_unweighted(analysis, likelihood)
    terms = [term.name for term in likelihood.model.terms]
    for name in config.keep:
        if name not in terms:
            raise analysis.error(
                "model_building.keep", f'there is no "{name}". {suggest(name, terms)}'
            )
    starts = [waves["value"].values, *waves["minimum_value"].values[1 : 1 + _OTHER_MINIMA]]
    minima = [dict(zip(waves["parameter"].values, x, strict=True)) for x in starts]
    rule = BuildingRule(config.threshold, config.interference_limit, config.keep)
    return build_model(likelihood, minima, rule, _seeds(analysis, config.starts), executor)


def run_model_building(analysis: Analysis, executor: Executor) -> xr.Dataset:
    """The stored model building, which is run now if there is none.

    The fit of all components comes first. It may be flagged, as one of too many often is.
    """
    _require_whole_plot(analysis)
    waves = with_outdated_warning(analysis, "stage1", kind(analysis).stage1(executor))
    settings = study_settings(analysis, "model_building", waves, None)
    compute = partial(_build, as_fitted(analysis, waves), waves, executor)
    return stored_study(analysis, "model_building", settings, compute, waves)


def _spin_hypotheses(analysis: Dalitz, model: DalitzModel, name: str) -> dict[str, DalitzModel]:
    """The model with the component `name` at each spin that it can have, and without it."""
    config = analysis.config
    isobars = [
        component
        for component, table in config.components.items()
        if isinstance(table, Isobar) and table.pair
    ]
    if name not in isobars:
        raise ArgandError(f'"{name}" is no isobar of {analysis.path}. {suggest(name, isobars)}')
    models = {}
    for spin in _SPINS:
        changed = config.components[name].model_copy(update={"spin": spin})
        varied = config.model_copy(update={"components": config.components | {name: changed}})
        with suppress(ConfigError):  # the daughters, the shape or the spin factor forbid it
            hypothesis, _ = make_model(replace(analysis, config=varied))
            models[str(spin)] = replace(hypothesis, layout=model.resolved)
    own = [term for term in model.terms if term.name == labelled(model.modes[term.mode], name)]
    if not any(is_reference(term) for term in own):
        models["absent"] = without_terms(model, own)
    return models


def _scan(analysis: Dalitz, component: str, executor: Executor) -> xr.Dataset:
    """Fit the plot with each hypothesis for the component, and compare the likelihoods."""
    likelihood, _ = prepare(analysis)
    _require_unweighted(analysis, likelihood)
    models = _spin_hypotheses(analysis, likelihood.model, component)
    seeds = _seeds(analysis, analysis.config.stage1.first_starts)
    return compare_spins(likelihood, models, seeds, executor).assign_coords(component=component)


def run_spin_scan(analysis: Analysis, executor: Executor, component: str) -> xr.Dataset:
    """The stored scan of a component's spin, which is run now if there is none."""
    _require_whole_plot(analysis)
    settings = {"fits": [digest(kind(analysis).stage1_settings())], "component": component}
    return stored_study(
        analysis, "spin_scan", settings, partial(_scan, analysis, component, executor)
    )


def _moments(analysis: Dalitz, fit: xr.Dataset | None) -> xr.Dataset:
    """The moments of each sample, and those of the model of any `fit`."""
    table = analysis.need(analysis.config.moments, "moments")
    if analysis.config.stage1.edge_cut < 1:
        raise analysis.error("moments", "need all of cos θ. Remove stage1.edge_cut.")
    slices, events = make_slices(analysis, table, "moments", fit)
    warnings = sample_remarks(slices.likelihood.samples, events) + moment_remarks(slices)
    if analysis.config.vetoes:
        warnings.append("The moments and the yield leave out the vetoed parts of the plot.")
    moments = corrected_moments(slices, table.order, with_model=fit is not None)
    return moments.assign_attrs(warnings=warnings)


def run_moments(analysis: Analysis) -> xr.Dataset:
    """The stored moments. They need no fit, but show any that the store holds for this config."""
    if analysis.config.reaction.type != "dalitz":
        raise analysis.error(
            "reaction.type", "this is for Dalitz plots. Stage 1 stores any others."
        )
    analysis.need(analysis.config.moments, "moments")
    waves = None
    fit = None
    attributes = group_attributes(analysis.output, "stage1")
    if attributes and attributes["settings"] == kind(analysis).stage1_settings():
        waves = with_outdated_warning(analysis, "stage1", open_group(analysis.output, "stage1"))
        if "value" in waves and waves["status"] == "ok":  # one good fit, and not bins
            fit = waves
    settings = study_settings(analysis, "moments", waves, None)
    compute = partial(_moments, as_fitted(analysis, fit), fit)
    return stored_study(analysis, "moments", settings, compute, waves)
