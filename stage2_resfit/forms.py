"""The χ² of measured amplitudes T against the model's V: in ρ's elements, or in T itself."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.fitting.propagation import density_covariance, whitener
from argand.stage2_resfit.measurement import Measurement, used_cells
from argand.stage2_resfit.model import Model, Points
from argand.stage2_resfit.observation import Observation, content
from argand.stage2_resfit.reduction import as_slice, reduce_rank
from argand.stage2_resfit.seeding import linear_couplings

_NEGLIGIBLE = 1e-12  # of the largest singular value


@dataclass(frozen=True)
class CellForm(Observation):
    """The base of the `Observation`s of a stage 1 in cells. `weights` whiten their residuals."""

    measurement: Measurement
    weights: Floats

    @property
    def points(self) -> int:
        return int(self.weights.any(axis=-1).sum())

    def visible(
        self, model: Complexes, slopes: Complexes | None
    ) -> tuple[Complexes, Complexes | None]:
        """The model and its derivatives, reduced to the rank that stage 1 fitted."""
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
    """The χ² of Re and Im of each ρ_ab, a ≥ b, with no correlation between elements.

    Attributes
    ----------
    weights : (t′, bin, pair, 2, 2), which whiten each pair's (Re, Im).
    first, second : (pair,), the waves a and b.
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
        by_wave = model.swapaxes(0, 1)[:, :, None]
        pairs = np.arange(len(self.first))
        out = np.zeros((len(model), len(pairs), 2, *model.shape[1:]), complex)
        out[:, pairs, :, self.first] = w * by_wave[self.second]
        out[:, pairs, :, self.second] += w.conj() * by_wave[self.first]
        return out.reshape(len(model), 2 * len(pairs), -1).view(float)


def element_form(measurement: Measurement, *, correlated: bool) -> ElementForm:
    """The Λ form of arXiv:1802.05913, or with `correlated` a 2 × 2 covariance for each element.

    The errors include their second order, so they do not vanish with T.
    """
    pairs = []
    for waves in measurement.sectors:
        pairs += [(a, b) for a in waves for b in waves if a >= b]
    first, second = np.array(pairs).T
    used = measurement.used[..., first] & measurement.used[..., second]
    covariance = np.zeros((*used.shape, 2, 2))
    for cell in used_cells(used):
        real, imag, mixed = density_covariance(
            measurement.amplitudes[cell],
            measurement.anchor_free_covariance[cell],
            second_order=True,
        )
        np.fill_diagonal(imag, 0)  # an intensity is real
        mixed = np.where(imag > 0, mixed, 0.0)
        if not correlated:
            mixed = np.zeros_like(mixed)
        by_element = np.array([[real, mixed], [mixed, imag]]).transpose(2, 3, 0, 1)
        covariance[cell] = by_element[first, second]
    return ElementForm(measurement, whitener(covariance * used[..., None, None]), first, second)


def _overlap_parts(model: Complexes, target: Complexes) -> tuple[Complexes, Floats, Complexes]:
    """The singular value decomposition of V†T in each bin. At rank 1, a phase and a size."""
    overlap = model.conj().mT @ target
    overlap[~np.isfinite(overlap)] = 0
    if overlap.shape[-1] > 1:
        return np.linalg.svd(overlap)
    return np.exp(1j * np.angle(overlap)), np.abs(overlap[..., 0]), np.ones_like(overlap)


@dataclass(frozen=True)
class AmplitudeForm(CellForm):
    """The χ² of V U − T with the full covariance. A unitary U aligns each sector's free phases.

    No wave serves as the anchor, so a weak one does no harm. `weights` has the shape
    (t′, bin, residual, 2 × wave × rank).
    """

    @cached_property
    def _sectors(self) -> list[tuple[Ints | slice, int]]:
        """The waves and the rank of each sector."""
        waves = map(as_slice, self.measurement.sectors)
        return list(zip(waves, self.measurement.ranks, strict=True))

    def residuals(self, t: int, model: Complexes) -> Floats:
        data = self.measurement.amplitudes[t]
        delta = np.zeros(data.shape, complex)
        for waves, rank in self._sectors:
            v = model[:, waves, :rank]
            target = data[:, waves, :rank]
            left, _, right = _overlap_parts(v, target)
            delta[:, waves, :rank] = v @ (left @ right) - target
        real_delta = delta.reshape(len(delta), -1).view(float)
        return (self.weights[t] @ real_delta[..., None])[..., 0]

    def jacobian(self, t: int, model: Complexes) -> Floats:
        """The derivatives of the residuals by V, which allow for the change of U with V.

        δ(V U) = δV U + V U Ω. The best U keeps P = U†V†T Hermitian, so Ω solves PΩ + ΩP = K − K†
        with K = U†δV†T. In the singular vectors of V†T, that is a division by the sums of two
        singular values.
        """
        data = self.measurement.amplitudes[t]
        weights = self.weights[t].view(complex).reshape(*self.weights[t].shape[:2], *data.shape[1:])
        out = np.zeros_like(weights)
        for waves, rank in self._sectors:
            v = model[:, waves, :rank]
            target = data[:, waves, :rank]
            w = weights[:, :, waves, :rank]
            left, singular, right = _overlap_parts(v, target)
            sums = singular[:, :, None] + singular[:, None]
            sums[sums <= _NEGLIGIBLE * singular[:, :1, None]] = np.inf
            # The indices are m: mass bin, k: residual, w: wave, and r, s: rank.
            w = np.einsum("mkwr,msr->mkws", w, right.conj())
            turn = np.einsum("mwr,mkws->mkrs", (v @ left).conj(), w) / sums[:, None]
            w += np.einsum("mwr,mkrs->mkws", target @ right.conj().mT, turn.conj().mT - turn)
            out[:, :, waves, :rank] = np.einsum("mkwr,msr->mkws", w, left.conj())
        return out.reshape(*out.shape[:2], -1).view(float)


def amplitude_form(measurement: Measurement) -> AmplitudeForm:
    """The χ² whose value is a goodness of fit: r(2n − r) residuals for n waves at rank r."""
    weights = np.zeros(measurement.covariance.shape)
    for cell in used_cells(measurement.used):
        columns, whitening = measurement.whitening(cell)
        weights[cell][: len(whitening), columns] = whitening
    return AmplitudeForm(measurement, weights)
