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

import numpy as np

from argand.arrays import Complexes, Floats
from argand.errors import ConfigError
from argand.physics import frames
from argand.physics.kinematics import breakup, produce
from argand.physics.lineshapes.channel import Channel
from argand.physics.polarisation import FULL_TURN
from argand.physics.reaction import FLAT, Extra, ProtonTarget, Reduced, TwoBodyPhaseSpace
from argand.physics.recoil import Recoil, reduced_transfer
from argand.physics.spin import ORBITALS, wigner_d_polynomial
from argand.physics.uniformity import Coordinates


def _legendre(L: int, M: int, cosine: Floats) -> Floats:
    """d^L_M0(θ), which is √(4π/(2L + 1)) Y_L^M(θ, 0)."""
    half_cos, half_sin = np.sqrt((1 + cosine) / 2), np.sqrt((1 - cosine) / 2)
    terms = enumerate(wigner_d_polynomial(L, M, 0))
    return sum((c * half_cos ** (2 * L - k) * half_sin**k for k, c in terms if c), 0 * cosine)


@cache
def _parse(name: str) -> tuple[int, int, int]:
    match = re.fullmatch(rf"([{ORBITALS[:7]}])([+-]?\d)([+-])", name)
    if not match:
        raise ConfigError(
            f'"{name}" is no wave name. Write ℓ, m and the reflectivity, as in "S0-", "D1+" or '
            '"D-1+"; or "flat".'
        )
    return ORBITALS.index(match[1]), int(match[2]), int(match[3] + "1")


@dataclass(frozen=True)
class TwoPseudoscalars(ProtonTarget):
    """A decay is cos θ, φ, Φ and P, shape (n, 4). A photon has `beam_mass` 0.

    A third particle is the measured recoil; without one, the recoil balances the momentum.
    An event's extras are its `polarisation`, and that one's `angle` in degrees or `radians`.
    """

    names: tuple[str, ...] = field()
    masses: tuple[float, ...] = field()
    beam_mass: float = field()
    beam_momentum: float = field()
    helicity: bool = False
    radius: float = 1 / 0.1973
    recoil: Recoil = Recoil()
    daughters = 2
    draws_phase_space = True

    def _numbers(self, wave: str) -> tuple[int, int, int]:
        L, m, sign = _parse(wave)
        reasons = {
            "|m| exceeds ℓ": abs(m) > L,
            "identical daughters have even ℓ": self.names[0] == self.names[1] and L % 2,
            "a pion beam has m ≥ 0, and m ≥ 1 for ε = +": self.beam_mass and m < (sign > 0),
        }
        for reason in (reason for reason, holds in reasons.items() if holds):
            raise ConfigError(f'"{wave}" is impossible: {reason}.')
        return L, m, sign

    def sector(self, wave: str) -> str:
        return FLAT if wave == FLAT else "positive" if self._numbers(wave)[2] > 0 else "negative"

    def quantum_numbers(self, wave: str) -> tuple[str, str]:
        return wave[0], wave[1:]

    def _axes(
        self, beam: Floats, total: Floats, m: Floats, recoil: Floats, recoil_mass: Floats
    ) -> Floats:
        """Of the chosen frame, in the Gottfried-Jackson frame."""
        if not self.helicity:
            return np.broadcast_to(np.eye(3), (len(m), 3, 3))
        recoil = np.ascontiguousarray(recoil)
        return frames.helicity_frame(beam, self.beam_mass, total, m, recoil, recoil_mass)

    def reduce(self, beam: Floats, final: Floats, extra: Extra) -> Reduced:
        incoming, pair = np.ascontiguousarray(beam[:, 1:]), np.ascontiguousarray(final[:, :2, 1:])
        m, t, momenta = frames.to_gottfried_jackson(
            incoming, pair, self.beam_mass, np.array(self.masses[:2])
        )
        total, momentum = pair.sum(axis=1), np.linalg.norm(incoming, axis=1)
        recoil = final[:, 2, 1:] if final.shape[1] > 2 else incoming - total
        recoil_mass = self.recoil_masses(beam, final)
        axes = self._axes(incoming, total, m, recoil, recoil_mass)
        x, y, z = (axes @ momenta[:, 0, :, None])[..., 0].T
        angle = extra["radians"] if "radians" in extra else np.radians(extra.get("angle", 0.0))
        if np.abs(extra.get("radians", 0.0)).max() > FULL_TURN:
            raise ConfigError(
                "the polarisation's radians exceed 2π, and look like degrees. Write angle instead."
            )
        e, normal = (
            np.stack([np.cos(angle), np.sin(angle), 0 * angle], -1),
            np.cross(incoming, total),
        )
        turn = np.arctan2(
            (normal * e).sum(axis=1), (incoming * np.cross(e, normal)).sum(axis=1) / momentum
        )
        decay = (
            z / np.sqrt(x * x + y * y + z * z),
            np.arctan2(y, x),
            turn,
            extra.get("polarisation", 0.0) + 0 * m,
        )
        tprime = reduced_transfer(t, m, momentum, self.beam_mass, recoil_mass)
        return Reduced(m, tprime, np.column_stack(decay))

    def uniform_coordinates(self, decay: Floats) -> Coordinates:
        """No intensity depends on Φ unless the beam is polarised."""
        cosine, phi, turn, degree = decay.T
        found = {"cos θ": (cosine + 1) / 2, "φ": phi / (2 * np.pi) + 0.5}
        if degree.any():
            found["Φ"] = turn / (2 * np.pi) + 0.5
        return Coordinates(found, {})

    def doubt(self, decay: Floats) -> str:
        if ((decay[:, 3] < 0) | (decay[:, 3] > 1)).any():
            return "the degree of polarisation must lie between 0 and 1. Is it in per cent?"
        return ""

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        cosine, phi, turn, degree = decay.T
        psi = np.zeros((len(waves), 1 if self.beam_mass else 2, len(decay)), complex)
        for rows, wave in zip(psi, waves, strict=True):
            if wave == FLAT:
                rows[0] = 1
                continue
            L, m, sign = self._numbers(wave)
            size = np.sqrt(2 * L + 1) * _legendre(L, m, cosine)
            if self.beam_mass:
                rows[0] = size * np.sqrt(2 - (m == 0)) * (np.sin if sign > 0 else np.cos)(m * phi)
            else:
                rows[0] = np.sqrt(1 + sign * degree) * size * np.cos(m * phi - turn)
                rows[1] = np.sqrt(1 - sign * degree) * size * np.sin(m * phi - turn)
        return psi

    def moments(self, waves: Sequence[str]) -> dict[str, Complexes]:
        """Sums over the produced events, with d = d^L_M0(θ): H0 of d cos Mφ; for a photon also
        H1 of (2/P) d cos Mφ cos 2Φ, and H2 of −(2/P) d sin Mφ sin 2Φ."""
        top = 2 * max((self._numbers(wave)[0] for wave in waves if wave != FLAT), default=0)
        cosines, weights = np.polynomial.legendre.leggauss(top + 1)
        circles = (np.arange(n) * 2 * np.pi / n for n in (2 * top + 1, 5))
        cosine, phi, turn = (x.ravel() for x in np.meshgrid(cosines, *circles, indexing="ij"))
        weights = np.repeat(weights, len(phi) // len(weights)) * len(weights) / (2 * len(phi))
        psi = self.amplitudes(np.column_stack([cosine, phi, turn, np.ones(len(phi))]), waves)
        found: dict[str, Complexes] = {}
        for kind in range(1 if self.beam_mass else 3):
            for L, M in zip(*np.tril_indices(top + 1), strict=True):
                azimuthal = (
                    np.cos(M * phi),
                    2 * np.cos(M * phi) * np.cos(2 * turn),
                    -2 * np.sin(M * phi) * np.sin(2 * turn),
                )
                function = weights * _legendre(int(L), int(M), cosine) * azimuthal[kind]
                matrix = np.einsum("aie,bie->ab", psi * function, psi)
                matrix *= np.equal.outer(*[np.array(list(map(self.sector, waves)))] * 2) * (
                    np.abs(matrix) > 1e-12
                )
                found |= {f"H{kind}({L},{M})": matrix} if matrix.any() else {}
        return found

    def variables(self, highest: float) -> dict[str, tuple[float, float]]:
        angles = ["φ [deg]"] if self.beam_mass else ["φ [deg]", "Φ [deg]"]
        return {"cos θ": (-1, 1), **dict.fromkeys(angles, (-180, 180))}

    def project(self, decay: Floats) -> Floats:
        columns = decay.T[:3] * np.array([1, 180 / np.pi, 180 / np.pi])[:, None]
        return columns[: 2 if self.beam_mass else 3, None]

    def channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        daughters = self.masses[0], self.masses[1]
        return [
            TwoBodyPhaseSpace(daughters, self._numbers(x)[0], self.radius).channel for x in waves
        ]

    def generate(self, m: Floats, rng: np.random.Generator, extra: Extra) -> Floats:
        if len(self.masses) > 2 or any(isinstance(x, str) for x in extra.values()):
            raise ConfigError("a simulation takes two particles, and numbers for the polarisation.")
        return self.decays_at(np.full(len(m), extra.get("polarisation", 0.0)), rng)

    def conditions(self, decay: Floats) -> Floats:
        """The degree of polarisation. No amplitude depends on the mass."""
        return decay[:, 3]

    def decays_at(self, conditions: Floats, rng: np.random.Generator) -> Floats:
        angles = rng.uniform(-1, 1, (len(conditions), 3)) * [1, np.pi, np.pi]
        return np.column_stack([angles, conditions])

    def to_lab(
        self, events: Reduced, rng: np.random.Generator, extra: Extra
    ) -> tuple[Floats, Floats]:
        m, (cosine, phi, turn, _), masses = events.mass, events.decay.T, np.array(self.masses)
        azimuth = extra.get("radians", np.radians(extra.get("angle", 0.0))) - turn
        beam, total = produce(m, events.tprime, azimuth, self.beam_momentum, self.beam_mass)
        incoming, sine = np.ascontiguousarray(beam[:, 1:]), np.sqrt(1 - cosine**2)
        first = breakup(m, *masses) * np.array([sine * np.cos(phi), sine * np.sin(phi), cosine])
        recoil_mass = np.full(len(m), self.recoil.mass)
        first = first.T[:, None] @ self._axes(incoming, total, m, incoming - total, recoil_mass)
        momenta = np.concatenate([first, -first], axis=1)
        return beam, frames.to_lab(momenta, masses, incoming, self.beam_mass, total, m)
