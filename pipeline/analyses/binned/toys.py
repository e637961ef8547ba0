"""Toys of a binned analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from argand.analyses.binned.events import sort_events
from argand.analyses.binned.fitted_truth import fitted_truth, simulated_cells
from argand.analyses.binned.freed import require_fixed_shapes
from argand.analyses.binned.monte_carlo import table_key
from argand.analyses.binned.reactions import Binned, extra_sources, make_reaction
from argand.analyses.binned.simulate import plan_toy, sample_luminosities
from argand.analyses.binned.stage2 import make_problem
from argand.analyses.binned.toy_events import DrawnSample, GeneratedSample, survey_file
from argand.analyses.binned.truth import describe_truth
from argand.analyses.binned.wave_sources import fits_selection
from argand.analyses.cell_toys import cell_starts, cell_toy_truth, scaled_couplings
from argand.analyses.known_starts import values_by_name
from argand.analyses.toy import (
    ToyMaker,
    common_weight,
    refit_values,
    refuse_subtraction,
    require_drawable,
    truth_source,
)
from argand.analyses.toy_content import Content, event_table
from argand.arrays import Floats
from argand.config.common import Toys
from argand.config.order import as_fitted
from argand.config.sources import describe_file, event_files
from argand.datasets.cells import read_cell, read_ids
from argand.datasets.files import digest
from argand.datasets.formats.opening import why_empty
from argand.datasets.grid import Grid
from argand.datasets.samples import SAMPLES, labelled
from argand.errors import ConfigError
from argand.execution.executor import Executor
from argand.simulation.cells import NODES, Toy, ToyCell
from argand.simulation.detector import PERFECT
from argand.simulation.fitted_cells import CellTruth, grid_of, step_edges
from argand.simulation.sample_sizes import luminosity_shares
from argand.simulation.toy_plan import share_of
from argand.stage1_massindep.cell_events import Sorted

Samples = Mapping[str, DrawnSample | GeneratedSample]


def _write_events(samples: Samples, content: Content, seed: int, folder: Path) -> None:
    for number, name in enumerate(sorted(samples)):
        event_table(content, name).update(samples[name].write(seed, number, folder))


def _data_weight(analysis: Binned, files: Sorted, name: str, grid: Grid) -> float:
    """The one weight of a sample's data."""
    label = labelled(name, "data")
    parts = [file.slices(number) for file in files[label] for number in range(grid.size)]
    weights = np.concatenate([own.copy() for _, own in read_cell(parts)])
    ids = [read_ids(part) for part in parts if part.has_ids]
    return common_weight(analysis, label, weights, np.concatenate(ids) if ids else None)


def _of_sample(waves: xr.Dataset, variable: str, name: str) -> Floats:
    """A sample's value (t′, bin) of a variable that is 1 for a lone sample; 0 in a failed cell."""
    if not name:
        return np.ones(waves["status"].shape)
    return np.nan_to_num(waves[variable].sel(sample=name).values)


def _toy(analysis: Binned, truth: CellTruth, rates: Floats) -> tuple[Toy, list[ToyCell]]:
    """The truth as a simulation with a perfect detector takes it, with these `rates` (t′, bin)."""
    names, sectors, factors = truth.columns()
    toy = Toy(make_reaction(analysis), truth.grid, names, sectors, PERFECT, analysis.config.seed)
    by_cell = zip(factors.reshape(truth.grid.size, NODES, -1), rates.ravel(), strict=True)
    return toy, [ToyCell(i, own, flat=0.0, rate=rate) for i, (own, rate) in enumerate(by_cell)]


def _above_threshold(truth: CellTruth, threshold: float) -> CellTruth:
    """The truth with the events of each bin moved into those of its steps that are open."""
    low, _ = step_edges(truth.grid.mass_edges[:-1], truth.grid.mass_edges[1:])
    is_open = (low > threshold).reshape(-1, NODES)
    kept = truth.amplitudes * is_open[..., None, None]
    before = (np.abs(truth.amplitudes) ** 2).sum(axis=(2, 4), keepdims=True)
    after = (np.abs(kept) ** 2).sum(axis=(2, 4), keepdims=True)
    return replace(truth, amplitudes=kept * np.sqrt(before / np.where(after > 0, after, np.inf)))


def _from_phase_space(
    analysis: Binned, waves: xr.Dataset, truth: CellTruth, name: str, weight: float
) -> GeneratedSample:
    """A sample that has no Monte Carlo. Each toy's fit draws phase space of its own."""
    extra = extra_sources(analysis, name) | (analysis.config.event_tables[name].data.extra or {})
    reaction = make_reaction(analysis)
    try:
        reaction.generate(np.empty(0), np.random.default_rng(0), extra)
    except ConfigError as error:
        message = f"toys need Monte Carlo here, because {error} Give accepted and generated."
        raise analysis.error(f"{table_key(name)}.monte_carlo", message) from None
    rates = _of_sample(waves, "luminosity", name) / weight
    toy, cells = _toy(analysis, _above_threshold(truth, reaction.threshold), rates)
    filled = [cell for cell in cells if cell.amplitudes.any()]
    return GeneratedSample(replace(toy, extra=extra), filled, ["data"], weight)


def _from_monte_carlo(
    analysis: Binned,
    waves: xr.Dataset,
    truth: CellTruth,
    name: str,
    weight: float,
    executor: Executor,
) -> DrawnSample:
    """A sample whose toys are drawn from its accepted events, weighted by the truth."""
    generated_weight = np.nan_to_num(waves["generated_weight"].values)
    scales = _of_sample(waves, "monte_carlo_scale", name)
    rates = scales / np.where(generated_weight > 0, generated_weight, np.inf) / weight
    toy, cells = _toy(analysis, truth, rates)
    surveys = {}
    for role in ("accepted", "generated"):
        files = event_files(analysis, labelled(name, role), extra_sources(analysis, name))
        items = [(file, role == "accepted") for file in files if not why_empty(file)]
        surveys[role] = executor.map("Toys: Monte Carlo", survey_file, (toy, cells), items)
    for survey in surveys["accepted"]:
        require_drawable(analysis, labelled(name, "accepted"), survey.expected)
    hashes = [describe_file(analysis, survey.file)["sha256"] for survey in surveys["generated"]]
    salt = int(digest(sorted(hashes)), 16)
    return DrawnSample(toy.reaction, surveys["accepted"], surveys["generated"], weight, salt)


def _fitted_samples(
    analysis: Binned, waves: xr.Dataset, truth: CellTruth, executor: Executor
) -> Samples:
    """Each sample of toys that follow a fit."""
    files = sort_events(analysis, executor)
    samples: dict[str, DrawnSample | GeneratedSample] = {}
    for name, table in analysis.config.event_tables.items():
        weight = _data_weight(analysis, files, name, grid_of(waves))
        if table.monte_carlo:
            samples[name] = _from_phase_space(analysis, waves, truth, name, weight)
        else:
            samples[name] = _from_monte_carlo(analysis, waves, truth, name, weight, executor)
    return samples


def _simulated_samples(analysis: Binned, toy: Toy, cells: Sequence[ToyCell]) -> Samples:
    """Each sample of toys that follow ``[simulate]``, with new Monte Carlo from its detector."""
    samples = {}
    for name, share in luminosity_shares(sample_luminosities(analysis)).items():
        own = replace(toy, extra=extra_sources(analysis, name))
        samples[name] = GeneratedSample(own, share_of(cells, share), SAMPLES)
    return samples


def cell_toy_maker(
    analysis: Binned,
    waves: xr.Dataset,
    fit: xr.Dataset | None,
    executor: Executor,
    options: Toys | None = None,
) -> ToyMaker:
    """What simulates the toys of these fits. By default they follow the fits, at their size."""
    options = options or Toys()
    require_fixed_shapes(analysis, waves, "toys")
    refuse_subtraction(analysis)
    analysis = as_fitted(analysis, waves, fit)
    scale = options.events / float(waves["data_events"].sum()) if options.events else 1.0
    refit = refit_values(analysis.output, fit)
    model = None
    nominal = {}
    values = {}
    if fit is not None and np.isfinite(fit["value"]).all():
        model = make_problem(analysis, waves).problem.model
        nominal = values_by_name(fit) | refit
        values = scaled_couplings(model, nominal, scale)
    truth_of = partial(cell_toy_truth, normalised=not make_reaction(analysis).has_unit_amplitudes)
    if options.truth == "simulate":
        toy, cells = plan_toy(analysis, executor)
        cells = [replace(cell, rate=scale * cell.rate) for cell in cells]
        cell_truth = simulated_cells(toy, cells, waves)
        samples = _simulated_samples(analysis, toy, cells)
        true_values = describe_truth(analysis).values
        truth = truth_of("simulate", waves, cell_truth, None, true_values)
        values = values | true_values if values else {}
    else:
        exact = all(table.monte_carlo for table in analysis.config.event_tables.values())
        cell_truth = fitted_truth(analysis, waves, nominal, exact=exact)
        cell_truth = replace(cell_truth, amplitudes=np.sqrt(scale) * cell_truth.amplitudes)
        samples = _fitted_samples(analysis, waves, cell_truth, executor)
        truth = truth_of(truth_source(fit, refit), waves, cell_truth, model, values)
    starts = cell_starts(waves, cell_truth.amplitudes.mean(axis=2), values)
    write_events = partial(_write_events, samples)
    if fits_selection(analysis):  # every toy has the waves of the nominal fit
        table = {"input": str(analysis.output.resolve())} | analysis.content["selection"]
        analysis = replace(analysis, content={**analysis.content, "selection": table})
    return ToyMaker(analysis, truth, write_events, starts, scale, options.search == "full")
