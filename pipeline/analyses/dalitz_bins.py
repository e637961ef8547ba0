"""The steps of a Dalitz analysis in independent bins of one pair's mass.

Each bin is a cell of the extended likelihood, with a wave for each spin. Stage 2 fits the moments.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from argand.analyses.dalitz.build import Dalitz, make_conventions, make_model, make_region
from argand.analyses.dalitz.detector import sample_names, uses_monte_carlo, validate_samples
from argand.analyses.dalitz.kind import check, predict, stage2_section
from argand.analyses.dalitz.mass_bins import bin_edges, make_slices
from argand.analyses.dalitz.samples import misreadings, sample_remarks
from argand.analyses.dalitz.simulate import run_simulation, true_analysis
from argand.analyses.dalitz.stage1 import stage1_settings
from argand.analyses.dalitz.stage2 import in_range, make_components, stage2_input
from argand.analyses.stage2 import (
    fit_once,
    fit_settings,
    model_curves,
    model_degeneracy,
    search_and_record,
)
from argand.config.order import with_stored_samples
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.cells import Grid
from argand.datasets.spin_density import ANY_TPRIME, FLAT_DIRECTION, OK, VETOED
from argand.datasets.store import CELL, reading
from argand.errors import DataError
from argand.execution.cells import make_layout, run_cells, store_fit, unfinished
from argand.execution.executor import Executor
from argand.execution.stored import writing
from argand.fitting.weights import weight_unit
from argand.physics.dalitz.conventions import spin_coefficients
from argand.physics.dalitz.quadrature import gauss_nodes
from argand.reporting.summary import Section
from argand.stage1_massindep.cell import CellFit, count_parameters, fit_cell
from argand.stage1_massindep.dalitz.integration import exact_slices, integration_flags
from argand.stage1_massindep.dalitz.slices import Slices, legendre_matrix, legendre_waves
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.preparation import Cell, EventNumbers
from argand.stage2_resfit.measurement import select
from argand.stage2_resfit.model import Model, Points
from argand.stage2_resfit.moment_form import moment_form
from argand.stage2_resfit.problem import Problem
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

_WAVES = "SPDF"


def _table(analysis: Dalitz) -> Any:
    return analysis.need(analysis.config.stage1.bins, "stage1.bins")


def validate(analysis: Dalitz) -> list[Section]:
    """Resolve all of the config that needs no events."""
    config, table = analysis.config, _table(analysis)
    edges = bin_edges(analysis, table, "stage1.bins")[1]
    validate_samples(analysis)
    if config.modes or any(uses_monte_carlo(analysis, name) for name in sample_names(analysis)):
        raise analysis.error(
            "stage1.bins", 'takes one mode, and an efficiency map such as "kernel".'
        )
    if config.simulate:
        make_model(true_analysis(analysis))
    waves = ", ".join(_WAVES[L] for L in table.spins)
    sections = [Section(f"Stage 1: the waves {waves} in {len(edges) - 1} bins of mass")]
    if config.stage2:
        for key in config.stage2.model_fields_set - {
            "resonances",
            "nonresonant",
            "starts",
            "range",
        }:
            raise analysis.error(f"stage2.{key}", "is for a binned component. Remove it.")
        sections.append(stage2_section(make_components(analysis, table.pair, *table.spins)))
    return sections


def _cells(slices: Slices, spins: list[int], i: int) -> list[Cell]:
    """Bin i of each sample. A quadrature is the Monte Carlo, and subtracts the backgrounds."""
    waves, sectors, cells = [_WAVES[L] for L in spins], [Sector(np.arange(len(spins)), 1)], []
    cosine, weights = gauss_nodes(np.array([-1.0, 1.0]), max(spins) + 1)
    generated = [(legendre_waves(cosine, spins), weights * slices.width(i))]
    for k, sample in enumerate(slices.likelihood.samples):
        rows, observed = slices.events(k, i)
        points, cosine, weights, area = slices.nodes(k, i)
        nodes = legendre_waves(cosine, spins)
        numbers = None
        if sample.event_id is not None:  # the rows of an event must follow each other
            together = np.argsort(sample.event_id[rows], kind="stable")
            rows, observed = rows[together], observed[together]
            numbers = np.unique(sample.event_id[rows], return_inverse=True)[1]
        data = [(legendre_waves(observed, spins), sample.weights[rows])]
        if sample.detector.backgrounds:
            data.append((nodes, -area * slices.background(k, points)))
            if numbers is not None:
                numbers = np.r_[numbers, len(numbers) + np.arange(len(area))]
        accepted = [(nodes, weights * sample.detector.efficiency(points))]
        chunks = data, accepted, generated
        cells.append(
            Cell(
                waves,
                sectors,
                *(x.copy for x in chunks),
                moments=legendre_matrix(spins),
                event_numbers=EventNumbers(numbers),
            )
        )
    return cells


def _fit_bin(
    shared: tuple[Path, xr.Dataset, int, int], item: tuple[int, tuple[int, float, list[Cell]]]
) -> None:
    (store, layout, seed, starts), (number, (events, unit, cells)) = shared, item
    if not any(len(weights) for cell in cells for _, weights in cell.accepted()):
        fit = CellFit(VETOED, "The whole bin is vetoed.", {})
    elif events < (parameters := count_parameters(cells[0].sectors)):
        reason = f"{events} events for {parameters} parameters. Widen the bins, or drop spins."
        fit = CellFit("too_few_events", reason, {})
    else:
        fit = fit_cell(*cells, seed=(seed, 1, number), starts=starts, raised_starts=0, unit=unit)
    if fit.status == OK and (flags := integration_flags(layout["integration_error"].item(number))):
        fit = replace(fit, status="flagged", message=f"In this bin, {flags[0]}.")
    store_fit(store, layout, number, cells[0], fit)


def run_stage1(
    analysis: Dalitz, executor: Executor, *, overwrite: bool = False, cells: str | None = None
) -> xr.Dataset:
    """Fit the bins that the store lacks."""
    validate(analysis)
    analysis = with_stored_samples(analysis)
    config, table = analysis.config, _table(analysis)
    grid = Grid(np.array(ANY_TPRIME), table.mass.array)
    moments = {f"P{L}": matrix for L, matrix in enumerate(legendre_matrix(table.spins))}
    sectors, on = {_WAVES[L]: "all" for L in table.spins}, np.ones(len(table.spins), bool)
    layout = make_layout(
        grid, sectors, {"all": 1}, on, config.stage1.starts, sample_names(analysis), moments
    )

    def plan() -> tuple[dict[str, Any], Callable[[int], Any]]:
        slices, events = make_slices(analysis, table, "stage1.bins")
        slices, errors = exact_slices(slices, 2 * max(table.spins))
        # The group is created after this, from the layout.
        layout["integration_error"] = CELL, errors[None]
        layout.attrs["warnings"] = sample_remarks(slices.likelihood.samples, events)
        layout.attrs["event_warnings"] = layout.attrs["warnings"]
        samples = range(len(slices.likelihood.samples))
        counts = np.array(
            [sum(len(slices.events(k, i)[0]) for k in samples) for i in range(grid.size)]
        )
        unit = weight_unit(np.abs(slices.likelihood.weights))
        return {"data": counts}, lambda i: (counts[i], unit, _cells(slices, table.spins, i))

    task = _fit_bin, (analysis.output, layout, config.seed, config.stage1.starts)
    settings = partial(stage1_settings, analysis)
    return run_cells(
        analysis,
        executor,
        settings,
        layout,
        plan,
        task,
        misreadings=partial(misreadings, analysis),
        overwrite=overwrite,
        cells=cells,
    )


def _points(analysis: Dalitz, waves: xr.Dataset, used: Any, nodes: int) -> Points:
    """T_L is the radial amplitude times the spin factor at cos θ = 1, and √(phase space).

    A bin that reaches into a veto was measured on its other part alone.
    """
    table, region = _table(analysis), make_region(analysis)
    decay, pair = region.decay, bin_edges(analysis, table, "stage1.bins")[0]
    edges = np.clip(
        np.column_stack([waves["mass_low"], waves["mass_high"]]), *decay.mass_range(pair)
    )
    mass = gauss_nodes(region.trimmed(pair, edges), nodes)[0]
    weights = gauss_nodes(edges, nodes)[1]
    low, high = decay.span(mass**2, pair)
    kind, factors = make_conventions(analysis).spin_factor, []
    for L in table.spins:
        forward = sum(
            g * (high - low) ** k
            for k, g in spin_coefficients(decay, pair, L, mass**2, kind).items()
        )
        factors.append(forward * np.sqrt(2 * mass * (high - low) * weights / (2 * L + 1)))
    return Points(np.zeros(1), mass, np.stack(factors, axis=1) * used[..., None])


def _model(analysis: Dalitz, names: list[str]) -> Model:
    table = _table(analysis)
    components = make_components(analysis, table.pair, *table.spins)
    return Model(names, names, [np.arange(len(names))], components, 1)


def make_problem(analysis: Dalitz, waves: xr.Dataset) -> Problem:
    config = analysis.need(analysis.config.stage2, "stage2")
    if missing := unfinished(waves):
        raise DataError(f'{len(missing)} bins of stage 1 are not fitted yet. Run "argand stage1".')
    if analysis.config.reaction.spin_factor == "on_shell":
        raise analysis.error("reaction.spin_factor", '"on_shell" mixes the waves. Choose another.')
    names = list(waves["wave"].values)
    (low, high), s = config.range or (0, np.inf), waves["mass"].values ** 2
    good = np.isin(waves["status"].values, [OK, FLAT_DIRECTION]) & (s > low) & (s < high)
    if not good.any():
        raise analysis.error("stage2.range", "holds no fitted bin. It is in GeV².")
    used = np.repeat(good[..., None], len(names), axis=-1)
    model = _model(analysis, names)
    points = _points(analysis, waves, used, 5), _points(analysis, waves, used, 1)
    return Problem(model, *points, select(waves, names, used), moment_form(waves, names, used))


def degeneracies(analysis: Dalitz) -> list[str]:
    """What no data can fix in the model of stage 2. That needs no events."""
    if analysis.config.stage2 is None:
        return []
    table = _table(analysis)
    edges, names = table.mass.array, [_WAVES[L] for L in table.spins]
    inside = in_range(analysis, ((edges[1:] + edges[:-1]) / 2) ** 2)
    bins = xr.Dataset({"mass_low": ("mass", edges[:-1]), "mass_high": ("mass", edges[1:])})
    used = np.repeat(inside[None, :, None], len(names), axis=-1)
    found = model_degeneracy(_model(analysis, names), _points(analysis, bins, used, 1))
    return [f"Stage 2: {found}"] if found else []


def stage2_settings(analysis: Dalitz) -> dict[str, Any]:
    return fit_settings(analysis, make_problem(analysis, stage2_input(analysis)))


def run_stage2(
    analysis: Dalitz,
    executor: Executor,
    waves: xr.Dataset | None = None,
    *,
    overwrite: bool = False,
) -> xr.Dataset:
    """Fit the moments, unless the store has this very fit."""
    validate(analysis)
    config = analysis.need(analysis.config.stage2, "stage2")
    with writing(analysis), reading(analysis.output):
        source = stage2_input(analysis) if waves is None else waves
        problem = make_problem(analysis, source)

        def fit() -> xr.Dataset:
            result = search_and_record(
                problem, executor, seed=analysis.config.seed, starts=config.starts
            )
            sound = np.isin(source["status"].values, [OK, FLAT_DIRECTION, VETOED])
            if failed := int((~sound).sum()):
                result.attrs["warnings"].append(
                    f"{failed} bins of stage 1 failed, and are left out."
                )
            curves = model_curves(problem, result["value"].values, source)
            return inherit_caveats(result, source).merge(curves).assign_attrs(chi2_form="moments")

        return fit_once(analysis, fit_settings(analysis, problem), fit, overwrite=overwrite)


def refitter(analysis: Dalitz, stage: int) -> tuple[Any, Any]:
    """A `Refit` of stage 2, and its parameters."""
    problem = make_problem(analysis, stage2_input(analysis))
    return partial(refit_part, problem), problem.model.parameters


def run_replicas(analysis: Dalitz, *_: Any) -> xr.Dataset:
    raise analysis.error("stage1.bins", "has no bootstrap. Check the errors on toys.")


def figures(analysis: Dalitz, fit: xr.Dataset | None) -> dict[str, Callable[[], Any]]:
    from argand.plot.pages import binned_figures

    return binned_figures(stage2_input(analysis), fit)
