"""One cell, fitted again to Poisson replicas of its data and Monte Carlo."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.datasets.samples import SAMPLES, labelled
from argand.fitting import streams
from argand.fitting.fit import Seed
from argand.fitting.resampling import content_ranks, multiplicities
from argand.stage1_massindep.cell import refit_cell
from argand.stage1_massindep.cell_events import (
    CellEvents,
    Parts,
    Sorted,
    cell_parts,
    cell_totals,
    has_subtraction,
)
from argand.stage1_massindep.cell_job import CellJob, with_events
from argand.stage1_massindep.integrals import Chunk
from argand.stage1_massindep.joint_replicas import Counts, refit_together
from argand.stage1_massindep.lower_rank import ranks_of
from argand.stage1_massindep.preparation import Cell, EventNumbers, Prepared, prepare
from argand.stage1_massindep.units import in_unit

_TOGETHER = 100  # replicas in one task
_ONE_BY_ONE = 10


class _Rows(NamedTuple):
    """The data, accepted or generated rows of one sample, and what tells their events apart."""

    chunks: list[Chunk]
    keys: list[np.ndarray]  # for each chunk
    numbers: Ints | None


def _load_rows(source: CellEvents, sample: str, waves: Sequence[str], number: int) -> list[_Rows]:
    """The data, accepted and generated rows of one sample in the cell with this number."""
    found = []
    loaded = zip(SAMPLES, source.load(sample, waves), source.event_numbers(sample), strict=True)
    for role, events, numbers in loaded:
        chunks = [chunk for _, chunk in events()]
        ends = np.cumsum([len(weights) for _, weights in chunks], dtype=int)
        keys = np.split(source.event_keys(sample, role, salt=number), ends[:-1])
        found.append(_Rows(chunks, keys, numbers))
    return found


def sample_seeds(job: CellJob, samples: Sorted) -> list[tuple[int, int]]:
    """For each sample, the seed of its data and of its Monte Carlo, as its fullest cell gives them.

    Samples that share their Monte Carlo get the same seed for it.
    """
    if len(job.samples) == 1:
        return [(0, 0)]
    data = []
    for name in job.samples:
        fullest = int(np.argmax(sum(file.counts for file in samples[labelled(name, "data")])))
        data.append(job.events(fullest, cell_parts(samples, fullest)).event_keys(name, "data"))
    common = int(np.argmax(cell_totals(samples, job.phase_space, "counts")["generated"]))
    source = job.events(common, cell_parts(samples, common))
    generated = [source.event_keys(name, "generated") for name in job.samples]
    ranks = content_ranks(data, distinct=True), content_ranks(generated, distinct=False)
    return list(zip(*ranks, strict=True))


def _resampled(cell: Cell, sample: Sequence[_Rows], seeds: Sequence[Seed]) -> Cell:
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
        chunks_by_role.append(chunks.copy)  # a cell takes a function that gives the chunks
        numbers_by_role.append(numbers)
    return with_events(cell, chunks_by_role, EventNumbers(*numbers_by_role))


def _role_seeds(job: CellJob, of_sample: tuple[int, int], replica: int) -> list[Seed]:
    """The seeds of a sample's data, accepted and generated events; None for those that stay."""
    of_data, of_monte_carlo = of_sample
    mc_seed = None
    if job.monte_carlo_errors:
        mc_seed = job.seed, streams.REPLICA_MONTE_CARLO, replica, of_monte_carlo
    # Accepted and generated events share their seed, so that their common events agree.
    return [(job.seed, streams.REPLICA_DATA, replica, of_data), mc_seed, mc_seed]


def _prepared_if_plain(
    cell: Cell, samples: Sequence[Sequence[_Rows]], unit: float
) -> Prepared | None:
    """The cell with its events, if its replicas can descend together.

    Those with several samples, freed waves, moments, negative weights or mirror images cannot.
    """
    if len(samples) > 1 or cell.steps or cell.moments is not None:
        return None
    (sample,) = samples
    data, _, _ = sample
    if any(weights.min() < 0 for _, weights in data.chunks):
        return None
    prepared = prepare(in_unit(_resampled(cell, sample, [None, None, None]), unit))
    return None if prepared.real_sectors else prepared


def replicas_per_task(job: CellJob, samples: Sorted) -> int:
    """How many replicas of a cell should share its amplitudes: few, if each is fitted alone."""
    is_plain = len(job.samples) == 1 and not job.waves.freed and "moment" not in job.layout.dims
    return _TOGETHER if is_plain and not has_subtraction(samples) else _ONE_BY_ONE


def _counts(sample: Sequence[_Rows], seeds: Sequence[Sequence[Seed]]) -> Counts:
    """How often each row of the sample enters the replicas, which have these `_role_seeds`."""
    counts: list[Any] = []
    for rows, of_role in zip(sample, zip(*seeds, strict=True), strict=True):
        keys = np.concatenate(rows.keys)
        drawn = [multiplicities(keys, seed).astype(np.uint8) for seed in of_role if seed]
        counts.append(np.array(drawn) if drawn else None)
    return Counts(*counts)


def refit_replicas(
    shared: tuple[CellJob, list[tuple[int, int]]],
    item: tuple[tuple[int, Parts, Complexes], Sequence[int]],
) -> Complexes:
    """A row for each replica: T (wave, rank) over all waves, and then any free moments."""
    job, seeds_of_samples = shared
    (number, parts, nominal), replicas = item
    cell = job.empty_cell(number)
    source = job.events(number, parts)
    samples = [_load_rows(source, sample, cell.waves, number) for sample in job.samples]
    active = np.isin(job.waves.names, cell.waves)
    cell = replace(cell, sectors=ranks_of(cell.sectors, nominal[active]))
    rank = max(sector.rank for sector in cell.sectors)
    amplitudes = np.zeros((len(replicas), *nominal.shape), complex)
    moments = np.zeros((len(replicas), job.layout.sizes.get("moment", 0)))
    seeds = [(job.seed, streams.REPLICA_STARTS, number, replica) for replica in replicas]
    if prepared := _prepared_if_plain(cell, samples, source.unit):
        of_roles = [_role_seeds(job, seeds_of_samples[0], replica) for replica in replicas]
        root = np.sqrt(source.unit)
        amplitudes[:, active, :rank] = root * refit_together(
            prepared, _counts(samples[0], of_roles), nominal[active] / root, seeds
        )
    else:
        for i, (replica, seed) in enumerate(zip(replicas, seeds, strict=True)):
            pairs = zip(samples, seeds_of_samples, strict=True)
            cells = [_resampled(cell, rows, _role_seeds(job, own, replica)) for rows, own in pairs]
            amplitudes[i, active, :rank], moments[i] = refit_cell(
                cells, nominal[active], seed, job.luminosities, source.unit
            )
    return np.hstack([amplitudes.reshape(len(replicas), -1), moments])


def intensity_spread(amplitudes: Complexes) -> Floats:
    """The standard deviation of ρ_aa over replicas of T (replica, …, rank), less failed ones."""
    intensities = np.ma.masked_invalid((np.abs(amplitudes) ** 2).sum(axis=-1))
    return intensities.std(axis=0, ddof=1).filled(np.nan)
