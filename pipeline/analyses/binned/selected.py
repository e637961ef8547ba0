"""The waves that stage 1 takes from a stored selection."""

from dataclasses import replace

import numpy as np
import xarray as xr

from argand.analyses.binned.build import make_grid
from argand.analyses.binned.reactions import Binned
from argand.config.settings import Settings, differences
from argand.datasets.spin_density import OK
from argand.datasets.statuses import cell_name, failures
from argand.datasets.store import group_attributes, open_group
from argand.errors import DataError
from argand.stage1_massindep.wave_set import WaveSet

GROUP = "selection"
_THIN = 200  # effective events, below which a cell does not keep the rate of false waves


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


def thin_cell_warnings(selection: xr.Dataset) -> list[str]:
    """The warning about cells with too few events for the stated rate, if there are any."""
    events = selection["effective_events"].values
    thin = events < _THIN
    if not thin.any():
        return []
    t, m = np.unravel_index(np.nanargmin(events), events.shape)
    thinnest = cell_name(selection["mass"].values[m], selection["tprime"].values[t])
    return [
        f"The selection has fewer than {_THIN} effective events in {thin.sum()} of {thin.size} "
        f"cells, down to {events[t, m]:.0f} at {thinnest}. selection.false_waves does not hold "
        "there: a false wave can take a true one's place, and look significant. Widen the bins."
    ]


def failed_cells(selection: xr.Dataset) -> dict[int, tuple[str, str]]:
    """The status and reason of each cell that has no selection, by the cell's number."""
    status, message = selection["status"].values.ravel(), selection["message"].values.ravel()
    return {
        number: (str(status[number]), f"No waves were selected. {message[number]}")
        for number in np.flatnonzero(status != OK).tolist()
    }


def chosen_waves(analysis: Binned, pool: WaveSet, selection: xr.Dataset) -> WaveSet:
    """The waves of the pool that are on anywhere, the most significant first.

    So each cell's anchors are strong. None is on where the selection has failed.
    """
    selection = selection.drop_vars("sector")
    unknown = [x for x in selection["wave"].values if x not in pool.sectors]
    if selection["selected"].sel(wave=unknown).any():
        raise analysis.error("selection.input", "has waves that selection.pool lacks. Add them.")
    on = selection["selected"].reindex(wave=pool.names, fill_value=False).values
    searched = selection["status"].values == OK
    on = (on | np.isin(pool.names, pool.kept)) & searched[..., None]
    q = selection["q"].reindex(wave=pool.names).values
    totals = np.nan_to_num(np.where(on, q, 0)).sum(axis=(0, 1))
    order = [i for i in np.argsort(-totals, kind="stable") if on[..., i].any()]
    if not order:
        first, *_ = failures(selection)
        raise DataError(f"{analysis.output}: no cell has a selection. {first}")
    return replace(pool.part([pool.names[i] for i in order]), cells=on[..., order])
