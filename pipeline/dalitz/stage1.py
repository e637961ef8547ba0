"""Stage 1 of a Dalitz analysis. All knots are one fit, so Dask spreads the starts."""

from typing import Any

import numpy as np
import xarray as xr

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
from argand.records import bring_forward, provenance, set_aside, writing
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.search import run_start

GROUP = "stage1"


def stage1_settings(analysis: Dalitz, *, may_be_gone: bool = False) -> dict[str, Any]:
    """All that a stage-1 result depends on."""
    config, samples = (
        analysis.config,
        ["data", "accepted"] if uses_monte_carlo(analysis) else ["data"],
    )
    return settings_of(
        config, include={"reaction", "components", "efficiency", "background", "stage1"}
    ) | {
        "seed": config.seed,
        "start": make_model(analysis)[1].tolist(),
        "events": describe_events(analysis, samples, may_be_gone=may_be_gone)
        | describe_samples(analysis),
    }


def prepare(analysis: Dalitz) -> tuple[DalitzLikelihood, Detector, DalitzEvents]:
    """Read the events, and build their likelihood."""
    model = make_model(analysis)[0]
    require_reference(analysis, model)
    data = read_dalitz_events(event_files(analysis, "data"), model.decay)
    if (data.weights != 1).any():
        raise analysis.error("events.data", "weights other than 1 are not supported. Remove them.")
    detector = make_detector(analysis)
    likelihood = make_likelihood(model, detector, data.points, data.weights)
    if len(data.weights) < (free := likelihood.parameters.free.sum()):
        raise analysis.error(
            "events.data", f"{len(data.weights)} events cannot fix {free} parameters."
        )
    return likelihood, detector, data


def _finish(shared: tuple[DalitzLikelihood, Detector], x: np.ndarray) -> xr.Dataset:
    likelihood, detector = shared
    parameters, model = likelihood.parameters, likelihood.model
    with np.errstate(all="ignore"):
        found = finish(likelihood, likelihood.information, parameters, x)
        parts = [
            parameter_table(parameters.names, found.x, found.covariance, parameters.free),
            record.binned_waves(model, found.x),
            record.fractions(model, found.x, found.covariance),
            record.comparison(likelihood, found.x, detector),
        ]
    return xr.merge(parts, compat="no_conflicts", join="exact").assign(nll=found.nll, edm=found.edm)


def fit_plot(
    likelihood: DalitzLikelihood, detector: Detector, executor: Executor, seed: int, starts: int
) -> xr.Dataset:
    """The first start is the config's values, and the others are random."""
    seeds = [None, *((seed, 1, i) for i in range(1, starts))]
    attempts = executor.map("Stage 1: starts", run_start, likelihood, seeds)
    (fit,) = executor.map("Stage 1: errors", _finish, (likelihood, detector), [choose(attempts).x])
    fit = describe_search(fit, likelihood.parameters, attempts, "nll", "stage1")
    if fit["status"] == "ok" and not fit["edm"] < 0.01:
        fit = fit.assign(
            status="not_converged",
            message=f"The fit stopped {float(fit['edm']):.2g} above a minimum.",
        )
    return fit


def run_stage1(analysis: Dalitz, executor: Executor, *, overwrite: bool = False) -> xr.Dataset:
    """Fit the plot, unless the store has this very fit. Any other stays there under a new name."""
    config = analysis.config
    with writing(analysis), reading(analysis.output):
        settings = stage1_settings(analysis)
        if not bring_forward(analysis, GROUP, settings) or overwrite:
            likelihood, detector, data = prepare(analysis)
            fit = fit_plot(likelihood, detector, executor, config.seed, config.stage1.starts)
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
