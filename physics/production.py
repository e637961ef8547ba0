"""The production of X on a target at rest: from the lab to the axes of X's decay, and back.

y is along p_beam × p_X. z is along the beam (Gottfried-Jackson), or against the recoil (helicity).
A photon has the degree P of polarisation along e, and Φ = atan2(y·e, beam·(e × y)), as in GlueX's
amplitudes. An event's extras are `polarisation`, and its `angle` in degrees or in `radians`.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from argand.arrays import Floats
from argand.errors import ConfigError
from argand.physics import frames
from argand.physics.kinematics import produce
from argand.physics.polarisation import FULL_TURN
from argand.physics.reaction import Extra, FixedTarget
from argand.physics.recoil import momentum_size, reduced_transfer

# The Pomeron's trajectory, with the slope in 1/GeV². Both numbers are unverified.
POMERON_INTERCEPT = 1.2
POMERON_SLOPE = 0.26
_REFERENCE_MASS = 1.5  # GeV; the production factor is 1 here at every t′


class InRestFrame(NamedTuple):
    """Events: m (n,) in GeV, t′ (n,) in GeV², momenta (n, k, 3) in the frame of X, Φ and P."""

    mass: Floats
    tprime: Floats
    momenta: Floats
    big_phi: Floats
    degree: Floats


def regge_factor(m: Floats, tprime: Floats, intercept: float, slope: float) -> Floats:
    """√m 𝒫 with |𝒫|² ∝ (s/m²)^(2α(t′) − 1), arXiv:1802.05913, Eqs. (19) to (21).

    α = intercept − slope · t′ is the trajectory of what is exchanged.
    """
    alpha = intercept - slope * tprime
    return np.sqrt(m) * (_REFERENCE_MASS / m) ** (2 * alpha - 1)


def polarisation_fault(degree: Floats) -> str:
    """A complaint if a degree of polarisation is impossible; else empty."""
    if ((degree < 0) | (degree > 1)).any():
        return "the degree of polarisation must lie between 0 and 1. Is it in per cent?"
    return ""


def _polarisation_radians(extra: Extra) -> Floats:
    """The angle of the polarisation to the lab's x axis, from either of its two keys."""
    if "radians" in extra:
        return extra["radians"]
    return np.radians(extra.get("angle", 0.0))


def _polarisation_azimuth(beam: Floats, total: Floats, angle: Floats) -> Floats:
    """Φ (n,), from the lab momenta (n, 3) of the beam and X, and the polarisation's angle."""
    e = np.stack([np.cos(angle), np.sin(angle), 0 * angle], -1)
    y = np.cross(beam, total)  # its length cancels
    momentum = np.linalg.norm(beam, axis=1)
    return np.arctan2((y * e).sum(axis=1), (beam * np.cross(e, y)).sum(axis=1) / momentum)


class Production(FixedTarget):
    """A reaction whose decay is given in the `helicity` frame of X, or in Gottfried-Jackson's.

    With a meson beam, Φ is 0 unless the reaction `keeps_azimuth`.
    """

    beam_mass: float
    helicity: bool = False
    keeps_azimuth = False

    def _helicity_axes(
        self, beam: Floats, total: Floats, m: Floats, recoil: Floats, recoil_mass: Floats
    ) -> Floats:
        """The axes (n, axis, 3) of the helicity frame, in the Gottfried-Jackson frame."""
        recoil = np.ascontiguousarray(recoil)
        return frames.helicity_frame(beam, self.beam_mass, total, m, recoil, recoil_mass)

    def in_rest_frame(self, beam: Floats, final: Floats, extra: Extra) -> InRestFrame:
        """The events of the beam (n, 4) and the final state (n, k, 4), as X sees them."""
        count = self.daughters
        # One type of array for every caller, so that the kernel is compiled once.
        beam, final = (np.require(x, float, ["C", "W"]) for x in (beam, final))
        m, t, momenta = frames.to_gottfried_jackson(
            beam, final, self.beam_mass, np.array(self.masses[:count])
        )
        recoil_mass = self.recoil_masses(beam, final)
        momentum = momentum_size(beam)
        tprime = reduced_transfer(t, m, momentum, self.beam_mass, recoil_mass, self.recoil.target)
        has_azimuth = self.keeps_azimuth or not self.beam_mass
        if self.helicity or has_azimuth:
            incoming = np.ascontiguousarray(beam[:, 1:])
            total = reduce(np.add, (final[:, j, 1:] for j in range(count)))
        if self.helicity:
            recoil = final[:, count, 1:] if final.shape[1] > count else incoming - total
            momenta = momenta @ self._helicity_axes(incoming, total, m, recoil, recoil_mass).mT

        if not has_azimuth:
            return InRestFrame(m, tprime, momenta, 0 * m, 0 * m)
        if np.abs(extra.get("radians", 0.0)).max() > FULL_TURN:
            raise ConfigError(
                "the polarisation's radians exceed 2π, and look like degrees. Write angle instead."
            )
        big_phi = _polarisation_azimuth(incoming, total, _polarisation_radians(extra))
        degree = extra.get("polarisation", 0.0) + 0 * m  # for each event, even if it is one number
        return InRestFrame(m, tprime, momenta, big_phi, degree)

    def in_lab(
        self, m: Floats, tprime: Floats, momenta: Floats, big_phi: Floats, extra: Extra
    ) -> tuple[Floats, Floats]:
        """The beam (n, 4) and the daughters (n, k, 4) of `momenta` (n, k, 3). Φ fixes the plane."""
        azimuth = _polarisation_radians(extra) - big_phi
        recoil = self.recoil
        beam, total = produce(
            m, tprime, azimuth, self.beam_momentum, self.beam_mass, recoil.target, recoil.mass
        )
        incoming = np.ascontiguousarray(beam[:, 1:])
        if self.helicity:
            recoil_mass = np.full(len(m), recoil.mass)
            momenta = momenta @ self._helicity_axes(
                incoming, total, m, incoming - total, recoil_mass
            )
        masses = np.array(self.masses[: self.daughters])
        return beam, frames.to_lab(momenta, masses, incoming, self.beam_mass, total, m)
