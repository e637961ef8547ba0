"""A toy of the input of stage 2: the model, with noise within the input's own errors."""

from dataclasses import replace

import numpy as np

from argand.arrays import Floats
from argand.stage2_resfit.fit import ResonanceFit


def with_toy_input(fit: ResonanceFit, x: Floats, rng: np.random.Generator) -> ResonanceFit:
    """The same fit, of an input that scatters around the model with the parameters x.

    A χ² that ignores correlations has no independent residuals. Its noise is that of amplitudes
    which are drawn from their covariance, as for its errors.
    """
    residuals = fit.residuals(x)
    if fit.resampling is None:
        noise = np.where(residuals != 0, rng.normal(size=len(residuals)), 0)
        return fit.shifted(noise - residuals)
    form = fit.resampling.form.resampled(rng)
    problem = replace(fit.problem, observation=form)
    noisy = replace(fit, problem=problem, resampling=replace(fit.resampling, form=form))
    return noisy.shifted(-residuals)
