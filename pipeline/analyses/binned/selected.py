"""The waves that stage 1 takes from a stored selection."""

from dataclasses import replace

import numpy as np
import xarray as xr

from argand.analyses.binned.build import make_grid
from argand.analyses.binned.reactions import Binned
from argand.config.settings import Settings, differences
from argand.datasets.store import group_attributes, open_group
from argand.errors import DataError
from argand.stage1_massindep.wave_set import WaveSet

GROUP = "selection"


def stored_selection(analysis: Binned) -> xr.Dataset:
    """The selection in the store that ``selection.input`` names, which must have the same cells."""
    name = analysis.need(analysis.config.selection, "selection").input or ""
    selection = open_group(analysis.existing(name, "selection.input"), GROUP).load()
    grid = make_grid(analysis)
    for axis, edges in (("tprime", grid.tprime_edges), ("mass", grid.mass_edges)):
        theirs = np.append(selection[f"{axis}_low"].values, selection[f"{axis}_high"].values[-1])
        if len(theirs) != len(edges) or not np.allclose(theirs, edges):
            raise analysis.error("selection.input", f"has other bins than stage1.{axis}.")
    return selection


def is_stored(analysis: Binned, group: str, settings: Settings) -> bool:
    """Whether the store has the group with these settings. Events that are gone do not count."""
    attributes = group_attributes(analysis.output, group)
    if attributes is None:
        return False
    theirs = attributes["settings"]
    events = theirs.get("events", {}) | settings["events"]
    return not list(differences(theirs, settings | {"events": events}))


def own_selection(analysis: Binned, settings: Settings) -> xr.Dataset:
    """The selection of these `settings` in the analysis's store."""
    if not is_stored(analysis, GROUP, settings):
        raise DataError(f'{analysis.output}: the waves are not selected yet. Run "argand select".')
    return open_group(analysis.output, GROUP).load()


def chosen_waves(analysis: Binned, pool: WaveSet, selection: xr.Dataset) -> WaveSet:
    """The waves of the pool that are on anywhere, the most significant first.

    So each cell's anchors are strong.
    """
    selection = selection.drop_vars("sector")
    unknown = [x for x in selection["wave"].values if x not in pool.sectors]
    if selection["selected"].sel(wave=unknown).any():
        raise analysis.error("selection.input", "has waves that selection.pool lacks. Add them.")
    on = selection["selected"].reindex(wave=pool.names, fill_value=False).values
    on = on | np.isin(pool.names, pool.kept)
    q = selection["q"].reindex(wave=pool.names).values
    totals = np.nan_to_num(np.where(on, q, 0)).sum(axis=(0, 1))
    order = [i for i in np.argsort(-totals, kind="stable") if on[..., i].any()]
    if not order:
        raise DataError(f"{analysis.output}: no cell has a selection. See argand status.")
    return replace(pool.part([pool.names[i] for i in order]), cells=on[..., order])
