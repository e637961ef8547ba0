"""What all studies share: the nominal fit that they rest on, and the way they are stored."""

from collections.abc import Callable
from typing import NamedTuple

import xarray as xr

from argand.analyses.corrections import (
    faults_of,
    require_current,
    warn_if_outdated,
    with_outdated_warning,
)
from argand.analyses.kind import kind
from argand.config.load import Analysis
from argand.config.settings import Settings
from argand.datasets.revisions import is_current
from argand.datasets.statuses import failures, is_usable
from argand.datasets.store import reading
from argand.errors import ArgandError
from argand.execution.executor import Executor
from argand.execution.stored import kept_name, log, stored
from argand.execution.writing import writing

LEAST_GOOD = 0.9  # the share of a study's replicas or toys that must be fitted


class Results(NamedTuple):
    """Stage 1 and stage 2 of an analysis. One that it does not have is None."""

    waves: xr.Dataset | None
    fit: xr.Dataset | None

    @property
    def present(self) -> list[xr.Dataset]:
        """The stages that are there."""
        return [result for result in self if result is not None]

    @property
    def warnings(self) -> list[str]:
        """The warnings of both stages."""
        return [line for result in self.present for line in result.attrs.get("warnings", [])]


def fit_both_stages(
    analysis: Analysis,
    executor: Executor,
    waves: xr.Dataset | None = None,
    *,
    overwrite: bool = False,
) -> Results:
    """Fit whichever stage is missing, and return both. Given `waves` stand in for stage 1."""
    steps = kind(analysis)
    if waves is None and analysis.config.fits_events:
        waves = with_outdated_warning(
            analysis, "stage1", steps.stage1(executor, overwrite=overwrite)
        )
    fit = None
    if analysis.config.stage2 and (waves is None or is_usable(waves)):
        fit = with_outdated_warning(analysis, "stage2", steps.stage2(executor, waves))
    return Results(waves, fit)


def why_failed(analysis: Analysis, results: Results) -> str:
    """Why no study can build on these results, or else "". A few failed cells are no reason."""
    for result in results.present:
        is_one_fit = result["status"].ndim == 0
        if is_one_fit and failures(result):
            return failures(result)[0]
    if analysis.config.stage2 is not None and results.fit is None:
        return "Every cell failed."
    return ""


def nominal_results(analysis: Analysis, executor: Executor) -> Results:
    """Both stages, which are fitted first if they are missing, and must not have failed."""
    results = fit_both_stages(analysis, executor)
    reason = why_failed(analysis, results)
    if reason:
        raise ArgandError(f"{analysis.output}: the nominal fit has failed. Mend it first. {reason}")
    return results


def stored_study(
    analysis: Analysis,
    group: str,
    settings: Settings,
    compute: Callable[[], xr.Dataset],
    *nominal: xr.Dataset | None,
) -> xr.Dataset:
    """The store's study for these settings, which is computed now if there is none.

    One that a correction affects is computed again, unless the `nominal` fit behind it is too.
    """

    def why_rejected(study: xr.Dataset) -> str:
        if is_current(study) or any(faults_of(result) for result in nominal):
            return ""
        if not faults_of(with_outdated_warning(analysis, group, study)):
            return ""
        log.warning(
            "The stored %s was made before a correction, so it is made again. It stays as %s.",
            group,
            kept_name(f"{group}_outdated", settings),
        )
        return "outdated"

    def compute_on_current_fit() -> xr.Dataset:
        require_current(analysis, *nominal)
        return compute()

    with writing(analysis), reading(analysis.output):
        study = stored(analysis, group, settings, compute_on_current_fit, why_rejected=why_rejected)
        return warn_if_outdated(analysis, group, study)
