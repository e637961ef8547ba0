"""The forms of χ²: ways to turn model amplitudes V and measured T into residuals of unit error."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import block_diag

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.propagation import density_covariance, physical_directions
from argand.stage2_resfit.measurement import Measurement


class Form(Protocol):
    """V and T have the shape (bin, wave, rank), and belong to t′ bin t.

    A cell is a group of bins that are correlated. Usually each bin is one.
    """

    @property
    def points(self) -> int:
        """The number of residuals that count."""

    def residuals(self, t: int, model: Complexes, data: Complexes) -> Floats:
        """Shape (cell, residual)."""

    def jacobian(self, t: int, model: Complexes, data: Complexes) -> Floats:
        """∂residuals/∂as_real(V) within each cell, shape (cell, residual, real amplitude)."""


def whitener(covariance: Floats) -> Floats:
    """W with WᵀW = C⁻¹. Directions of no variance get rows of zeros."""
    variances, axes = np.linalg.eigh(covariance)
    known = variances > 1e-12 * variances[..., -1:]
    weights = np.where(known, 1 / np.sqrt(np.where(known, variances, 1)), 0)
    return (axes * weights[..., None, :]).swapaxes(-1, -2)


@dataclass(frozen=True)
class ElementForm:
    """Re and Im of each ρ_ab, a ≥ b, with no correlation between elements.

    `weights` (t′, bin, pair, 2, 2) whitens each pair's (Re, Im).
    """

    first: Ints
    second: Ints
    weights: Floats

    @property
    def points(self) -> int:
        return int(self.weights.any(axis=-1).sum())

    def _elements(self, amplitudes: Complexes) -> Complexes:
        return (amplitudes[:, self.first] * amplitudes[:, self.second].conj()).sum(axis=-1)

    def residuals(self, t: int, model: Complexes, data: Complexes) -> Floats:
        delta, w = (self._elements(model) - self._elements(data))[..., None], self.weights[t]
        return (w[..., 0] * delta.real + w[..., 1] * delta.imag).reshape(len(model), -1)

    def jacobian(self, t: int, model: Complexes, data: Complexes) -> Floats:
        # A residual is Re(w* δρ_ab), so its gradient is w V_b for V_a, and w* V_a for V_b.
        w = (self.weights[t] @ [1, 1j]).swapaxes(0, 1)[..., None]
        by_wave, pairs = model.swapaxes(0, 1)[:, :, None], np.arange(len(self.first))
        out = np.zeros((len(model), len(pairs), 2, *model.shape[1:]), complex)
        out[:, pairs, :, self.first] = w * by_wave[self.second]
        out[:, pairs, :, self.second] += w.conj() * by_wave[self.first]
        return out.reshape(len(model), 2 * len(pairs), -1).view(float)


def element_form(measurement: Measurement, *, correlated: bool) -> ElementForm:
    """The Λ form of arXiv:1802.05913, or with `correlated` a 2 × 2 covariance for each element.

    The errors include their second order, so they do not vanish with T.
    """
    pairs = [(a, b) for s in measurement.sectors for a in s for b in s if a >= b]
    first, second = np.array(pairs).T
    used = measurement.used[..., first] & measurement.used[..., second]
    covariance = np.zeros((*used.shape, 2, 2))
    for cell in map(tuple, np.argwhere(used.any(axis=-1))):
        real, imag, mixed = density_covariance(
            measurement.amplitudes[cell], measurement.covariance[cell], second_order=True
        )
        np.fill_diagonal(imag, 0)
        mixed = mixed * correlated * (imag > 0)
        covariance[cell] = np.array([[real, mixed], [mixed, imag]]).transpose(2, 3, 0, 1)[
            first, second
        ]
    return ElementForm(first, second, whitener(covariance * used[..., None, None]))


@dataclass(frozen=True)
class AmplitudeForm:
    """V − T of rank 1 with the full covariance, once each sector's free phase has aligned them.

    No wave serves as the anchor, so a weak one does no harm. `weights` has the shape
    (t′, bin, residual, 2 × wave).
    """

    sectors: list[Ints]
    weights: Floats

    @property
    def points(self) -> int:
        return int(self.weights.any(axis=-1).sum())

    def _overlaps(self, model: Complexes, data: Complexes) -> Complexes:
        """T†V of each wave's sector, shape (bin, wave)."""
        overlaps = np.ones(model.shape[:2], complex)
        for waves in self.sectors:
            overlaps[:, waves] = (data[:, waves].conj() * model[:, waves]).sum(axis=1)
        return np.where(overlaps == 0, 1, overlaps)

    def residuals(self, t: int, model: Complexes, data: Complexes) -> Floats:
        overlaps = self._overlaps(model, data)
        delta = np.ascontiguousarray(model[..., 0] * np.abs(overlaps) / overlaps - data[..., 0])
        return (self.weights[t] @ delta.view(float)[..., None])[..., 0]

    def jacobian(self, t: int, model: Complexes, data: Complexes) -> Floats:
        overlaps = self._overlaps(model, data)
        gradient = self.weights[t].view(complex) * (overlaps / np.abs(overlaps))[:, None]
        for waves in self.sectors:  # the aligning phase moves by −Im(T†δV / T†V)
            turn = (gradient[..., waves].conj() @ model[:, waves]).imag
            gradient[..., waves] += (
                turn * (1j * data[:, waves, 0] / overlaps[:, waves].conj())[:, None]
            )
        return gradient.view(float)


def amplitude_form(measurement: Measurement) -> AmplitudeForm:
    """The χ² whose value is a goodness of fit: 2n − 1 residuals for n waves of a sector."""
    weights = np.zeros(measurement.covariance.shape)
    for cell in map(tuple, np.argwhere(measurement.used.any(axis=-1))):
        chosen = [s[measurement.used[cell][s]] for s in measurement.sectors]
        chosen = [waves for waves in chosen if len(waves)]
        basis = block_diag(*(physical_directions(measurement.amplitudes[cell][s]) for s in chosen))
        columns = measurement.indices(np.concatenate(chosen), 1)
        covariance = measurement.covariance[cell][np.ix_(columns, columns)]
        weights[cell][: basis.shape[1], columns] = whitener(basis.T @ covariance @ basis) @ basis.T
    return AmplitudeForm(list(measurement.sectors), weights)
