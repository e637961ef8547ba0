"""What the store keeps of a Dalitz fit besides its parameters: waves, fractions and histograms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.linalg import block_diag

from argand.analyses.dalitz.build import Dalitz, find_mode
from argand.arrays import Floats
from argand.fitting.fit import Attempt
from argand.fitting.propagation import propagate
from argand.physics.dalitz.decay import PAIRS, Pair
from argand.physics.dalitz.square import to_square
from argand.stage1_massindep.dalitz.coherence import Coherence
from argand.stage1_massindep.dalitz.fractions import Fractions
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
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.region import Map
from argand.stage1_massindep.dalitz.search import distinct_minima
from argand.stage1_massindep.dalitz.sparse import apply
from argand.stage1_massindep.dalitz.terms import BinnedTerm


def binned_waves(model: DalitzModel, x: Floats) -> xr.Dataset:
    """The knots of all binned waves, one wave after the other."""
    waves = [
        (t, x[span])
        for t, span in zip(model.terms, model.spans, strict=True)
        if isinstance(t, BinnedTerm)
    ]
    owners = np.array([term.name for term, _ in waves for _ in term.knots.s], str)
    return xr.Dataset(
        {
            "amplitude": (
                "knot",
                np.array([z for term, y in waves for z in term.at_knots(y)], complex),
            )
        },
        {
            "knot": np.arange(len(owners)),
            "knot_s": (
                "knot",
                np.array([s for term, _ in waves for s in term.knots.s], float),
                {"units": "GeV^2"},
            ),
            "knot_wave": ("knot", owners),
        },
    )


def fractions(model: DalitzModel, x: Floats, covariance: Floats) -> xr.Dataset:
    """Fit and interference fractions as parts of 1, with their errors."""
    names, out = [term.name for term in model.terms], {}
    for suffix, matrix in zip(
        ("", "_error"), propagate(Fractions(model), x, covariance), strict=True
    ):
        out[f"fit_fraction{suffix}"] = ("component",), np.diag(matrix)
        out[f"fit_fraction_per_combination{suffix}"] = ("component",), matrix[-1]
        out[f"interference_fraction{suffix}"] = (
            ("component", "component_b"),
            np.triu(matrix[:-1], 1),
        )  # type: ignore[assignment]
    combinations = [len(model.combinations(term.pair, term.symmetrised)) for term in model.terms]
    return xr.Dataset(
        out,
        {
            "component": names,
            "component_b": names,
            "combinations": ("component", combinations),
            "mode": ("component", [model.modes[term.mode] for term in model.terms]),
        },
    )


def coherence(analysis: Dalitz, model: DalitzModel, x: Floats, covariance: Floats) -> xr.Dataset:
    """What ``[coherence]`` asks for, with the errors of the fit and of the outside inputs."""
    table = analysis.config.coherence
    if table is None:
        return xr.Dataset()
    modes = [find_mode(analysis, name, "coherence.modes") for name in table.modes]
    region = None
    if table.region:
        pair = table.region.pair[0] - 1, table.region.pair[1] - 1
        region, (low, high) = (pair, table.region.mass), model.decay.mass_range(pair)
        if table.region.mass[1] <= low or table.region.mass[0] >= high:
            raise analysis.error(
                "coherence.region", f"this pair covers {low:.4g} to {high:.4g} GeV."
            )
    if table.rate_ratio and not (table.phase and table.rate_ratio[0] > 0):
        raise analysis.error("coherence.rate_ratio", "must be positive, and needs a phase too.")
    function = Coherence(model, modes, region)
    values, errors = np.reshape(
        [pair for pair in (table.phase, table.rate_ratio) if pair], (-1, 2)
    ).T
    found, error = propagate(
        lambda y: np.array(list(function(y[: len(x)], *y[len(x) :]).values())),
        np.r_[x, values],
        block_diag(covariance, np.diag(errors**2)),
    )
    return xr.Dataset(
        {"coherence": ("quantity", found), "coherence_error": ("quantity", error)},
        {"quantity": list(function(x, *values))},
    )


def minima(model: DalitzModel, attempts: Sequence[Attempt]) -> xr.Dataset:
    """The distinct minima that the starts found, best first."""
    found = distinct_minima(model, attempts)
    return xr.Dataset(
        {
            "minimum_nll": ("minimum", np.array([a.value for a, _, _ in found], float)),
            "minimum_starts": ("minimum", np.array([count for _, _, count in found], int)),
            "minimum_value": (
                ("minimum", "parameter"),
                np.reshape([a.x for a, _, _ in found], (len(found), len(attempts[0].x))),
            ),
            "minimum_fit_fraction": (
                ("minimum", "component"),
                np.reshape([f for _, f, _ in found], (len(found), len(model.terms))),
            ),
        }
    )


class Expected(NamedTuple):
    """Weighted points that follow a part of the fitted distribution. `noisy` marks Monte Carlo."""

    points: Floats
    events: Floats
    noisy: bool = False


def _expectation(likelihood: DalitzLikelihood, x: Floats, k: int) -> tuple[list[Expected], Floats]:
    """The parts of sample k, its signal first, and the events (term, n) of each term alone."""
    model, sample = likelihood.model, likelihood.samples[k]
    edges, detector, accepted = pixel_edges(model.decay), sample.detector, sample.detector.accepted
    edges[2] = edges[2][:: PIXELS // BINS]
    edges = [np.union1d(*pair) for pair in zip(edges, model.edges, strict=True)]

    def integrated(function: Map) -> tuple[Floats, Floats]:
        points, areas = detector.region.nodes(edges, 2, function)
        return points, areas * function(points)

    # The kernel estimate would blur the efficiency of accepted events.
    points, weights = (
        (accepted.points, accepted.weights) if accepted else integrated(detector.efficiency)
    )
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
    data, decay = likelihood.samples[k], likelihood.model.decay
    parts, terms = _expectation(likelihood, x, k)
    variances = row_variances(decay, data.points, data.weights, data.event_id)
    observed, squares = (pixelate(decay, data.points, y) for y in (data.weights, variances))
    expected = np.sum([pixelate(decay, *part[:2]) for part in parts], axis=0)
    noise = np.zeros_like(expected)
    for part in parts:
        if part.noisy:
            noise += pixelate(decay, part.points, part.events**2)
    test = pearson(observed, squares, expected, noise)
    projected = np.array([project(decay, *part[:2]) for part in parts])
    by_pair, by_pixel = ("pair", "bin"), ("m12_sq", "m13_sq")
    return xr.Dataset(
        {
            "chi2": test.chi2,
            "ndf": test.bins - 1 + data.detector.mixture.extended,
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
    decay, samples = likelihood.model.decay, likelihood.samples
    parts, edges = [_compare(likelihood, x, k) for k in range(len(samples))], pixel_edges(decay)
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
