"""The fitted resonance model as curves, which the store keeps for the plots."""

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.datasets.binned_wave import BinnedWave
from argand.datasets.store import CELL
from argand.stage2_resfit.forms import CellForm
from argand.stage2_resfit.knot_form import knot_points
from argand.stage2_resfit.measurement import spin_density
from argand.stage2_resfit.model import Model
from argand.stage2_resfit.moment_form import MomentForm
from argand.stage2_resfit.problem import Problem
from argand.stage2_resfit.reduction import reduce_rank

_CURVE_POINTS = 200  # along a binned Dalitz wave


def cell_curves(problem: Problem, form: CellForm, x: Floats, waves: xr.Dataset) -> xr.Dataset:
    """The model in the bins of `waves` that it was fitted to, and NaN elsewhere."""
    model = problem.model
    measured = form.measurement
    used = measured.used
    with np.errstate(all="ignore"):
        terms = model.term_amplitudes(x, model.line_shapes(x, problem.points), problem.points)
        predicted = problem.prediction(x)
    by_cell = predicted.reshape(-1, *predicted.shape[2:])
    amplitudes, _ = reduce_rank(by_cell, None, measured.sectors, measured.ranks)
    amplitudes = amplitudes.reshape(*used.shape, -1)
    groups = np.zeros(len(model.waves), int)  # of the waves whose relative phases the fit knows
    for group, sector in enumerate(measured.sectors):
        groups[sector] = group
    rho = spin_density(predicted, groups)
    intensities = np.full((len(model.components), *used.shape), np.nan)
    for term, part in zip(model.terms, terms, strict=True):
        intensities[term.component, ..., term.wave] = (np.abs(part) ** 2).sum(axis=(-2, -1))

    both_used = used[..., None] & used[..., None, :]
    variables = {
        "fitted": ((*CELL, "wave"), used),
        "model_amplitude": ((*CELL, "wave", "rank"), np.where(used[..., None], amplitudes, np.nan)),
        "model_rho": ((*CELL, "wave", "wave_b"), np.where(both_used, rho, np.nan)),
        "component_intensity": (("component", *CELL, "wave"), np.where(used, intensities, np.nan)),
    }
    bins = {
        name: values.variable
        for name, values in waves.coords.items()
        if values.dims in (("tprime",), ("mass",))
    }
    labels = {
        "wave": list(model.waves),
        "wave_b": list(model.waves),
        "component": [c.name for c in model.components],
        "resonant": ("component", [c.resonant for c in model.components]),
    }
    curves = xr.Dataset(variables, bins | labels)
    if isinstance(form, MomentForm):
        moments = np.where(used.any(axis=-1, keepdims=True), form.moments(predicted), np.nan)
        curves = curves.assign(model_moment=((*CELL, "moment"), moments))
        curves = curves.assign_coords(moment=waves["moment"].values)
    return curves


def knot_curves(model: Model, wave: BinnedWave, x: Floats) -> xr.Dataset:
    """The model of a binned Dalitz wave and its components, from the first knot to the last."""
    s = np.linspace(wave.s[0], wave.s[-1], _CURVE_POINTS)
    points = knot_points(s)
    terms = model.term_amplitudes(x, model.line_shapes(x, points), points)
    terms = terms[:, 0, :, 0, 0]  # (term, s): there is one t′ bin, one node and one rank
    return xr.Dataset(
        {
            "model_amplitude": ("s", terms.sum(axis=0)),
            "component_amplitude": (("component", "s"), terms),
        },
        {"s": s, "component": [c.name for c in model.components], "wave": wave.name},
    )
