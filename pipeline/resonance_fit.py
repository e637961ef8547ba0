"""The stage-2 search on Dask, and its record, for every kind of analysis."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import chdtrc

from argand.arrays import Floats
from argand.cluster import Executor
from argand.config.load import Analysis
from argand.fitting.levenberg import invert_normal
from argand.inputs import settings_of
from argand.stage2_resfit.problem import Problem
from argand.stage2_resfit.search import Attempt, choose, refit_resampled, run_start


def parameter_table(
    names: Sequence[str], values: Floats, covariance: Floats, free: Any
) -> xr.Dataset:
    """Values, errors and covariance by name. A fixed parameter has the error 0."""
    return xr.Dataset(
        {
            "value": ("parameter", values),
            "error": ("parameter", np.sqrt(np.diag(covariance))),
            "free": ("parameter", free),
            "covariance": (("parameter", "parameter_b"), covariance),
        },
        {"parameter": list(names), "parameter_b": list(names)},
    )


def fit_settings(analysis: Analysis, problem: Problem) -> dict[str, Any]:
    """All that a stage-2 result depends on. Its input counts by content."""
    measured, config = problem.measurement, analysis.config
    arrays = measured.amplitudes, measured.covariance, problem.points.tprime, problem.points.mass
    content = b"".join(np.ascontiguousarray(x).tobytes() for x in arrays)
    return {
        "reaction": settings_of(config.reaction),
        "stage2": settings_of(config.stage2, exclude={"input"}),
        "seed": config.seed,
        "input": hashlib.sha256(content).hexdigest(),
    }


def _resample(shared: tuple[Problem, Floats], seed: Sequence[int]) -> Attempt:
    return refit_resampled(*shared, seed)


def _covariance(
    problem: Problem, best: Attempt, executor: Executor, seed: int, resamples: int
) -> tuple[Floats, list[str]]:
    """The covariance, and remarks on it."""
    if not np.isfinite(best.chi2):
        return np.full((len(best.x),) * 2, np.nan), []
    covariance = invert_normal(problem.linearise(best.x).normal, problem.model.parameters.free)
    if not resamples or np.isnan(covariance).any():
        return covariance, []
    seeds = [(seed, 3, i) for i in range(resamples)]
    replicas = executor.map("Stage 2: resampling", _resample, (problem, best.x), seeds)
    flagged = sum(bool(replica.flags) for replica in replicas)
    remarks = [f"{flagged} of {resamples} resampled fits are flagged; the errors include them."]
    return np.cov([replica.x - best.x for replica in replicas], rowvar=False), remarks[:flagged]


def search_and_record(
    problem: Problem, executor: Executor, *, seed: int, starts: int, resamples: int = 0
) -> xr.Dataset:
    """Fit from random starts. Errors come from `resamples` refits, or from the normal matrix."""
    parameters = problem.model.parameters
    attempts = executor.map(
        "Stage 2: starts", run_start, problem, [(seed, 2, i) for i in range(starts)]
    )
    best = attempts[choose(attempts)]
    covariance, remarks = _covariance(problem, best, executor, seed, resamples)
    errors, allowed = np.sqrt(np.diag(covariance)), parameters.limits[1] - parameters.limits[0]
    loose = [parameters.names[i] for i in np.flatnonzero(~(errors < allowed))]
    status, message = "ok", ""
    if best.flags:
        status, message = (
            "flagged",
            f"Every start is flagged. The best one: {'; '.join(best.flags)}.",
        )
    elif loose:
        status, message = "undetermined", f"The data do not fix {', '.join(loose[:6])}."
    at_best = sum(not a.flags and abs(a.chi2 - best.chi2) < 0.1 for a in attempts)
    if at_best == 1:
        remarks.append("Only one start found this minimum. Raise stage2.starts to confirm it.")
    if (lowest := min(attempts, key=lambda a: a.chi2)).chi2 < best.chi2 - 0.1:
        remarks.append(
            f"A flagged start has a lower χ², {lowest.chi2:.1f}: {'; '.join(lowest.flags)}."
        )
    ndf = (
        problem.form.points
        + np.count_nonzero(parameters.constraints[1][parameters.free])
        - parameters.free.sum()
    )
    if not resamples and ndf > 0 and chdtrc(ndf, best.chi2) < 1e-4:
        remarks.append(
            "χ² is too high for the model to describe the input, so the errors may not hold."
        )
    fit = parameter_table(parameters.names, best.x, covariance, parameters.free).assign(
        chi2=best.chi2,
        points=problem.form.points,
        ndf=ndf,
        status=status,
        message=message,
        starts_at_best=at_best,
        start_chi2=("start", [a.chi2 for a in attempts]),
        start_flags=("start", ["; ".join(a.flags) for a in attempts]),
        start_value=(("start", "parameter"), [a.x for a in attempts]),
    )
    return fit.assign_attrs(warnings=remarks, error_method="resampling" if resamples else "hessian")
