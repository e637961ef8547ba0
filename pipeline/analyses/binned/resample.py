"""The bootstrap of a binned analysis, from the events to the resonance parameters."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.binned.events import SAMPLES, Sorted, cell_totals, sort_events
from argand.analyses.binned.reactions import Binned
from argand.analyses.binned.stage1 import Job, cell_events, empty_cell, make_job, with_events
from argand.analyses.binned.stage2 import make_problem
from argand.arrays import Complexes, Floats, Ints
from argand.config.sources import labelled
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.files import digest
from argand.datasets.store import CELL
from argand.execution.executor import Executor
from argand.execution.multistart import stored_values
from argand.execution.replicas import replica_table, resumable_map
from argand.fitting.resampling import content_ranks, multiplicities
from argand.reporting.summary import usable_statuses
from argand.stage1_massindep.branches import select_branch
from argand.stage1_massindep.cell import refit_cell
from argand.stage1_massindep.cell_events import CellEvents, Parts, cell_parts
from argand.stage1_massindep.integrals import Chunk
from argand.stage1_massindep.preparation import Cell, EventNumbers
from argand.stage2_resfit.measurement import select
from argand.stage2_resfit.search import refit
from argand.studies.quantities import quantities, quantity_table

_FITTED = (
    "amplitude",
    "covariance",
    "active",
    "status",
    "solutions",
    "moment_matrix",
    "free_moment",
    "free_moment_information",
)
_BATCH = 10  # replicas that share one evaluation of a cell's decay amplitudes


class _Rows(NamedTuple):
    """The data, accepted or generated rows of one sample, and what tells their events apart."""

    chunks: list[Chunk]
    keys: list[np.ndarray]  # for each chunk
    numbers: Ints | None


def _load_rows(source: CellEvents, sample: str, waves: Sequence[str], number: int) -> list[_Rows]:
    found = []
    loaded = zip(SAMPLES, source.load(sample, waves), source.event_numbers(sample), strict=True)
    for role, events, numbers in loaded:
        chunks = [chunk for _, chunk in events()]
        ends = np.cumsum([len(weights) for _, weights in chunks], dtype=int)
        keys = np.split(source.event_keys(sample, role, salt=number), ends[:-1])
        found.append(_Rows(chunks, keys, numbers))
    return found


def _sample_seeds(job: Job, samples: Sorted) -> list[tuple[int, int]]:
    """For each sample, the seed of its data and of its Monte Carlo, as its fullest cell gives them.

    Samples that share their Monte Carlo get the same seed for it.
    """
    if len(job.samples) == 1:
        return [(0, 0)]
    data = []
    for name in job.samples:
        fullest = int(np.argmax(sum(file.counts for file in samples[labelled(name, "data")])))
        data.append(
            cell_events(job, fullest, cell_parts(samples, fullest)).event_keys(name, "data")
        )
    common = int(np.argmax(cell_totals(samples, job.phase_space, "counts")["generated"]))
    source = cell_events(job, common, cell_parts(samples, common))
    generated = [source.event_keys(name, "generated") for name in job.samples]
    ranks = content_ranks(data, distinct=True), content_ranks(generated, distinct=False)
    return list(zip(*ranks, strict=True))


def _resampled(cell: Cell, sample: Sequence[_Rows], seeds: Sequence[Sequence[int] | None]) -> Cell:
    """The cell with a replica of one sample. A role that has no seed stays as it is."""
    chunks_by_role, numbers_by_role = [], []
    for (chunks, keys, numbers), seed in zip(sample, seeds, strict=True):
        if seed is not None and chunks:
            counts = [multiplicities(own, seed) for own in keys]
            chunks = [
                (psi[..., k > 0], (weights * k)[k > 0])
                for (psi, weights), k in zip(chunks, counts, strict=True)
            ]
            if numbers is not None:
                numbers = numbers[np.concatenate(counts) > 0]
        chunks_by_role.append(chunks.copy)
        numbers_by_role.append(numbers)
    return with_events(cell, chunks_by_role, EventNumbers(*numbers_by_role))


def _refit_cell(
    shared: tuple[Job, list[tuple[int, int]]], item: tuple[int, Parts, Complexes, range]
) -> Complexes:
    """A row for each replica: T (wave, rank) over all waves, and then any free moments."""
    job, sample_seeds = shared
    number, parts, nominal, replicas = item
    cell, source = empty_cell(job, number), cell_events(job, number, parts)
    samples = [_load_rows(source, sample, cell.waves, number) for sample in job.samples]
    active, rank = np.isin(job.waves.names, cell.waves), max(s.rank for s in cell.sectors)
    amplitudes = np.zeros((len(replicas), *nominal.shape), complex)
    moments = np.zeros((len(replicas), job.layout.sizes.get("moment", 0)))
    for i, replica in enumerate(replicas):
        cells = []
        for sample, (of_data, of_monte_carlo) in zip(samples, sample_seeds, strict=True):
            # Accepted and generated events share their seed, so that their common events agree.
            mc_seed = (job.seed, 7, replica, of_monte_carlo) if job.monte_carlo_errors else None
            seeds = (job.seed, 6, replica, of_data), mc_seed, mc_seed
            cells.append(_resampled(cell, sample, seeds))
        seed = job.seed, 8, number, replica
        amplitudes[i, active, :rank], moments[i] = refit_cell(
            cells, nominal[active], seed, job.luminosities, source.unit
        )
    return np.hstack([amplitudes.reshape(len(replicas), -1), moments])


def _refit_model(
    shared: tuple[Binned, xr.Dataset, Floats, list[int]], replica: tuple[int, Complexes, Floats]
) -> Floats:
    """The nominal covariance weights every replica. A cell whose refit failed is left out."""
    (analysis, waves, x, ranks), (number, amplitudes, moments) = shared, replica
    lost = np.isnan(amplitudes).any(axis=(-2, -1))
    varied = waves.assign(
        amplitude=waves["amplitude"].copy(data=amplitudes),
        nominal_amplitude=waves["amplitude"],
        status=waves["status"].where(~lost, "failed"),
    )
    if "free_moment" in waves:
        varied["free_moment"] = waves["free_moment"].copy(data=moments)
    problem = make_problem(analysis, varied, rank=max(ranks)).problem
    if len(problem.model.parameters.names) != len(x):
        return x * np.nan
    attempt = refit(problem, x, (analysis.config.seed, 11, number))
    return x * np.nan if attempt.flags else attempt.x


def run_replicas(
    analysis: Binned,
    executor: Executor,
    waves: xr.Dataset,
    fit: xr.Dataset | None,
    folder: Path,
    count: int,
) -> xr.Dataset:
    """Resample data and Monte Carlo, refit every cell, and then the resonance model."""
    job, samples = make_job(analysis), sort_events(analysis, executor)
    if (config := analysis.config.stage2) and config.branch:
        waves = select_branch(waves, config.conjugate, None)
        folder = folder / digest(config.conjugate)
    nominal, cells = (
        waves["amplitude"].values,
        np.flatnonzero(np.isin(waves["status"].values, usable_statuses(waves))),
    )
    flat = nominal.reshape(-1, *nominal.shape[2:])
    batches = [range(first, min(first + _BATCH, count)) for first in range(0, count, _BATCH)]
    items = {
        folder / f"cell-{n}-{batch.start}-{batch.stop}.npy": (
            n,
            cell_parts(samples, n),
            flat[n],
            batch,
        )
        for batch in batches
        for n in cells.tolist()
    }
    size = flat[0].size
    rows = np.full((count, len(flat), size + waves.sizes.get("moment", 0)), np.nan, complex)
    of_all_cells = job, _sample_seeds(job, samples)
    results = resumable_map(executor, "Bootstrap: cells", _refit_cell, of_all_cells, items)
    for (n, _, _, batch), result in zip(items.values(), results, strict=True):
        rows[batch, n] = result
    amplitudes = rows[..., :size].reshape(count, *nominal.shape)
    moments = rows[..., size:].real.reshape(count, *nominal.shape[:2], rows.shape[2] - size)

    table = replica_table(quantity_table({}), np.empty((count, 0)))
    if fit is not None:
        posed = make_problem(analysis, waves)
        parameters = posed.problem.model.parameters
        x = stored_values(fit, parameters)
        part = waves[[name for name in _FITTED if name in waves]]
        # The replicas follow the branch of the nominal amplitudes already.
        plain = analysis.need(config, "stage2").model_copy(update={"branch": None, "conjugate": []})
        analysis = replace(analysis, config=analysis.config.model_copy(update={"stage2": plain}))
        shared = analysis, part.load(), x, list(posed.problem.model.ranks)
        replicas = {
            folder / f"fit-{fit.attrs['key']}-{i}.npy": (i, amplitudes[i], moments[i])
            for i in range(count)
        }
        values = np.array(
            resumable_map(executor, "Bootstrap: stage 2", _refit_model, shared, replicas)
        )
        fitted = quantity_table(quantities(None, fit)).sel(parameter=parameters.names)
        table = replica_table(fitted, values)
        names = posed.problem.model.waves
        none = np.zeros((*waves["status"].shape, len(names)), bool)
        if posed.form != "moments" and sum(posed.problem.model.ranks) < sum(
            select(waves, names, none).ranks
        ):
            table.attrs["warnings"].append(
                "The model has a lower rank than stage 1, so this spread overstates the errors. "
                "Run the bootstrap with stage 1 at the model's rank."
            )
    intensities = np.ma.masked_invalid((np.abs(amplitudes) ** 2).sum(axis=-1))
    if lost := int(intensities.mask.any(axis=-1).reshape(count, -1)[:, cells].sum()):
        table.attrs["warnings"].append(
            f"{lost} of {count * len(cells)} cell refits failed, and are left out."
        )
    return (
        inherit_caveats(table, waves)
        .assign(
            replica_amplitude=(("replica", *CELL, "wave", "rank"), amplitudes),
            intensity_error=((*CELL, "wave"), intensities.std(axis=0, ddof=1).filled(np.nan)),
        )
        .assign_coords({name: waves[name].values for name in (*CELL, "wave")})
    )
