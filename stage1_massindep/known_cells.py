"""The amplitudes of an earlier fit in cells, as one more start of each cell of a new one."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.propagation import principal_axes
from argand.stage1_massindep.preparation import Prepared

_NUDGE = 0.01  # of the length of a start
_NUDGE_STREAM = 3  # the last number of its seed; those of the search's further starts come before


def containing_bins(low: Floats, high: Floats, places: Floats) -> Ints:
    """The bin [low, high) that holds each of the `places`, or −1 if none does."""
    bins = np.searchsorted(low, places, side="right") - 1
    return np.where((bins >= 0) & (places < high[bins]), bins, -1)


def amplitudes_by_name(result: xr.Dataset, layout: xr.Dataset) -> Complexes:
    """The T (cell, wave, rank) of a stored `result`, in the cells and waves of another `layout`.

    A cell takes the stored one that holds its centre. What is not known is zero.
    """
    bins = {}
    for axis in ("tprime", "mass"):
        low, high = result[f"{axis}_low"].values, result[f"{axis}_high"].values
        bins[axis] = containing_bins(low, high, layout[axis].values)
    if layout.sizes["tprime"] == result.sizes["tprime"] == 1:  # either may have no limits
        bins["tprime"][:] = 0
    amplitude = result["amplitude"].reindex(wave=layout["wave"].values).isel(bins)
    inside = np.outer(bins["tprime"] >= 0, bins["mass"] >= 0)
    known = np.nan_to_num(amplitude.values) * inside[..., None, None]
    return known.reshape(-1, *known.shape[2:])


def known_start(prepared: Prepared, known: Complexes, events: float, seed: Sequence[int]) -> Floats:
    """The point of the `known` T (wave, rank), at the cell's rank and scaled to its `events`.

    It is nudged at random, since no gradient would leave a sector or a rank that is all zero.
    """
    parts = []
    for sector in prepared.cell.sectors:
        stored = known[sector.waves]
        strongest = (stored @ principal_axes(stored))[:, : sector.rank]
        parts.append(np.pad(strongest, [(0, 0), (0, sector.rank - strongest.shape[1])]))
    x = prepared.point(parts)
    nudge = np.random.default_rng((*seed, 0, 0, _NUDGE_STREAM)).normal(size=len(x))
    x = x / np.linalg.norm(x) + _NUDGE * nudge / np.linalg.norm(nudge)
    return x * np.sqrt(abs(events))
