"""Stage 1 of a Dalitz analysis. All knots are one fit, so Dask spreads the starts."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from argand.analyses.dalitz.build import (
    Dalitz,
    coherence_request,
    daughter_pair,
    make_model,
    make_region,
    require_reference,
)
from argand.analyses.dalitz.cp import cp_warnings, without_blinding
from argand.analyses.dalitz.samples import describe_samples, read_samples, sample_remarks
from argand.analyses.dalitz.shared_widths import shared_width_warnings
from argand.analyses.known_starts import start_from
from argand.analyses.stage1_starts import start_settings
from argand.config.common import Events
from argand.config.plugins import plugin_settings
from argand.config.settings import Settings, settings_of
from argand.datasets.dalitz_events import DalitzEvents
from argand.datasets.revisions import is_current
from argand.datasets.store import group_attributes, reading
from argand.execution.executor import Executor
from argand.execution.multistart import multistart, stored_values
from argand.execution.stored import stored
from argand.execution.writing import writing
from argand.fitting.starts import Starts
from argand.physics.lineshapes.registry import SHAPES
from argand.stage1_massindep.dalitz.asymmetries import offset_parameters
from argand.stage1_massindep.dalitz.fit import DalitzFit
from argand.stage1_massindep.dalitz.layout import overlap_warnings
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.redundancy import amplitude_degeneracy

GROUP = "stage1"
MOST_STARTS = 40  # where the config gives no number
_ROUNDING = 1e-12  # by which two processors may differ in a start value
_FITTED = {
    "reaction",
    "components",
    "modes",
    "vetoes",
    "efficiency",
    "background",
    "resolution",
    "cp",
    "coherence",
    "stage1",
}


def _start_values(analysis: Dalitz, attributes: dict[str, Any]) -> list[float]:
    """The start of each parameter. Stored values are kept if they differ only by rounding."""
    if not analysis.config.components:
        return []
    _, start = make_model(without_blinding(analysis))
    known = attributes.get("settings", {}).get("start", [])
    if len(known) == len(start) and np.allclose(known, start, rtol=_ROUNDING, atol=_ROUNDING):
        return list(known)
    return start.tolist()


def stage1_settings(
    analysis: Dalitz, *, may_be_gone: bool = False, with_files: bool = True
) -> Settings:
    """All that a stage-1 result depends on; unless `with_files`, all that the config says."""
    config = analysis.config
    built_in = (*SHAPES, "binned")
    has_plugin_shape = any(table.shape not in built_in for table in config.components.values())
    without_path = config.stage1.model_copy(update={"start_from": None})
    settings = settings_of(config.model_copy(update={"stage1": without_path}), include=_FITTED)
    settings |= plugin_settings(analysis, shapes=has_plugin_shape and not config.stage1.bins)
    file_keys = set(Events.model_fields)  # files count by their content, under "events"
    settings["samples"] = {
        name: settings_of(table, exclude=file_keys) for name, table in config.samples.items()
    }
    settings["seed"] = config.seed
    settings["start"] = _start_values(analysis, group_attributes(analysis.output, GROUP) or {})
    if with_files:
        settings |= start_settings(analysis, may_be_gone=may_be_gone)
        settings["events"] = describe_samples(analysis, may_be_gone=may_be_gone)
    return settings


def prepare(analysis: Dalitz) -> tuple[DalitzLikelihood, list[DalitzEvents]]:
    """Read the events, and build their likelihood, with integrals that suit the start values."""
    model, _ = make_model(analysis)
    require_reference(analysis, model)
    samples, events = read_samples(analysis)
    negative = any(sample.weights.min() < 0 for sample in samples)
    likelihood = DalitzLikelihood(model, samples, cushioned=negative)
    size = len(likelihood.weights)
    free = likelihood.parameters.free.sum()
    if size < free:
        message = f"too few events: {size} cannot fix {free} parameters. Simplify the model."
        raise analysis.error("events.data", message)
    return likelihood, events


def fitted_likelihood(analysis: Dalitz, waves: xr.Dataset) -> DalitzLikelihood:
    """The likelihood of which the stored fit `waves` is the minimum."""
    likelihood, _ = prepare(analysis)
    order = int(waves.get("integration_order", likelihood.model.order))
    model = likelihood.model.around(stored_values(waves, likelihood.parameters))
    model = replace(model, order=order)
    return replace(likelihood, model=model, cushioned=bool(waves.get("intensity_floor", 0)))


def amplitude_model_degeneracy(analysis: Dalitz) -> str:
    """What no events can fix in the config's amplitude, with the remedy; empty if nothing."""
    model, _ = make_model(analysis)
    return amplitude_degeneracy(model, make_region(analysis))


def make_fit(analysis: Dalitz, likelihood: DalitzLikelihood) -> DalitzFit:
    """The fit of a likelihood, with what the config wants stored of it."""
    return DalitzFit(
        likelihood,
        region=make_region(analysis),
        monte_carlo_errors=analysis.config.stage1.monte_carlo_errors,
        square_pair=daughter_pair(analysis.config.reaction.square_pair),
        coherence=coherence_request(analysis),
    )


def _gives_starts(analysis: Dalitz) -> bool:
    """Whether the config sets ``stage1.starts`` to a number."""
    table = analysis.config.stage1
    return "starts" in table.model_fields_set and table.starts != "auto"


def plot_starts(analysis: Dalitz) -> Starts:
    """The config's number of starts. If it gives none, more follow until two find the best."""
    count = analysis.config.stage1.first_starts
    most = count if _gives_starts(analysis) else MOST_STARTS
    return Starts(analysis.config.seed, stage=1, count=count, first_from_config=True, most=most)


def fit_plot(analysis: Dalitz, executor: Executor) -> xr.Dataset:
    """Read the events and fit them. The result also says what was read, and what the maps are."""
    likelihood, events = prepare(analysis)
    starts = plot_starts(analysis)
    if analysis.config.stage1.start_from:
        known = likelihood.parameters.holding(offset_parameters(likelihood.model))
        starts = replace(starts, known=[start_from(analysis, GROUP, known)])
    fit = multistart(make_fit(analysis, likelihood), starts, executor)
    of_maps: dict[str, tuple[float, float]] = {}
    for sample in likelihood.samples:
        of_maps |= sample.detector.fitted
    values, errors = np.reshape(list(of_maps.values()), (-1, 2)).T
    fit = fit.assign(
        data_events=len(likelihood.weights),
        outside_events=sum(data.outside for data in events),
        detector_value=("detector_parameter", values),
        detector_error=("detector_parameter", errors),
    )
    fit = fit.assign_coords(detector_parameter=np.array(list(of_maps), str))
    about_events = cp_warnings(likelihood.model) + sample_remarks(likelihood.samples, events)
    warnings = [*fit.attrs["warnings"], *about_events]
    best = dict(zip(fit["parameter"].values, fit["value"].values, strict=True))
    warnings += shared_width_warnings(likelihood.model.terms, best)
    warnings += overlap_warnings(
        likelihood.model.terms_at(stored_values(fit, likelihood.parameters))
    )
    return fit.assign_attrs(errors="fit", event_warnings=about_events, warnings=warnings)


def _other_search(analysis: Dalitz, fit: xr.Dataset) -> str:
    """A word for a stored fit whose search is not the one asked for; else empty.

    The default number of starts has the same settings whether it is given or not. So a stored
    search may have gone on beyond a given number, or have stopped where it should go on.
    """
    starts = fit.sizes["start"]
    if analysis.config.stage1.start_from:
        starts -= 1
    if _gives_starts(analysis):
        suits = starts == analysis.config.stage1.starts
    else:
        suits = int(fit["starts_at_best"]) != 1 or starts >= MOST_STARTS or not is_current(fit)
    return "" if suits else f"{starts}_starts"


def stored_plot_fit(analysis: Dalitz, executor: Executor, *, overwrite: bool) -> xr.Dataset:
    """Fit the plot, unless the store has this very fit. Any other stays there under a new name."""
    with writing(analysis), reading(analysis.output):
        return stored(
            analysis,
            GROUP,
            stage1_settings(analysis),
            partial(fit_plot, analysis, executor),
            overwrite=overwrite,
            why_rejected=partial(_other_search, analysis),
        )
