"""The χ² of a binned Dalitz wave. All its knots are correlated, and its phase is measured."""

from dataclasses import dataclass

import numpy as np

from argand.arrays import Complexes, Floats


@dataclass(frozen=True)
class KnotForm:
    """A `Form` that sees all knots as one cell.

    `weights` whitens the residuals: magnitude and wrapped phase if `polar`, else Re and Im.
    """

    weights: Floats
    polar: bool

    @property
    def points(self) -> int:
        return int(self.weights.any(axis=-1).sum())

    def residuals(self, t: int, model: Complexes, data: Complexes) -> Floats:
        delta = model - data
        if self.polar:
            delta = np.abs(model) - np.abs(data) + 1j * np.angle(model * data.conj())
        return (self.weights @ delta.ravel().view(float))[None]

    def jacobian(self, t: int, model: Complexes, data: Complexes) -> Floats:
        if not self.polar:
            return self.weights[None]
        z = model.ravel()
        gradient = (self.weights[:, ::2] + 1j * self.weights[:, 1::2] / np.abs(z)) * z / np.abs(z)
        return np.ascontiguousarray(gradient).view(float)[None]
