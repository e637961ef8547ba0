"""The refit of a binned analysis: the model of stage 2, fitted to the events of all cells."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.binned.events import add_masses, sort_events
from argand.analyses.binned.reactions import Binned
from argand.analyses.binned.stage1 import make_job
from argand.analyses.binned.stage2 import make_problem, model_on_grid
from argand.analyses.known_starts import values_by_name
from argand.arrays import Complexes, Floats, Ints
from argand.config.common import Refit
from argand.config.order import with_stored_samples
from argand.datasets.cells import read_cell
from argand.datasets.statuses import cell_name
from argand.event_fit.binned_fit import BinnedEventFit, is_too_coarse, make_event_fit
from argand.event_fit.cell_source import CellSource, PreparedCell, WithMass, prepare_cell
from argand.event_fit.cell_waves import mixed_sectors
from argand.event_fit.mass_mesh import MeshModel, Segments, model_on_bins
from argand.event_fit.memory import PROGRAM_BYTES, cell_bytes
from argand.execution.executor import Executor, task_memory
from argand.execution.multistart import multistart
from argand.fitting import streams
from argand.fitting.starts import Starts
from argand.stage1_massindep.cell_events import Sorted, cell_parts
from argand.stage1_massindep.cell_job import CellJob
from argand.stage1_massindep.preparation import Unfittable
from argand.stage2_resfit.measurement import in_range

_MOST_MESHES = 3  # each finer than the last, if the fit finds a much narrower shape than stage 2


class _Plan(NamedTuple):
    """The model on its mesh, and the cells that it covers.

    `rows` (t′,) has the place in stage 1 of each t′ bin of the model.
    """

    job: CellJob
    mesh: MeshModel
    rows: Ints
    sources: list[CellSource]


def _model_on_bins(analysis: Binned, job: CellJob, waves: xr.Dataset) -> tuple[MeshModel, Ints]:
    """The model of stage 2 in all cells of its ranges, and the t′ bins of its couplings."""
    chi2 = make_problem(analysis, waves)
    binned = replace(model_on_grid(analysis), model=chi2.problem.model)
    rows = np.flatnonzero(np.isin(waves["tprime"].values, chi2.waves["tprime"].values))
    used = in_range(waves, binned.model.waves, binned.ranges)[rows]
    return model_on_bins(binned, waves["tprime"].values[rows], job.grid.mass_edges, used), rows


def _some_decays(samples: Sorted) -> Floats:
    """The decays of some events of the fullest cell of the data."""
    files = [file for label, own in samples.items() if label.endswith("data") for file in own]
    fullest = int(np.argmax(sum(file.counts for file in files)))
    decays, _ = next(read_cell([file.slices(fullest) for file in files]))
    return decays


def _sources(
    job: CellJob, waves: xr.Dataset, samples: Sorted, mesh: MeshModel, rows: Ints
) -> list[CellSource]:
    """The source of every cell in which some wave follows the model."""
    grid = job.grid
    spare = np.empty(0)
    if job.phase_space.samples:
        spare = job.reaction.conditions(_some_decays(samples))
    luminosities = np.ones((*grid.shape, len(job.samples)))
    if job.luminosities is not None:
        luminosities *= job.luminosities / job.luminosities.sum()
    elif len(job.samples) > 1:
        luminosities = waves["luminosity"].sel(sample=list(job.samples)).values
    sources = []
    for t, m in np.argwhere(mesh.used.any(axis=-1)).tolist():
        if m not in mesh.segments.bins:  # the bin lies below the threshold
            continue
        number = int(rows[t]) * grid.shape[1] + m
        edges = grid.mass_edges[m], grid.mass_edges[m + 1]
        parts = {
            label: [replace(part, with_mass=True) for part in own]
            for label, own in cell_parts(samples, number).items()
        }
        events = replace(
            job.events(number, parts),
            reaction=WithMass(job.reaction, edges),
            spare_conditions=spare,
        )
        names, sectors = job.waves.at(grid, number)
        mixed = mixed_sectors(names, sectors, mesh.model, mesh.used[t, m])
        given = job.luminosities is not None
        sources.append(
            CellSource(events, t, m, edges, names, mixed, luminosities[rows[t], m], given)
        )
    return sources


def _held_events(source: CellSource) -> int:
    """How many rows of a cell stay in memory. Negative weights need the accepted ones too."""
    events = source.events
    data = events.count("data") + events.count("background")
    # Their masses need not be on disk yet.
    plain = {
        label: [replace(x, with_mass=False) for x in own] for label, own in events.parts.items()
    }
    unread = replace(events, parts=plain, _groups={})
    if any(weights.min() < 0 for _, weights in unread.all_data()):
        return data + events.count("accepted")
    return data


def _worker_memory(_: None, processes: int) -> float:
    return task_memory(processes)


def _require_memory(analysis: Binned, plan: _Plan, samples: Sorted, executor: Executor) -> None:
    """Refuse a refit that would not fit into this process and into each worker."""
    job, mesh = plan.job, plan.mesh
    rows = job.reaction.amplitudes(_some_decays(samples)[:1], mesh.model.waves).shape[1]
    shared = len(mesh.model.local(0))
    processes = executor.sharing + 1 if executor.sharing > 1 else 1  # on this machine
    (of_worker,) = executor.map("Refit: memory", _worker_memory, None, [processes])
    available = min(task_memory(processes), of_worker)

    def require(held: Sequence[int]) -> None:
        needed = PROGRAM_BYTES
        for source, events in zip(plan.sources, held, strict=True):
            integrals = len(job.samples) * int((mesh.segments.bins == source.mass_bin).sum())
            needed += cell_bytes(source.sectors, rows, events, integrals, shared)
        if needed > available:
            raise analysis.error(
                "refit",
                f"needs about {needed / 1e9:.1f} GB in each process, to hold {sum(held)} events "
                f"with up to {len(job.waves.names)} waves, and has {available / 1e9:.1f} GB. "
                "Use fewer --workers or more memory, or narrow the ranges of stage2.waves.",
            )

    require([source.events.count("data") for source in plan.sources])  # which reads no event
    require([_held_events(source) for source in plan.sources])


def _plan(analysis: Binned, waves: xr.Dataset, stage2: xr.Dataset, executor: Executor) -> _Plan:
    job = make_job(analysis)
    mesh, rows = _model_on_bins(analysis, job, waves)
    parameters = mesh.model.parameters
    mesh = mesh.refined([parameters.start_near(values_by_name(stage2))])
    samples = sort_events(analysis, executor)
    plan = _Plan(job, mesh, rows, _sources(job, waves, samples, mesh, rows))
    _require_memory(analysis, plan, samples, executor)
    add_masses(analysis, samples, executor)
    return plan


def _prepare(segments: Segments, source: CellSource) -> PreparedCell | str:
    """A cell's likelihood, or else the reason why it has none."""
    try:
        return prepare_cell(source, segments)
    except Unfittable as failure:
        _, reason = failure.args
        return reason


def _stage1_amplitudes(plan: _Plan, waves: xr.Dataset) -> list[Complexes]:
    """For each cell, stage 1's T of a modelled wave, and its factor of a free wave's own Ψ."""
    names = list(waves["wave"].values)
    amplitudes = waves["amplitude"].values
    normalisations = waves["normalisation"].values
    found = []
    for source in plan.sources:
        cell = plan.rows[source.tprime], source.mass_bin
        places = [names.index(name) for name in source.waves]
        squares = normalisations[cell][places]
        squares[source.modelled] = 1
        found.append(amplitudes[cell][places] / np.sqrt(np.where(squares > 0, squares, 1))[:, None])
    return found


def _make_fit(
    analysis: Binned, plan: _Plan, waves: xr.Dataset, start: Floats, executor: Executor
) -> tuple[BinnedEventFit, list[str]]:
    """The fit of the cells that have Monte Carlo, and warnings on what is left out."""
    grid = plan.job.grid
    prepared = executor.map("Refit: cells", _prepare, plan.mesh.segments, plan.sources)
    cells, stage1, left_out = [], [], []
    for source, cell, amplitudes in zip(
        plan.sources, prepared, _stage1_amplitudes(plan, waves), strict=True
    ):
        if isinstance(cell, str):
            name = cell_name(grid.mass[source.mass_bin], plan.mesh.tprime[source.tprime])
            left_out.append(f"{name}: {cell}")
        else:
            cells.append(cell)
            stage1.append(amplitudes)
    if not any(cell.likelihood.data for cell in cells):
        raise analysis.error("refit", f"no cell has data and Monte Carlo. {' '.join(left_out[:1])}")
    warnings = []
    if left_out:
        warnings.append(f"{len(left_out)} cells are left out, such as that at {left_out[0]}")
    if len(plan.rows) < grid.shape[0]:
        warnings.append(
            f"{grid.shape[0] - len(plan.rows)} t′ bins are left out, since stage 2 has none of "
            "their couplings."
        )
    fit = make_event_fit(
        plan.mesh,
        cells,
        stage1,
        start,
        executor,
        monte_carlo_errors=plan.job.monte_carlo_errors,
        seed=analysis.config.seed,
    )
    return fit, warnings


def event_fit(
    analysis: Binned, waves: xr.Dataset, stage2: xr.Dataset, executor: Executor
) -> BinnedEventFit:
    """The `Fit` of the events, ready to start from the result of `stage2`."""
    analysis = with_stored_samples(analysis)
    plan = _plan(analysis, waves, stage2, executor)
    start = plan.mesh.model.parameters.start_near(values_by_name(stage2))
    fit, _ = _make_fit(analysis, plan, waves, start, executor)
    return fit


def refit_cells(
    analysis: Binned, waves: xr.Dataset, stage2: xr.Dataset, executor: Executor
) -> xr.Dataset:
    """Fit the events, each at its own mass. Waves without a model stay free in each cell."""
    analysis = with_stored_samples(analysis)
    plan = _plan(analysis, waves, stage2, executor)
    parameters = plan.mesh.model.parameters
    count = (analysis.config.refit or Refit()).starts
    values = values_by_name(stage2)
    for _ in range(_MOST_MESHES):
        fit, warnings = _make_fit(analysis, plan, waves, parameters.start_near(values), executor)
        starts = Starts(analysis.config.seed, streams.REFIT_STARTS, count - 1, known=[values])
        result = multistart(fit, starts, executor)
        if not is_too_coarse(plan.mesh, result["value"].values):
            break
        values = values_by_name(result)
        plan = plan._replace(mesh=plan.mesh.refined([result["value"].values]))
    sources = [cell.normalised.source for cell in fit.cells]
    result = result.assign(
        cell_tprime=("cell", [plan.mesh.tprime[source.tprime] for source in sources]),
        cell_mass=("cell", [plan.job.grid.mass[source.mass_bin] for source in sources]),
    )
    return result.assign_attrs(warnings=[*result.attrs["warnings"], *warnings])
