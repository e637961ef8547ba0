"""The stage-2 search on Dask, and its record, for every kind of analysis."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.config.load import Analysis
from argand.config.plugins import plugin_settings
from argand.config.sources import differences, settings_of
from argand.datasets.store import CELL, group_attributes, open_group, write_group
from argand.execution.executor import Executor
from argand.execution.multistart import describe_search, parameter_table
from argand.execution.stored import bring_forward, log, provenance, set_aside
from argand.fitting.fit import Attempt, choose
from argand.fitting.levenberg import invert_normal
from argand.physics.lineshapes import nonresonant
from argand.stage2_resfit.model import Model, Points
from argand.stage2_resfit.moment_form import MomentForm
from argand.stage2_resfit.problem import Problem
from argand.stage2_resfit.reduction import reduce_rank
from argand.stage2_resfit.redundancy import redundant_parameters
from argand.stage2_resfit.search import refit_resampled, run_start

_ROUNDING = 1e-9  # of χ²


def fit_settings(analysis: Analysis, problem: Problem, *more: Floats) -> dict[str, Any]:
    """All that a stage-2 result depends on. Its input counts by content."""
    measured, config = problem.measurement, analysis.config
    arrays = measured.amplitudes, measured.covariance, problem.points.tprime, problem.points.mass
    if isinstance(problem.form, MomentForm):
        more = *more, problem.form.values
    content = b"".join(np.ascontiguousarray(x).tobytes() for x in (*arrays, *more))
    settings = {
        "reaction": settings_of(config.reaction),
        "stage2": settings_of(config.stage2, exclude={"input", "covariance"}),
        "seed": config.seed,
        "input": hashlib.sha256(content).hexdigest(),
    } | plugin_settings(analysis, shapes=True)
    return _stored_twin(analysis, problem, settings) or settings


def _stored_twin(
    analysis: Analysis, problem: Problem, settings: dict[str, Any]
) -> dict[str, Any] | None:
    """The settings of the stored stage 2, if it is this fit although the input's hash differs.

    Another processor rounds the input differently. The stored χ² then still comes out.
    """
    stored = group_attributes(analysis.output, "stage2")
    if stored is None or list(differences(stored["settings"], settings)) != ["input"]:
        return None
    fit = open_group(analysis.output, "stage2")
    if list(fit["parameter"].values) != problem.model.parameters.names:
        return None
    with np.errstate(all="ignore"):
        chi2 = problem.chi2(fit["value"].values)
    same = fit["points"] == problem.form.points and abs(chi2 - fit["chi2"]) < _ROUNDING * chi2
    return stored["settings"] if same else None


def _resample(shared: tuple[Problem, Floats], seed: Sequence[int]) -> Attempt:
    return refit_resampled(*shared, seed)


def _covariance(
    problem: Problem, best: Attempt, executor: Executor, seed: int, resamples: int
) -> tuple[Floats, list[str]]:
    """The covariance, and remarks on it."""
    if not np.isfinite(best.value):
        return np.full((len(best.x),) * 2, np.nan), []
    covariance = invert_normal(problem.linearise(best.x).normal, problem.model.parameters.free)
    if not resamples or np.isnan(covariance).any():
        return covariance, []
    seeds = [(seed, 3, i) for i in range(resamples)]
    replicas = executor.map("Stage 2: resampling", _resample, (problem, best.x), seeds)
    flagged = sum(bool(replica.flags) for replica in replicas)
    remarks = [f"{flagged} of {resamples} resampled fits are flagged; the errors include them."]
    return np.cov([replica.x - best.x for replica in replicas], rowvar=False), remarks[:flagged]


def model_degeneracy(model: Model, points: Points) -> str:
    """What no data at these points can fix in a model, with the remedy; empty if nothing."""
    found = redundant_parameters(model, points)
    if not found:
        return ""
    for component in model.components:
        slopes = [component.parameters.get(key) for key in ("c1", "c2")]
        if component.shape is nonresonant.full and any(p and p.name in found.names for p in slopes):
            return (
                f'{found}: "full" has three terms in t′, and the number of t′ bins is '
                f'{model.tprime_bins}. Use "simple", or fix c2 = 0, and with one bin c1 = 0 too.'
            )
    return f"{found}. Fix {found.directions} of them, remove a component, or widen the range."


def search_and_record(
    problem: Problem, executor: Executor, *, seed: int, starts: int, resamples: int = 0
) -> xr.Dataset:
    """Fit from random starts. Errors come from `resamples` refits, or from the normal matrix."""
    parameters, degeneracy = (
        problem.model.parameters,
        model_degeneracy(problem.model, problem.centres),
    )
    if degeneracy:
        log.warning("Stage 2: %s", degeneracy)
    attempts = executor.map(
        "Stage 2: starts", run_start, problem, [(seed, 2, i) for i in range(starts)]
    )
    best = choose(attempts)
    covariance, remarks = _covariance(problem, best, executor, seed, resamples)
    points, constraints = (
        problem.form.points,
        np.count_nonzero(parameters.constraints[1][parameters.free]),
    )
    fit = parameter_table(parameters, best.x, covariance)
    fit = fit.assign(
        chi2=best.value, points=points, ndf=points + constraints - parameters.free.sum()
    )
    fit = describe_search(
        fit, parameters, attempts, "chi2", "stage2", goodness=not resamples, degeneracy=degeneracy
    )
    fit.attrs["warnings"] += remarks
    return fit.assign_attrs(error_method="resampling" if resamples else "hessian")


def fit_once(
    analysis: Analysis, settings: dict[str, Any], fit: Callable[[], xr.Dataset], *, overwrite: bool
) -> xr.Dataset:
    """The store's stage 2 for these settings, fitted now if it has none."""
    if not bring_forward(analysis, "stage2", settings) or overwrite:
        result = fit().assign_attrs(provenance(analysis, settings))
        set_aside(analysis, "stage2", settings)
        write_group(analysis.output, "stage2", result)
    return open_group(analysis.output, "stage2").load()


def model_curves(problem: Problem, x: Floats, waves: xr.Dataset) -> xr.Dataset:
    """The model in the bins that it was fitted to, and NaN elsewhere."""
    model, measured, used = problem.model, problem.measurement, problem.measurement.used
    with np.errstate(all="ignore"):
        terms = model.term_amplitudes(x, model.line_shapes(x, problem.points), problem.points)
        mixed = problem.prediction(x)
    amplitudes = reduce_rank(
        mixed.reshape(-1, *mixed.shape[2:]), None, measured.sectors, measured.ranks
    )[0].reshape(*used.shape, -1)
    sector = waves["sector"].sel(wave=list(model.waves)).values
    rho = mixed @ mixed.conj().mT * (sector[:, None] == sector)
    intensities = np.full((len(model.components), *used.shape), np.nan)
    for term, part in zip(model.terms, terms, strict=True):
        intensities[term.component, ..., term.wave] = (np.abs(part) ** 2).sum(axis=(-2, -1))
    bins = {k: v.variable for k, v in waves.coords.items() if v.dims in (("tprime",), ("mass",))}
    curves = xr.Dataset(
        {
            "fitted": ((*CELL, "wave"), used),
            "model_amplitude": (
                (*CELL, "wave", "rank"),
                np.where(used[..., None], amplitudes, np.nan),
            ),
            "model_rho": (
                (*CELL, "wave", "wave_b"),
                np.where(used[..., None] & used[..., None, :], rho, np.nan),
            ),
            "component_intensity": (
                ("component", *CELL, "wave"),
                np.where(used, intensities, np.nan),
            ),
        },
        bins
        | {
            "wave": list(model.waves),
            "wave_b": list(model.waves),
            "component": [c.name for c in model.components],
            "resonant": ("component", [c.resonant for c in model.components]),
        },
    )
    if isinstance(problem.form, MomentForm):
        moments = np.where(used.any(axis=-1, keepdims=True), problem.form.moments(mixed), np.nan)
        curves = curves.assign(model_moment=((*CELL, "moment"), moments)).assign_coords(
            moment=waves["moment"].values
        )
    return curves
