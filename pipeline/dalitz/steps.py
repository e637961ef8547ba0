"""The steps of a Dalitz analysis, as the API and the commands see them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from argand.cluster import Executor
from argand.dalitz.bootstrap import run_replicas
from argand.dalitz.detector import polynomial_keys, uses_monte_carlo
from argand.dalitz.record import fractions
from argand.dalitz.setup import Dalitz, make_model, require_reference
from argand.dalitz.simulate import run_simulation, true_analysis
from argand.dalitz.stage1 import prepare, run_stage1, stage1_settings
from argand.dalitz.stage2 import (
    make_components,
    make_problem,
    run_stage2,
    stage2_input,
    stage2_settings,
)
from argand.errors import suggest
from argand.stage1_massindep.dalitz import search as plot_search
from argand.stage1_massindep.dalitz.terms import BinnedTerm
from argand.stage2_resfit import search as wave_search
from argand.summary import Section, describe_parameters

__all__ = [
    "check",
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


def _stage2_section(components: Any) -> Section:
    rows = [[c.name, c.shape.shape.__name__, describe_parameters(c.parameters)] for c in components]
    return Section("Stage 2", ["component", "shape", "parameters (≈ floats)"], rows)


def validate(analysis: Dalitz) -> list[Section]:
    """Resolve all of the config that needs no events, so that a typo costs no fit."""
    config = analysis.config
    if config.stage2 and config.stage2.input:
        return [_stage2_section(make_problem(analysis, stage2_input(analysis))[0].model.components)]
    model = make_model(analysis)[0]
    require_reference(analysis, model)
    for name in ("efficiency", "background"):
        polynomial_keys(analysis, name)
    events = analysis.need(config.events, "events")
    if events.generated or (events.accepted and not uses_monte_carlo(analysis)):
        key = "generated" if events.generated else "accepted"
        remedy = 'Remove it. Accepted events need efficiency.shape = "monte_carlo".'
        raise analysis.error(f"events.{key}", f"would not be used. {remedy}")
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
            else describe_parameters({p.name.rsplit(".", 1)[1]: p for p in term.parameters}),
        ]
        for term in model.terms
    ]
    free = sum(p.free for term in model.terms for p in term.parameters)
    title = f"Stage 1: {free} free parameters in the amplitude"
    sections = [Section(title, ["component", "pairs", "spin", "parameters (≈ floats)"], rows)]
    if config.stage2:
        binned = {term.name: term for term in model.terms if isinstance(term, BinnedTerm)}
        name = config.stage2.wave or (next(iter(binned)) if len(binned) == 1 else "")
        if name not in binned:
            remedy = suggest(name, binned) if binned else "Add one, or remove [stage2]."
            raise analysis.error("stage2.wave", f"must name a binned component. {remedy}")
        places = [i + 1 for i in binned[name].pair]
        sections.append(_stage2_section(make_components(analysis, places, binned[name].L)))
    return sections


def check(analysis: Dalitz, executor: Executor) -> tuple[list[Section], list[str]]:
    """Read the events, and count those outside the boundary."""
    _, detector, data = prepare(analysis)
    samples = {"data": data, "accepted": detector.accepted}
    rows = [[name, len(x.weights), x.outside] for name, x in samples.items() if x]
    return [
        Section(
            "Events", ["sample", "in the plot", "outside"], rows, [*data.remarks, *detector.remarks]
        )
    ], []


def refitter(analysis: Dalitz, stage: int) -> tuple[Any, Any]:
    """A `Refit` of one stage, and its parameters."""
    waves = stage2_input(analysis)
    if stage == 2:
        problem = make_problem(analysis, waves)[0]
        return partial(wave_search.refit_part, problem), problem.model.parameters
    likelihood, _, data = prepare(analysis, waves["value"].values)
    if (data.weights != 1).any():
        raise analysis.error(
            "events", 'with weights, Δ ln L gives no interval. Use "argand bootstrap".'
        )
    return partial(plot_search.refit_part, likelihood), likelihood.parameters


def predict(analysis: Dalitz) -> xr.Dataset:
    """The fractions at the config's start values."""
    model, x = make_model(analysis)
    result = fractions(model, x, np.zeros((len(x), len(x))))
    return result.drop_vars([name for name in result.data_vars if str(name).endswith("_error")])


def figures(analysis: Dalitz, fit: xr.Dataset | None) -> dict[str, Callable[[], Any]]:
    from argand.plot.dalitz import binned_wave, dalitz_plot, projections

    waves = stage2_input(analysis).load()
    found: dict[str, Callable[[], Any]] = {}
    if "dalitz_data" in waves:
        found = {
            "dalitz_plot": partial(dalitz_plot, waves),
            "projections": partial(projections, waves),
        }
    for i, name in enumerate(dict.fromkeys(waves["knot_wave"].values)):
        model = fit if fit is not None and fit["wave"] == name else None
        found[f"wave_{i + 1}"] = partial(binned_wave, waves, str(name), fit=model)
    return found
