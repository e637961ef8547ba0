"""Bringing measured waves and a stored resonance fit into a form in which they can be compared.

Stage 1 leaves open the overall phase of each bin, and whole turns of each relative phase.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.arrays import Complexes, Floats
from argand.datasets.spin_density import parameter_indices
from argand.fitting.angles import along_curve, nearest_turn

_PRECISE = 40  # degrees; a phase with a larger error does not decide the turn of its neighbours
_PULL = 20  # degrees
_SAME_MASS = 1e-6  # GeV


class PhaseCurve(NamedTuple):
    """A relative phase in degrees, at masses in GeV."""

    mass: Floats
    degrees: Floats


class Amplitudes(NamedTuple):
    """A wave's amplitude in each mass bin, with the errors of its real and imaginary parts."""

    values: Complexes
    real_error: Floats
    imag_error: Floats


def model_phase(model: xr.Dataset, wave: str, reference: str) -> PhaseCurve | None:
    """arg ρ_ab of a fit in one t′ bin; None if the two waves do not interfere in it.

    The curve is continuous, and its mean lies within half a turn of zero.
    """
    rho = model["model_rho"].sel(wave=wave, wave_b=reference).values
    if not np.nan_to_num(rho).any():
        return None
    fitted = np.isfinite(rho)
    degrees = np.unwrap(np.angle(rho[fitted], deg=True), period=360)
    degrees -= 360 * np.round(degrees.mean() / 360)
    return PhaseCurve(model["mass"].values[fitted], degrees)


def continuous_phases(
    mass: Floats, degrees: Floats, errors: Floats, curve: PhaseCurve | None = None
) -> Floats:
    """The same phases at rising masses, each on the turn that avoids a jump.

    Along a fit's `curve` that is the turn nearest to it. Elsewhere the precise points follow each
    other, outwards from the curve, and the others follow those.
    """
    if not len(mass):
        return degrees
    precise = errors <= max(_PRECISE, np.min(errors))
    if curve is None:
        chain = _followed(degrees[precise], degrees[precise][0])
        return along_curve(mass, degrees, mass[precise], chain - 360 * np.round(chain.mean() / 360))
    below = precise & (mass < curve.mass[0] - _SAME_MASS)
    above = precise & (mass > curve.mass[-1] + _SAME_MASS)
    downwards = _followed(degrees[below][::-1], curve.degrees[0])
    upwards = _followed(degrees[above], curve.degrees[-1])
    guide_mass = np.concatenate([mass[below], curve.mass, mass[above]])
    guide = np.concatenate([downwards[::-1], curve.degrees, upwards])
    return along_curve(mass, degrees, guide_mass, guide)


def _followed(degrees: Floats, start: float) -> Floats:
    """Each phase on the turn of the one before it.

    A step of about half a turn goes back towards the earlier ones, so that an amplitude that only
    changes its sign climbs no staircase.
    """
    chain = [start]
    for value in degrees:
        pull = np.clip(np.mean(chain) - chain[-1], -_PULL, _PULL)
        chain.append(float(nearest_turn(value, chain[-1] + pull)))
    return np.array(chain[1:])


def overall_phase(data: xr.Dataset, model: xr.Dataset, wave: str) -> Complexes:
    """The factor e^{iφ} (mass,) that brings the measured amplitudes closest to the model's.

    φ = arg Σ_a T_a* T̂_a, over the fitted waves of the sector of `wave`, in the first column of T.
    `data` and `model` are one t′ bin, with the same masses.
    """
    fitted = model["wave"].values
    sectors = data["sector"].sel(wave=fitted).values
    in_sector = sectors == data["sector"].sel(wave=wave).item()
    predicted = model["model_amplitude"].values[:, in_sector][..., 0]
    measured = data["amplitude"].sel(wave=fitted[in_sector]).values[..., 0]
    return np.exp(1j * np.angle(np.nansum(measured.conj() * predicted, axis=1)))


def rotated_amplitudes(data: xr.Dataset, wave: str, factor: Complexes) -> Amplitudes:
    """The first column of a wave's T in one t′ bin, times a phase `factor` (mass,) of no error."""
    values = data["amplitude"].sel(wave=wave).values[:, 0] * factor
    indices = parameter_indices(data["parameter_wave"].values, [wave], 1)
    covariance = data["covariance"].isel(parameter=indices, parameter_b=indices).values
    rotation = np.array([[factor.real, -factor.imag], [factor.imag, factor.real]])
    variances = np.einsum("aim,mij,ajm->am", rotation, covariance, rotation)
    real_error, imag_error = np.sqrt(np.abs(variances))
    return Amplitudes(values, real_error, imag_error)


def yield_density(term: xr.Dataset) -> tuple[Floats, Floats]:
    """dN/dt′ of one term of a fit and its error, in events per GeV², for each t′ bin."""
    width = term["tprime_high"].values - term["tprime_low"].values
    return term["term_yield"].values / width, term["term_yield_error"].values / width
