"""The refit: stage 2's model fitted to the events themselves, and what that says of stage 2."""

from functools import partial

import numpy as np
import xarray as xr

from argand.analyses.kind import kind
from argand.analyses.refit_notes import note_refit
from argand.analyses.study_settings import study_settings
from argand.config.load import Analysis
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.files import digest
from argand.datasets.roles import angles_of, is_headline
from argand.datasets.statuses import failures
from argand.errors import ArgandError
from argand.execution.executor import Executor
from argand.execution.writing import writing
from argand.fitting.agreement import is_overconfident, is_shifted
from argand.fitting.parameters import shifts
from argand.fitting.verdict import POOR_CHI2
from argand.stage2_resfit.fit import ResonanceFit
from argand.stage2_resfit.poles import pole_positions
from argand.studies.nominal import Results, fit_both_stages, stored_study, why_failed

_MOST_LISTED = 6  # parameters in one warning


def runs_refit(analysis: Analysis) -> bool:
    """Whether the refit is a part of this analysis, so that ``argand run`` includes it."""
    config = analysis.config
    if config.refit:
        return config.refit.run
    return bool(config.fits_events and config.stage2 and kind(analysis).refits_by_default)


def _beside_stage2(refit: xr.Dataset, fit: xr.Dataset) -> xr.Dataset:
    """The refit with the values and errors of stage 2; NaN for a parameter that it lacks."""
    of_stage2 = fit[["value", "error"]].reindex(parameter=refit["parameter"].values)
    return refit.assign(
        stage2_value=("parameter", of_stage2["value"].values),
        stage2_error=("parameter", of_stage2["error"].values),
    )


def _disagreements(refit: xr.Dataset) -> list[str]:
    """A phrase for each headline parameter in which stage 2 and the refit disagree."""
    quick, better = refit["stage2_error"].values, refit["error"].values
    shift = shifts(refit["stage2_value"].values, refit["value"].values, angles_of(refit))
    compared = is_headline(refit) & refit["free"].values & (quick > 0)
    shifted = compared & is_shifted(shift, quick, better)
    overconfident = compared & ~shifted & is_overconfident(quick, better)
    names = refit["parameter"].values
    phrases = [
        f"{names[i]} is {abs(shift[i]) / quick[i]:.1f} errors away" for i in np.flatnonzero(shifted)
    ]
    for i in np.flatnonzero(overconfident):
        phrases.append(f"the error of {names[i]} is {better[i] / quick[i]:.1f} times as large")
    return phrases


def _verdict(refit: xr.Dataset, fit: xr.Dataset) -> list[str]:
    """The warning that stage 2 gets from its refit, if any."""
    if failures(refit):
        return ['The fit of this model to the events has failed, see "argand refit".']
    phrases = _disagreements(refit)
    if not phrases:
        return []
    listed = "; ".join(phrases[:_MOST_LISTED])
    if len(phrases) > _MOST_LISTED:
        listed += "; …"
    advice = 'Quote that fit, the "refit", and not the numbers of stage 2.'
    if POOR_CHI2 in fit.attrs["warnings"]:
        advice = (
            'If few events cause the high χ², quote that fit, the "refit". If not, quote neither.'
        )
    return [
        f"Stage 2 disagrees with the fit of its model to the events, in which {listed}. {advice}"
    ]


def _doubts(fit: xr.Dataset) -> list[str]:
    """The warnings that a refit takes over from a stage 2 which the model does not describe."""
    warnings = fit.attrs["warnings"]
    if POOR_CHI2 not in warnings:
        return []
    others = [x for x in warnings if x != POOR_CHI2 and x not in fit.attrs.get("refit_verdict", [])]
    return [
        f"Stage 2 has χ² = {float(fit['chi2']):.0f} for {int(fit['ndf'])} degrees of freedom. "
        "Unless few events cause that, the model is wrong, and so is this fit of it.",
        *(f"Stage 2: {line}" for line in others),
    ]


def _with_poles(analysis: Analysis, waves: xr.Dataset, refit: xr.Dataset) -> xr.Dataset:
    """The refit with the pole positions of its resonances."""
    planned = kind(analysis).plan_stage2(waves).fit
    assert isinstance(planned, ResonanceFit)
    names = planned.parameters.names
    own = refit[["value", "covariance"]].reindex(parameter=names, parameter_b=names)
    x, covariance = own["value"].values, own["covariance"].values
    return refit.merge(
        pole_positions(planned.problem.components, planned.parameters, x, covariance)
    )


def _refit(
    analysis: Analysis, waves: xr.Dataset, fit: xr.Dataset, executor: Executor
) -> xr.Dataset:
    refit = _beside_stage2(kind(analysis).refit(waves, fit, executor), fit)
    refit = inherit_caveats(_with_poles(analysis, waves, refit), waves)
    own = refit.attrs["warnings"]
    doubts = [line for line in _doubts(fit) if line.removeprefix("Stage 2: ") not in own]
    return refit.assign_attrs(
        stage2=digest(fit.attrs["settings"]), verdict=_verdict(refit, fit), warnings=own + doubts
    )


def refit_of(analysis: Analysis, results: Results, executor: Executor) -> xr.Dataset:
    """The stored refit of both stages' `results`, which is fitted now if there is none.

    A stage 2 that has failed still serves as a start, since few events often make it fail.
    """
    waves, fit = results
    if waves is None or fit is None or not np.isfinite(fit["chi2"]):
        reason = why_failed(analysis, results)
        raise ArgandError(f"{analysis.output}: the refit has no stage 2 to start from. {reason}")
    settings = study_settings(analysis, "refit", waves, fit)
    compute = partial(_refit, analysis, waves, fit, executor)
    refit = stored_study(analysis, "refit", settings, compute, waves, fit)
    with writing(analysis):
        note_refit(analysis, fit)
    return refit


def run_refit(analysis: Analysis, executor: Executor) -> xr.Dataset:
    """The stored refit. Whatever is missing of it or of the two stages is fitted now."""
    analysis.need(analysis.config.stage2, "stage2")
    if not analysis.config.fits_events:
        raise analysis.error("stage2.input", "a refit needs the events, and this input has none.")
    return refit_of(analysis, fit_both_stages(analysis, executor), executor)
