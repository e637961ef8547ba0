"""What the statuses of a stored result say: which cells are done, usable or failed."""

import numpy as np
import xarray as xr

from argand.datasets.grid import ANY_TPRIME
from argand.datasets.spin_density import FLAT_DIRECTION, OK, PENDING, VETOED

CRASHED, TOO_LARGE = "crashed", "too_large"
_UNFINISHED = PENDING, CRASHED, TOO_LARGE  # a rerun tries these again


def unfinished(waves: xr.Dataset) -> list[int]:
    """The numbers of the cells that a run would fit."""
    return np.flatnonzero(np.isin(waves["status"].values, _UNFINISHED)).tolist()


def usable_statuses(waves: xr.Dataset) -> list[str]:
    """The statuses that stage 2 can fit. Moments are known even where amplitudes are not."""
    return [OK, FLAT_DIRECTION] if "moment" in waves.dims else [OK]


def is_usable(waves: xr.Dataset) -> bool:
    """Whether stage 2 has anything to fit."""
    return bool(np.isin(waves["status"].values, usable_statuses(waves)).any())


def is_any_tprime(tprime: float) -> bool:
    """Whether this is the centre of the one t′ bin of an analysis that does not bin in t′."""
    return bool(tprime == np.mean(ANY_TPRIME))


def cell_name(mass: float, tprime: float) -> str:
    """A cell as messages name it, by its centre in GeV and GeV²."""
    if is_any_tprime(tprime):
        return f"m = {mass:.4g} GeV"
    return f"m = {mass:.4g} GeV, t' = {tprime:.4g} GeV²"


def failures(result: xr.Dataset) -> list[str]:
    """A line for each cell, or for the one fit, whose status is a failure."""
    status, message = result["status"].values, result["message"].values
    if not status.ndim:
        return [] if status == OK else [f"{status}. {message}"]
    tprime, mass = result["tprime"].values, result["mass"].values
    failed = ~np.isin(status, [PENDING, VETOED, *usable_statuses(result)])
    return [
        f"{cell_name(mass[m], tprime[t])}: {status[t, m]}. {message[t, m]}"
        for t, m in np.argwhere(failed)
    ]


def unverified(label: str | None) -> list[str]:
    """The line that names a config's unverified inputs, if it has any."""
    return [f"Unverified inputs: {label}"] if label else []
