"""Fit quality of binned waves: the fitted intensity of single events, and histograms of it."""

from collections.abc import Iterable, Sequence

import numpy as np
import xarray as xr

from argand.analyses.binned.reactions import Binned, extra_sources, make_reaction
from argand.arrays import Complexes, Floats, Ints
from argand.datasets.cells import Grid
from argand.datasets.spin_density import OK
from argand.datasets.store import as_dataset
from argand.errors import DataError, suggest
from argand.fitting.clusters import sum_blocks_by_event
from argand.physics.reaction import Extra, Reaction
from argand.stage1_massindep.likelihood import intensity

BINS = 40
KINDS = "data", "data_variance", "model", "model_variance"


def fitted_weights(
    psi: Complexes, sectors: Sequence[np.ndarray], amplitude: Complexes, normalisation: Floats
) -> Floats:
    """I of each event, given the unnormalised Ψ (wave, row, event) and T (wave, rank)."""
    scaled = amplitude / np.sqrt(normalisation)[:, None]
    return intensity([scaled[s] for s in sectors], [psi[s] for s in sectors])[0]


def _bins(reaction: Reaction, ranges: Floats, decay: Floats) -> Ints:
    """The bin of each decay, shape (variable, decay chain, n)."""
    low, high = ranges[:, 0, None, None], ranges[:, 1, None, None]
    places = (reaction.project(decay) - low) * (BINS / (high - low))
    return np.clip(places.astype(int), 0, BINS - 1)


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
                for variable, chains in enumerate(bins):
                    for row in chains:
                        sums[0, variable] += np.bincount(row, weights, BINS)
                        sums[1, variable] += np.bincount(row, weights**2, BINS)
        else:
            entries = (_entries(bins, weights) for bins, weights in binned)
            for by_event in sum_blocks_by_event(entries, events):
                sums[0] += by_event.sum(axis=(0, 2))
                sums[1] += (by_event**2).sum(axis=(0, 2))
    return sums


def _entries(bins: Ints, weights: Floats) -> Floats:
    """What each row adds to the histograms, shape (n, variable, decay chain, bin)."""
    hits = np.moveaxis(bins, -1, 0)[..., None] == np.arange(BINS)
    return weights[:, None, None, None] * hits


def event_weights(
    analysis: Binned,
    waves: xr.Dataset,
    beam: Floats,
    final: Floats,
    sample: str | None,
    extra: Extra,
) -> Floats:
    """See `argand.event_weights`."""
    waves, reaction = as_dataset(waves), make_reaction(analysis)
    beam, final = np.asarray(beam, float), np.asarray(final, float)
    if beam.shape[1:] != (4,) or final.shape != (len(beam), len(reaction.masses), 4):
        raise DataError(f"beam needs the shape (n, 4), and final (n, {len(reaction.masses)}, 4).")
    if (sample or "") not in (known := list(analysis.config.samples) or [""]):
        raise DataError(f"sample must name one of [samples]. {suggest(sample or '', known)}")
    given = {**extra_sources(analysis, sample or ""), **extra}
    for name in (name for name, x in given.items() if isinstance(x, str)):
        raise DataError(
            f'The reaction needs each event\'s {name}. Pass it as extra={{"{name}": …}}.'
        )
    events = reaction.reduce(
        beam.copy(), final.copy(), {k: np.asarray(x) for k, x in given.items()}
    )
    weights = np.zeros(len(beam))
    drawn = [name for name, table in analysis.config.event_tables.items() if table.monte_carlo]
    edges = [
        np.union1d(waves[f"{x}_low"].values, waves[f"{x}_high"].values) for x in ("tprime", "mass")
    ]
    grid = Grid(*edges)
    if grid.shape != waves["status"].shape:
        raise DataError("The cells of `waves` must adjoin each other. Pass the whole result.")
    cells = grid.locate(events.tprime, events.mass)
    for number in np.unique(cells[cells < grid.size]):
        t, m = divmod(number, grid.shape[1])
        cell, inside = waves.isel(tprime=t, mass=m), np.flatnonzero(cells == number)
        cell = cell.isel(wave=cell["active"].values)
        if cell["status"] != OK:
            weights[inside] = np.nan
            continue
        labels = cell["sector"].values
        sectors = [np.flatnonzero(labels == label) for label in set(labels)]
        fitted = (
            cell["amplitude"].values,
            cell["normalisation"].values * float(cell["generated_weight"]),
        )
        for part in np.array_split(inside, len(inside) // 8192 + 1):
            psi = reaction.amplitudes(events.decay[part], list(cell["wave"].values))
            weights[part] = fitted_weights(psi, sectors, *fitted)
        if (sample or "") in drawn:
            # The user has none of the fit's own Monte Carlo, so these events take its place.
            share = float(cell["luminosity"].sel(sample=sample)) if sample else 1
            weights[inside] *= share * float(cell["generated_weight"]) / len(inside)
        elif sample:
            weights[inside] *= float(cell["monte_carlo_scale"].sel(sample=sample))
    return weights
