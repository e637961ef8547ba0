"""The replicas of a Dalitz fit, and the χ² of stage 2 against each of them."""

from dataclasses import replace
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
    """Resample the data, any accepted Monte Carlo and, if asked, the maps, and refit the plot."""
    fit = make_fit(analysis, fitted_likelihood(analysis, waves))
    x = stored_values(waves, fit.parameters)
    varies_maps = bool(analysis.config.bootstrap and analysis.config.bootstrap.maps)
    resampler = make_resampler(fit, x, analysis.config.seed, maps=varies_maps)
    if varies_maps:
        folder /= "maps"
    numbers = {folder / f"plot-{number}.npy": number for number in range(count)}
    values = np.array(resumable_map(executor, "Bootstrap", refit_plot, resampler, numbers))
    problem_of = partial(_replica_problem, analysis, waves, fit.likelihood.model)
    replicas = Replicas(values, inputs=list(values[:, : len(x)]), problem_of=problem_of)
    if not varies_maps:
        return replicas
    noises = [sample.detector.noise for sample in fit.likelihood.samples]
    warnings = [
        f"The histogram of {key} has no errors in its file, so its noise is left out."
        for key in dict.fromkeys(key for noise in noises for key in noise.exact)
    ]
    settled = [remark for noise in noises for remark in noise.remarks]
    return replace(replicas, warnings=warnings, settled=settled)
