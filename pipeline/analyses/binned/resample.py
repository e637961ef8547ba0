"""The replicas of a binned stage 1, and the χ² of stage 2 against each of them."""

from dataclasses import replace
from functools import partial
from itertools import product
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.binned.events import sort_events
from argand.analyses.binned.isobars import fits_isobars, isobar_problem
from argand.analyses.binned.reactions import Binned
from argand.analyses.binned.stage1 import make_job
from argand.analyses.binned.stage2 import BinnedChi2, make_problem
from argand.analyses.kind import Replicas
from argand.arrays import Complexes, Floats, Ints
from argand.datasets.files import digest
from argand.datasets.statuses import usable_statuses
from argand.datasets.store import CELL
from argand.execution.executor import Executor
from argand.execution.replicas import resumable_batches
from argand.stage1_massindep.branches import select_branch
from argand.stage1_massindep.cell_events import cell_parts
from argand.stage1_massindep.cell_replicas import (
    intensity_spread,
    refit_replicas,
    replicas_per_task,
    sample_seeds,
)
from argand.stage1_massindep.freed.fit import fix_replicas
from argand.stage2_resfit.isobars import IsobarProblem
from argand.stage2_resfit.measurement import select
from argand.stage2_resfit.problem import Problem

# The variables of stage 1 that stage 2 reads.
_FITTED = (
    "amplitude",
    "covariance",
    "active",
    "status",
    "solutions",
    "moment_matrix",
    "free_moment",
    "free_moment_information",
    "raw_amplitude",
    "raw_covariance",
    "normalisation",
    "mode_vector",
    "mode_eigenvalue",
)
_BATCH = 10  # replicas of a cell in one file of the cache


class _Replica(NamedTuple):
    """T (t′, bin, wave, rank) and the free moments (t′, bin, moment); NaN where a cell failed."""

    amplitudes: Complexes
    moments: Floats


def _refit_cells(
    analysis: Binned, waves: xr.Dataset, cells: Ints, count: int, folder: Path, executor: Executor
) -> _Replica:
    """All replicas of these `cells`, along a first axis. Each task refits some of one cell."""
    job = make_job(analysis)
    samples = sort_events(analysis, executor)
    nominal = waves.get("raw_amplitude", waves["amplitude"]).values
    by_cell = nominal.reshape(-1, *nominal.shape[2:])
    step = _BATCH * ceil(replicas_per_task(job, samples) / _BATCH)
    places = list(product(range(0, count, step), cells.tolist()))
    items = []
    for first, number in places:
        files = {}
        for start in range(first, min(first + step, count), _BATCH):
            stop = min(start + _BATCH, count)
            files[folder / f"cell-{number}-{start}-{stop}.npy"] = range(start, stop)
        items.append(((number, cell_parts(samples, number), by_cell[number]), files))
    shared = job, sample_seeds(job, samples)
    results = resumable_batches(executor, "Bootstrap: cells", refit_replicas, shared, items)

    # A row of a result holds the amplitudes of one replica, and then its free moments.
    size = by_cell[0].size
    moments = waves.sizes.get("moment", 0)
    rows = np.full((count, len(by_cell), size + moments), np.nan, complex)
    for (first, number), result in zip(places, results, strict=True):
        rows[first : first + step, number] = result
    return _Replica(
        amplitudes=rows[..., :size].reshape(count, *nominal.shape),
        moments=rows[..., size:].real.reshape(count, *nominal.shape[:2], moments),
    )


def _with_fixed_modes(analysis: Binned, waves: xr.Dataset, amplitudes: Complexes) -> Complexes:
    """The replicas' T (replica, t′, bin, wave, rank), with any zero modes fixed as in stage 1."""
    if "raw_amplitude" not in waves:
        return amplitudes
    job = make_job(analysis)
    fixed = amplitudes.copy()
    for number, (t, m) in enumerate(np.ndindex(job.grid.shape)):
        stored = waves.isel(tprime=t, mass=m)
        fixed[:, t, m] = fix_replicas(stored, job.empty_cell(number), amplitudes[:, t, m])
    return fixed


def _replica_problem(
    analysis: Binned, waves: xr.Dataset, rank: int | None, replica: _Replica
) -> Problem | IsobarProblem:
    """The χ² against one replica, with the nominal covariance. Failed cells are left out."""
    lost = np.isnan(replica.amplitudes).any(axis=(-2, -1))
    varied = waves.assign(
        amplitude=waves["amplitude"].copy(data=replica.amplitudes),
        nominal_amplitude=waves["amplitude"],
        status=waves["status"].where(~lost, "failed"),
    )
    if fits_isobars(analysis):
        return isobar_problem(analysis, varied.assign(raw_amplitude=varied["amplitude"]))
    if "free_moment" in waves:
        varied["free_moment"] = waves["free_moment"].copy(data=replica.moments)
    return make_problem(analysis, varied, rank).problem


def _without_branch(analysis: Binned) -> Binned:
    """The analysis with no choice of a branch, since replicas follow the nominal one already."""
    stage2 = analysis.config.stage2
    if stage2 is None:
        return analysis
    stage2 = stage2.model_copy(update={"branch": None, "conjugate": []})
    return replace(analysis, config=analysis.config.model_copy(update={"stage2": stage2}))


def _has_lower_rank(chi2: BinnedChi2, waves: xr.Dataset) -> bool:
    """Whether the model has fewer incoherent sets of amplitudes than stage 1 has in its waves."""
    model = chi2.problem.model
    nowhere = np.zeros((*waves["status"].shape, len(model.waves)), bool)
    measured = select(waves, model.waves, nowhere)
    return chi2.name != "moments" and sum(model.ranks) < sum(measured.ranks)


def resample_cells(
    analysis: Binned, waves: xr.Dataset, count: int, folder: Path, executor: Executor
) -> Replicas:
    """Resample data and Monte Carlo, and refit every usable cell."""
    stage2 = analysis.config.stage2
    if stage2 and stage2.branch:
        waves = select_branch(waves, stage2.conjugate, None)
        folder = folder / digest(stage2.conjugate)
    cells = np.flatnonzero(np.isin(waves["status"].values, usable_statuses(waves)))
    amplitudes, moments = _refit_cells(analysis, waves, cells, count, folder, executor)

    warnings = []
    rank = None
    if stage2 and not fits_isobars(analysis):
        nominal = make_problem(analysis, waves)
        rank = max(nominal.problem.model.ranks)
        if _has_lower_rank(nominal, waves):
            warnings.append(
                "The model has a lower rank than stage 1, so this spread overstates the errors. "
                "Run the bootstrap with stage 1 at the model's rank."
            )
    failed = ~np.isfinite(amplitudes).all(axis=(-2, -1))
    lost = int(failed.reshape(count, -1)[:, cells].sum())
    if lost:
        warnings.append(f"{lost} of {count * len(cells)} cell refits failed, and are left out.")

    shown = _with_fixed_modes(analysis, waves, amplitudes)
    variables = xr.Dataset(
        {
            "replica_amplitude": (("replica", *CELL, "wave", "rank"), shown),
            "intensity_error": ((*CELL, "wave"), intensity_spread(shown)),
        },
        {name: waves[name].values for name in (*CELL, "wave")},
    )
    fitted = waves[[name for name in _FITTED if name in waves]].load()
    return Replicas(
        values=np.empty((count, 0)),
        inputs=[_Replica(*own) for own in zip(amplitudes, moments, strict=True)],
        problem_of=partial(_replica_problem, _without_branch(analysis), fitted, rank),
        variables=variables,
        warnings=warnings,
    )
