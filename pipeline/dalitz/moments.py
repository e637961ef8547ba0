"""Legendre moments in bins of a pair's mass, and the efficiency-corrected yield."""

from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.special import eval_legendre

from argand.arrays import Floats
from argand.config.dalitz import MassBins
from argand.dalitz.samples import read_samples, sample_remarks
from argand.dalitz.setup import Dalitz, make_conventions, make_decay, make_model
from argand.datasets.dalitz_events import DalitzEvents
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
    analysis: Dalitz, table: MassBins, key: str, x: Floats | None = None
) -> tuple[Slices, list[DalitzEvents]]:
    """The events in bins. Backgrounds have their shares at the fitted x, or else at the start."""
    (samples, events), cut = read_samples(analysis), analysis.config.stage1.edge_cut
    model = (
        DalitzModel(make_decay(analysis), make_conventions(analysis), [], edge_cut=cut)
        if x is None
        else make_model(analysis)[0].around(x)
    )
    likelihood = DalitzLikelihood(model, samples)
    start = likelihood.parameters.start if x is None else x
    return Slices(likelihood, start, *bin_edges(analysis, table, key)), events


def _corrected_yield(slices: Slices, k: int) -> tuple[float, float]:
    """Σ w/ε over the whole plot, less the backgrounds, and its error."""
    ends = slices.likelihood.model.decay.mass_range(slices.pair)
    whole = replace(slices, edges=np.linspace(ends[0] - 1e-9, ends[1] + 1e-9, 101))
    value, variance = np.sum(
        [[x.item() for x in whole.moments(k, i, 0)] for i in range(100)], axis=0
    )
    return value, np.sqrt(variance)


def _model_moments(slices: Slices, k: int, order: int) -> Floats:
    """Of the fitted signal (order, bin), as parts of its whole rate."""
    model, mode = slices.likelihood.model, slices.likelihood.samples[k].detector.modes[0]
    table, columns = model.table(model.tabulate(slices.x)), []
    for points, cosine, _, area in map(slices.nodes, range(len(slices.edges) - 1)):
        rate = np.abs(apply(model.matrix(points, mode), table)) ** 2 * area
        columns.append(eval_legendre(np.arange(order + 1)[:, None], cosine) @ rate)
    return np.transpose(columns) / (
        np.abs(apply(model.grid_matrices[mode], table)) ** 2 @ model.grid[1]
    )


def legendre_moments(analysis: Dalitz, waves: xr.Dataset | None) -> xr.Dataset:
    """Of each sample. With the fit `waves`, also those of its model."""
    table = analysis.need(analysis.config.moments, "moments")
    if analysis.config.stage1.edge_cut < 1:
        raise analysis.error("moments", "need all of cos θ. Remove stage1.edge_cut.")
    slices, events = make_slices(
        analysis, table, "moments", None if waves is None else waves["value"].values
    )
    samples, edges, shape = slices.likelihood.samples, slices.edges, ("sample", "mass", "moment")
    found = [
        [slices.moments(k, i, table.order) for i in range(len(edges) - 1)]
        for k in range(len(samples))
    ]
    values, covariance = (np.array([[pair[j] for pair in row] for row in found]) for j in (0, 1))
    yields = np.array([_corrected_yield(slices, k) for k in range(len(samples))])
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
        curves = [n * _model_moments(slices, k, table.order).T for k, n in enumerate(yields[:, 0])]
        out["model_moment"] = shape, curves
    return out
