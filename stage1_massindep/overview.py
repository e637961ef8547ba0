"""Sums and comparisons that give an overview of a stored stage-1 result."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.arrays import Bools, Floats, Ints
from argand.datasets.spin_density import OK
from argand.datasets.store import CELL


class SummedHistograms(NamedTuple):
    """The data and the fit-weighted Monte Carlo. Each array is (variable, bin)."""

    data: Floats
    error: Floats
    model: Floats
    model_variance: Floats


class OtherMinima(NamedTuple):
    """For each minimum: its mass bin, its NLL above the best one there, and a wave's intensity."""

    mass_bin: Ints
    delta_nll: Floats
    intensity: Floats


def strongest_waves(waves: xr.Dataset, count: int) -> list[str]:
    """The `count` waves of the largest total intensity, in their own order. Steps are none."""
    intensities = np.einsum("tmaa->tma", waves["rho"].values).real
    totals = np.nansum(intensities, axis=(0, 1))
    whole = np.arange(len(totals))
    if "freed_wave" in waves.coords:
        whole = whole[waves["freed_wave"].values == ""]
    strongest = whole[np.argsort(-totals[whole])[:count]]
    return [str(name) for name in waves["wave"].values[np.sort(strongest)]]


def share_at_best(waves: xr.Dataset) -> Floats:
    """The share (t′, mass) of the starts that found the best minimum; NaN if a cell is not ok."""
    starts = np.asarray(waves.get("start_count", waves.sizes["start"]))
    share = waves["starts_at_best"].values / np.maximum(starts, 1)
    share = np.minimum(share, 1)  # an earlier release did not count the start of start_from
    return np.where(waves["status"].values == OK, share, np.nan)


def summed_histograms(waves: xr.Dataset) -> SummedHistograms:
    """The histograms that show the fit's quality, summed over the cells that are ok."""
    cells = waves["histogram"].where(waves["status"] == OK)
    sums = cells.sum([dim for dim in CELL if dim in cells.dims])
    data, data_variance, model, model_variance = sums.values
    return SummedHistograms(data, np.sqrt(data_variance), model, model_variance)


def summed_moments(moments: xr.Dataset) -> xr.Dataset:
    """The Legendre moments of all samples together. Their errors add in quadrature."""
    errors = (moments["moment_error"] ** 2).sum("sample") ** 0.5
    sums = moments.drop_vars(["status", "message"]).sum("sample")
    return sums.assign(moment_error=errors)


def other_minima(waves: xr.Dataset, wave: str, cells: Bools, within: float) -> OtherMinima:
    """The minima whose NLL is less than `within` above that of the best one in their cell.

    `waves` is one t′ bin, and `cells` (mass,) says which of its cells to look at.
    """
    nll = waves["minimum_nll"].values  # (mass, minimum), the best first
    delta_nll = nll[:, 1:] - nll[:, :1]
    amplitudes = waves["minimum_amplitude"].sel(wave=wave).values[:, 1:]
    mass_bin, minimum = np.nonzero((delta_nll < within) & cells[:, None])
    intensity = (np.abs(amplitudes[mass_bin, minimum]) ** 2).sum(axis=-1)
    return OtherMinima(mass_bin, delta_nll[mass_bin, minimum], intensity)
