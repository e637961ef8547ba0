"""The steps of a Dalitz analysis, as the API and the commands see them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from argand.analyses.cut_flow import cut_flow_section
from argand.analyses.dalitz.build import Dalitz, make_model, require_reference
from argand.analyses.dalitz.detector import validate_samples
from argand.analyses.dalitz.resample import run_replicas
from argand.analyses.dalitz.samples import read_samples, sample_remarks
from argand.analyses.dalitz.simulate import run_simulation, true_analysis
from argand.analyses.dalitz.stage1 import (
    amplitude_degeneracy,
    fitted_likelihood,
    run_stage1,
    share_degeneracy,
    stage1_settings,
)
from argand.analyses.dalitz.stage2 import (
    in_range,
    knot_model,
    make_components,
    make_problem,
    run_stage2,
    stage2_input,
    stage2_settings,
)
from argand.analyses.stage2 import model_degeneracy
from argand.config.sources import labelled
from argand.datasets.dalitz_events import DalitzEvents
from argand.errors import suggest
from argand.execution.executor import Executor
from argand.reporting.summary import Section, describe_parameters
from argand.stage1_massindep.dalitz import search as plot_search
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.results import coherence, fractions
from argand.stage1_massindep.dalitz.terms import BinnedTerm
from argand.stage2_resfit import search as wave_search
from argand.stage2_resfit.model import Model, Points

__all__ = [
    "check",
    "degeneracies",
    "figures",
    "predict",
    "refitter",
    "run_replicas",
    "run_simulation",
    "run_stage1",
    "run_stage2",
    "stage1_settings",
    "stage2_settings",
    "validate",
]


def stage2_section(components: Any) -> Section:
    rows = [[c.name, c.shape.shape.__name__, describe_parameters(c.parameters)] for c in components]
    return Section("Stage 2", ["component", "shape", "parameters (≈ floats)"], rows)


def _stage2_model(analysis: Dalitz, model: DalitzModel) -> tuple[Model, Points]:
    """The model of stage 2 at the knots that stage 1 will measure."""
    config = analysis.need(analysis.config.stage2, "stage2")
    binned = {term.name: term for term in model.terms if isinstance(term, BinnedTerm)}
    name = config.wave or (next(iter(binned)) if len(binned) == 1 else "")
    if name not in binned:
        remedy = suggest(name, binned) if binned else "Add one, or remove [stage2]."
        raise analysis.error("stage2.wave", f"must name a binned component. {remedy}")
    wave = binned[name]
    components = make_components(analysis, [i + 1 for i in wave.pair], wave.L)
    floating = np.array([p.free for p in wave.parameters[: len(wave.knots.s)]])
    return knot_model(name, components, wave.knots.s[floating & in_range(analysis, wave.knots.s)])


def validate(analysis: Dalitz) -> list[Section]:
    """Resolve all of the config that needs no events, so that a typo costs no fit."""
    config = analysis.config
    if config.stage2 and config.stage2.input:
        return [stage2_section(make_problem(analysis, stage2_input(analysis))[0].model.components)]
    model, start = make_model(analysis)
    require_reference(analysis, model)
    validate_samples(analysis)
    coherence(analysis, model, start, np.zeros((len(start),) * 2))
    if config.simulate:
        make_model(true_analysis(analysis))
    rows = [
        [
            term.name,
            " + ".join(
                f"{a + 1}{b + 1}" for a, b in model.combinations(term.pair, term.symmetrised)
            )
            * term.symmetrised,
            term.L,
            f"{len(term.knots.s)} knots, {term.knots.interpolation}"
            if isinstance(term, BinnedTerm)
            else describe_parameters(term.by_key),
        ]
        for term in model.terms
    ]
    free = sum(p.free for p in model.parameters)
    title = f"Stage 1: {free} free parameters in the amplitude"
    sections = [Section(title, ["component", "pairs", "spin", "parameters (≈ floats)"], rows)]
    if config.stage2:
        sections.append(stage2_section(_stage2_model(analysis, model)[0].components))
    return sections


def degeneracies(analysis: Dalitz) -> list[str]:
    """What no data can fix in the model of either stage. That needs no events."""
    config, found = analysis.config, {}
    if config.stage2 and config.stage2.input:
        problem = make_problem(analysis, stage2_input(analysis))[0]
        found[2] = model_degeneracy(problem.model, problem.centres)
    else:
        found[1] = amplitude_degeneracy(analysis)
        if config.stage2:
            found[2] = model_degeneracy(*_stage2_model(analysis, make_model(analysis)[0]))
    return [f"Stage {stage}: {text}" for stage, text in found.items() if text]


def check(analysis: Dalitz, executor: Executor) -> tuple[list[Section], list[str]]:
    """Read the events, and give each file's cut flow and each sample's size."""
    samples, events = read_samples(analysis)
    rows = [
        [labelled(sample.detector.name, role), len(x.weights), f"{x.weights.sum():.6g}", x.outside]
        for sample, data in zip(samples, events, strict=True)
        for role, x in (("data", data), ("accepted", sample.detector.accepted))
        if x
    ]
    header = ["sample", "in the plot", "their weight", "outside or cut"]
    read: dict[str, DalitzEvents] = {}
    for sample, data in zip(samples, events, strict=True):
        read |= {labelled(sample.detector.name, "data"): data, **sample.detector.map_events}
    flows = [(label, *flow) for label, own in read.items() for flow in own.flows]
    shown = {warning for _, _, flow in flows for warning in flow.warnings}
    remarks = [remark for remark in sample_remarks(samples, events) if remark not in shown]
    degeneracy = ""
    if not analysis.config.stage1.bins:
        degeneracy = share_degeneracy(
            DalitzLikelihood(make_model(analysis)[0], samples, rough=True)
        )
    sections = [cut_flow_section(flows), Section("Events", header, rows, remarks)]
    return sections, [degeneracy] if degeneracy else []


def refitter(analysis: Dalitz, stage: int) -> tuple[Any, Any]:
    """A `Refit` of one stage, and its parameters."""
    waves = stage2_input(analysis)
    if stage == 2:
        problem = make_problem(analysis, waves)[0]
        return partial(wave_search.refit_part, problem), problem.model.parameters
    likelihood = fitted_likelihood(analysis, waves)
    if likelihood.is_weighted:
        raise analysis.error(
            "events", 'with weights, Δ ln L gives no interval. Use "argand bootstrap".'
        )
    return partial(plot_search.refit_part, likelihood), likelihood.parameters


def predict(analysis: Dalitz) -> xr.Dataset:
    """The fractions and the coherence at the config's start values."""
    model, x = make_model(analysis)
    exact = np.zeros((len(x), len(x)))
    result = fractions(model, x, exact).merge(coherence(analysis, model, x, exact))
    return result.drop_vars([name for name in result.data_vars if str(name).endswith("_error")])


def figures(analysis: Dalitz, fit: xr.Dataset | None) -> dict[str, Callable[[], Any]]:
    from argand.plot.dalitz import binned_wave, dalitz_plot, projections

    waves = stage2_input(analysis).load()
    found: dict[str, Callable[[], Any]] = {}
    for k in range(waves.sizes.get("sample", 1) * ("dalitz_data" in waves)):
        part, suffix = (
            (waves.isel(sample=k), f"_{k + 1}") if "sample" in waves.dims else (waves, "")
        )
        found[f"dalitz_plot{suffix}"] = partial(dalitz_plot, part)
        found[f"projections{suffix}"] = partial(projections, part)
    for i, name in enumerate(dict.fromkeys(waves["knot_wave"].values)):
        model = fit if fit is not None and fit["wave"] == name else None
        found[f"wave_{i + 1}"] = partial(binned_wave, waves, str(name), fit=model)
    return found
