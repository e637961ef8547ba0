"""The bootstrap of a binned analysis, from the events to the resonance parameters."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats
from argand.binned.setup import Binned
from argand.binned.sorting import sort_events
from argand.binned.stage1 import Job, Parts, cell_parts, load_cell, make_job
from argand.binned.stage2 import make_problem
from argand.cluster import Executor
from argand.datasets.spin_density import OK
from argand.datasets.store import CELL
from argand.fitting.resampling import multiplicities
from argand.replicas import replica_table, resumable_map
from argand.stage1_massindep.cell import refit_cell
from argand.stage1_massindep.integrals import Chunk
from argand.stage1_massindep.preparation import Cell
from argand.stage2_resfit.measurement import select
from argand.stage2_resfit.search import refit

_BATCH = 10  # replicas that share one evaluation of a cell's decay amplitudes


def _resampled(events: Sequence[tuple[Floats, Chunk]], seed: Sequence[int] | None) -> list[Chunk]:
    if seed is None:
        return [chunk for _, chunk in events]
    counts = [multiplicities(decay[:, 0], seed) for decay, _ in events]
    return [
        (psi[..., k > 0], (weights * k)[k > 0])
        for (_, (psi, weights)), k in zip(events, counts, strict=True)
    ]


def _refit_cell(job: Job, item: tuple[int, Parts, Complexes, range]) -> Complexes:
    """T (replica, wave, rank) over all waves of the analysis."""
    number, parts, nominal, replicas = item
    names, sectors, samples = load_cell(job, number, parts)
    events = [list(sample()) for sample in samples]
    active, rank = np.isin(job.waves.names, names), max(s.rank for s in sectors)
    out = np.zeros((len(replicas), *nominal.shape), complex)
    for i, replica in enumerate(replicas):
        # Accepted and generated events share their seed, so that their common events agree.
        mc_seed = (job.seed, 7, replica) if job.monte_carlo_errors else None
        seeds = (job.seed, 6, replica), mc_seed, mc_seed
        chunks = [_resampled(sample, seed) for sample, seed in zip(events, seeds, strict=True)]
        cell = Cell(names, sectors, *(x.copy for x in chunks))
        out[i, active, :rank] = refit_cell([cell], nominal[active], (job.seed, 8, number, replica))[
            0
        ]
    return out


def _refit_model(
    shared: tuple[Binned, xr.Dataset, Floats, list[int]], amplitudes: Complexes
) -> Floats:
    """The nominal covariance weights every replica. A cell whose refit failed is left out."""
    analysis, waves, x, ranks = shared
    lost = np.isnan(amplitudes).any(axis=(-2, -1))
    varied = waves.assign(
        amplitude=waves["amplitude"].copy(data=amplitudes),
        status=waves["status"].where(~lost, "failed"),
    )
    problem = make_problem(analysis, varied, rank=max(ranks)).problem
    attempt = refit(problem, x) if len(problem.model.parameters.names) == len(x) else None
    return attempt.x if attempt and not attempt.flags else x * np.nan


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
    nominal, cells = waves["amplitude"].values, np.flatnonzero(waves["status"].values.ravel() == OK)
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
    amplitudes = np.full((count, *flat.shape), np.nan, complex)
    results = resumable_map(executor, "Bootstrap: cells", _refit_cell, job, items)
    for (n, _, _, batch), result in zip(items.values(), results, strict=True):
        amplitudes[batch, n] = result
    amplitudes = amplitudes.reshape(count, *nominal.shape)

    table = replica_table([], np.empty(0), np.empty(0), np.empty((count, 0)))
    if fit is not None:
        posed, x = make_problem(analysis, waves), fit["value"].values
        part = waves[["amplitude", "covariance", "active", "status"]]
        shared = analysis, part.load(), x, list(posed.problem.model.ranks)
        replicas = {folder / f"fit-{fit.attrs['key']}-{i}.npy": amplitudes[i] for i in range(count)}
        values = np.array(
            resumable_map(executor, "Bootstrap: stage 2", _refit_model, shared, replicas)
        )
        table = replica_table(list(fit["parameter"].values), x, fit["error"].values, values)
        names = posed.problem.model.waves
        none = np.zeros((*waves["status"].shape, len(names)), bool)
        if sum(posed.problem.model.ranks) < sum(select(waves, names, none).ranks):
            table.attrs["warnings"].append(
                "The model has a lower rank than stage 1, so this spread overstates the errors. "
                "Run the bootstrap with stage 1 at the model's rank."
            )
    intensities = np.ma.masked_invalid((np.abs(amplitudes) ** 2).sum(axis=-1))
    if lost := int(intensities.mask.any(axis=-1).reshape(count, -1)[:, cells].sum()):
        table.attrs["warnings"].append(
            f"{lost} of {count * len(cells)} cell refits failed, and are left out."
        )
    return table.assign(
        replica_amplitude=(("replica", *CELL, "wave", "rank"), amplitudes),
        intensity_error=((*CELL, "wave"), intensities.std(axis=0, ddof=1).filled(np.nan)),
    ).assign_coords({name: waves[name].values for name in (*CELL, "wave")})
