"""Stage 1 of a binned analysis: the job that each cell is given."""

from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import xarray as xr

from argand.analyses.binned.build import make_grid, make_wave_set
from argand.analyses.binned.events import misreadings, sort_events
from argand.analyses.binned.file_checks import file_warnings
from argand.analyses.binned.freed import known_isobars, require_fixed_modes, with_steps
from argand.analyses.binned.monte_carlo import acceptance_attributes, phase_space_of
from argand.analyses.binned.reactions import Binned, make_reaction
from argand.analyses.binned.selected import (
    chosen_waves,
    failed_cells,
    own_selection,
    stored_selection,
    thin_cell_warnings,
)
from argand.analyses.binned.settings import selection_settings, stage1_settings
from argand.analyses.binned.wave_sources import fits_selection
from argand.analyses.stage1_starts import known_cells
from argand.config.plugins import plugin_settings
from argand.config.settings import settings_of
from argand.datasets.files import digest
from argand.datasets.revisions import REVISION
from argand.execution.cell_tasks import fit_on_worker
from argand.execution.cells import CellPlan, CellRun
from argand.execution.executor import Executor
from argand.physics.reaction import Reaction
from argand.stage1_massindep.cell_events import Parts, cell_parts, cell_totals
from argand.stage1_massindep.cell_job import CellJob, reaction_layout
from argand.stage1_massindep.kept_integrals import KeptIntegrals
from argand.stage1_massindep.start_count import SET
from argand.stage1_massindep.wave_set import WaveSet

_ROUNDING = 1e-9  # so that a sixth of 30 starts is 5, and not 6


def selection_of(analysis: Binned) -> xr.Dataset:
    """The stored selection that stage 1 fits."""
    if analysis.need(analysis.config.selection, "selection").input:
        return stored_selection(analysis)
    return own_selection(analysis, selection_settings(analysis, may_be_gone=True))


def make_job(analysis: Binned) -> CellJob:
    """What all cells of the analysis share. Any selection of waves must be stored by now."""
    reaction = make_reaction(analysis)
    waves = make_wave_set(analysis, reaction)
    if not fits_selection(analysis):
        return job_of(analysis, reaction, with_steps(analysis, reaction, waves))
    selection = selection_of(analysis)
    chosen = chosen_waves(analysis, waves, selection)
    job = job_of(analysis, reaction, with_steps(analysis, reaction, chosen))
    near = selection["near_threshold"].drop_vars("sector")
    near = near.reindex(wave=job.waves.names, fill_value=False)
    layout = job.layout.assign(near_threshold=(near.dims, near.values))
    layout = layout.assign_attrs(
        warnings=[*layout.attrs["warnings"], *thin_cell_warnings(selection)]
    )
    return replace(job, layout=layout, failed=failed_cells(selection))


def job_of(
    analysis: Binned, reaction: Reaction, waves: WaveSet, *, with_moments: bool = True
) -> CellJob:
    """What all cells share, if they have these waves."""
    config = analysis.need(analysis.config.stage1, "stage1")
    grid = make_grid(analysis)
    samples = analysis.config.samples
    names = list(samples) or [""]
    luminosities = [sample.luminosity for sample in samples.values() if sample.luminosity]
    if 0 < len(luminosities) < len(samples):
        raise analysis.error("samples", "give each sample a luminosity, or none.")
    layout = reaction_layout(reaction, grid, waves, config.starts, names, with_moments=with_moments)
    layout.attrs |= {"warnings": []} | acceptance_attributes(analysis)
    layout.attrs["warnings"] += waves.warnings
    count = SET if config.starts == "auto" else config.starts
    raised_starts = ceil(config.raised_fraction * count - _ROUNDING)
    return CellJob(
        reaction=reaction,
        grid=grid,
        waves=waves,
        layout=layout,
        seed=analysis.config.seed,
        starts=config.starts,
        raised_starts=min(raised_starts, count),
        monte_carlo_errors=config.monte_carlo_errors,
        samples=names,
        luminosities=np.array(luminosities) if luminosities else None,
        phase_space=phase_space_of(analysis),
        known_isobars=known_isobars(analysis),
    )


def _kept_integrals(analysis: Binned, job: CellJob) -> KeptIntegrals | None:
    """Where the cells' integrals are kept, beside the sorted events.

    A plugin's amplitudes may change with files that argand does not track, so theirs are not.
    """
    if plugin_settings(analysis, shapes=False):
        return None
    settings: list[Any] = [settings_of(analysis.config.reaction), REVISION]
    if job.phase_space.samples:
        settings += [job.seed, job.phase_space.factor]
    folder = analysis.event_cache / "integrals"
    return KeptIntegrals(folder, digest(settings), job.phase_space.samples)


def _plan(analysis: Binned, job: CellJob, executor: Executor) -> CellPlan[Parts]:
    """Sort the events. Each cell's task then gets only where its own lie, and reads them itself."""
    samples = sort_events(analysis, executor)
    if job.integrals and not analysis.shares_cache:
        job.integrals.remove_others(job.samples, samples)
    about_events = file_warnings(samples)
    layout = job.layout.assign_attrs(
        event_warnings=about_events, warnings=[*job.layout.attrs["warnings"], *about_events]
    )
    counts = cell_totals(samples, job.phase_space, "counts")
    return CellPlan(layout, counts, partial(cell_parts, samples))


def cell_run(analysis: Binned, executor: Executor) -> CellRun[Parts]:
    """Stage 1 over all cells of the analysis."""
    job = make_job(analysis)
    require_fixed_modes(analysis, job.reaction, job.waves)
    job = replace(
        job, known=known_cells(analysis, job.layout), integrals=_kept_integrals(analysis, job)
    )
    return CellRun(
        layout=job.layout,
        settings=partial(stage1_settings, analysis),
        plan=partial(_plan, analysis, job, executor),
        fit=partial(fit_on_worker, job, executor.sharing),
        misreadings=partial(misreadings, analysis),
    )
