"""The χ² of measured amplitudes T against the model's V: in ρ's elements, or in T itself."""

from dataclasses import dataclass, replace

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.propagation import alignment, density_covariance, whitener
from argand.stage2_resfit.measurement import Measurement
from argand.stage2_resfit.model import Model, Points
from argand.stage2_resfit.observation import Observation, content
from argand.stage2_resfit.reduction import reduce_rank
from argand.stage2_resfit.seeding import linear_couplings


@dataclass(frozen=True)
class CellForm(Observation):
    """What the `Observation`s of a stage 1 in cells share. `weights` whiten their residuals."""

    measurement: Measurement
    weights: Floats

    @property
    def points(self) -> int:
        return int(self.weights.any(axis=-1).sum())

    def visible(
        self, model: Complexes, slopes: Complexes | None
    ) -> tuple[Complexes, Complexes | None]:
        """Stage 1 shows no more than its rank."""
        return reduce_rank(model, slopes, self.measurement.sectors, self.measurement.ranks)

    def first_couplings(
        self, model: Model, basis: Complexes, rng: np.random.Generator
    ) -> Complexes:
        measured = self.measurement
        variances = np.einsum("tmii->tmi", measured.covariance)
        variance = variances.reshape(*measured.used.shape, -1).sum(axis=-1)
        weights = measured.used / np.sqrt(np.where(variance > 0, variance, np.inf))
        return linear_couplings(model, basis, measured.amplitudes, weights, measured.sectors)

    def fingerprint(self, points: Points) -> bytes:
        measured = self.measurement
        return content(measured.amplitudes, measured.covariance, points.tprime, points.mass)


@dataclass(frozen=True)
class ElementForm(CellForm):
    """Re and Im of each ρ_ab, a ≥ b, with no correlation between elements.

    `weights` (t′, bin, pair, 2, 2) whitens each pair's (Re, Im).
    """

    first: Ints
    second: Ints

    def resampled(self, rng: np.random.Generator) -> "ElementForm":
        """The same χ², of amplitudes that are drawn from their covariance."""
        return replace(self, measurement=self.measurement.resample(rng))

    def _elements(self, amplitudes: Complexes) -> Complexes:
        return (amplitudes[:, self.first] * amplitudes[:, self.second].conj()).sum(axis=-1)

    def residuals(self, t: int, model: Complexes) -> Floats:
        data = self.measurement.amplitudes[t]
        delta = (self._elements(model) - self._elements(data))[..., None]
        w = self.weights[t]
        return (w[..., 0] * delta.real + w[..., 1] * delta.imag).reshape(len(model), -1)

    def jacobian(self, t: int, model: Complexes) -> Floats:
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
    return ElementForm(measurement, whitener(covariance * used[..., None, None]), first, second)


@dataclass(frozen=True)
class AmplitudeForm(CellForm):
    """V U − T with the full covariance, where a unitary U aligns each sector's free phases.

    No wave serves as the anchor, so a weak one does no harm. `weights` has the shape
    (t′, bin, residual, 2 × wave × rank).
    """

    def residuals(self, t: int, model: Complexes) -> Floats:
        data = self.measurement.amplitudes[t]
        delta = np.zeros(data.shape, complex)
        for waves, rank in zip(self.measurement.sectors, self.measurement.ranks, strict=True):
            v, target = model[:, waves, :rank], data[:, waves, :rank]
            delta[:, waves, :rank] = v @ alignment(v, target) - target
        return (self.weights[t] @ delta.reshape(len(delta), -1).view(float)[..., None])[..., 0]

    def jacobian(self, t: int, model: Complexes) -> Floats:
        """δ(V U) = δV U + V U Ω. Keeping P = U†V†T Hermitian gives PΩ + ΩP = K − K†, K = U†δV†T."""
        data = self.measurement.amplitudes[t]
        weights = self.weights[t].view(complex).reshape(*self.weights[t].shape[:2], *data.shape[1:])
        out = np.zeros_like(weights)
        for waves, rank in zip(self.measurement.sectors, self.measurement.ranks, strict=True):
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
    return AmplitudeForm(measurement, weights)
