"""Which parameters of a resonance model no measurement at its points can fix."""

import numpy as np

from argand.fitting.redundancy import Redundancy, find_redundancy, generic_point
from argand.physics.lineshapes import nonresonant
from argand.stage2_resfit.model import Model, Points


def redundant_parameters(model: Model, points: Points) -> Redundancy:
    """The flat directions of ρ at random couplings; of T, if the model has no free phases."""
    if not points.mass.size:
        return Redundancy()
    parameters = model.parameters
    rng = np.random.default_rng(0)  # any generic point will do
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
            values = amplitudes / sizes
            slopes = model.slopes(x, shapes, points, t) / sizes
            changes = []
            if model.sectors:
                for waves in model.sectors:  # δρ = δT T† + T δT†
                    half = slopes[:, :, waves] @ values[:, waves].conj().mT
                    changes.append(half + half.conj().mT)
            else:
                changes.append(slopes)
            for change in changes:
                jacobian = np.ascontiguousarray(change).reshape(len(change), -1).view(float)
                normal[np.ix_(model.local(t), model.local(t))] += jacobian @ jacobian.T
    return find_redundancy(normal, parameters)


def model_degeneracy(model: Model, points: Points) -> str:
    """What no data at these points can fix in a model, with the remedy; empty if nothing."""
    found = redundant_parameters(model, points)
    if not found:
        return ""
    for component in model.components:
        slopes = [component.parameters.get(key) for key in ("c1", "c2")]
        if component.shape is nonresonant.full and any(p and p.name in found.names for p in slopes):
            return (
                f'{found}: "full" has three terms in t′, and the number of t′ bins is '
                f'{model.tprime_bins}. Use "simple", or fix c2 = 0, and with one bin c1 = 0 too.'
            )
    return f"{found}. Fix {found.directions} of them, remove a component, or widen the range."
