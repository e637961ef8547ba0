"""What a likelihood-ratio test needs of stored stage-1 results, cell by cell."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from argand.arrays import Bools, Floats, Ints
from argand.datasets.statuses import usable_statuses
from argand.stage1_massindep.summaries import lowered_ranks

WHOLE_EVENT = 0.5  # by less than which the sum of equal weights differs from their number


class CellRatios(NamedTuple):
    """Of two fits to the same cells, the second less the first, as arrays (t′, bin).

    Attributes
    ----------
    delta : of −2 ln L in units of one event, over `inflation`; NaN where either fit has failed.
    fewer_parameters : how many fewer the second has.
    inflation : the factor by which the finite Monte Carlo has raised the difference.
    """

    delta: Floats
    fewer_parameters: Ints
    inflation: Floats


def _searched_nll(fit: Mapping[Any, Any]) -> Floats:
    """The NLL at the end of the search. A Dalitz fit whose starts are all flagged has no minima."""
    minima = np.asarray(fit["minimum_nll"])
    return minima[..., 0] if minima.size else np.nanmin(fit["start_nll"])


def nll_rise(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> Floats:
    """−ln L of the second fit to some events less that of the first, in each cell if there are any.

    Where only one keeps the cushion against negative weights, their `nll` are of different
    likelihoods. The searches of both had the cushion, so the difference of those is taken there.
    """
    rise = np.asarray(second["nll"]) - np.asarray(first["nll"])
    cushioned = [np.asarray(fit.get("intensity_floor", 0.0)) > 0 for fit in (first, second)]
    is_mixed = cushioned[0] != cushioned[1]
    if not is_mixed.any():
        return rise
    return np.where(is_mixed, _searched_nll(second) - _searched_nll(first), rise)


def _sector_sizes(waves: xr.Dataset) -> dict[str, tuple[Ints, Ints]]:
    """For each sector, its number of active waves and the rank that was asked for, in each cell."""
    owners = waves["parameter_wave"].values
    sectors = waves["sector"].values
    sizes = {}
    for sector in dict.fromkeys(sectors.tolist()):
        members = sectors == sector
        count = waves["active"].values[..., members].sum(axis=-1)
        rank = (owners == waves["wave"].values[members][0]).sum() // 2
        sizes[sector] = count, np.minimum(rank, count)
    return sizes


def _lowered_sectors(waves: xr.Dataset) -> dict[str, Ints]:
    """For each sector, its rank in each cell where that is lowered, and else 0."""
    lowered, sectors = lowered_ranks(waves), waves["sector"].values
    return {name: lowered[..., sectors == name].max(axis=-1) for name in sectors.tolist()}


def cell_parameters(waves: xr.Dataset) -> Ints:
    """The real parameters of each cell: r(2n − r) for each sector of n waves, fitted at rank r."""
    lowered = _lowered_sectors(waves)
    counts = []
    for sector, (n, asked) in _sector_sizes(waves).items():
        rank = np.where(lowered[sector] > 0, lowered[sector], asked)
        counts.append(rank * (2 * n - rank))
    return np.sum(counts, axis=0)


def is_lowered_alike(first: xr.Dataset, second: xr.Dataset) -> Bools:
    """Whether each cell has the same ranks lowered in both fits, if any."""
    ours, theirs = _lowered_sectors(first), _lowered_sectors(second)
    return np.all([ours.get(x, 0) == theirs.get(x, 0) for x in ours | theirs], axis=0)


def has_same_ranks(first: xr.Dataset, second: xr.Dataset) -> bool:
    """Whether each sector has one rank in both fits. A sector that is empty has rank 0."""
    ours, theirs = _sector_sizes(first), _sector_sizes(second)
    if ours.keys() != theirs.keys():
        return False
    return all(np.array_equal(ours[sector][1], theirs[sector][1]) for sector in ours)


def has_no_further_waves(simple: xr.Dataset, larger: xr.Dataset) -> bool:
    """Whether each cell of the `larger` fit has all waves of the `simple` one, at no lower rank."""
    there = larger["active"].reindex(wave=simple["wave"].values, fill_value=False).values
    if (simple["active"].values & ~there).any():
        return False
    sizes = _sector_sizes(larger)
    return all(
        np.all(rank <= sizes.get(sector, (0, 0))[1])
        for sector, (_, rank) in _sector_sizes(simple).items()
    )


def _weight_sums(waves: xr.Dataset) -> Floats:
    """Σw of each cell's events, from the yield that its fit expects."""
    expected = (waves["rho"].values * waves["accepted_integral"].values).sum(axis=(-2, -1)).real
    return expected / waves["yield_ratio"].values


def _units(waves: xr.Dataset) -> Floats:
    """Σw²/Σw of each cell. The stored unit ignores the weights' signs, and histograms do not."""
    if not (is_weighted(waves) and "histogram" in waves):
        return waves["weight_unit"].values
    sums = waves["histogram"].sum("bin")
    total = sums.sel(sum="data")
    return (sums.sel(sum="data_variance") / total.where(total > 0)).min("variable").values


def _is_fitted(waves: xr.Dataset) -> Bools:
    return np.isin(waves["status"].values, usable_statuses(waves))


def is_weighted(waves: xr.Dataset) -> bool:
    """Whether the events of any fitted cell have unequal weights."""
    events = _weight_sums(waves) / waves["weight_unit"].values
    unequal = np.abs(events - waves["data_events"].values) > WHOLE_EVENT
    return bool(unequal[_is_fitted(waves)].any())


def cell_ratios(first: xr.Dataset, second: xr.Dataset) -> CellRatios:
    """The differences of two fits to the same events.

    The noise of the accepted Monte Carlo adds to that of the data, and so raises the difference
    of two true models by 1 + N_data/N_accepted.
    """
    total, unit = _weight_sums(first), _units(first)
    inflation = np.ones(total.shape)
    if "accepted_events" in first:
        inflation += total / unit / np.maximum(first["accepted_events"].values, 1)
    delta = 2 * nll_rise(first, second) / (unit * inflation)
    fitted = _is_fitted(first) & _is_fitted(second)
    fewer = cell_parameters(first) - cell_parameters(second)
    return CellRatios(np.where(fitted, delta, np.nan), fewer, inflation)
