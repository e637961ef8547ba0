"""A finished Dalitz fit in the user's hands: its amplitudes, its projections and event weights."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from argand.analyses.dalitz.build import Dalitz, make_model
from argand.analyses.dalitz.detector import sample_names
from argand.analyses.dalitz.refit import modelled_amplitude
from argand.analyses.dalitz.stage1 import prepare, stage1_settings
from argand.analyses.study_settings import result_key
from argand.arrays import Floats
from argand.config.dalitz import DalitzConfig
from argand.config.load import Analysis
from argand.config.order import as_fitted
from argand.config.settings import differences
from argand.datasets.store import open_group, reading
from argand.errors import ArgandError, suggest
from argand.execution.multistart import stored_values
from argand.execution.stored import log
from argand.fitting.parameters import Parameters
from argand.physics.dalitz.charges import CHARGES, has_charges, with_charge
from argand.physics.dalitz.decay import Decay
from argand.physics.dalitz.variables import Variable, parse_variable
from argand.stage1_massindep.dalitz.event_weights import event_weights
from argand.stage1_massindep.dalitz.expectation import Expectation
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.projections import Binning, by_charge, histogram

_OF_THE_AMPLITUDE = "reaction", "components", "modes", "resolution", "cp", "plugins"
_PARTS = "total", "signal", "background"
_MOST_BINS = 1000
_MOST_OUTSIDE = 0.5  # of the points that are given; more cannot be meant


def _stages(analysis: Analysis, result: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset | None]:
    """Stage 1 behind a result, and stage 2 if the result is a refit of that."""
    if not isinstance(analysis.config, DalitzConfig):
        raise analysis.error("reaction.type", "this is for fits of a whole Dalitz plot.")
    if "fit_fraction" not in result or "value" not in result:
        raise ArgandError("Give the result of fit_waves or refit for a whole Dalitz plot.")
    if result["status"] != "ok":
        log.warning("This fit is not ok: %s", result["message"].item())
    if "stage2_value" not in result:
        return result, None
    with reading(analysis.output):
        waves, fit = (open_group(analysis.output, x).load() for x in ("stage1", "stage2"))
    if result.attrs["settings"]["fits"] != [result_key(waves), result_key(fit)]:
        raise ArgandError(f"This refit is not that of {analysis.output}. Call refit again.")
    return waves, fit


def _fitted_model(
    analysis: Dalitz, result: xr.Dataset, *, with_events: bool
) -> tuple[Dalitz, DalitzModel]:
    """The analysis in its fitted order, and the amplitude of the result. Both must agree."""
    waves, fit = _stages(analysis, result)
    analysis = as_fitted(analysis, waves, fit)
    stored = waves.attrs["settings"]
    current = stage1_settings(analysis, with_files=with_events)
    keys = {*stored, *current} - {"start"} if with_events else set(_OF_THE_AMPLITUDE)
    before, now = ({key: own.get(key) for key in keys} for own in (stored, current))
    changed = list(differences(before, now))
    if changed:
        raise ArgandError(
            f"This result was fitted with other settings than {analysis.path} has: "
            f"{', '.join(sorted(changed))}. Give the analysis that made it."
        )
    model, _ = make_model(analysis)
    if fit is not None:
        model = modelled_amplitude(analysis, model, waves, fit)
    model = model.around(stored_values(result, Parameters(model.parameters)))
    return analysis, replace(model, order=int(result.get("integration_order", model.order)))


def _expectation(analysis: Dalitz, result: xr.Dataset, sample: str | None) -> Expectation:
    """The fitted distribution of one sample, which must be named if there are several."""
    analysis, model = _fitted_model(analysis, result, with_events=True)
    names = sample_names(analysis)
    if sample is None and len(names) == 1:
        (sample,) = names
    if sample is None or sample not in names:
        hint = suggest(sample or "", names) if names[0] else "This analysis has none."
        raise ArgandError(f"sample must name one of [samples]. {hint}")
    likelihood = replace(prepare(analysis)[0], model=model)
    return Expectation(
        likelihood, stored_values(result, likelihood.parameters), names.index(sample)
    )


def _require_charges(model: DalitzModel) -> None:
    """Refuse to tell the charges apart where the fit does not, or where that would unblind it."""
    if not model.charged:
        raise ArgandError("This fit does not tell the charges apart. Add [cp] to its config.")
    if model.blinding_key:
        raise ArgandError("This fit is blinded, and the charges apart would show its asymmetry.")


def _points(model: DalitzModel, m12_sq: Any, m13_sq: Any, charge: Any) -> Floats:
    """The user's squared masses, and any charges, as checked points (2 or 3, n)."""
    given = [m12_sq, m13_sq] if charge is None else [m12_sq, m13_sq, charge]
    try:
        points = np.array(np.broadcast_arrays(*map(np.atleast_1d, given)), float)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.ndim != 2 or not points.size or not np.isfinite(points).all():
        raise ArgandError("m12_sq, m13_sq and any charge must be finite numbers of one shape (n,).")
    if model.decay.inside(points).mean() < 1 - _MOST_OUTSIDE and points.shape[1] > 1:
        log.warning("Most of these points lie outside the plot. Are they squared masses in GeV²?")
    if charge is None:
        return points
    _require_charges(model)
    if not points[2].all():
        raise ArgandError("charge must be positive or negative, and not 0.")
    return with_charge(points, np.sign(points[2]))


def _components(model: DalitzModel) -> dict[str, Any]:
    """The coordinates of a result along `component`."""
    return {
        "component": [term.name for term in model.terms],
        "mode": ("component", [model.modes[term.mode] for term in model.terms]),
        "coherent": ("component", [term.coherent for term in model.terms]),
    }


def component_amplitudes(
    analysis: Dalitz, result: xr.Dataset, m12_sq: Any, m13_sq: Any, charge: Any
) -> xr.DataArray:
    """The fitted amplitude (component, point), which is NaN outside the plot."""
    _, model = _fitted_model(analysis, result, with_events=False)
    points = _points(model, m12_sq, m13_sq, charge)
    if model.charged and not has_charges(points) and not model.blinding_key:
        raise ArgandError("With [cp], the amplitude depends on the charge. Give charge = 1 or -1.")
    inside = model.decay.inside(points)
    values = np.full((len(model.terms), len(inside)), np.nan, complex)
    x = stored_values(result, Parameters(model.parameters))
    values[:, inside] = model.exact(x, points[:, inside])
    return xr.DataArray(values, _components(model), ("component", "point"), name="amplitude")


def plot_event_weights(
    analysis: Dalitz,
    result: xr.Dataset,
    columns: Mapping[str, Any],
    sample: str | None,
    part: str,
    *,
    accepted: bool,
) -> Floats:
    """The `event_weights` of the points in `columns`: m12_sq, m13_sq, charge and weight."""
    expectation = _expectation(analysis, result, sample)
    model = expectation.likelihood.model
    points = _points(model, columns["m12_sq"], columns["m13_sq"], columns["charge"])
    weights = np.ones(points.shape[1])
    if columns["weight"] is not None:
        weights = np.array(columns["weight"], float)
    if weights.shape != points.shape[1:] or not np.isfinite(weights).all():
        raise ArgandError(f"weight must be {points.shape[1]} finite numbers, one for each point.")
    if not weights[model.decay.inside(points)].sum() > 0:
        raise ArgandError("No point lies in the plot. Give squared masses in GeV².")
    names = [term.name for term in model.terms]
    if part not in (*_PARTS, *names):
        raise ArgandError(f'part: there is no "{part}". {suggest(part, [*_PARTS, *names])}')
    chosen = part if part in _PARTS else names.index(part)
    return event_weights(expectation, points, weights, chosen, accepted=accepted)


def _interval(variable: Variable, name: str, given: Any) -> tuple[float, float]:
    """The user's range of a variable, which must overlap the plot. None is an open end."""
    first, last = variable.limits
    try:
        low, high = given
        low, high = float(first if low is None else low), float(last if high is None else high)
    except (TypeError, ValueError):
        raise ArgandError(f"Give the range of {name} as (low, high).") from None
    if not (low < high and low < last and high > first):
        raise ArgandError(
            f"{name} covers {first:.4g} to {last:.4g}, and ({low:g}, {high:g}) is no part of that. "
            "Masses are in GeV, and their squares in GeV²."
        )
    return low, high


def _binning(decay: Decay, name: str, limits: Any, bins: Any, cuts: Mapping[str, Any]) -> Binning:
    """The bins that the user asks for."""
    variable = parse_variable(decay, name)
    if isinstance(bins, int | np.integer) and 0 < bins <= _MOST_BINS:
        ends = _interval(variable, name, (None, None) if limits is None else limits)
        edges = np.linspace(*ends, bins + 1)
    elif limits is None and np.ndim(bins) == 1 and 1 < len(bins) <= _MOST_BINS + 1:
        edges = np.array(bins, float)
        _interval(variable, name, edges[[0, -1]])
    else:
        edges = np.empty(0)
    if not (len(edges) and np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise ArgandError(
            f"bins must be a number up to {_MOST_BINS}, or else rising edges with no range."
        )
    others = {other: parse_variable(decay, other) for other in cuts}
    ranges = [(own, *_interval(own, other, cuts[other])) for other, own in others.items()]
    return Binning(variable, edges, ranges)


def _described(variable: Variable) -> dict[str, str]:
    """What a plot needs to label a variable."""
    return {"kind": variable.kind, "pair": variable.pair_label, "rank": variable.rank}


def projection(
    analysis: Dalitz,
    result: xr.Dataset,
    variable: str,
    limits: Sequence[float | None] | None,
    bins: Any,
    cuts: Mapping[str, Any],
    sample: str | None,
    *,
    split: bool,
) -> xr.Dataset:
    """The histogram of a variable within the `cuts`; if `split`, for each charge."""
    expectation = _expectation(analysis, result, sample)
    model = expectation.likelihood.model
    binning = _binning(model.decay, variable, limits, bins, cuts)
    if split:
        _require_charges(model)
    found = by_charge(expectation, binning, CHARGES) if split else histogram(expectation, binning)
    return found.assign_coords(_components(model)).assign_attrs(
        variable=_described(binning.variable),
        slice=[_described(own) | {"low": low, "high": high} for own, low, high in binning.cuts],
        sample=expectation.detector.name,
    )
