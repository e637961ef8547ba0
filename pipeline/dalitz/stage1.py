"""Stage 1 of a Dalitz analysis. All knots are one fit, so Dask spreads the starts."""

from typing import Any

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.cluster import Executor
from argand.dalitz import record
from argand.dalitz.detector import (
    Detector,
    describe_samples,
    make_detector,
    make_likelihood,
    uses_monte_carlo,
)
from argand.dalitz.setup import Dalitz, make_model, require_reference
from argand.datasets.dalitz_events import DalitzEvents, read_dalitz_events
from argand.datasets.store import open_group, reading, write_group
from argand.fitting.attempts import choose
from argand.fitting.bounded import finish
from argand.inputs import describe_events, event_files, settings_of
from argand.outcome import describe_search, parameter_table
from argand.physics.dalitz.decay import Decay
from argand.records import bring_forward, provenance, set_aside, writing
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.search import judge, minimise, run_start

GROUP = "stage1"


def _samples(analysis: Dalitz) -> list[str]:
    background = bool(analysis.config.events and analysis.config.events.background)
    return ["data", *["accepted"] * uses_monte_carlo(analysis), *["background"] * background]


def stage1_settings(analysis: Dalitz, *, may_be_gone: bool = False) -> dict[str, Any]:
    """All that a stage-1 result depends on."""
    config, samples = analysis.config, _samples(analysis)
    return settings_of(
        config, include={"reaction", "components", "efficiency", "background", "stage1"}
    ) | {
        "seed": config.seed,
        "start": make_model(analysis)[1].tolist(),
        "events": describe_events(analysis, samples, may_be_gone=may_be_gone)
        | describe_samples(analysis),
    }


def _read_data(analysis: Dalitz, decay: Decay) -> DalitzEvents:
    """The data, and any background sample with its weights negated."""
    data = read_dalitz_events(event_files(analysis, "data"), decay)
    if "background" not in _samples(analysis):
        return data
    other = read_dalitz_events(event_files(analysis, "background"), decay)
    if other.weights.sum() >= data.weights.sum():
        raise analysis.error(
            "events.background", "outweighs the data. Scale its weights to the signal region."
        )
    points, weights = np.hstack([data.points, other.points]), np.r_[data.weights, -other.weights]
    return DalitzEvents(
        points, weights, data.outside + other.outside, [*data.remarks, *other.remarks]
    )


def prepare(
    analysis: Dalitz, x: Floats | None = None
) -> tuple[DalitzLikelihood, Detector, DalitzEvents]:
    """Read the events, and build their likelihood, with integrals that suit the start or x."""
    model = make_model(analysis)[0]
    require_reference(analysis, model)
    data, detector = _read_data(analysis, model.decay), make_detector(analysis)
    likelihood = make_likelihood(
        model if x is None else model.around(x), detector, data.points, data.weights
    )
    if len(data.weights) < (free := likelihood.parameters.free.sum()):
        raise analysis.error(
            "events.data", f"{len(data.weights)} events cannot fix {free} parameters."
        )
    return likelihood, detector, data


def _finish(shared: tuple[DalitzLikelihood, Detector, bool], x: Floats) -> xr.Dataset:
    likelihood, detector, monte_carlo = shared
    data, remarks = likelihood.data, []
    with np.errstate(all="ignore"):
        for _ in range(4):  # the integrals must follow a peak that has left its start
            if (model := likelihood.model.around(x)) is likelihood.model:
                break
            likelihood = make_likelihood(model, detector, data.points, data.weights)
            x = minimise(likelihood, x).x
        else:
            remarks.append(
                "A peak kept moving, so the integrals may be poor. Start it at its fitted values."
            )
        parameters = likelihood.parameters
        found = finish(likelihood, likelihood.information, parameters, x)
        covariance = likelihood.covariance(found.x, found.covariance, monte_carlo=monte_carlo)
        parts = [
            parameter_table(parameters.names, found.x, covariance, parameters.free),
            record.binned_waves(model, found.x),
            record.fractions(model, found.x, covariance),
            record.comparison(likelihood, found.x, detector),
        ]
        if (
            detector.accepted
            and (worth := likelihood.effective_monte_carlo(found.x)) < data.weights.sum()
        ):
            remarks.append(
                f"Weighted by the fit, the Monte Carlo is worth only {worth:.0f} events, "
                "and dominates the errors. Generate more."
            )
    fit = xr.merge(parts, compat="no_conflicts", join="exact").assign(nll=found.nll, edm=found.edm)
    return fit.assign_attrs(
        flags=judge(likelihood, found.x, found.nll, converged=found.edm < 0.01).flags,
        remarks=remarks,
    )


def fit_plot(
    analysis: Dalitz, likelihood: DalitzLikelihood, detector: Detector, executor: Executor
) -> xr.Dataset:
    """The first start is the config's values, and the others are random."""
    config = analysis.config
    seeds = [None, *((config.seed, 1, i) for i in range(1, config.stage1.starts))]
    attempts = executor.map("Stage 1: starts", run_start, likelihood, seeds)
    shared = (
        likelihood,
        detector,
        detector.accepted is not None and config.stage1.monte_carlo_errors,
    )
    (fit,) = executor.map("Stage 1: errors", _finish, shared, [choose(attempts).x])
    flags, remarks = fit.attrs.pop("flags"), fit.attrs.pop("remarks")
    fit = describe_search(fit, likelihood.parameters, attempts, "nll", "stage1")
    fit.attrs["warnings"] += remarks
    if flags and fit["status"] == "ok":
        fit = fit.assign(
            status="flagged", message=f"At the end of the best start: {'; '.join(flags)}."
        )
    return fit


def run_stage1(
    analysis: Dalitz, executor: Executor, *, overwrite: bool = False, cells: str | None = None
) -> xr.Dataset:
    """Fit the plot, unless the store has this very fit. Any other stays there under a new name."""
    if cells is not None:
        raise analysis.error("reaction.type", "a Dalitz plot is one fit. Leave out --cells.")
    with writing(analysis), reading(analysis.output):
        settings = stage1_settings(analysis)
        if not bring_forward(analysis, GROUP, settings) or overwrite:
            likelihood, detector, data = prepare(analysis)
            fit = fit_plot(analysis, likelihood, detector, executor)
            fitted = np.reshape(list(detector.fitted.values()), (-1, 2))
            fit = fit.assign(
                data_events=len(data.weights),
                outside_events=data.outside,
                detector_value=("detector_parameter", fitted[:, 0]),
                detector_error=("detector_parameter", fitted[:, 1]),
            ).assign_coords(detector_parameter=np.array(list(detector.fitted), str))
            fit.attrs["warnings"] += [*data.remarks, *detector.remarks]
            fit.attrs |= provenance(analysis, settings) | {
                "errors": "fit",
                "error_method": "hessian",
            }
            set_aside(analysis, GROUP, settings)
            write_group(analysis.output, GROUP, fit)
        return open_group(analysis.output, GROUP).load()
