"""From the freed waves of ``stage1.waves`` to their steps, and the checks of those."""

from dataclasses import replace

import numpy as np
import xarray as xr

from argand.analyses.binned.build import MOST_WAVES, make_grid, sector_ranks
from argand.analyses.binned.reactions import Binned
from argand.config.binned import IsobarSteps, Steps
from argand.config.load import dotted
from argand.errors import suggest
from argand.physics.reaction import Reaction
from argand.physics.trees import freed
from argand.physics.trees.reaction import IsobarReaction
from argand.stage1_massindep.freed.fit import foreseen_fault, missing_anchor
from argand.stage1_massindep.freed.steps import Known, cell_steps
from argand.stage1_massindep.wave_set import WaveSet

_KNOWN = {"rho(770)": [0.0, 1.12]}  # by default; above 1.12 GeV, excited ρ's join it
_KEY = "stage1.waves"


def known_isobars(analysis: Binned) -> Known:
    """The isobars whose shapes fix the zero modes, each with its range of mass in GeV."""
    return analysis.need(analysis.config.stage1, "stage1").known_isobars or _KNOWN


def _require_used_keys(analysis: Binned, reaction: IsobarReaction, waves: WaveSet) -> None:
    """Refuse steps or a known shape of an isobar that no freed wave has."""
    stage1 = analysis.need(analysis.config.stage1, "stage1")
    labels = {freed.freed_label(name) for name in waves.freed}
    isobars = {x.name for name in waves.freed for x in freed.known_isobars(reaction.model, name)}
    given = stage1.steps.model_extra if stage1.steps else None
    for key, names, used in (
        ("steps", given, labels),
        ("known_isobars", stage1.known_isobars, isobars),
    ):
        for name in sorted(set(names or []) - used):
            message = f"no freed wave has this isobar. {suggest(name, sorted(used))}"
            raise analysis.error(dotted("stage1", key, name), message)


def with_steps(analysis: Binned, reaction: Reaction, waves: WaveSet) -> WaveSet:
    """The waves with the steps of each freed one last, in place of the waves that it stands for."""
    if not (waves.freed and isinstance(reaction, IsobarReaction)):
        return waves
    stage1 = analysis.need(analysis.config.stage1, "stage1")
    _require_used_keys(analysis, reaction, waves)
    highest = make_grid(analysis).mass[-1]
    table = stage1.steps or Steps()
    replaced = {x for name in waves.freed for x in freed.fixed_shape_waves(reaction.model, name)}
    is_fixed = ~np.isin(waves.names, list(replaced))
    fixed = waves.part([name for name in waves.names if name not in replaced])
    sectors, thresholds = fixed.sectors, fixed.thresholds
    for name, threshold in waves.freed.items():
        own = (table.model_extra or {}).get(freed.freed_label(name), IsobarSteps(width=table.width))
        steps = freed.make_steps(reaction.model, name, highest, own.width, own.edges or ())
        if not steps:
            raise analysis.error("stage1.steps", f'"{name}" has no step. Give edges in GeV.')
        for step, opening in steps.items():
            sectors[step.name] = reaction.sector(name)
            thresholds[step.name] = max(threshold, opening)
    if len(sectors) > MOST_WAVES:
        message = f"{len(sectors)} waves and steps exceed the limit of {MOST_WAVES}. Widen them."
        raise analysis.error("stage1.steps", message)
    cells = waves.cells
    if cells is not None:
        more = [(0, 0), (0, 0), (0, len(sectors) - is_fixed.sum())]
        cells = np.pad(cells[..., is_fixed], more, constant_values=True)
    ranks = sector_ranks(analysis, list(sectors.values()))
    return replace(waves, sectors=sectors, thresholds=thresholds, ranks=ranks, cells=cells)


def require_fixed_modes(analysis: Binned, reaction: Reaction, waves: WaveSet) -> None:
    """Refuse steps that in the last bin lack an anchor, or have a mode which nothing fixes."""
    if not (waves.freed and isinstance(reaction, IsobarReaction)):
        return
    grid = make_grid(analysis)
    names, sectors = replace(waves, cells=None).at(grid, grid.size - 1)
    low, high = grid.mass_edges[-2:]
    steps = cell_steps(reaction.model, names, low, high, known_isobars(analysis))
    if steps and grid.mass[-1] > reaction.threshold:
        fault = missing_anchor(names, sectors) or foreseen_fault(
            reaction, names, steps, grid.mass[-1]
        )
        if fault:
            raise analysis.error(_KEY, fault)


def require_fixed_shapes(analysis: Binned, waves: xr.Dataset, study: str) -> None:
    """Refuse a `study` that cannot start from a stage 1 with freed waves."""
    if "raw_amplitude" in waves:
        message = f'{study} cannot have freed waves. "argand bootstrap" checks their errors.'
        raise analysis.error(_KEY, message)
