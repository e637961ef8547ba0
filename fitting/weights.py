"""The unit of event weights. A fit counts in it, so that their common scale does not matter."""

import numpy as np

from argand.arrays import Floats


def weight_unit(weights: Floats) -> float:
    """The unit Σw²/Σw of the weights (n,) of independent events; 1 if their sum is not positive.

    It is the weight of each event in an evenly weighted sample of the same sum and precision. A
    log-likelihood that is divided by it has about its usual meaning, and exactly that if all
    weights but the zeros are equal.
    """
    counted = weights[weights != 0]
    if not counted.sum() > 0:
        return 1.0
    if np.ptp(counted) == 0:
        return float(counted[0])
    return float(counted @ counted / counted.sum())


def effective_events(weights: Floats) -> float:
    """(Σw)²/Σw²: how many unweighted events are as precise as these."""
    return float(weights.sum() / weight_unit(weights))
