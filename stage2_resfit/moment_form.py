"""The χ² of a cell's moments. It is the same for all solutions of an ambiguous cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.linalg import null_space

from argand.arrays import Bools, Complexes, Floats
from argand.stage2_resfit.forms import CellForm
from argand.stage2_resfit.measurement import select, used_cells
from argand.stage2_resfit.model import Model, Points
from argand.stage2_resfit.observation import content
from argand.stage2_resfit.seeding import random_couplings

_LEAST_INFORMATION = 1e-10  # of the largest eigenvalue; a direction with less was not measured
_LEAST_OVERLAP = 1e-8  # of the largest singular value; other waves do not reach such a direction


@dataclass(frozen=True)
class MomentForm(CellForm):
    """An `Observation` that sees the model's whole ρ, of any rank.

    Attributes
    ----------
    matrix : C (moment, wave, wave), with the moments Re Σ_ab C_ab ρ_ab.
    values : the measured moments (t′, bin, moment).
    weights : (t′, bin, residual, moment), which whiten them.
    """

    matrix: Complexes
    values: Floats

    def visible(
        self, model: Complexes, slopes: Complexes | None
    ) -> tuple[Complexes, Complexes | None]:
        """The whole model, since the rank of stage 1 does not limit its moments."""
        return model, slopes

    def first_couplings(
        self, model: Model, basis: Complexes, rng: np.random.Generator
    ) -> Complexes:
        """Couplings of stage 1's sizes and random phases, as its own may jump between solutions."""
        return random_couplings(model, basis, self.measurement.amplitudes, rng)

    def fingerprint(self, points: Points) -> bytes:
        return super().fingerprint(points) + content(self.values)

    def moments(self, model: Complexes) -> Floats:
        """The moments (…, moment) of the amplitudes (…, wave, rank)."""
        return np.einsum("kab,...ab->...k", self.matrix, model @ model.conj().mT).real

    def residuals(self, t: int, model: Complexes) -> Floats:
        return (self.weights[t] @ (self.moments(model) - self.values[t])[..., None])[..., 0]

    def jacobian(self, t: int, model: Complexes) -> Floats:
        pulled = np.ascontiguousarray(self.matrix.mT @ model[:, None])
        return 2 * self.weights[t] @ pulled.reshape(*pulled.shape[:2], -1).view(float)


@dataclass(frozen=True)
class PublishedMomentForm(MomentForm):
    """The χ² of moments that come with errors, and with no amplitudes."""

    def fingerprint(self, points: Points) -> bytes:
        fitted = self.values * self.weights.any(axis=-2)
        return content(fitted, self.weights.mT @ self.weights, points.tprime, points.mass)


def moment_form(waves: xr.Dataset, names: Sequence[str], used: Bools) -> MomentForm:
    """The χ² of moments for a model of the waves `names`, where they are `used` (t′, bin, wave).

    Whatever other waves could add to the moments is left free.
    """
    matrix = waves["moment_matrix"].values
    all_names = list(waves["wave"].values)
    places = [all_names.index(name) for name in names]
    information = waves["free_moment_information"].values
    active = waves["active"].values
    weights = np.zeros(information.shape)
    for cell in used_cells(used):
        eigenvalues, axes = np.linalg.eigh(information[cell])
        known = eigenvalues > _LEAST_INFORMATION * eigenvalues[-1]
        whitening = (axes[:, known] * np.sqrt(eigenvalues[known])).T
        unmodelled = active[cell].copy()
        unmodelled[places] &= ~used[cell]
        # Keep only the residuals that no element of ρ with an unmodelled wave can change.
        free = np.ascontiguousarray(matrix[:, np.outer(unmodelled, active[cell])]).view(float)
        if free.any():
            whitening = null_space((whitening @ free).T, rcond=_LEAST_OVERLAP).T @ whitening
        weights[cell][: len(whitening)] = whitening
    values = np.nan_to_num(waves["free_moment"].values)
    form = PublishedMomentForm if "measured" in waves.attrs else MomentForm
    return form(select(waves, names, used), weights, matrix[:, places][:, :, places], values)
