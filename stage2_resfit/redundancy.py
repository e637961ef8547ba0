"""Which parameters of a resonance model no measurement at its points can fix."""

import numpy as np

from argand.fitting.redundancy import Redundancy, find_redundancy, generic_point
from argand.stage2_resfit.model import Model, Points


def redundant_parameters(model: Model, points: Points) -> Redundancy:
    """The flat directions of ρ at random couplings; of T, if the model has no free phases."""
    if not points.mass.size:
        return Redundancy()
    parameters, rng = model.parameters, np.random.default_rng(0)
    x = generic_point(parameters, parameters.start, rng)
    couplings = parameters.free & (np.arange(len(x)) >= model.shape_size)
    x[couplings] = rng.normal(size=couplings.sum())
    normal = np.zeros((len(x), len(x)))
    with np.errstate(all="ignore"):
        shapes = model.line_shapes(x, points, derivatives=True)
        for t, amplitudes in enumerate(model.amplitudes(x, shapes, points)):
            # Every wave counts alike in every bin, however weak it is.
            sizes = np.linalg.norm(amplitudes, axis=-1, keepdims=True)
            sizes[sizes == 0] = 1
            values, slopes = amplitudes / sizes, model.slopes(x, shapes, points, t) / sizes
            changes = [] if model.sectors else [slopes]
            for waves in model.sectors:
                half = slopes[:, :, waves] @ values[:, waves].conj().mT
                changes.append(half + half.conj().mT)
            for change in changes:
                jacobian = np.ascontiguousarray(change).reshape(len(change), -1).view(float)
                normal[np.ix_(model.local(t), model.local(t))] += jacobian @ jacobian.T
    return find_redundancy(normal, parameters)
