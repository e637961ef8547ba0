"""The fits of a changed analysis, be it a variant or a hypothesis, in a store of their own."""

from dataclasses import replace

import xarray as xr

from argand.analyses.corrections import faults_of, stored_stage1_faults
from argand.analyses.kind import kind
from argand.config.load import Analysis
from argand.datasets.files import digest
from argand.datasets.revisions import is_current
from argand.execution.executor import Executor
from argand.execution.stored import log
from argand.studies.nominal import Results, fit_both_stages


def in_own_store(analysis: Analysis, changed: Analysis) -> Analysis:
    """The changed analysis with its store, which it shares with all that have the same stage 1."""
    key = digest(kind(changed).stage1_settings()) if changed.config.fits_events else "input"
    store = analysis.beside("variants") / f"{key}.zarr"
    return replace(changed, config=changed.config.model_copy(update={"output": str(store)}))


def shares_stage1(changed: Analysis, waves: xr.Dataset | None) -> bool:
    """Whether the nominal stage 1 `waves` is also that of an analysis `in_own_store`."""
    return waves is not None and changed.output.stem == digest(waves.attrs["settings"])


def fit_changed(changed: Analysis, waves: xr.Dataset | None, executor: Executor) -> Results:
    """Both stages of an analysis `in_own_store`, of which stage 1 may be the nominal `waves`."""
    store = changed.output
    if shares_stage1(changed, waves):
        results = fit_both_stages(changed, executor, waves)
    else:
        outdated = bool(stored_stage1_faults(changed, store))
        if outdated:
            log.warning("%s was made before a correction, so it is fitted again.", store)
        results = fit_both_stages(changed, executor, overwrite=outdated)
    if results.fit is not None and not is_current(results.fit) and faults_of(results.fit):
        log.warning("%s: stage 2 was made before a correction, so it is fitted again.", store)
        fit = kind(changed).stage2(executor, results.waves, overwrite=True)
        results = results._replace(fit=fit)
    return results
