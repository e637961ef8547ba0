"""Legendre moments in bins of a pair's mass, and the efficiency-corrected yield."""

from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.special import eval_legendre

from argand.analyses.dalitz.build import Dalitz, make_conventions, make_decay, make_model
from argand.analyses.dalitz.samples import read_samples, sample_remarks
from argand.arrays import Floats
from argand.config.dalitz import MassBins
from argand.datasets.dalitz_events import DalitzEvents
from argand.execution.multistart import stored_values
from argand.physics.dalitz.decay import Pair
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.slices import Slices
from argand.stage1_massindep.dalitz.sparse import apply


def bin_edges(analysis: Dalitz, table: MassBins, key: str) -> tuple[Pair, Floats]:
    """The pair, and the edges of its mass, checked."""
    decay, edges, pair = (
        make_decay(analysis),
        table.mass.array,
        (table.pair[0] - 1, table.pair[1] - 1),
    )
    low, high = decay.mass_range(pair)
    if edges[1] <= low or edges[-2] >= high:
        raise analysis.error(f"{key}.mass", f"this pair covers {low:.4g} to {high:.4g} GeV.")
    if len(decay.combinations(pair)) > 1:
        raise analysis.error(f"{key}.pair", "identical daughters put each event into two bins.")
    return pair, edges


def make_slices(
    analysis: Dalitz, table: MassBins, key: str, fit: xr.Dataset | None = None
) -> tuple[Slices, list[DalitzEvents]]:
    """The events in bins. Backgrounds have their shares of the `fit`, or else of the start."""
    samples, events = read_samples(analysis)
    order = analysis.config.stage1.integration_order
    if fit is None:
        model = DalitzModel(make_decay(analysis), make_conventions(analysis), [], order)
        likelihood = DalitzLikelihood(model, samples)
        x = likelihood.parameters.start
    else:
        likelihood = DalitzLikelihood(make_model(analysis)[0], samples)
        x = stored_values(fit, likelihood.parameters)
        likelihood = replace(likelihood, model=likelihood.model.around(x))
    return Slices(likelihood, x, *bin_edges(analysis, table, key)), events


def _whole_plot(slices: Slices) -> Slices:
    """The same samples in one bin."""
    low, high = slices.likelihood.model.decay.mass_range(slices.pair)
    return replace(slices, edges=np.array([low - 1e-9, high + 1e-9]))


def _corrected_yield(whole: Slices, k: int) -> tuple[float, float]:
    """Σ w/ε of sample k over the `whole` plot, less the backgrounds, and its error."""
    value, variance = whole.moments(k, 0, 0)
    return value.item(), np.sqrt(variance.item())


def _model_moments(slices: Slices, k: int, order: int) -> Floats:
    """The moments (bin, order) of the fitted signal, where the efficiency is not zero."""
    model, detector = slices.likelihood.model, slices.likelihood.samples[k].detector
    table, rows = model.table(model.tabulate(slices.x)), []
    for i in range(len(slices.edges) - 1):
        points, cosine, _, area = slices.nodes(k, i)
        rate = np.abs(apply(model.matrix(points, detector.modes[0]), table)) ** 2 * area
        rate *= detector.efficiency(points) > 0
        rows.append(eval_legendre(np.arange(order + 1)[:, None], cosine) @ rate)
    return np.array(rows)


def legendre_moments(analysis: Dalitz, waves: xr.Dataset | None) -> xr.Dataset:
    """Of each sample. With the fit `waves`, also those of its model."""
    table = analysis.need(analysis.config.moments, "moments")
    if analysis.config.stage1.edge_cut < 1:
        raise analysis.error("moments", "need all of cos θ. Remove stage1.edge_cut.")
    slices, events = make_slices(analysis, table, "moments", waves)
    samples, edges, shape = slices.likelihood.samples, slices.edges, ("sample", "mass", "moment")
    found = [
        [slices.moments(k, i, table.order) for i in range(len(edges) - 1)]
        for k in range(len(samples))
    ]
    values, covariance = (np.array([[pair[j] for pair in row] for row in found]) for j in (0, 1))
    whole = _whole_plot(slices)
    yields = np.array([_corrected_yield(whole, k) for k in range(len(samples))])
    remarks = sample_remarks(samples, events)
    if any(s.detector.backgrounds for s in samples):
        remarks.append("The errors leave out those of the backgrounds' shares.")
    if any(len(s.detector.modes) > 1 for s in samples):
        remarks.append("Mistagged events are not subtracted.")
    maps = [s.detector.efficiency for s in samples]
    if not all(isinstance(x, Histogram) and x.values.max() <= 1 for x in maps):
        remarks.append(
            "The efficiency is no histogram of values up to 1, so the yield is relative."
        )
    if any((s.detector.efficiency(slices.likelihood.model.grid[0]) <= 0).any() for s in samples):
        remarks.append("The efficiency is zero in a part of the plot, which is left out.")
    if analysis.config.vetoes:
        remarks.append("The moments and the yield leave out the vetoed parts of the plot.")
    out = xr.Dataset(
        {
            "moment_value": (shape, values),
            "moment_error": (shape, np.sqrt(np.einsum("smll->sml", covariance))),
            "moment_covariance": ((*shape, "moment_b"), covariance),
            "corrected_yield": ("sample", yields[:, 0]),
            "corrected_yield_error": ("sample", yields[:, 1]),
            "status": "ok",
            "message": "",
        },
        {
            "sample": [s.detector.name or "data" for s in samples],
            "moment": [f"P{L}" for L in range(table.order + 1)],
            "mass": (edges[1:] + edges[:-1]) / 2,
            "mass_low": ("mass", edges[:-1]),
            "mass_high": ("mass", edges[1:]),
        },
        {"warnings": remarks},
    )
    if waves is not None:
        curves = [
            _model_moments(slices, k, table.order) * (n / _model_moments(whole, k, 0).item())
            for k, n in enumerate(yields[:, 0])
        ]
        out["model_moment"] = shape, curves
    return out
