"""The refit of a Dalitz analysis: the model of its binned wave, fitted to the events."""

from dataclasses import replace

import xarray as xr

from argand.analyses.dalitz.build import Dalitz
from argand.analyses.dalitz.stage1 import make_fit, prepare
from argand.analyses.dalitz.stage2 import in_range, make_problem
from argand.analyses.known_starts import values_by_name
from argand.config.common import Refit
from argand.event_fit.dalitz_wave import with_modelled_wave
from argand.execution.executor import Executor
from argand.execution.multistart import multistart
from argand.fitting import streams
from argand.fitting.starts import Starts
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DalitzModel


def modelled_amplitude(
    analysis: Dalitz, binned: DalitzModel, waves: xr.Dataset, fit: xr.Dataset
) -> DalitzModel:
    """The amplitude with stage 2's model for its binned wave, starting at both stages' values."""
    model = make_problem(analysis, waves).problem.model
    knots = waves["knot_s"].values[waves["knot_wave"].values == model.waves[0]]
    stage1, stage2 = values_by_name(waves), values_by_name(fit)
    return with_modelled_wave(binned, stage1, model, stage2, in_range(analysis, knots))


def modelled_likelihood(
    analysis: Dalitz, waves: xr.Dataset, fit: xr.Dataset
) -> tuple[DalitzLikelihood, dict[str, float]]:
    """The likelihood of the `modelled_amplitude`, and the values of both stages."""
    likelihood, _ = prepare(analysis)
    amplitude = modelled_amplitude(analysis, likelihood.model, waves, fit)
    values = values_by_name(waves) | {p.name: p.start for p in amplitude.parameters}
    return replace(likelihood, model=amplitude), values


def refit_plot(
    analysis: Dalitz, waves: xr.Dataset, fit: xr.Dataset, executor: Executor
) -> xr.Dataset:
    """Fit the events, with all that floats in either stage but the modelled knots."""
    likelihood, values = modelled_likelihood(analysis, waves, fit)
    count = (analysis.config.refit or Refit()).starts
    starts = Starts(analysis.config.seed, streams.REFIT_STARTS, count - 1, known=[values])
    return multistart(make_fit(analysis, likelihood), starts, executor)
