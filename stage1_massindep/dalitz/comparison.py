"""Data and fitted model side by side: histograms over a Dalitz plot, and their χ²."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.physics.dalitz.decay import PAIRS, Pair
from argand.physics.dalitz.square import to_square
from argand.stage1_massindep.dalitz.goodness import (
    BINS,
    PIXELS,
    pearson,
    pixel_edges,
    pixelate,
    project,
    row_variances,
)
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.region import Map
from argand.stage1_massindep.dalitz.sparse import apply


class Expected(NamedTuple):
    """Weighted points that follow a part of the fitted distribution. `noisy` marks Monte Carlo."""

    points: Floats
    events: Floats
    noisy: bool = False


def _expectation(likelihood: DalitzLikelihood, x: Floats, k: int) -> tuple[list[Expected], Floats]:
    """The parts of sample k, its signal first, and the events (term, n) of each term alone."""
    model = likelihood.model
    sample = likelihood.samples[k]
    detector = sample.detector
    accepted = detector.accepted
    edges = pixel_edges(model.decay)
    edges[2] = edges[2][:: PIXELS // BINS]
    edges = [np.union1d(*pair) for pair in zip(edges, model.edges, strict=True)]

    def integrated(function: Map) -> tuple[Floats, Floats]:
        points, areas = detector.region.nodes(edges, 2, function)
        return points, areas * function(points)

    if accepted:  # their kernel estimate would blur the efficiency
        points, weights = accepted.points, accepted.weights
    else:
        points, weights = integrated(detector.efficiency)
    amplitudes = [apply(model.matrix(points, i), model.term_tables(x)).T for i in detector.modes]
    parts = [
        Expected(points, weights * np.abs(a.sum(axis=0)) ** 2, bool(accepted)) for a in amplitudes
    ]
    parts += [Expected(*integrated(b)) for b in detector.backgrounds.values()]
    shares = likelihood.shares(x, k)
    scales = shares / shares.sum() * sample.weights.sum() / [part.events.sum() for part in parts]
    scaled = [p._replace(events=p.events * scale) for p, scale in zip(parts, scales, strict=True)]
    return scaled, scales[0] * weights * np.abs(amplitudes[0]) ** 2


def _compare(likelihood: DalitzLikelihood, x: Floats, k: int) -> xr.Dataset:
    """The histograms of sample k and of the model at x, with their χ²."""
    data = likelihood.samples[k]
    decay = likelihood.model.decay
    parts, terms = _expectation(likelihood, x, k)
    variances = row_variances(decay, data.points, data.weights, data.event_id)
    observed = pixelate(decay, data.points, data.weights)
    squares = pixelate(decay, data.points, variances)
    expected = np.sum([pixelate(decay, part.points, part.events) for part in parts], axis=0)
    noise = np.zeros_like(expected)
    for part in parts:
        if part.noisy:
            noise += pixelate(decay, part.points, part.events**2)
    test = pearson(observed, squares, expected, noise)
    projected = np.array([project(decay, part.points, part.events) for part in parts])
    # Unless the yields are fitted, the model is scaled to the data, which takes up one bin.
    ndf = test.bins if data.detector.mixture.extended else test.bins - 1
    by_pair = "pair", "bin"
    by_pixel = "m12_sq", "m13_sq"
    return xr.Dataset(
        {
            "chi2": test.chi2,
            "ndf": ndf,
            "dalitz_data": (by_pixel, observed),
            "dalitz_model": (by_pixel, expected),
            "dalitz_pull": (by_pixel, test.pulls),
            "projection_data": (by_pair, project(decay, data.points, data.weights)),
            "projection_error": (by_pair, np.sqrt(project(decay, data.points, variances))),
            "projection_model": (by_pair, projected.sum(axis=0)),
            "projection_background": (by_pair, projected[1:].sum(axis=0)),
            "projection_component": (
                ("component", *by_pair),
                [project(decay, parts[0].points, w) for w in terms],
            ),
        }
    )


def comparison(likelihood: DalitzLikelihood, x: Floats, square_pair: Pair) -> xr.Dataset:
    """Data and model in the projections and over the folded plot; with ``[samples]``, of each."""
    decay = likelihood.model.decay
    samples = likelihood.samples
    edges = pixel_edges(decay)
    parts = [_compare(likelihood, x, k) for k in range(len(samples))]
    for part, sample in zip(parts, samples, strict=True):
        square = to_square(decay, square_pair, sample.points)
        counts = np.histogramdd(square.T, BINS, [(0, 1)] * 2, weights=sample.weights)[0]
        part["square_data"] = ("m_prime", "theta_prime"), counts
    names = [sample.detector.name for sample in samples]
    out = xr.concat(parts, "sample").assign_coords(sample=names) if names[0] else parts[0]
    ndf = max(int(out["ndf"].sum() - likelihood.parameters.free.sum()), 0)
    return out.assign(
        chi2=float(out["chi2"].sum()) if ndf else np.nan,  # too few events make too few bins
        ndf=ndf,
        projection_edges=(("pair", "edge"), [e[:: PIXELS // BINS] for e in edges]),
    ).assign_coords(
        m12_sq=(edges[0][1:] + edges[0][:-1]) / 2,
        m13_sq=(edges[1][1:] + edges[1][:-1]) / 2,
        m_prime=(np.arange(BINS) + 0.5) / BINS,
        theta_prime=(np.arange(BINS) + 0.5) / BINS,
        pair=["12", "13", "23"],
        pair_label=("pair", [f"{decay.names[a]} {decay.names[b]}" for a, b in PAIRS]),
    )
