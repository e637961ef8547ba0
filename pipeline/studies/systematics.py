"""Systematic studies: the fits of the variants, and the table of their shifts."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.corrections import (
    require_current,
)
from argand.analyses.study_settings import study_settings
from argand.config.load import Analysis
from argand.config.variants import variant_analysis, without_path
from argand.datasets.acceptance import inherit_caveats
from argand.errors import ArgandError
from argand.execution.executor import Executor
from argand.execution.stored import log, require_whole_variants, stored
from argand.execution.writing import writing
from argand.fitting.parameters import shifts
from argand.fitting.significance import is_far_worse
from argand.fitting.spread import shift_totals
from argand.studies.changed import fit_changed, in_own_store
from argand.studies.nominal import Results, nominal_results, why_failed
from argand.studies.quantities import Quantity, quantities, quantity_table

_SAME_KNOT = 1e-9  # GeV²
_SAME_RANGE = 0.011  # GeV, between the centres of the outer bins


class _Quality(NamedTuple):
    """The χ² of a fit, its degrees of freedom, and −ln L if it is a fit to events."""

    chi2: float = np.nan
    ndf: float = np.nan
    nll: float = np.nan


class _VariantResult(NamedTuple):
    """A variant's values by name, its own warnings, and the reason if it has failed."""

    values: dict[str, float]
    warnings: list[str]
    failure: str
    quality: _Quality = _Quality()


def _quality(results: Results) -> _Quality:
    """The goodness of the last of these fits. A stage 1 in cells has none."""
    last = results.present[-1]
    if "chi2" not in last:
        return _Quality()
    return _Quality(float(last["chi2"]), float(last["ndf"]), float(last.get("nll", np.nan)))


def _misfit_warnings(own: _Quality, nominal: _Quality) -> list[str]:
    """A warning if a variant describes its input much worse than the nominal model does."""
    if not is_far_worse(own.chi2, own.ndf, nominal.chi2, nominal.ndf):
        return []
    return [
        f"Its χ² is {own.chi2:.0f} for {own.ndf:.0f} degrees of freedom, against "
        f"{nominal.chi2:.0f} for {nominal.ndf:.0f}. The data reject it, yet its shifts are in "
        "the totals. If it is no plausible alternative, move it to [hypotheses]."
    ]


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
        results = fit_changed(in_own_store(analysis, variant), nominal.waves, executor)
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
        if compared[name].blinded != quantity.blinded:
            roles_left_out.add("blinded")
        elif _comparable(compared[name], quantity):
            values[name] = quantity.value
        else:
            roles_left_out.add(quantity.role)
    quality = _quality(results)
    warnings = _misfit_warnings(quality, _quality(nominal))
    warnings += [line for line in results.warnings if line not in nominal.warnings]
    if "knot" in roles_left_out:
        warnings.append("Knots that have moved are not compared.")
    if "blinded" in roles_left_out:
        warnings.append("What is blinded in only one of the two fits is not compared.")
    if roles_left_out - {"knot", "blinded"}:
        warnings.append("Slopes and ratios over another mass range are not compared.")
    failure = "" if values else "It has none of the parameters."
    return _VariantResult(values, warnings, failure, quality)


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
    for key in _Quality._fields:
        table[f"variant_{key}"] = "variant", [getattr(x.quality, key) for x in variants.values()]
    table["variant_status"] = "variant", ["failed" if x in failed else "ok" for x in variants]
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
    varied = {}
    for name, variant in variants.items():
        log.info("Variant %s", name)
        varied[name] = _vary(analysis, variant, nominal, compared, executor)
    table = inherit_caveats(_shift_table(quantity_table(compared), varied), *nominal)
    table = table.assign({f"nominal_{key}": x for key, x in _quality(nominal)._asdict().items()})
    with writing(analysis):  # a variant that failed before may succeed now, so the table is new
        settings = study_settings(analysis, "systematics", *nominal)
        return stored(analysis, "systematics", settings, lambda: table, overwrite=True)
