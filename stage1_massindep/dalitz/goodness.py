"""Data against model in bins: projections, and Pearson's χ² in bins of equal population."""

from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats, Ints
from argand.physics.dalitz.decay import PAIRS, Decay

PIXELS = 100  # along m12² and m13²
BINS = 50  # of a projection; divides PIXELS
_LEAST_EVENTS = 20  # that a bin of χ² expects
_MOST_BINS = 600
_NEIGHBOURHOODS = 20  # along each axis; they are about as large as the bins of χ²


def pixel_edges(decay: Decay) -> list[Floats]:
    """Even edges in each of the three squared masses."""
    return [np.linspace(*decay.limits(pair), PIXELS + 1) for pair in PAIRS]


def project(decay: Decay, points: Floats, weights: Floats) -> Floats:
    """Histograms (pair, bin). Pairs that identical daughters make equal each get all entries."""
    edges = [x[:: PIXELS // BINS] for x in pixel_edges(decay)]
    out = np.zeros((len(PAIRS), BINS))
    for row, pair, bins in zip(out, PAIRS, edges, strict=True):
        for combination in decay.combinations(pair):
            row += np.histogram(decay.square(points, combination), bins, weights=weights)[0]
    return out


def pixelate(decay: Decay, points: Floats, weights: Floats, *, fold: bool = True) -> Floats:
    """A histogram (m12², m13²), by default of the folded plot."""
    x, y = decay.fold(points) if fold else points[:2]
    return np.histogram2d(x, y, pixel_edges(decay)[:2], weights=weights)[0]


def row_variances(
    decay: Decay, points: Floats, weights: Floats, event_id: np.ndarray | None
) -> Floats:
    """What each row adds to the variance of its bin: w², if every row is an event.

    Otherwise the rows of one event that lie close together count as lying in one bin.
    """
    if event_id is None:
        return weights**2
    coarse = [edges[:: PIXELS // _NEIGHBOURHOODS] for edges in pixel_edges(decay)[:2]]
    places = [np.digitize(x, edges) for x, edges in zip(decay.fold(points), coarse, strict=True)]
    events = np.unique(event_id, return_inverse=True)[1]
    groups = np.unique([events, *places], axis=1, return_inverse=True)[1].ravel()
    return (np.bincount(groups, weights) ** 2 / np.bincount(groups))[groups]


def adaptive_bins(expected: Floats, least: float) -> Ints:
    """A bin number for each pixel: rectangles, halved while both halves expect `least` events."""
    labels = np.zeros(expected.shape, int)
    todo = [(0, 0, *expected.shape)]
    count = 0
    while todo:
        x0, y0, x1, y1 = todo.pop()
        part = expected[x0:x1, y0:y1]
        cuts = []
        for axis in (0, 1):
            profile = part.sum(axis=1 - axis)
            below = np.cumsum(profile)
            cut = int(np.argmin(np.abs(below - below[-1] / 2)))
            if min(below[cut], below[-1] - below[cut]) >= least:
                cuts.append((np.count_nonzero(profile), axis, cut + 1))
        if not cuts:
            labels[x0:x1, y0:y1] = count
            count += 1
            continue
        _, axis, cut = max(cuts)  # along the axis on which more pixels are filled
        if axis == 0:
            todo += [(x0, y0, x0 + cut, y1), (x0 + cut, y0, x1, y1)]
        else:
            todo += [(x0, y0, x1, y0 + cut), (x0, y0 + cut, x1, y1)]
    return labels


@dataclass(frozen=True)
class Pearson:
    """χ², the number of bins, and the pull of each pixel's bin, which is NaN off the plot."""

    chi2: float
    bins: int
    pulls: Floats


def pearson(observed: Floats, squares: Floats, expected: Floats, noise: Floats) -> Pearson:
    """Pearson's χ², from each pixel's Σw, Σw², expected events, and the variance of those.

    The bins follow the model, so a fluctuation of the data does not choose its own bin. A bin's
    variance is the observed one, moved to the model by events of the typical weight.
    """
    least = _LEAST_EVENTS * (squares.sum() + noise.sum()) / observed.sum()
    labels = adaptive_bins(expected, max(least, expected.sum() / _MOST_BINS))
    seen, squared, model, model_variance = (
        np.bincount(labels.ravel(), x.ravel()) for x in (observed, squares, expected, noise)
    )
    local = np.divide(squared, seen, out=np.full(len(seen), np.inf), where=seen > 0)
    typical = np.minimum(local, squares.sum() / observed.sum())
    pulls = (seen - model) / np.sqrt(squared + typical * (model - seen) + model_variance)
    return Pearson(float(pulls @ pulls), len(pulls), np.where(expected > 0, pulls[labels], np.nan))
