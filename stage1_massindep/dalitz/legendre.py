"""Legendre moments in bins of a pair's mass, and the efficiency-corrected yield."""

from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.special import eval_legendre

from argand.arrays import Floats
from argand.stage1_massindep.dalitz.charge_maps import plain_maps
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.slices import Slices

_ROUNDING = 1e-9  # GeV


def _whole_plot(slices: Slices) -> Slices:
    """The same samples in one bin."""
    low, high = slices.likelihood.model.decay.mass_range(slices.pair)
    return replace(slices, edges=np.array([low - _ROUNDING, high + _ROUNDING]))


def _corrected_yield(whole: Slices, k: int) -> tuple[float, float]:
    """Σ w/ε of sample k over the `whole` plot, less the backgrounds, and its error."""
    value, variance = whole.moments(k, i=0, order=0)
    return value.item(), np.sqrt(variance.item())


def _model_moments(slices: Slices, k: int, order: int) -> Floats:
    """The moments (bin, order) of the fitted signal, where the efficiency is not zero."""
    model = slices.likelihood.model
    detector = slices.likelihood.samples[k].detector
    table = model.table(model.tabulate(slices.x))
    rows = []
    for i in range(len(slices.edges) - 1):
        points, cosine, _, area = slices.nodes(k, i)
        rate = model.intensity(table, points, detector.modes[0]) * area
        rate = np.where(detector.efficiency(points) > 0, rate, 0.0)
        rows.append(eval_legendre(np.arange(order + 1)[:, None], cosine) @ rate)
    return np.array(rows)


def moment_remarks(slices: Slices) -> list[str]:
    """What the moments and the yield of these samples leave out."""
    detectors = [sample.detector for sample in slices.likelihood.samples]
    efficiencies = [own for detector in detectors for own in plain_maps(detector.efficiency)]
    points, _ = slices.likelihood.model.grid
    remarks = []
    if any(detector.backgrounds for detector in detectors):
        remarks.append("The errors leave out those of the backgrounds' shares.")
    if any(len(detector.modes) > 1 for detector in detectors):
        remarks.append("Mistagged events are not subtracted.")
    if not all(isinstance(x, Histogram) and x.values.max() <= 1 for x in efficiencies):
        remarks.append(
            "The efficiency is no histogram of values up to 1, so the yield is relative."
        )
    if any((efficiency(points) <= 0).any() for efficiency in efficiencies):
        remarks.append("The efficiency is zero in a part of the plot, which is left out.")
    return remarks


def corrected_moments(slices: Slices, order: int, *, with_model: bool) -> xr.Dataset:
    """Each sample's moments up to P_`order`, and its yield; `with_model`, the fit's moments too."""
    samples = slices.likelihood.samples
    edges = slices.edges
    values = np.empty((len(samples), len(edges) - 1, order + 1))
    covariance = np.empty((*values.shape, order + 1))
    for k, i in np.ndindex(values.shape[:2]):
        values[k, i], covariance[k, i] = slices.moments(k, i, order)
    whole = _whole_plot(slices)
    yields, yield_errors = np.array([_corrected_yield(whole, k) for k in range(len(samples))]).T
    dims = "sample", "mass", "moment"
    result = xr.Dataset(
        {
            "moment_value": (dims, values),
            "moment_error": (dims, np.sqrt(np.einsum("smll->sml", covariance))),
            "moment_covariance": ((*dims, "moment_b"), covariance),
            "corrected_yield": ("sample", yields),
            "corrected_yield_error": ("sample", yield_errors),
            "status": "ok",
            "message": "",
        },
        {
            "sample": [sample.detector.name or "data" for sample in samples],
            "moment": [f"P{L}" for L in range(order + 1)],
            "mass": (edges[1:] + edges[:-1]) / 2,
            "mass_low": ("mass", edges[:-1]),
            "mass_high": ("mass", edges[1:]),
        },
    )
    if with_model:
        curves = []
        for k, events in enumerate(yields):
            scale = events / _model_moments(whole, k, 0).item()
            curves.append(_model_moments(slices, k, order) * scale)
        result["model_moment"] = dims, curves
    return result
