"""The χ² of a binned Dalitz wave. All its knots are correlated, and its phase is measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from argand.arrays import Complexes, Floats
from argand.datasets.binned_wave import BinnedWave
from argand.fitting.propagation import whitener
from argand.stage2_resfit.model import Component, Model, Points
from argand.stage2_resfit.observation import Observation, content
from argand.stage2_resfit.seeding import linear_couplings


@dataclass(frozen=True)
class KnotForm(Observation):
    """An `Observation` that sees all knots of a `wave` as one cell.

    `weights` whitens the residuals: magnitude and wrapped phase of a polar wave, else Re and Im.
    """

    wave: BinnedWave
    weights: Floats

    @property
    def points(self) -> int:
        return int(self.weights.any(axis=-1).sum())

    def visible(
        self, model: Complexes, slopes: Complexes | None
    ) -> tuple[Complexes, Complexes | None]:
        return model, slopes

    def residuals(self, t: int, model: Complexes) -> Floats:
        z = model.ravel()
        data = self.wave.amplitude
        if self.wave.polar:
            delta = np.abs(z) - np.abs(data) + 1j * np.angle(z * data.conj())
        else:
            delta = z - data
        return (self.weights @ delta.view(float))[None]

    def jacobian(self, t: int, model: Complexes) -> Floats:
        if not self.wave.polar:
            return self.weights[None]
        z = model.ravel()
        of_magnitudes = self.weights[:, ::2]
        of_phases = self.weights[:, 1::2]
        gradient = (of_magnitudes + 1j * of_phases / np.abs(z)) * z / np.abs(z)
        return np.ascontiguousarray(gradient).view(float)[None]

    @cached_property
    def _variances(self) -> Floats:
        """The variances (knot, 2) of Re and Im. The first couplings ignore their correlations."""
        return self.wave.errors(polar=False) ** 2

    def first_couplings(
        self, model: Model, basis: Complexes, rng: np.random.Generator
    ) -> Complexes:
        variance = self._variances.sum(axis=-1)
        weights = 1 / np.sqrt(np.where(variance > 0, variance, np.inf))
        amplitudes = self.wave.amplitude[None, :, None, None]
        return linear_couplings(model, basis, amplitudes, weights[None, :, None], [np.arange(1)])

    def fingerprint(self, points: Points) -> bytes:
        diagonal = self._variances[..., None] * np.eye(2)
        wave = self.wave
        return content(wave.amplitude, diagonal, points.tprime, points.mass, wave.covariance)


def knot_form(wave: BinnedWave) -> KnotForm:
    """The χ² with the whole covariance of the knots."""
    return KnotForm(wave, whitener(wave.covariance))


def knot_points(s: Floats) -> Points:
    """Squared masses s in GeV² as the points of a model, which has no phase space there."""
    return Points(np.zeros(1), np.sqrt(s)[:, None], np.ones((1, len(s), 1, 1)))


def knot_model(wave: str, components: Sequence[Component]) -> Model:
    """The model of one binned wave. It has no sector, since its phase is measured."""
    return Model([wave], families=[0], sectors=[], components=components, tprime_bins=1)
