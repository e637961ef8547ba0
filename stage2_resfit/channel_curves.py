"""The curves and spectra of several channels in one result, and one channel's part of that.

A wave is called "channel/wave" there. The bins are those of all channels, and their edges have the
further dimension `channel`, with NaN where a channel lacks the bin.
"""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from argand.datasets.store import as_dataset
from argand.errors import ArgandError, suggest

_EDGES = "tprime_low", "tprime_high", "mass_low", "mass_high"
_NAMED = "wave", "wave_b", "moment"  # the dimensions whose labels begin with the channel
# The coordinates that describe each term or component, and so differ between the channels.
_DESCRIPTIONS = "term_wave", "term_power", "term_low", "term_high", "resonant"


def join_channels(curves: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """One Dataset of the curves and spectra of each channel, by the channel's name."""
    parts = []
    for channel, own in curves.items():
        labels = {
            dim: [f"{channel}/{label}" for label in own[dim].values]
            for dim in _NAMED
            if dim in own.dims
        }
        own = own.assign_coords(labels).reset_coords([*_EDGES, *_DESCRIPTIONS])
        edges = {name: own[name].expand_dims(channel=[channel]) for name in _EDGES}
        flags = {name: own[name].astype(float) for name in ("fitted", "resonant")}
        parts.append(own.assign(edges | flags).drop_vars("term_wave"))
    joined = xr.merge(parts, join="outer", compat="no_conflicts")
    for dim in (*_NAMED, "term", "ratio", "component"):  # the merge has sorted these
        listed = [label for part in parts if dim in part.dims for label in part[dim].values]
        if dim in joined.dims:
            joined = joined.reindex({dim: np.array(list(dict.fromkeys(listed)), str)})
    return joined.assign(
        fitted=joined["fitted"] == 1,
        resonant=joined["resonant"] == 1,
        term_wave=("term", np.concatenate([own["term_wave"].values for own in curves.values()])),
    ).set_coords([*_EDGES, *_DESCRIPTIONS])


def of_channel(fit: xr.Dataset, channel: str) -> xr.Dataset:
    """One channel of a fit of several, with the bins and the names of waves of its own input."""
    fit = as_dataset(fit)
    known = list(fit["channel"].values) if "channel" in fit.dims else []
    if channel not in known:
        raise ArgandError(f'The fit has no channel "{channel}". {suggest(channel, known)}')
    prefix = f"{channel}/"
    own = fit.sel(channel=channel, drop=True)
    own = own.isel({axis: np.isfinite(own[f"{axis}_low"].values) for axis in ("tprime", "mass")})
    for name in (*_NAMED, "term_wave"):
        if name in own.coords:
            (dim,) = own[name].dims
            own = own.isel({dim: [label.startswith(prefix) for label in own[name].values]})
            labels = [label.removeprefix(prefix) for label in own[name].values]
            own = own.assign_coords({name: (dim, np.array(labels, str))})
    terms = [term.replace(f"[{prefix}", "[") for term in own["term"].values]
    own = own.assign_coords(term=terms)
    if own.sizes.get("moment") == 0:
        own = own.drop_dims("moment")
    return own
