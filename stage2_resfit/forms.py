"""The forms of χ²: ways to turn model amplitudes V and measured T into residuals of unit error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.propagation import alignment, density_covariance, whitener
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
            measurement.amplitudes[cell],
            measurement.anchor_free_covariance[cell],
            second_order=True,
        )
        np.fill_diagonal(imag, 0)
        mixed = mixed * correlated * (imag > 0)
        covariance[cell] = np.array([[real, mixed], [mixed, imag]]).transpose(2, 3, 0, 1)[
            first, second
        ]
    return ElementForm(first, second, whitener(covariance * used[..., None, None]))


@dataclass(frozen=True)
class AmplitudeForm:
    """V U − T with the full covariance, where a unitary U aligns each sector's free phases.

    No wave serves as the anchor, so a weak one does no harm. `weights` has the shape
    (t′, bin, residual, 2 × wave × rank).
    """

    sectors: Sequence[Ints]
    ranks: Sequence[int]
    weights: Floats

    @property
    def points(self) -> int:
        return int(self.weights.any(axis=-1).sum())

    def residuals(self, t: int, model: Complexes, data: Complexes) -> Floats:
        delta = np.zeros(data.shape, complex)
        for waves, rank in zip(self.sectors, self.ranks, strict=True):
            v, target = model[:, waves, :rank], data[:, waves, :rank]
            delta[:, waves, :rank] = v @ alignment(v, target) - target
        return (self.weights[t] @ delta.reshape(len(delta), -1).view(float)[..., None])[..., 0]

    def jacobian(self, t: int, model: Complexes, data: Complexes) -> Floats:
        """δ(V U) = δV U + V U Ω. Keeping P = U†V†T Hermitian gives PΩ + ΩP = K − K†, K = U†δV†T."""
        weights = self.weights[t].view(complex).reshape(*self.weights[t].shape[:2], *data.shape[1:])
        out = np.zeros_like(weights)
        for waves, rank in zip(self.sectors, self.ranks, strict=True):
            v, target, w = (
                model[:, waves, :rank],
                data[:, waves, :rank],
                weights[:, :, waves, :rank],
            )
            left, singular, right = np.linalg.svd(
                np.nan_to_num(v.conj().mT @ target, posinf=0, neginf=0)
            )
            sums = singular[:, :, None] + singular[:, None]
            sums[sums <= 1e-12 * singular[:, :1, None]] = np.inf
            w = np.einsum("mkwr,msr->mkws", w, right.conj())
            turn = np.einsum("mwr,mkws->mkrs", (v @ left).conj(), w) / sums[:, None]
            w += np.einsum("mwr,mkrs->mkws", target @ right.conj().mT, turn.conj().mT - turn)
            out[:, :, waves, :rank] = np.einsum("mkwr,msr->mkws", w, left.conj())
        return out.reshape(*out.shape[:2], -1).view(float)


def amplitude_form(measurement: Measurement) -> AmplitudeForm:
    """The χ² whose value is a goodness of fit: r(2n − r) residuals for n waves at rank r."""
    weights = np.zeros(measurement.covariance.shape)
    for cell in map(tuple, np.argwhere(measurement.used.any(axis=-1))):
        columns, whitening = measurement.whitening(cell)
        weights[cell][: len(whitening), columns] = whitening
    return AmplitudeForm(measurement.sectors, measurement.ranks, weights)
