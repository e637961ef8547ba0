"""The replicas of a Dalitz fit, and the χ² of stage 2 against each of them."""

from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from argand.analyses.dalitz.build import Dalitz
from argand.analyses.dalitz.stage1 import fitted_likelihood, make_fit
from argand.analyses.dalitz.stage2 import make_problem
from argand.analyses.kind import Replicas
from argand.arrays import Floats
from argand.execution.executor import Executor
from argand.execution.multistart import stored_values
from argand.execution.replicas import resumable_map
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.replicas import make_resampler, refit_plot
from argand.stage1_massindep.dalitz.results import binned_waves
from argand.stage2_resfit.problem import Problem


def _replica_problem(analysis: Dalitz, waves: xr.Dataset, model: DalitzModel, x: Floats) -> Problem:
    """The knots of a replica with the parameters x, weighted by the nominal covariance."""
    amplitude = binned_waves(model, x)["amplitude"]
    return make_problem(analysis, waves.assign(value=("parameter", x), amplitude=amplitude)).problem


def resample_plot(
    analysis: Dalitz, waves: xr.Dataset, count: int, folder: Path, executor: Executor
) -> Replicas:
    """Resample the data and any accepted Monte Carlo, and refit the plot."""
    fit = make_fit(analysis, fitted_likelihood(analysis, waves))
    x = stored_values(waves, fit.parameters)
    resampler = make_resampler(fit, x, analysis.config.seed)
    numbers = {folder / f"plot-{number}.npy": number for number in range(count)}
    values = np.array(resumable_map(executor, "Bootstrap", refit_plot, resampler, numbers))
    problem_of = partial(_replica_problem, analysis, waves, fit.likelihood.model)
    return Replicas(values, inputs=list(values[:, : len(x)]), problem_of=problem_of)
