"""The values of a stored fit, as one more start of another."""

import numpy as np
import xarray as xr

from argand.config.load import Analysis
from argand.datasets.store import open_group
from argand.fitting.parameters import Parameters


def values_by_name(result: xr.Dataset) -> dict[str, float]:
    """The finite values of a fit's parameters."""
    rows = zip(result["parameter"].values.tolist(), result["value"].values.tolist(), strict=True)
    return {name: value for name, value in rows if np.isfinite(value)}


def start_from(analysis: Analysis, group: str, parameters: Parameters) -> dict[str, float]:
    """The values that the store of ``stage1.start_from`` or ``stage2.start_from`` gives a fit."""
    key = f"{group}.start_from"
    store = analysis.existing(getattr(analysis.config, group).start_from, key)
    if store.resolve() == analysis.output.resolve():
        raise analysis.error(key, "is this analysis's own store, which the fit changes. Copy it.")
    result = open_group(store, group)
    stored = values_by_name(result) if "value" in result else {}
    if "blinded" in result:  # these are on a scale of their own
        hidden = result["parameter"].values[result["blinded"].values]
        stored = {name: value for name, value in stored.items() if name not in hidden}
    values = {p.name: stored[p.name] for p in parameters.members if p.free and p.name in stored}
    if not values:
        raise analysis.error(key, f"the {group} of {store} has none of this fit's parameters.")
    return values
