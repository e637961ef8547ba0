"""Fit quality of binned waves: the fitted intensity of single events, and histograms of it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats, Ints
from argand.datasets.grid import Grid
from argand.datasets.spin_density import OK
from argand.datasets.store import CELL
from argand.errors import DataError
from argand.fitting.clusters import sum_blocks_by_event
from argand.physics.reaction import Reaction, Reduced
from argand.physics.sparse_amplitudes import SparseAmplitudes
from argand.stage1_massindep.integrals import sector_members
from argand.stage1_massindep.likelihood import intensity

BINS = 40
KINDS = "data", "data_variance", "model", "model_variance"
_CHUNK = 8192  # events whose decay amplitudes are held at one time
_MOST_ENTRIES = 2**22  # in one block of rows


def fitted_weights(
    psi: Complexes, sectors: Sequence[np.ndarray], amplitude: Complexes, normalisation: Floats
) -> Floats:
    """The intensity of each event, given the unnormalised Ψ (wave, row, event) and T (wave, rank).

    `normalisation` (wave,) is what each |Ψ|² is to be divided by.
    """
    scaled = amplitude / np.sqrt(normalisation)[:, None]
    factors = np.hstack([scaled * np.isin(range(len(scaled)), s)[:, None] for s in sectors])
    factors = factors[:, factors.any(axis=0)]
    if isinstance(psi, SparseAmplitudes):
        return (np.abs(psi.combined(factors)) ** 2).sum(axis=(0, 1))
    return intensity([factors], [psi])[0]


def _bins(reaction: Reaction, ranges: Floats, decay: Floats) -> Ints:
    """The bin of each decay, shape (variable, decay chain, n). It is BINS where there is none."""
    low = ranges[:, 0, None, None]
    high = ranges[:, 1, None, None]
    places = reaction.project(decay) - low
    places *= BINS / (high - low)
    np.clip(places, 0, BINS - 1, out=places)
    return np.fmin(places, BINS, out=places).astype(int)


def histograms(
    reaction: Reaction,
    ranges: Floats,
    samples: Sequence[tuple[Iterable[tuple[Floats, Floats]], Ints | None]],
) -> Floats:
    """The sums of weights and their variances, shape (2, variable, bin).

    Each sample gives chunks of decays and weights, and the number of each row's event, if any.
    """
    sums = np.zeros((2, len(ranges), BINS))
    for chunks, events in samples:
        binned = ((_bins(reaction, ranges, decay), weights) for decay, weights in chunks)
        if events is None:
            for bins, weights in binned:
                squares = weights**2
                for variable, chains in enumerate(bins):
                    for row in chains:
                        sums[0, variable] += np.bincount(row, weights, BINS)[:BINS]
                        sums[1, variable] += np.bincount(row, squares, BINS)[:BINS]
        else:
            entries = (block for chunk in binned for block in _entries(*chunk))
            for by_event in sum_blocks_by_event(entries, events):
                sums[0] += by_event.sum(axis=(0, 2))
                sums[1] += (by_event**2).sum(axis=(0, 2))
    return sums


def _entries(bins: Ints, weights: Floats) -> Iterator[Floats]:
    """What each row adds to the histograms, in blocks of the shape (n, variable, chain, bin)."""
    step = _MOST_ENTRIES // (BINS * len(bins) * bins.shape[1])
    for first in range(0, len(weights), step):
        rows = slice(first, first + step)
        hits = np.moveaxis(bins[..., rows], -1, 0)[..., None] == np.arange(BINS)
        yield weights[rows, None, None, None] * hits


def _cell_weights(reaction: Reaction, cell: xr.Dataset, decay: Floats) -> Floats:
    """The fitted intensity of each decay (n, k) in one good cell, per generated event."""
    cell = cell.isel(wave=cell["active"].values)
    sectors = list(sector_members(cell["sector"].values).values())
    amplitude = cell.get("raw_amplitude", cell["amplitude"]).values
    normalisation = cell["normalisation"].values * float(cell["generated_weight"])
    weights = []
    for part in np.array_split(decay, len(decay) // _CHUNK + 1):
        psi = reaction.compact_amplitudes(part, list(cell["wave"].values))
        weights.append(fitted_weights(psi, sectors, amplitude, normalisation))
    return np.concatenate(weights)


def predicted_weights(
    reaction: Reaction, waves: xr.Dataset, events: Reduced, sample: str, *, stand_in: bool
) -> Floats:
    """Weights (n,) that turn the Monte Carlo `events` of a sample into the prediction of `waves`.

    The weight is 0 outside the cells, and NaN in one that failed. Events that `stand_in` for Monte
    Carlo which argand drew itself share each cell's yield among them.
    """
    edges = [np.union1d(waves[f"{axis}_low"].values, waves[f"{axis}_high"].values) for axis in CELL]
    grid = Grid(*edges)
    if grid.shape != waves["status"].shape:
        raise DataError("The cells of `waves` must adjoin each other. Pass the whole result.")
    numbers = grid.locate(events.tprime, events.mass)
    weights = np.zeros(len(numbers))
    for number in np.unique(numbers[numbers < grid.size]):
        t, m = divmod(number, grid.shape[1])
        cell = waves.isel(tprime=t, mass=m)
        inside = np.flatnonzero(numbers == number)
        if cell["status"] != OK:
            weights[inside] = np.nan
            continue
        weights[inside] = _cell_weights(reaction, cell, events.decay[inside])
        if stand_in:
            share = float(cell["luminosity"].sel(sample=sample)) if sample else 1
            weights[inside] *= share * float(cell["generated_weight"]) / len(inside)
        elif sample:
            weights[inside] *= float(cell["monte_carlo_scale"].sel(sample=sample))
    return weights
