"""``stage1.start_from``: a stored stage 1 as one more start, and what identifies that start."""

import hashlib

import numpy as np
import xarray as xr

from argand.analyses.known_starts import values_by_name
from argand.arrays import Complexes
from argand.config.load import Analysis
from argand.config.settings import Settings
from argand.datasets.files import digest
from argand.datasets.store import group_attributes, open_group
from argand.stage1_massindep.known_cells import amplitudes_by_name

_KEY = "stage1.start_from"


def _stored_stage1(analysis: Analysis) -> xr.Dataset:
    """The stage 1 of the store that the key names."""
    store = analysis.existing(analysis.config.stage1.start_from, _KEY)
    if store.resolve() == analysis.output.resolve():
        raise analysis.error(_KEY, "is this analysis's own store, which the fit changes. Copy it.")
    return open_group(store, "stage1")


def _content_key(result: xr.Dataset) -> str:
    """A hash of all that a fit can take from a stored stage 1."""
    if "value" in result:
        return digest(values_by_name(result))
    amplitudes = np.nan_to_num(result["amplitude"].values)
    labels = ("wave", "tprime_low", "tprime_high", "mass_low", "mass_high")
    coordinates = [result[name].values.tolist() for name in labels]
    return digest([coordinates, hashlib.sha256(amplitudes.tobytes()).hexdigest()])


def start_settings(analysis: Analysis, *, may_be_gone: bool) -> Settings:
    """What the key adds to the settings of stage 1: the store's content, and not its path.

    With `may_be_gone`, a store that was deleted after the fit is taken to be the one of then.
    """
    path = analysis.config.stage1.start_from
    if not path:
        return {}
    if may_be_gone and not analysis.resolve(path).exists():
        settings = (group_attributes(analysis.output, "stage1") or {}).get("settings", {})
        return {"start_from": settings.get("start_from", "missing")}
    return {"start_from": _content_key(_stored_stage1(analysis))}


def known_cells(analysis: Analysis, layout: xr.Dataset) -> Complexes | None:
    """The stored T (cell, wave, rank) in the cells and waves of `layout`; None without the key."""
    if not analysis.config.stage1.start_from:
        return None
    result = _stored_stage1(analysis)
    if "wave" not in result.dims:
        raise analysis.error(_KEY, "holds the fit of a whole Dalitz plot. Give a fit in bins.")
    known = amplitudes_by_name(result, layout)
    if not known.any():
        raise analysis.error(_KEY, "has none of this fit's waves in any of its cells.")
    return known
