"""The part of a stage-1 result that a resonance model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr
from scipy.linalg import block_diag

from argand.arrays import Bools, Complexes, Floats, Ints
from argand.datasets.spin_density import parameter_indices
from argand.datasets.store import CELL
from argand.fitting.propagation import (
    density_covariance,
    phase_variance,
    physical_directions,
    whitener,
)

_ROUNDING = 1e-9  # GeV or GeV²


def used_cells(used: Bools) -> list[tuple[int, ...]]:
    """The indices (t′, bin) of the cells in which any wave is `used` (t′, bin, wave)."""
    return [tuple(cell) for cell in np.argwhere(used.any(axis=-1))]


@dataclass(frozen=True)
class Measurement:
    """Amplitudes T (t′, bin, wave, rank), with zeros where a wave is not `used` (t′, bin, wave).

    Attributes
    ----------
    covariance : (t′, bin, 2 × wave × rank, the same), over `as_real` of a cell's T.
    sectors : the groups of waves that interfere.
    ranks : the rank of each sector in stage 1.
    anchored : whether the covariance is that of argand's own anchors, the first waves of its list.
    """

    amplitudes: Complexes
    covariance: Floats
    used: Bools
    sectors: Sequence[Ints]
    ranks: Sequence[int]
    anchored: bool = False

    def indices(self, waves: Ints, rank: int) -> Ints:
        """Where `as_real` of T[waves, :rank] lies in the covariance."""
        layout = np.arange(self.covariance.shape[-1]).reshape(*self.amplitudes.shape[2:], 2)
        return layout[waves, :rank].ravel()

    def blocks(self, cell: tuple[int, ...]) -> list[tuple[Ints, int]]:
        """The used waves and the rank of each sector that has any in this cell."""
        blocks = []
        for sector, rank in zip(self.sectors, self.ranks, strict=True):
            waves = sector[self.used[cell][sector]]
            if len(waves):
                blocks.append((waves, rank))
        return blocks

    def _physical_basis(self, cell: tuple[int, ...]) -> tuple[Ints, Floats]:
        """The used rows of a cell's covariance, and the directions over them that change ρ."""
        blocks = self.blocks(cell)
        basis = block_diag(
            *(physical_directions(self.amplitudes[cell][waves, :rank]) for waves, rank in blocks)
        )
        return np.concatenate([self.indices(*block) for block in blocks]), basis

    @cached_property
    def anchor_free_covariance(self) -> Floats:
        """The covariance less the common turns of phase that an anchor's noise gives all waves.

        They leave ρ alone only to first order, so anything beyond that would depend on the anchor.
        """
        if not self.anchored:
            return self.covariance
        free = np.zeros_like(self.covariance)
        for cell in used_cells(self.used):
            columns, basis = self._physical_basis(cell)
            block = np.ix_(columns, columns)
            projector = basis @ basis.T
            free[cell][block] = projector @ self.covariance[cell][block] @ projector
        return free

    def whitening(self, cell: tuple[int, ...]) -> tuple[Ints, Floats]:
        """The used rows of a cell's covariance, and W over them, with χ² = |W δT|².

        W is blind to the changes of T that leave ρ as it is, so the anchors do not matter.
        """
        columns, basis = self._physical_basis(cell)
        covariance = self.covariance[cell][np.ix_(columns, columns)]
        return columns, whitener(basis.T @ covariance @ basis) @ basis.T

    def resample(self, rng: np.random.Generator) -> "Measurement":
        """A copy of the measurement, with amplitudes that are drawn from their covariance."""
        variances, axes = np.linalg.eigh(self.anchor_free_covariance)
        draws = np.sqrt(np.maximum(variances, 0)) * rng.normal(size=variances.shape)
        noise = (axes @ draws[..., None])[..., 0].view(complex).reshape(self.amplitudes.shape)
        return replace(self, amplitudes=self.amplitudes + noise * self.used[..., None])


def within(values: Floats, low: Floats | float, high: Floats | float) -> Bools:
    """Whether each value lies in a fit range. Its ends belong to it, however they are rounded."""
    return (values > low - _ROUNDING) & (values < high + _ROUNDING)


def in_range(waves: xr.Dataset, names: Sequence[str], ranges: Floats) -> Bools:
    """Whether each wave is on, and the bin's centre lies in its range, shape (t′, bin, wave).

    `ranges` (wave, 2) are the lowest and highest mass of each of the waves `names`, in GeV.
    """
    active = waves["active"].sel(wave=list(names)).values
    return within(waves["mass"].values[:, None], ranges[:, 0], ranges[:, 1]) & active


def select(waves: xr.Dataset, names: Sequence[str], used: Bools) -> Measurement:
    """Cut the waves `names` out of a stage-1 result. Nothing is inverted before this cut.

    A replica has the covariance of its `nominal_amplitude`, less the noise of that one's anchor.
    """
    labels = list(waves["sector"].sel(wave=list(names)).values)
    sectors = [np.flatnonzero(np.array(labels) == label) for label in dict.fromkeys(labels)]
    owners = list(waves["parameter_wave"].values)
    # A wave owns two parameters, Re and Im, for each rank of its sector.
    ranks = [owners.count(names[int(sector[0])]) // 2 for sector in sectors]

    def cut(variable: str) -> Complexes:
        own = waves[variable].sel(wave=list(names)).values[..., : max(ranks)]
        return np.where(used[..., None], own, 0)

    amplitudes = cut("amplitude")
    size = 2 * len(names) * max(ranks)
    covariance = np.zeros((*used.shape[:2], size, size))
    anchored = waves.attrs.get("errors") == "fit"
    out = Measurement(amplitudes, covariance, used, sectors, ranks, anchored)
    source = []  # the rows of the stored covariance
    target = []  # the rows that they become
    for sector, rank in zip(sectors, ranks, strict=True):
        source += parameter_indices(owners, [names[i] for i in sector.tolist()], rank)
        target += list(out.indices(sector, rank))
    for t in range(len(used)):
        block = waves["covariance"].isel(tprime=t).values[:, source][:, :, source]
        out.covariance[t][np.ix_(range(used.shape[1]), target, target)] = block
    kept = np.repeat(used, 2 * max(ranks), axis=-1)
    out.covariance[~(kept[..., None] & kept[..., None, :])] = 0
    if "nominal_amplitude" in waves:
        nominal = replace(out, amplitudes=cut("nominal_amplitude"))
        return replace(out, covariance=nominal.anchor_free_covariance, anchored=False)
    return out


def spin_density(amplitudes: Complexes, sectors: np.ndarray) -> Complexes:
    """ρ_ab = Σ_rank T_a T_b* of T (…, wave, rank), and 0 between waves of different `sectors`."""
    return amplitudes @ amplitudes.conj().mT * (sectors[:, None] == sectors)


def with_spin_density(table: xr.Dataset) -> xr.Dataset:
    """A table of amplitudes, with the ρ and errors that a stage-1 result has."""
    amplitudes = table["amplitude"].values
    rho = spin_density(amplitudes, table["sector"].values)
    intensity_variances = np.zeros(rho.shape[:3])
    phase_variances = np.zeros(rho.shape)
    for cell in np.ndindex(rho.shape[:2]):
        real, imag, mixed = density_covariance(amplitudes[cell], table["covariance"].values[cell])
        intensity_variances[cell] = np.diag(real)
        phase_variances[cell] = phase_variance(rho[cell], real, imag, mixed)
    return table.assign(
        rho=((*CELL, "wave", "wave_b"), rho),
        intensity_error=((*CELL, "wave"), np.sqrt(intensity_variances)),
        phase_error=((*CELL, "wave", "wave_b"), np.degrees(np.sqrt(phase_variances))),
    )
