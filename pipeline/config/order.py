"""Puts the tables of a config into the order that a stored result was made with.

Their order changes no result, but it does decide where each value lies in an array. So whatever
goes on from a stored result first restores that order.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import xarray as xr
from pydantic import BaseModel

from argand.config.load import Analysis
from argand.datasets.store import group_attributes

AnyAnalysis = TypeVar("AnyAnalysis", bound=Analysis)


def _reordered(value: Any, stored: object) -> Any:
    """A part of a config, with the entries of each table in the order of its `stored` copy.

    A table that has other entries than its copy keeps its own order.
    """
    if not isinstance(stored, Mapping):
        return value
    if isinstance(value, BaseModel):
        changes = {
            key: _reordered(getattr(value, key), stored.get(key)) for key in value.model_fields_set
        }
        return value.model_copy(update=changes)
    if isinstance(value, dict):
        keys = stored if stored.keys() == value.keys() else value
        return {key: _reordered(value[key], stored.get(key)) for key in keys}
    return value


def in_order_of(
    analysis: AnyAnalysis, attributes: Mapping[str, Any] | None, tables: Collection[str]
) -> AnyAnalysis:
    """The analysis with these top-level `tables` ordered as in a stored group's `attributes`."""
    stored = (attributes or {}).get("config", {})
    config = _reordered(analysis.config, {key: stored.get(key) for key in tables})
    return replace(analysis, config=config)


def with_stored_samples(analysis: AnyAnalysis) -> AnyAnalysis:
    """The analysis with its ``[samples]`` in the order of any stored cells, which it may join."""
    if not getattr(analysis.config, "samples", None):
        return analysis
    return in_order_of(analysis, group_attributes(analysis.output, "stage1"), ["samples"])


def as_fitted(
    analysis: AnyAnalysis, waves: xr.Dataset | None, fit: xr.Dataset | None = None
) -> AnyAnalysis:
    """The analysis in the order of its stored stage 1, `waves`, and of its stage 2, `fit`."""
    if waves is not None:
        analysis = in_order_of(analysis, waves.attrs, ["components", "modes", "samples", "vetoes"])
    if fit is not None:
        analysis = in_order_of(analysis, fit.attrs, ["stage2"])
    return analysis
