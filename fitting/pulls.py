"""How far a histogram lies from its model, in standard deviations."""

import numpy as np

from argand.arrays import Floats


def histogram_pulls(
    data: Floats, error: Floats, model: Floats, model_variance: Floats | float = 0.0
) -> Floats:
    """(data − model)/σ in each bin, with σ² = error² + model_variance.

    An empty bin has no error of its own, and takes the model's Poisson variance, at least 1.
    """
    data_variance = np.where(error > 0, error**2, np.maximum(model, 1))
    return (data - model) / np.sqrt(data_variance + model_variance)
