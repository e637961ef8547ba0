"""Picking from a result the t′ bin, the waves and the cells that a plot shows."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from argand.arrays import Bools
from argand.datasets.spin_density import OK
from argand.datasets.store import as_dataset
from argand.errors import ArgandError
from argand.stage1_massindep.observables import require_known


def require_one_channel(result: xr.Dataset) -> None:
    """Refuse a fit of isobars, and one of several channels, since a plot shows one."""
    if "step" in result.dims:
        raise ArgandError("This is a fit of isobars. Draw it with argand.plot.isobar.")
    if "channel" in result.dims:
        raise ArgandError('The fit has several channels. Pass argand.plot.of_channel(fit, "NAME").')


def tprime_bin(result: xr.Dataset, tprime: float | None) -> xr.Dataset | None:
    """The bin that holds `tprime` (GeV²), by default the first; None if no bin holds it."""
    result = as_dataset(result)
    require_one_channel(result)
    if tprime is None:
        return result.isel(tprime=0)
    low, high = result["tprime_low"].values, result["tprime_high"].values
    inside = np.flatnonzero((low <= tprime) & (tprime < high) | (low == tprime))
    return result.isel(tprime=inside[0]) if len(inside) else None


def data_bin(waves: xr.Dataset, tprime: float | None, names: Sequence[str]) -> xr.Dataset:
    """The t′ bin of a stage-1 result. Raises ArgandError if it lacks the bin or a named wave."""
    require_known(waves, names)
    data = tprime_bin(waves, tprime)
    if data is None:
        centres = ", ".join(f"{x:.3g}" for x in waves["tprime"].values)
        raise ArgandError(f"No bin holds t' = {tprime}. The bins are centred at {centres} GeV².")
    return data


def describes(fit: xr.Dataset, names: Sequence[str]) -> bool:
    """Whether all of these waves are in the fit."""
    require_one_channel(fit)
    return set(names) <= set(fit["wave"].values)


def model_bin(fit: xr.Dataset | None, data: xr.Dataset, names: Sequence[str]) -> xr.Dataset | None:
    """The fit in the t′ bin of `data`; None unless it describes all the named waves there."""
    if fit is None or not describes(fit, names):
        return None
    return tprime_bin(fit, float(data["tprime"]))


def good_cells(data: xr.Dataset, *names: str) -> Bools:
    """For each mass of one t′ bin, whether its fit is ok and has all the named waves."""
    all_active = data["active"].sel(wave=list(names)).values.all(axis=-1)
    return (data["status"].values == OK) & all_active
