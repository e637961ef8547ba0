"""The truth of a simulation as the parameters of a resonance model."""

from collections.abc import Sequence

import numpy as np

from argand.arrays import Complexes, Floats
from argand.stage2_resfit.model import Model


def true_parameters(model: Model, couplings: Sequence[Complexes]) -> Floats:
    """The parameters of a model of rank 1 that has no branching amplitudes.

    The shapes keep their start values. `couplings` has each term's coupling in each t′ bin.
    """
    shapes = model.parameters.start[: model.shape_size]
    by_bin = np.transpose(couplings)  # (t′, term)
    re_and_im = np.stack([by_bin.real, by_bin.imag], axis=-1)
    return np.concatenate([shapes, re_and_im.ravel()])
