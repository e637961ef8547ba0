"""The steps of one freed wave in a stored result, as amplitudes per √GeV of the isobar's mass."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats
from argand.datasets.spin_density import OK
from argand.errors import ArgandError, suggest
from argand.fitting.propagation import square_noise
from argand.physics.trees.freed import freed_spelling, steps_by_wave


class Spectrum(NamedTuple):
    """The edges (step + 1,) in GeV, T (step, rank), and each step's covariance of its `as_real`."""

    edges: Floats
    amplitudes: Complexes
    covariance: Floats

    @property
    def centres(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    def _error(self, slopes: Complexes) -> Floats:
        real = np.ascontiguousarray(slopes).view(float)
        return np.sqrt(np.abs(np.einsum("si,sij,sj->s", real, self.covariance, real)))

    def intensity(self) -> tuple[Floats, Floats]:
        """Events per GeV less the mean that noise adds to them, and their errors."""
        noise, least = square_noise(self.covariance)
        errors = np.maximum(self._error(2 * self.amplitudes), np.sqrt(np.abs(least)))
        return (np.abs(self.amplitudes) ** 2).sum(axis=1) - noise, errors

    def phase(self) -> tuple[Floats, Floats]:
        """Degrees against the anchor, and their errors."""
        slopes = np.zeros_like(self.amplitudes)
        first = self.amplitudes[:, 0]
        slopes[:, 0] = 1j * first / np.where(first == 0, np.nan, np.abs(first) ** 2)
        return np.angle(first, deg=True), np.degrees(self._error(slopes))


def freed_steps(result: xr.Dataset, wave: str) -> list[str]:
    """The names of a freed wave's steps in a stage 1."""
    found = steps_by_wave(list(result["wave"].values)) if "raw_amplitude" in result else {}
    if freed_spelling(wave) not in found:
        raise ArgandError(f'There is no freed wave "{wave}". {suggest(wave, found)}')
    return [step.name for step in found[freed_spelling(wave)].values()]


def _edges(cell: xr.Dataset, steps: list[str]) -> Floats:
    """The edges of a cell's steps. The last ends at the kinematic limit of the cell's centre."""
    own = cell.sel(wave=steps)
    limit = float(cell["mass"]) - float(own["bachelor_mass"][-1])
    return np.append(own["step_low"].values, limit)


def _per_root_gev(edges: Floats, amplitudes: Complexes, covariance: Floats) -> Spectrum:
    widths = np.diff(edges)[:, None]
    return Spectrum(edges, amplitudes / np.sqrt(widths), covariance / widths[..., None])


def spectrum(cell: xr.Dataset, wave: str) -> Spectrum | None:
    """A freed wave in one cell of stage 1, with its modes fixed; None if it has no result there."""
    steps = [name for name in freed_steps(cell, wave) if cell["active"].sel(wave=name)]
    if cell["status"] != OK or not steps:
        return None
    rows = np.array([np.flatnonzero(cell["parameter_wave"].values == name) for name in steps])
    covariance = cell["covariance"].values[rows[:, :, None], rows[:, None]]
    amplitudes = cell["amplitude"].sel(wave=steps).values[:, : rows.shape[1] // 2]
    return _per_root_gev(_edges(cell, steps), amplitudes, covariance)


def fitted_spectra(
    cell: xr.Dataset, fit: xr.Dataset, wave: str
) -> tuple[Spectrum, Spectrum] | None:
    """The measurement with the modes of a fit of isobars, and its model; NaN where not fitted.

    Both datasets are of one cell. None if the fit does not have the wave there.
    """
    steps = [name for name in freed_steps(cell, wave) if cell["active"].sel(wave=name)]
    own = fit[["step_amplitude", "step_model", "step_covariance"]].reindex(step=steps)
    if not np.isfinite(own["step_model"]).any():
        return None
    edges, covariance = _edges(cell, steps), own["step_covariance"].values
    measured = _per_root_gev(edges, own["step_amplitude"].values, covariance)
    return measured, _per_root_gev(edges, own["step_model"].values, 0 * covariance)
