"""What the store keeps of a Dalitz fit besides its parameters: waves, fractions and histograms."""

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.dalitz.detector import Detector
from argand.fitting.propagation import propagate
from argand.physics.dalitz.decay import PAIRS
from argand.physics.dalitz.quadrature import quadrature
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.goodness import (
    BINS,
    PIXELS,
    pearson,
    pixel_edges,
    pixelate,
    project,
)
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DalitzModel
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
        out, {"component": names, "component_b": names, "combinations": ("component", combinations)}
    )


def expectation(
    model: DalitzModel, x: Floats, detector: Detector
) -> tuple[Floats, Floats, Floats, Floats]:
    """Points of a quadrature that follows the histograms' edges, and there the shares of the
    events that signal (n,), background (n,) and each term alone (term, n) have."""
    decay, edges = model.decay, pixel_edges(model.decay)
    edges[2] = edges[2][:: PIXELS // BINS]
    points, area = quadrature(
        decay, [np.union1d(*pair) for pair in zip(edges, model.edges, strict=True)], 2
    )
    background = detector.background(points) * area
    terms = apply(model.matrix(points), model.term_tables(x)).T * np.sqrt(
        detector.efficiency(points) * area
    )
    signal = np.abs(terms.sum(axis=0)) ** 2
    scale = x[-1] / signal.sum()
    return (
        points,
        scale * signal,
        (1 - x[-1]) * background / background.sum(),
        scale * np.abs(terms) ** 2,
    )


def comparison(likelihood: DalitzLikelihood, x: Floats, detector: Detector) -> xr.Dataset:
    """Data and model in the projections and over the folded plot."""
    model, data, decay = likelihood.model, likelihood.data, likelihood.model.decay
    points, *shares = expectation(model, x, detector)
    signal, background, terms = (data.weights.sum() * share for share in shares)
    signal_points, accepted = points, detector.accepted
    if accepted:  # the kernel estimate would blur the efficiency
        amplitudes = apply(model.matrix(accepted.points), model.term_tables(x)).T
        weights = np.abs(np.vstack([amplitudes.sum(axis=0), amplitudes])) ** 2 * accepted.weights
        weights *= signal.sum() / weights[0].sum()
        signal_points, signal, terms = accepted.points, weights[0], weights[1:]
    observed, squares = (pixelate(decay, data.points, data.weights**k) for k in (1, 2))
    expected = pixelate(decay, signal_points, signal) + pixelate(decay, points, background)
    noise = pixelate(decay, signal_points, signal**2) if accepted else 0.0
    test, edges = pearson(observed, squares + noise, expected), pixel_edges(decay)
    by_pair = ("pair", "bin")
    return xr.Dataset(
        {
            "chi2": test.chi2,
            "ndf": test.bins - 1 - likelihood.parameters.free.sum(),
            "dalitz_data": (("m12_sq", "m13_sq"), observed),
            "dalitz_model": (("m12_sq", "m13_sq"), expected),
            "dalitz_pull": (("m12_sq", "m13_sq"), test.pulls),
            "projection_edges": (("pair", "edge"), [e[:: PIXELS // BINS] for e in edges]),
            "projection_data": (by_pair, project(decay, data.points, data.weights)),
            "projection_error": (by_pair, np.sqrt(project(decay, data.points, data.weights**2))),
            "projection_model": (
                by_pair,
                project(decay, signal_points, signal) + project(decay, points, background),
            ),
            "projection_background": (by_pair, project(decay, points, background)),
            "projection_component": (
                ("component", *by_pair),
                [project(decay, signal_points, w) for w in terms],
            ),
        },
        {
            "m12_sq": (edges[0][1:] + edges[0][:-1]) / 2,
            "m13_sq": (edges[1][1:] + edges[1][:-1]) / 2,
            "pair": ["12", "13", "23"],
            "pair_label": ("pair", [f"{decay.names[a]} {decay.names[b]}" for a, b in PAIRS]),
        },
    )
