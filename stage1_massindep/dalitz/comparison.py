"""Data and fitted model side by side: histograms over a Dalitz plot, and their χ²."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.physics.dalitz.charges import CHARGES
from argand.physics.dalitz.decay import PAIRS, Decay, Pair
from argand.physics.dalitz.square import to_square
from argand.stage1_massindep.dalitz.expectation import Expectation, Expected
from argand.stage1_massindep.dalitz.goodness import (
    BINS,
    PIXELS,
    pearson,
    pixel_edges,
    pixelate,
    project,
    row_variances,
)
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood, Sample
from argand.stage1_massindep.dalitz.projections import narrow_peaks, peak_histograms
from argand.stage1_massindep.dalitz.region import Map

_BY_PAIR = "pair", "bin"
_BY_PIXEL = "m12_sq", "m13_sq"


def _whole_plot(expectation: Expectation) -> tuple[list[Expected], Floats]:
    """The sample's `parts` on nodes that follow the pixels. Each sums to just its own events."""
    model = expectation.likelihood.model
    edges = pixel_edges(model.decay)
    edges[2] = edges[2][:: PIXELS // BINS]
    edges = [np.union1d(*pair) for pair in zip(edges, model.edges, strict=True)]

    def nodes(function: Map) -> tuple[Floats, Floats]:
        return expectation.detector.region.nodes(edges, 2, function)

    parts, terms = expectation.parts(nodes)
    sums = np.array([part.events.sum() for part in parts])
    scales = expectation.events / np.where(sums != 0, sums, np.inf)
    scaled = [p._replace(events=p.events * scale) for p, scale in zip(parts, scales, strict=True)]
    return scaled, scales[0] * terms


def _compare(decay: Decay, data: Sample, parts: Sequence[Expected]) -> xr.Dataset:
    """The histograms of some data and of the parts of their model, with χ² and its bins."""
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
    return xr.Dataset(
        {
            "chi2": test.chi2,
            "ndf": test.bins,
            "dalitz_data": (_BY_PIXEL, observed),
            "dalitz_model": (_BY_PIXEL, expected),
            "dalitz_pull": (_BY_PIXEL, test.pulls),
            "projection_data": (_BY_PAIR, project(decay, data.points, data.weights)),
            "projection_error": (_BY_PAIR, np.sqrt(project(decay, data.points, variances))),
            "projection_model": (_BY_PAIR, projected.sum(axis=0)),
            "projection_background": (_BY_PAIR, projected[1:].sum(axis=0)),
        }
    )


def _of_charge(part: Expected, charge: int) -> Expected:
    own = part.points[2] == charge
    return part._replace(points=part.points[:, own], events=part.events[own])


def _compare_charges(decay: Decay, data: Sample, parts: Sequence[Expected]) -> xr.Dataset:
    """`_compare` for each charge."""
    found = []
    for charge in CHARGES:
        own = data.take(data.points[2] == charge)
        found.append(_compare(decay, own, [_of_charge(part, charge) for part in parts]))
    return xr.concat(found, "charge").assign_coords(charge=list(CHARGES))


def _of_sample(likelihood: DalitzLikelihood, x: Floats, k: int) -> xr.Dataset:
    """The histograms of sample k and of the model at x, with their χ²."""
    data = likelihood.samples[k]
    model = likelihood.model
    expectation = Expectation(likelihood, x, k)
    parts, terms = _whole_plot(expectation)
    out = _compare(model.decay, data, parts)
    of_terms = [project(model.decay, parts[0].points, events) for events in terms]
    out["projection_component"] = ("component", *_BY_PAIR), of_terms
    if model.charged:
        apart = _compare_charges(model.decay, data, parts)
        out = out.assign(chi2=apart["chi2"].sum(), ndf=apart["ndf"].sum())
        if not model.blinding_key:
            out = out.assign(
                {
                    f"charge_{name}": apart[f"projection_{name}"]
                    for name in ("data", "error", "model")
                }
            )
    if not data.detector.mixture.extended:  # the model is scaled to the data, which takes a bin
        out["ndf"] = out["ndf"] - 1
    return out.merge(peak_histograms(expectation, narrow_peaks(model, x)))


def comparison(likelihood: DalitzLikelihood, x: Floats, square_pair: Pair) -> xr.Dataset:
    """Data and model in the projections and over the folded plot; with ``[samples]``, of each."""
    decay = likelihood.model.decay
    samples = likelihood.samples
    edges = pixel_edges(decay)
    parts = [_of_sample(likelihood, x, k) for k in range(len(samples))]
    for part, sample in zip(parts, samples, strict=True):
        square = to_square(decay, square_pair, sample.points)
        counts = np.histogramdd(square.T, BINS, [(0, 1)] * 2, weights=sample.weights)[0]
        part["square_data"] = ("m_prime", "theta_prime"), counts
    names = [sample.detector.name for sample in samples]
    out = parts[0]
    if names[0]:
        out = xr.concat(parts, "sample", coords="minimal", compat="override")
        out = out.assign_coords(sample=names)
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
