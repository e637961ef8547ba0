"""X → two pseudoscalars, made by a pion or a linearly polarised photon on a proton at rest.

(θ, φ) is the direction of the first daughter, Y = √(4π) Y_ℓ^m, and ε the reflectivity.

    pion, m ≥ 0:   Ψ = √2 Y(θ, 0) sin mφ for ε = +;  √2 Y(θ, 0) cos mφ, or Y for m = 0, for ε = −
    photon:        the rows √(1 + εP) Re Z and √(1 − εP) Im Z, with Z = Y(θ, φ) e^{−iΦ}

P is the degree of polarisation e, and Φ = atan2(y·e, beam·(e × y)), as in GlueX's Zlm amplitude.
Every Ψ is real, and has a mean square of 1.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats
from argand.errors import ConfigError
from argand.physics import frames
from argand.physics.barrier import ONE_FERMI
from argand.physics.kinematics import breakup, produce
from argand.physics.lineshapes.channel import Channel
from argand.physics.polarisation import FULL_TURN
from argand.physics.reaction import FLAT, Extra, ProtonTarget, Reduced, TwoBodyPhaseSpace
from argand.physics.recoil import Recoil, reduced_transfer
from argand.physics.spin import ORBITALS, wigner_d_polynomial
from argand.physics.uniformity import Coordinates

_HIGHEST_L = 6  # that a wave's name may have
_POLARISATION_NODES = 5  # even steps in Φ that integrate up to cos 4Φ exactly
_ROUNDING = 1e-12  # an element of a moment's matrix that is smaller is zero


class _Wave(NamedTuple):
    """The quantum numbers ℓ, m and ε = ±1."""

    L: int
    m: int
    reflectivity: int


def _legendre(L: int, M: int, cosine: Floats) -> Floats:
    """d^L_M0(θ), which is √(4π/(2L + 1)) Y_L^M(θ, 0)."""
    half_cos, half_sin = np.sqrt((1 + cosine) / 2), np.sqrt((1 - cosine) / 2)
    terms = enumerate(wigner_d_polynomial(L, M, 0))
    return sum((c * half_cos ** (2 * L - k) * half_sin**k for k, c in terms if c), 0 * cosine)


@cache
def _parse(name: str) -> _Wave:
    """Read a name like ``D1+``."""
    match = re.fullmatch(rf"([{ORBITALS[: _HIGHEST_L + 1]}])([+-]?\d)([+-])", name)
    if not match:
        raise ConfigError(
            f'"{name}" is no wave name. Write ℓ, m and the reflectivity, as in "S0-", "D1+" or '
            '"D-1+"; or "flat".'
        )
    letter, m, sign = match.groups()
    return _Wave(ORBITALS.index(letter), int(m), 1 if sign == "+" else -1)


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


def _angular_grid(highest: int) -> tuple[Floats, Floats, Floats, Floats]:
    """cos θ, φ, Φ and weights of sum 1, which give the moments up to L = `highest` exactly."""
    cosines, cosine_weights = np.polynomial.legendre.leggauss(highest + 1)
    phi_nodes = 2 * highest + 1
    phis = np.arange(phi_nodes) * 2 * np.pi / phi_nodes
    big_phis = np.arange(_POLARISATION_NODES) * 2 * np.pi / _POLARISATION_NODES
    cosine, phi, big_phi = np.meshgrid(cosines, phis, big_phis, indexing="ij")
    repeated = np.repeat(cosine_weights, phi_nodes * _POLARISATION_NODES)
    weights = repeated * len(cosines) / (2 * cosine.size)
    return cosine.ravel(), phi.ravel(), big_phi.ravel(), weights


def _azimuthal_factor(index: int, M: int, phi: Floats, big_phi: Floats) -> Floats:
    """The factor beside d^L_M0(θ) in the moment H0, H1 or H2, at P = 1."""
    if index == 0:
        return np.cos(M * phi)
    if index == 1:
        return 2 * np.cos(M * phi) * np.cos(2 * big_phi)
    return -2 * np.sin(M * phi) * np.sin(2 * big_phi)


@dataclass(frozen=True)
class TwoPseudoscalars(ProtonTarget):
    """The reaction, whose decay is cos θ, φ, Φ and P, shape (n, 4). A photon has `beam_mass` 0.

    A third particle is the measured recoil; without one, the recoil balances the momentum.
    An event's extras are its `polarisation`, and that one's `angle` in degrees or `radians`.
    """

    names: tuple[str, ...] = field()
    masses: tuple[float, ...] = field()
    beam_mass: float = field()
    beam_momentum: float = field()
    helicity: bool = False
    radius: float = ONE_FERMI
    recoil: Recoil = Recoil()
    daughters = 2
    draws_phase_space = True

    @property
    def _has_photon_beam(self) -> bool:
        return not self.beam_mass

    def _wave(self, name: str) -> _Wave:
        """The quantum numbers of a wave. Raises ConfigError if this reaction cannot have them."""
        wave = _parse(name)
        least_m = 1 if wave.reflectivity > 0 else 0  # with a pion beam
        if abs(wave.m) > wave.L:
            reason = "|m| exceeds ℓ"
        elif self.names[0] == self.names[1] and wave.L % 2 == 1:
            reason = "identical daughters have even ℓ"
        elif not self._has_photon_beam and wave.m < least_m:
            reason = "a pion beam has m ≥ 0, and m ≥ 1 for ε = +"
        else:
            return wave
        raise ConfigError(f'"{name}" is impossible: {reason}.')

    def sector(self, wave: str) -> str:
        """The sector of a wave, which is its reflectivity."""
        if wave == FLAT:
            return FLAT
        return "positive" if self._wave(wave).reflectivity > 0 else "negative"

    def quantum_numbers(self, wave: str) -> tuple[str, str]:
        """The letter of ℓ, and m with the reflectivity."""
        return wave[0], wave[1:]

    def _axes(
        self, beam: Floats, total: Floats, m: Floats, recoil: Floats, recoil_mass: Floats
    ) -> Floats:
        """The axes (n, axis, 3) of the chosen frame, in the Gottfried-Jackson frame."""
        if not self.helicity:
            return np.broadcast_to(np.eye(3), (len(m), 3, 3))
        recoil = np.ascontiguousarray(recoil)
        return frames.helicity_frame(beam, self.beam_mass, total, m, recoil, recoil_mass)

    def reduce(self, beam: Floats, final: Floats, extra: Extra) -> Reduced:
        """The mass, t′ and decay of events, from the beam (n, 4) and the final state (n, k, 4)."""
        incoming = np.ascontiguousarray(beam[:, 1:])
        pair = np.ascontiguousarray(final[:, :2, 1:])
        m, t, momenta = frames.to_gottfried_jackson(
            incoming, pair, self.beam_mass, np.array(self.masses[:2])
        )
        total = pair.sum(axis=1)
        recoil = final[:, 2, 1:] if final.shape[1] > 2 else incoming - total
        recoil_mass = self.recoil_masses(beam, final)
        momentum = np.linalg.norm(incoming, axis=1)
        tprime = reduced_transfer(t, m, momentum, self.beam_mass, recoil_mass)

        axes = self._axes(incoming, total, m, recoil, recoil_mass)
        x, y, z = (axes @ momenta[:, 0, :, None])[..., 0].T  # of the first daughter
        cosine = z / np.sqrt(x * x + y * y + z * z)
        phi = np.arctan2(y, x)

        if np.abs(extra.get("radians", 0.0)).max() > FULL_TURN:
            raise ConfigError(
                "the polarisation's radians exceed 2π, and look like degrees. Write angle instead."
            )
        big_phi = _polarisation_azimuth(incoming, total, _polarisation_radians(extra))
        degree = extra.get("polarisation", 0.0) + 0 * m  # for each event, even if it is one number
        return Reduced(m, tprime, np.column_stack([cosine, phi, big_phi, degree]))

    def uniform_coordinates(self, decay: Floats) -> Coordinates:
        """The angles, scaled to run from 0 to 1. Φ matters only if the beam is polarised."""
        cosine, phi, big_phi, degree = decay.T
        found = {"cos θ": (cosine + 1) / 2, "φ": phi / (2 * np.pi) + 0.5}
        if degree.any():
            found["Φ"] = big_phi / (2 * np.pi) + 0.5
        return Coordinates(found, {})

    def file_fault(self, decay: Floats) -> str:
        """A complaint if a degree of polarisation is impossible; else empty."""
        degree = decay[:, 3]
        if ((degree < 0) | (degree > 1)).any():
            return "the degree of polarisation must lie between 0 and 1. Is it in per cent?"
        return ""

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        """Ψ (wave, row, n), as at the top of this file. A photon has two rows, and a pion one."""
        cosine, phi, big_phi, degree = decay.T
        psi = np.zeros((len(waves), 2 if self._has_photon_beam else 1, len(decay)), complex)
        for rows, wave in zip(psi, waves, strict=True):
            if wave == FLAT:
                rows[0] = 1
                continue
            L, m, reflectivity = self._wave(wave)
            polar = np.sqrt(2 * L + 1) * _legendre(L, m, cosine)  # Y(θ, 0)
            if self._has_photon_beam:
                rows[0] = np.sqrt(1 + reflectivity * degree) * polar * np.cos(m * phi - big_phi)
                rows[1] = np.sqrt(1 - reflectivity * degree) * polar * np.sin(m * phi - big_phi)
            elif m == 0:
                rows[0] = polar
            elif reflectivity > 0:
                rows[0] = polar * np.sqrt(2) * np.sin(m * phi)
            else:
                rows[0] = polar * np.sqrt(2) * np.cos(m * phi)
        return psi

    def moments(self, waves: Sequence[str]) -> dict[str, Complexes]:
        """By name, the matrix C of each moment H = Re Σ C_ab ρ_ab that these waves can give.

        A moment is a sum over the produced events. H1 and H2 need a photon beam.

            H0(L, M) = Σ d^L_M0(θ) cos Mφ
            H1(L, M) = Σ d^L_M0(θ) cos Mφ cos 2Φ · 2/P
            H2(L, M) = −Σ d^L_M0(θ) sin Mφ sin 2Φ · 2/P
        """
        highest = 2 * max((self._wave(wave).L for wave in waves if wave != FLAT), default=0)
        cosine, phi, big_phi, weights = _angular_grid(highest)
        fully_polarised = np.column_stack([cosine, phi, big_phi, np.ones(len(phi))])
        psi = self.amplitudes(fully_polarised, waves)
        sectors = np.array([self.sector(wave) for wave in waves])
        interfere = sectors[:, None] == sectors

        found: dict[str, Complexes] = {}
        for index in range(3 if self._has_photon_beam else 1):
            for L in range(highest + 1):
                for M in range(L + 1):
                    azimuthal = _azimuthal_factor(index, M, phi, big_phi)
                    function = weights * _legendre(L, M, cosine) * azimuthal
                    matrix = np.einsum("aie,bie->ab", psi * function, psi)
                    matrix *= interfere & (np.abs(matrix) > _ROUNDING)
                    if matrix.any():
                        found[f"H{index}({L},{M})"] = matrix
        return found

    def variables(self, highest: float) -> dict[str, tuple[float, float]]:
        """The ranges of cos θ and φ, and for a photon of Φ."""
        ranges: dict[str, tuple[float, float]] = {"cos θ": (-1, 1), "φ [deg]": (-180, 180)}
        if self._has_photon_beam:
            ranges["Φ [deg]"] = (-180, 180)
        return ranges

    def project(self, decay: Floats) -> Floats:
        """The values of the `variables`, shape (variable, 1, n)."""
        cosine, phi, big_phi, _ = decay.T
        values = [cosine, phi * (180 / np.pi)]
        if self._has_photon_beam:
            values.append(big_phi * (180 / np.pi))
        return np.array(values)[:, None]

    def channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        """The two-body channel of each wave, with its ℓ."""
        daughters = self.masses[0], self.masses[1]
        return [
            TwoBodyPhaseSpace(daughters, self._wave(wave).L, self.radius).channel for wave in waves
        ]

    def generate(self, m: Floats, rng: np.random.Generator, extra: Extra) -> Floats:
        """Decays (n, 4) at uniform angles, with the sample's degree of polarisation."""
        if len(self.masses) > 2 or any(isinstance(x, str) for x in extra.values()):
            raise ConfigError("a simulation takes two particles, and numbers for the polarisation.")
        return self.decays_at(np.full(len(m), extra.get("polarisation", 0.0)), rng)

    def conditions(self, decay: Floats) -> Floats:
        """The degree of polarisation. No amplitude depends on the mass."""
        return decay[:, 3]

    def decays_at(self, conditions: Floats, rng: np.random.Generator) -> Floats:
        """Decays (n, 4) at uniform angles, with these degrees of polarisation."""
        angles = rng.uniform(-1, 1, (len(conditions), 3)) * [1, np.pi, np.pi]
        return np.column_stack([angles, conditions])

    def to_lab(
        self, events: Reduced, rng: np.random.Generator, extra: Extra
    ) -> tuple[Floats, Floats]:
        """The beam (n, 4) and the daughters (n, 2, 4). Φ fixes the production plane."""
        m = events.mass
        cosine, phi, big_phi, _ = events.decay.T
        masses = np.array(self.masses)
        azimuth = _polarisation_radians(extra) - big_phi
        beam, total = produce(m, events.tprime, azimuth, self.beam_momentum, self.beam_mass)
        incoming = np.ascontiguousarray(beam[:, 1:])
        recoil_mass = np.full(len(m), self.recoil.mass)
        axes = self._axes(incoming, total, m, incoming - total, recoil_mass)

        sine = np.sqrt(1 - cosine**2)
        direction = np.array([sine * np.cos(phi), sine * np.sin(phi), cosine])
        in_chosen_frame = breakup(m, *masses) * direction
        first = in_chosen_frame.T[:, None] @ axes
        momenta = np.concatenate([first, -first], axis=1)
        return beam, frames.to_lab(momenta, masses, incoming, self.beam_mass, total, m)
