"""Systematic studies: the fits of the variants, and the table of their shifts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.corrections import (
    faults_of,
    require_current,
    stored_stage1_faults,
)
from argand.analyses.kind import kind
from argand.analyses.study_settings import study_settings
from argand.config.load import Analysis
from argand.config.variants import variant_analysis, without_path
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.files import digest
from argand.datasets.revisions import is_current
from argand.errors import ArgandError
from argand.execution.executor import Executor
from argand.execution.stored import log, require_whole_variants, stored
from argand.execution.writing import writing
from argand.fitting.parameters import shifts
from argand.fitting.spread import shift_totals
from argand.studies.nominal import Results, fit_both_stages, nominal_results, why_failed
from argand.studies.quantities import Quantity, quantities, quantity_table

_SAME_KNOT = 1e-9  # GeV²
_SAME_RANGE = 0.011  # GeV, between the centres of the outer bins


class _VariantResult(NamedTuple):
    """A variant's values by name, its own warnings, and the reason if it has failed."""

    values: dict[str, float]
    warnings: list[str]
    failure: str


def _fit_variant(
    analysis: Analysis, variant: Analysis, waves: xr.Dataset | None, executor: Executor
) -> Results:
    """Both stages of a variant, of which stage 1 may be the nominal `waves`.

    Variants with the same stage 1 share a store, which is named after that stage 1.
    """
    key = digest(kind(variant).stage1_settings()) if variant.config.fits_events else "input"
    store = analysis.beside("variants") / f"{key}.zarr"
    variant = replace(variant, config=variant.config.model_copy(update={"output": str(store)}))
    if waves is not None and key == digest(waves.attrs["settings"]):
        results = fit_both_stages(variant, executor, waves)
    else:
        outdated = bool(stored_stage1_faults(variant, variant.output))
        if outdated:
            log.warning("%s was made before a correction, so it is fitted again.", store)
        results = fit_both_stages(variant, executor, overwrite=outdated)
    if results.fit is not None and not is_current(results.fit) and faults_of(results.fit):
        log.warning("%s: stage 2 was made before a correction, so it is fitted again.", store)
        results = results._replace(
            fit=kind(variant).stage2(executor, results.waves, overwrite=True)
        )
    return results


def _comparable(nominal: Quantity, varied: Quantity) -> bool:
    """Whether two quantities of one name lie at the same knot, or sum over the same masses."""
    tolerance = _SAME_KNOT if nominal.role == "knot" else _SAME_RANGE
    same_kind = nominal.role == varied.role or not (nominal.scope or varied.scope)
    return same_kind and np.allclose(nominal.scope, varied.scope, rtol=0, atol=tolerance)


def _vary(
    analysis: Analysis,
    variant: Analysis,
    nominal: Results,
    compared: Mapping[str, Quantity],
    executor: Executor,
) -> _VariantResult:
    """Fit one variant, and take from it those of the nominal quantities that can be `compared`."""
    try:
        results = _fit_variant(analysis, variant, nominal.waves, executor)
        failure = why_failed(variant, results)
    except ArgandError as error:
        failure = without_path(analysis, error)
    if failure:
        return _VariantResult({}, [], failure)

    values = {}
    roles_left_out = set()
    for name, quantity in quantities(*results, shapes_only=True, nominal_fit=nominal.fit).items():
        if name not in compared:
            continue
        if _comparable(compared[name], quantity):
            values[name] = quantity.value
        else:
            roles_left_out.add(quantity.role)
    warnings = [line for line in results.warnings if line not in nominal.warnings]
    if "knot" in roles_left_out:
        warnings.append("Knots that have moved are not compared.")
    if roles_left_out - {"knot"}:
        warnings.append("Slopes and ratios over another mass range are not compared.")
    failure = "" if values else "It has none of the parameters."
    return _VariantResult(values, warnings, failure)


def _shift_table(nominal: xr.Dataset, variants: Mapping[str, _VariantResult]) -> xr.Dataset:
    """Each variant minus the `nominal` table of quantities, and three kinds of total.

    A shift is NaN where a variant has failed, or lacks the parameter. The totals leave those out.
    """
    nominal = nominal.isel(parameter=nominal["error"].values != 0)
    names = nominal["parameter"].values
    values = np.array(
        [[variant.values.get(name, np.nan) for name in names] for variant in variants.values()]
    )
    moved = shifts(values, nominal["value"].values, nominal["angle"].values)
    failed = {name: variant.failure for name, variant in variants.items() if variant.failure}
    warnings = [f"The totals leave out the failed variant {name}." for name in failed]
    for name, variant in variants.items():
        warnings += [f"{name}: {line}" for line in variant.warnings]
    table = nominal.assign(
        shift=(("variant", "parameter"), moved),
        status="failed" if failed else "ok",
        message=" ".join(f"{name}: {failure}" for name, failure in failed.items()),
    )
    table = table.assign(
        {name: ("parameter", total) for name, total in shift_totals(moved).items()}
    )
    return table.assign_coords(variant=list(variants)).assign_attrs(warnings=warnings)


def run_variants(analysis: Analysis, executor: Executor) -> xr.Dataset:
    """Fit what each variant changes, and store the table of shifts."""
    require_whole_variants(analysis)
    names = analysis.need(analysis.config.variants or None, "variants")
    variants = {name: variant_analysis(analysis, name) for name in names}
    nominal = nominal_results(analysis, executor)
    require_current(analysis, *nominal)
    compared = quantities(*nominal, shapes_only=True)
    if not compared:
        raise analysis.error("variants", "compare the parameters of a fit. Add [stage2].")
    varied = {
        name: _vary(analysis, variant, nominal, compared, executor)
        for name, variant in variants.items()
    }
    table = inherit_caveats(_shift_table(quantity_table(compared), varied), *nominal)
    with writing(analysis):  # a variant that failed before may succeed now, so the table is new
        settings = study_settings(analysis, "systematics", *nominal)
        return stored(analysis, "systematics", settings, lambda: table, overwrite=True)
