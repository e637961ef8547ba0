"""What is run on top of a finished fit: the bootstrap, variants, profiles and model studies."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from argand.analyses.corrections import announced, faults_of, marked, require_current
from argand.analyses.dalitz.mass_bins import legendre_moments
from argand.config.load import Analysis
from argand.config.order import as_fitted
from argand.config.variants import shift_table, variant_analysis
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.files import digest
from argand.datasets.revisions import is_current
from argand.datasets.store import group_attributes, open_group, reading, write_group
from argand.errors import ArgandError, suggest
from argand.execution.executor import Executor
from argand.execution.multistart import stored_values
from argand.execution.stored import bring_forward, log, provenance, retire, set_aside, writing
from argand.fitting.profile import profile
from argand.reporting.results import kind, result_key, study_settings
from argand.reporting.summary import failures, is_usable
from argand.stage1_massindep.dalitz.selection import build_model, scan_spin
from argand.studies.quantities import Quantity, quantities, quantity_table

Results = tuple[xr.Dataset | None, xr.Dataset | None]

_SAME_RANGE = 0.011  # GeV, between the centres of the outer bins


def _fit(
    analysis: Analysis,
    executor: Executor,
    waves: xr.Dataset | None = None,
    *,
    overwrite: bool = False,
) -> Results:
    """Both stages, as far as they are missing. `waves` stands in for stage 1."""
    steps, fit = kind(analysis), None
    if waves is None and analysis.config.fits_events:
        waves = marked(
            analysis, "stage1", steps.run_stage1(analysis, executor, overwrite=overwrite)
        )
    if analysis.config.stage2 and (waves is None or is_usable(waves)):
        fit = marked(analysis, "stage2", steps.run_stage2(analysis, executor, waves))
    return waves, fit


def _problem(analysis: Analysis, waves: xr.Dataset | None, fit: xr.Dataset | None) -> str:
    """Why a result is no basis for a study. A few failed cells are no reason."""
    single = [x for x in (waves, fit) if x is not None and not x["status"].ndim]
    reasons = [line for result in single for line in failures(result)]
    return (
        reasons[0]
        if reasons
        else "Every cell failed." * (analysis.config.stage2 is not None and fit is None)
    )


def _nominal(analysis: Analysis, executor: Executor) -> Results:
    waves, fit = _fit(analysis, executor)
    if problem := _problem(analysis, waves, fit):
        raise ArgandError(
            f"{analysis.output}: the nominal fit has failed. Mend it first. {problem}"
        )
    return waves, fit


def _store(analysis: Analysis, group: str, settings: dict[str, Any], table: xr.Dataset) -> None:
    set_aside(analysis, group, settings)
    write_group(analysis.output, group, table.assign_attrs(provenance(analysis, settings)))


def run_bootstrap(analysis: Analysis, executor: Executor) -> xr.Dataset:
    """Finished replicas wait in the cache, so a rerun or a larger number does only the rest."""
    count = analysis.config.bootstrap.replicas if analysis.config.bootstrap else 100
    if not analysis.config.fits_events:
        raise analysis.error(
            "stage2.input", "a bootstrap resamples events, and this input has none."
        )
    waves, fit = _nominal(analysis, executor)
    settings = study_settings(analysis, "bootstrap", waves, fit)
    folder = analysis.cache / "bootstrap" / result_key(waves)
    fitted = as_fitted(analysis, waves, fit)
    if fit is not None:
        fit = fit.assign_attrs(key=digest([result_key(fit), fit["parameter"].values.tolist()]))

    def replicas() -> xr.Dataset:
        if any(folder.glob("*.npy")):
            log.warning("%s: replicas of an earlier argand are not reused.", folder)
        order = digest([] if waves is None else waves["parameter"].values.tolist())
        return kind(analysis).run_replicas(fitted, executor, waves, fit, folder / order, count)

    return _once(analysis, "bootstrap", settings, replicas, waves, fit)


def _run_variant(
    analysis: Analysis, variant: Analysis, executor: Executor, waves: xr.Dataset | None
) -> Results:
    """Variants with the same stage 1 share a store, which is named after that stage 1."""
    key = digest(kind(variant).stage1_settings(variant)) if variant.config.fits_events else "input"
    store = analysis.beside("variants") / f"{key}.zarr"
    variant = replace(variant, config=variant.config.model_copy(update={"output": str(store)}))
    if waves is not None and key == digest(waves.attrs["settings"]):
        return _with_current_stage2(variant, executor, *_fit(variant, executor, waves))
    outdated = group_attributes(store, "stage1") is not None and faults_of(
        marked(variant, "stage1", open_group(store, "stage1"))
    )
    if outdated:
        log.warning("%s was made before a correction, so it is fitted again.", store)
    results = _fit(variant, executor, overwrite=bool(outdated))
    return _with_current_stage2(variant, executor, *results)


def _with_current_stage2(
    variant: Analysis, executor: Executor, waves: xr.Dataset | None, fit: xr.Dataset | None
) -> Results:
    """A variant's results, with its stage 2 fitted again if a correction affects it."""
    if fit is not None and not is_current(fit) and faults_of(fit):
        log.warning(
            "%s: stage 2 was made before a correction, so it is fitted again.", variant.output
        )
        fit = kind(variant).run_stage2(variant, executor, waves, overwrite=True)
    return waves, fit


def _comparable(nominal: Quantity, varied: Quantity) -> bool:
    """Whether two quantities of one name lie at the same knot, or sum over the same masses."""
    tolerance = 1e-9 if nominal.role == "knot" else _SAME_RANGE
    same_kind = nominal.role == varied.role or not (nominal.scope or varied.scope)
    return same_kind and np.allclose(nominal.scope, varied.scope, rtol=0, atol=tolerance)


def run_variants(analysis: Analysis, executor: Executor) -> xr.Dataset:
    """Fit what each variant changes, and store the table of shifts."""
    variants = {
        name: variant_analysis(analysis, name)
        for name in analysis.need(analysis.config.variants or None, "variants")
    }
    waves, fit = _nominal(analysis, executor)
    require_current(analysis, waves, fit)
    if not (nominal := quantities(waves, fit, shapes_only=True)):
        raise analysis.error("variants", "compare the parameters of a fit. Add [stage2].")
    found: dict[str, dict[str, float]] = {}
    problems, cautions = {}, []
    known = {line for x in (waves, fit) if x is not None for line in x.attrs.get("warnings", [])}
    for name, variant in variants.items():
        found[name] = {}
        try:
            results = _run_variant(analysis, variant, executor, waves)
            problem = _problem(variant, *results)
        except ArgandError as error:
            problem = str(error).replace(f"{analysis.path}: ", "")
        if not problem:
            varied = quantities(*results, shapes_only=True, nominal_fit=fit)
            shared = {key: x for key, x in varied.items() if key in nominal}
            found[name] = {
                key: x.value for key, x in shared.items() if _comparable(nominal[key], x)
            }
            own = [line for x in results if x is not None for line in x.attrs.get("warnings", [])]
            roles = {x.role for key, x in shared.items() if key not in found[name]}
            if "knot" in roles:
                own.append("Knots that have moved are not compared.")
            if roles - {"knot"}:
                own.append("Slopes and ratios over another mass range are not compared.")
            cautions += [f"{name}: {line}" for line in own if line not in known]
            problem = "" if found[name] else "It has none of the parameters."
        if problem:
            problems[name] = problem
    table = shift_table(quantity_table(nominal), found, problems)
    table.attrs["warnings"] += cautions
    table = inherit_caveats(table, waves, fit)
    with writing(analysis):
        _store(analysis, "systematics", study_settings(analysis, "systematics", waves, fit), table)
    return open_group(analysis.output, "systematics").load()


def run_profile(analysis: Analysis, executor: Executor, name: str, points: int) -> xr.Dataset:
    """A parameter that both stages have is that of stage 2."""
    waves, fit = _nominal(analysis, executor)
    require_current(analysis, waves, fit)
    stages = {2: fit, 1: waves}
    free = {
        k: list(x["parameter"].values[x["free"].values])
        for k, x in stages.items()
        if x is not None and "free" in x
    }
    stage = next((k for k, names in free.items() if name in names), 0)
    if not stage:
        raise ArgandError(f'"{name}" is no free parameter. {suggest(name, sum(free.values(), []))}')
    result: Any = stages[stage]
    refit, parameters = kind(analysis).refitter(as_fitted(analysis, waves, fit), stage)
    x, names = stored_values(result, parameters), parameters.names
    covariance = result["covariance"].sel(parameter=names, parameter_b=names).values
    (found,) = executor.map(
        "Profile", _profile, (refit, parameters, x, covariance), [(name, max(points, 3))]
    )
    own = result.sel(parameter=name)
    scan = xr.Dataset(
        {
            "value": float(own["value"]),
            "error": float(own["error"]),
            "lower": found.lower,
            "upper": found.upper,
            "delta_chi2": ("scan", found.delta_chi2),
        },
        {"scan": found.values, "parameter": name},
    )
    return inherit_caveats(scan, result)


def _profile(shared: tuple[Any, ...], item: tuple[str, int]) -> Any:
    return profile(*shared, *item)  # type: ignore[call-arg]


def _whole_plot(analysis: Analysis) -> None:
    if kind(analysis).__name__ != "argand.analyses.dalitz.kind" or not analysis.config.fits_events:
        raise analysis.error("reaction.type", "this study is for a fit of a whole Dalitz plot.")


def _once(
    analysis: Analysis,
    group: str,
    settings: dict[str, Any],
    compute: Callable[[], xr.Dataset],
    *nominal: xr.Dataset | None,
) -> xr.Dataset:
    """The store's group for these settings, computed now if it has none.

    One that a correction affects is computed again, unless the `nominal` fit behind it is too.
    """
    with writing(analysis), reading(analysis.output):
        stored = bring_forward(analysis, group, settings)
        if stored and not any(map(faults_of, nominal)):
            found = open_group(analysis.output, group)
            if not is_current(found) and faults_of(marked(analysis, group, found)):
                retire(analysis, group)
                stored = False
        if not stored:
            require_current(analysis, *nominal)
            _store(analysis, group, settings, compute())
        return announced(analysis, group, open_group(analysis.output, group).load())


def run_model_building(analysis: Analysis, executor: Executor) -> xr.Dataset:
    """The fit of all components comes first. It may be flagged, as an overfull model often is."""
    _whole_plot(analysis)
    waves = marked(analysis, "stage1", kind(analysis).run_stage1(analysis, executor))
    settings = study_settings(analysis, "model_building", waves, None)
    build = partial(build_model, as_fitted(analysis, waves), executor, waves)
    return _once(analysis, "model_building", settings, build, waves)


def run_spin_scan(analysis: Analysis, executor: Executor, component: str) -> xr.Dataset:
    _whole_plot(analysis)
    settings = {"fits": [digest(kind(analysis).stage1_settings(analysis))], "component": component}
    return _once(analysis, "spin_scan", settings, partial(scan_spin, analysis, executor, component))


def run_moments(analysis: Analysis) -> xr.Dataset:
    """They need no fit, but show the one that the store holds for this config."""
    if analysis.config.reaction.type != "dalitz":
        raise analysis.error(
            "reaction.type", "this is for Dalitz plots. Stage 1 stores any others."
        )
    analysis.need(analysis.config.moments, "moments")
    stored, waves = group_attributes(analysis.output, "stage1"), None
    if stored and stored["settings"] == kind(analysis).stage1_settings(analysis):
        waves = marked(analysis, "stage1", open_group(analysis.output, "stage1"))
    settings = study_settings(analysis, "moments", waves, None)
    fit = waves if waves is not None and "value" in waves and waves["status"] == "ok" else None
    compute = partial(legendre_moments, as_fitted(analysis, fit), fit)
    return _once(analysis, "moments", settings, compute, waves)
