"""X → two pseudoscalars, made by a pion or a linearly polarised photon on a proton at rest.

(θ, φ) is the direction of the first daughter, Y = √(4π) Y_ℓ^m, and ε the reflectivity.

    pion, m ≥ 0:   Ψ = √2 Y(θ, 0) sin mφ for ε = +;  √2 Y(θ, 0) cos mφ, or Y for m = 0, for ε = −
    photon:        the rows √(1 + εP) Re Z and √(1 − εP) Im Z, with Z = Y(θ, φ) e^{−iΦ}

P and Φ are as in `production`, and the rows are GlueX's Zlm amplitude.
Every Ψ is real, and has a mean square of 1.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from argand.arrays import Complexes, Floats
from argand.errors import ConfigError
from argand.physics.barrier import ONE_FERMI
from argand.physics.kinematics import breakup
from argand.physics.lineshapes.channel import Channel
from argand.physics.production import Production, polarisation_fault
from argand.physics.reaction import FLAT, Extra, Reduced, TwoBodyPhaseSpace
from argand.physics.recoil import Recoil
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
class TwoPseudoscalars(Production):
    """The reaction, whose decay is cos θ, φ, Φ and P, shape (n, 4). A photon has `beam_mass` 0.

    A third particle is the measured recoil; without one, the recoil balances the momentum.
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
    has_unit_amplitudes = True
    keeps_azimuth = True

    @property
    def _has_photon_beam(self) -> bool:
        return not self.beam_mass

    def _broken_rule(self, wave: _Wave) -> str:
        """The rule that forbids these quantum numbers; empty if there is none."""
        least_m = 1 if wave.reflectivity > 0 else 0  # with a pion beam
        if abs(wave.m) > wave.L:
            return "|m| exceeds ℓ"
        if self.names[0] == self.names[1] and wave.L % 2 == 1:
            return "identical daughters have even ℓ"
        if not self._has_photon_beam and wave.m < least_m:
            return "a pion beam has m ≥ 0, and m ≥ 1 for ε = +"
        return ""

    def _wave(self, name: str) -> _Wave:
        """The quantum numbers of a wave. Raises ConfigError if this reaction cannot have them."""
        wave = _parse(name)
        if rule := self._broken_rule(wave):
            raise ConfigError(f'"{name}" is impossible: {rule}.')
        return wave

    def sector(self, wave: str) -> str:
        """The sector of a wave, which is its reflectivity."""
        if wave == FLAT:
            return FLAT
        return "positive" if self._wave(wave).reflectivity > 0 else "negative"

    def quantum_numbers(self, wave: str) -> tuple[str, str]:
        """The letter of ℓ, and m with the reflectivity."""
        return wave[0], wave[1:]

    def allowed_waves(
        self, max_J: int, max_L: int, max_M: int, reflectivities: Collection[int]
    ) -> list[str]:
        orbitals = range(min(max_J, max_L, _HIGHEST_L) + 1)
        signs = sorted(reflectivities, reverse=True)
        waves = [_Wave(L, m, x) for x, L, m in product(signs, orbitals, range(-max_M, max_M + 1))]
        return [
            f"{ORBITALS[wave.L]}{wave.m}{'+' if wave.reflectivity > 0 else '-'}"
            for wave in waves
            if not self._broken_rule(wave)
        ]

    def reduce(self, beam: Floats, final: Floats, extra: Extra) -> Reduced:
        """The mass, t′ and decay of events, from the beam (n, 4) and the final state (n, k, 4)."""
        seen = self.in_rest_frame(beam, final, extra)
        x, y, z = seen.momenta[:, 0].T  # of the first daughter
        cosine = z / np.sqrt(x * x + y * y + z * z)
        decay = np.column_stack([cosine, np.arctan2(y, x), seen.big_phi, seen.degree])
        return Reduced(seen.mass, seen.tprime, decay)

    def uniform_coordinates(self, decay: Floats) -> Coordinates:
        """The angles, scaled to run from 0 to 1. Φ matters only if the beam is polarised."""
        cosine, phi, big_phi, degree = decay.T
        found = {"cos θ": (cosine + 1) / 2, "φ": phi / (2 * np.pi) + 0.5}
        if degree.any():
            found["Φ"] = big_phi / (2 * np.pi) + 0.5
        return Coordinates(found, {})

    def file_fault(self, decay: Floats) -> str:
        """A complaint if a degree of polarisation is impossible; else empty."""
        return polarisation_fault(decay[:, 3])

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
        cosine, phi, big_phi, _ = events.decay.T
        sine = np.sqrt(1 - cosine**2)
        direction = np.array([sine * np.cos(phi), sine * np.sin(phi), cosine])
        first = (breakup(events.mass, *self.masses) * direction).T[:, None]
        momenta = np.concatenate([first, -first], axis=1)
        return self.in_lab(events.mass, events.tprime, momenta, big_phi, extra)
