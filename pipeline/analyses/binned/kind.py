"""The steps of a binned analysis, as the API and the commands see them."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from argand.analyses.binned.build import make_grid, make_wave_set
from argand.analyses.binned.events import SAMPLES, cell_totals, sample_extras, sort_events
from argand.analyses.binned.file_checks import files_section
from argand.analyses.binned.monte_carlo import (
    acceptance_attributes,
    phase_space_of,
    require_monte_carlo,
)
from argand.analyses.binned.reactions import Binned, extra_sources, make_reaction
from argand.analyses.binned.resample import run_replicas
from argand.analyses.binned.resonances import make_model, model_waves
from argand.analyses.binned.simulate import run_simulation
from argand.analyses.binned.stage1 import run_stage1, stage1_settings
from argand.analyses.binned.stage2 import (
    degeneracies,
    make_problem,
    run_stage2,
    stage2_input,
    stage2_settings,
)
from argand.analyses.binned.truth import true_model
from argand.config.plugins import known_shapes
from argand.execution.executor import Executor
from argand.execution.stored import writing
from argand.reporting.summary import Section, cell_name, describe_parameters
from argand.stage1_massindep.cell import count_parameters, shortage
from argand.stage2_resfit.search import refit_part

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


def validate(analysis: Binned) -> list[Section]:
    """Resolve all of the config that needs no events, so that a typo costs no fit."""
    config, reaction, sections = analysis.config, make_reaction(analysis), []
    if config.stage2 and config.stage2.input:
        problem = make_problem(analysis, stage2_input(analysis))[0]
        return [_model_section(problem.model, f"{problem.form.points} points")]
    grid, waves = make_grid(analysis), make_wave_set(analysis, reaction)
    rows = [[x, s, waves.ranks[s], waves.thresholds[x] or ""] for x, s in waves.sectors.items()]
    title = f"Stage 1: {len(rows)} waves in {grid.shape[1]} × {grid.shape[0]} cells"
    warnings = [*acceptance_attributes(analysis).get("warnings", []), *waves.warnings]
    notes = [f"Warning: {line}" for line in warnings]
    sections.append(Section(title, ["wave", "sector", "rank", "threshold [GeV]"], rows, notes))
    if config.stage2:
        with analysis.blame():
            listed = model_waves(config.stage2, reaction, waves.names, "stage1.waves", "stage2")
            setup = make_model(
                config.stage2,
                reaction,
                known_shapes(analysis),
                listed,
                grid.shape[0],
                grid.mass_edges[-1],
                "stage2",
            )
        sections.append(_model_section(setup.model, f"{len(listed[0])} waves"))
    if config.event_tables:
        sample_extras(analysis)
        require_monte_carlo(analysis)
    if config.simulate:
        with analysis.blame("simulate"):
            for name in config.event_tables:
                reaction.generate(
                    np.empty(0), np.random.default_rng(0), extra_sources(analysis, name)
                )
        true_model(analysis, reaction, grid, waves)
    return sections


def _model_section(model: Any, size: str) -> Section:
    rows = [
        [
            c.name,
            c.shape.__name__,
            describe_parameters(c.parameters),
            "\n".join(model.waves[w] for w in c.waves),
        ]
        for c in model.components
    ]
    title = f"Stage 2: {model.parameters.free.sum()} free parameters, {size}"
    return Section(title, ["component", "shape", "parameters (≈ floats)", "waves"], rows)


def check(analysis: Binned, executor: Executor) -> tuple[list[Section], list[str]]:
    """Read the events. Returns their numbers per cell, and the cells that cannot be fitted."""
    grid, waves = make_grid(analysis), make_wave_set(analysis, make_reaction(analysis))
    with writing(analysis):
        samples = sort_events(analysis, executor)
    counts_by_role = cell_totals(samples, phase_space_of(analysis), "counts")
    weights_by_role = cell_totals(samples, phase_space_of(analysis), "weights")
    counts = np.array([counts_by_role[x].reshape(grid.shape) for x in SAMPLES])
    weights = np.array([weights_by_role[x].reshape(grid.shape) for x in SAMPLES])
    totals = [
        [
            label,
            sum(file.counts.sum() for file in files),
            f"{sum(file.weights.sum() for file in files):.6g}",
            sum(file.outside for file in files),
        ]
        for label, files in samples.items()
    ]
    rows = [
        [f"{mass:.4g}", *("/".join(map(str, cell)) for cell in counts[:, :, m].T)]
        for m, mass in enumerate(grid.mass)
    ]
    problems = [
        f"{cell_name(grid.mass[m], grid.tprime[t])}: {short[0]}. {short[1]}"
        for t, m in product(*map(range, grid.shape))
        if (
            short := shortage(
                count_parameters(waves.at(grid.mass[m])[1]),
                counts[:, t, m].tolist(),
                weights[:, t, m].tolist(),
            )
        )
    ]
    return [
        files_section(samples),
        Section(
            "Events per cell: data/accepted/generated",
            [
                "m \\ t'",
                *(
                    f"{t:.3g}"
                    if analysis.config.stage1 and analysis.config.stage1.tprime
                    else "any"
                    for t in grid.tprime
                ),
            ],
            rows,
        ),
        Section("Events", ["sample", "in the cells", "their weight", "outside"], totals),
    ], problems


def refitter(analysis: Binned, stage: int) -> tuple[Any, Any]:
    """A `Refit` of stage 2, and its parameters."""
    posed = make_problem(analysis, stage2_input(analysis))
    if posed.form not in ("covariance", "moments"):
        raise analysis.error(
            "stage2.chi2", f'Δχ² = 1 of "{posed.form}" is no interval. Set "covariance".'
        )
    return partial(refit_part, posed.problem), posed.problem.model.parameters


def predict(analysis: Binned) -> xr.Dataset:
    raise analysis.error(
        "reaction.type", 'there is nothing to predict here. Use "argand simulate".'
    )


def figures(analysis: Binned, fit: xr.Dataset | None) -> dict[str, Callable[[], Any]]:
    from argand.plot.pages import binned_figures

    return binned_figures(stage2_input(analysis), fit)
