"""The reaction π⁻p → π⁻π⁻π⁺p on a proton at rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Complexes, Floats, Value
from argand.physics import frames
from argand.physics.isobars import IsobarSet
from argand.physics.kinematics import PION, PROTON, minimum_transfer
from argand.physics.lineshapes.channel import Channel
from argand.physics.phase_space import generate_decays, phase_space_curves, phase_space_volume
from argand.physics.reaction import FLAT, Reduced
from argand.physics.three_pion import decay_amplitudes
from argand.physics.waves import parse_wave

_REFERENCE_MASS = 1.5  # GeV; the production factor is 1 here at every t′


def _energy_squared(beam_momentum: Value) -> Value:
    return PION**2 + PROTON**2 + 2 * PROTON * np.hypot(beam_momentum, PION)


@dataclass(frozen=True)
class Diffractive:
    """A `Reaction`. A decay is the two π⁻ momenta in the Gottfried-Jackson frame, shape (n, 6).

    Attributes
    ----------
    beam_momentum : in GeV.
    constants : of the isobars.
    order : the places of π⁻, π⁻ and π⁺ in the event files.
    """

    beam_momentum: float
    constants: IsobarSet
    order: tuple[int, ...] = (0, 1, 2)
    masses: tuple[float, ...] = (PION, PION, PION)
    beam_mass: float = PION

    @property
    def names(self) -> tuple[str, ...]:
        return tuple("pi+" if i == self.order[2] else "pi-" for i in range(3))

    def doubt(self, decay: Floats) -> str:
        """The two π⁻π⁺ pairs must look alike, and the ρ(770) must not favour π⁻π⁻ over them."""
        first, second = np.ascontiguousarray(decay[:50_000].reshape(-1, 2, 3).swapaxes(0, 1))
        pairs = (first, second), (second, first), (first, -first - second)
        *opposite, like = (
            (np.abs(frames.chain_angles(*p, PION)[1] - 0.77) < 0.08).sum() for p in pairs
        )
        gap = like - min(opposite)
        if gap < 6 * np.sqrt(like + min(opposite) + 1) or abs(like - max(opposite)) > gap / 2:
            return ""
        place = self.order[int(np.argmax(opposite))] + 1
        return (
            f"the ρ(770) shows in the π⁻π⁻ pair, so the π⁺ seems to be particle {place}. "
            "Mend reaction.final_state."
        )

    def sector(self, wave: str) -> str:
        if wave == FLAT:
            return FLAT
        return "positive" if parse_wave(wave).reflectivity > 0 else "negative"

    def quantum_numbers(self, wave: str) -> tuple[str, str]:
        spin_parity, projection = wave.split()[:2]
        return spin_parity, projection

    def reduce(self, beam: Floats, final: Floats) -> Reduced:
        incoming = np.ascontiguousarray(beam[:, 1:])
        outgoing = np.ascontiguousarray(final[:, self.order, 1:])
        m, t, momenta = frames.to_gottfried_jackson(incoming, outgoing, PION, np.array(self.masses))
        s = _energy_squared(np.linalg.norm(incoming, axis=1))
        return Reduced(m, -t - minimum_transfer(s, m, PION, PROTON), momenta[:, :2].reshape(-1, 6))

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        resonant = [i for i, name in enumerate(waves) if name != FLAT]
        psi = np.ones((len(waves), 1, len(decay)), complex)
        if resonant:
            parsed = [parse_wave(waves[i]) for i in resonant]
            psi[resonant, 0] = decay_amplitudes(decay.reshape(-1, 2, 3), parsed, self.constants)
        return psi

    def variables(self, highest: float) -> dict[str, tuple[float, float]]:
        angles = {
            "cos θ_GJ": (-1, 1),
            "φ_GJ [deg]": (-180, 180),
            "cos θ_H": (-1, 1),
            "φ_H [deg]": (-180, 180),
        }
        return {"m(π⁻π⁺) [GeV]": (2 * PION, highest - PION), **angles}

    def project(self, decay: Floats) -> Floats:
        pions = np.ascontiguousarray(decay.reshape(-1, 2, 3).swapaxes(0, 1))
        a = np.stack([frames.chain_angles(pions[i], pions[1 - i], PION) for i in (0, 1)], axis=1)
        return np.array(
            [
                a[1],
                a[2],
                np.degrees(np.arctan2(a[4], a[3])),
                a[5],
                np.degrees(np.arctan2(a[7], a[6])),
            ]
        )

    def channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        parsed = [parse_wave(name) for name in waves]
        curves = phase_space_curves(parsed, self.constants, highest)
        return [
            Channel(
                (self.constants.isobars[wave.isobar].mass, PION),
                wave.L,
                1 / self.constants.q_r,
                running_width=False,
                unit_peak=True,
                phase_space=curve,
            )
            for wave, curve in zip(parsed, curves, strict=True)
        ]

    def volume(self, m: Floats) -> Floats:
        return np.vectorize(phase_space_volume)(m)

    def production(
        self, m: Floats, tprime: Floats, *, intercept: float = 1.2, slope: float = 0.26
    ) -> Floats:
        """√m 𝒫 with |𝒫|² ∝ (s/m²)^(2α(t′) − 1), arXiv:1802.05913, Eqs. (19) to (21).

        α = intercept − slope · t′ is the Pomeron's trajectory. Both defaults are unverified.
        """
        alpha = intercept - slope * tprime
        return np.sqrt(m) * (_REFERENCE_MASS / m) ** (2 * alpha - 1)

    def generate(self, m: Floats, rng: np.random.Generator) -> Floats:
        return generate_decays(m, rng).reshape(-1, 6)

    def to_lab(self, events: Reduced, rng: np.random.Generator) -> tuple[Floats, Floats]:
        m, p = events.mass, self.beam_momentum
        transfer = events.tprime + minimum_transfer(_energy_squared(p), m, PION, PROTON)
        beam = np.tile([np.hypot(p, PION), 0.0, 0.0, p], (len(m), 1))
        kinetic = transfer / (2 * PROTON)  # of the recoil
        along = (m * m - PION**2 + transfer + 2 * beam[:, 0] * kinetic) / (2 * p)
        across = np.sqrt(kinetic**2 + transfer - along**2)
        azimuth = rng.uniform(-np.pi, np.pi, len(m))
        total = np.stack([across * np.cos(azimuth), across * np.sin(azimuth), p - along], axis=1)
        pair = events.decay.reshape(-1, 2, 3)
        momenta = np.concatenate([pair, -pair.sum(axis=1, keepdims=True)], axis=1)
        final = frames.to_lab(momenta, np.array(self.masses), beam[:, 1:], PION, total, m)
        return beam, final[:, np.argsort(self.order)]
