"""The reaction π⁻p → π⁻π⁻π⁺p on a proton at rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline

from argand.arrays import Complexes, Floats
from argand.physics import frames
from argand.physics.kinematics import PION, produce
from argand.physics.lineshapes.channel import Channel
from argand.physics.reaction import FLAT, Extra, ProtonTarget, Reduced
from argand.physics.recoil import Recoil, reduced_transfer
from argand.physics.three_pion.amplitudes import decay_amplitudes
from argand.physics.three_pion.isobars import IsobarSet
from argand.physics.three_pion.phase_space import (
    draw_pair_masses,
    generate_decays,
    pair_mass_quantiles,
    phase_space_curves,
    phase_space_volume,
)
from argand.physics.three_pion.waves import parse_wave
from argand.physics.uniformity import Coordinates

_REFERENCE_MASS = 1.5  # GeV; the production factor is 1 here at every t′


@lru_cache(maxsize=4)
def _volume(low: float, high: float) -> Any:
    coarse = np.linspace(low - 1e-6, high + 1e-6, 200)
    return make_interp_spline(coarse, list(map(phase_space_volume, coarse)))


@dataclass(frozen=True)
class Diffractive(ProtonTarget):
    """A decay is the two π⁻ momenta in the Gottfried-Jackson frame, shape (n, 6).

    Attributes
    ----------
    beam_momentum : in GeV.
    constants : of the isobars.
    order : the places of π⁻, π⁻ and π⁺ in the event files.
    """

    beam_momentum: float = field()
    constants: IsobarSet
    order: tuple[int, ...] = (0, 1, 2)
    masses: tuple[float, ...] = (PION, PION, PION)
    beam_mass: float = PION
    recoil: Recoil = Recoil()
    daughters = 3
    draws_phase_space = True

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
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
            "Mend reaction.final_state. If these are generated events in the right order, they are "
            "not uniform in phase space: draw them evenly over the Dalitz plot."
        )

    def sector(self, wave: str) -> str:
        if wave == FLAT:
            return FLAT
        return "positive" if parse_wave(wave).reflectivity > 0 else "negative"

    def quantum_numbers(self, wave: str) -> tuple[str, str]:
        spin_parity, projection = wave.split()[:2]
        return spin_parity, projection

    def reduce(self, beam: Floats, final: Floats, extra: Extra) -> Reduced:
        incoming = np.ascontiguousarray(beam[:, 1:])
        outgoing = np.ascontiguousarray(final[:, self.order, 1:])
        m, t, momenta = frames.to_gottfried_jackson(incoming, outgoing, PION, np.array(self.masses))
        momentum, recoil = np.linalg.norm(incoming, axis=1), self.recoil_masses(beam, final)
        tprime = reduced_transfer(t, m, momentum, PION, recoil)
        return Reduced(m, tprime, momenta[:, :2].reshape(-1, 6))

    def uniform_coordinates(self, decay: Floats) -> Coordinates:
        first, second = np.ascontiguousarray(decay.reshape(-1, 2, 3).swapaxes(0, 1))
        pairs = (first, second), (second, first), (first, -first - second)
        own, other, like = (frames.chain_angles(*pair, PION) for pair in pairs)
        independent = {
            "m(π⁻π⁺)": pair_mass_quantiles(own[0], own[1]),
            "cos θ_GJ": (own[2] + 1) / 2,
            "φ_GJ": np.arctan2(own[4], own[3]) / (2 * np.pi) + 0.5,
            "cos θ_H": (own[5] + 1) / 2,
            "φ_H": np.arctan2(own[7], own[6]) / (2 * np.pi) + 0.5,
        }
        further = {
            "m(π⁻π⁺) of the second π⁻": pair_mass_quantiles(other[0], other[1]),
            "m(π⁻π⁻)": pair_mass_quantiles(like[0], like[1]),
            "cos θ_GJ of the second π⁻π⁺ pair": (other[2] + 1) / 2,
            "cos θ_GJ of the π⁻π⁻ pair": (like[2] + 1) / 2,
        }
        return Coordinates(independent, further)

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        parsed = [None if name == FLAT else parse_wave(name) for name in waves]
        return decay_amplitudes(decay.reshape(-1, 2, 3), parsed, self.constants)[:, None]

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

    def moments(self, waves: Sequence[str]) -> dict[str, Complexes]:
        """None: the isobars' phases leave no exact ambiguity."""
        return {}

    def mean_square(self, m: Floats, channel: Channel) -> Floats:
        return channel.phase_space(m) / _volume(m.min(), m.max())(m)  # type: ignore[misc]

    def production(
        self, m: Floats, tprime: Floats, *, intercept: float = 1.2, slope: float = 0.26
    ) -> Floats:
        """√m 𝒫 with |𝒫|² ∝ (s/m²)^(2α(t′) − 1), arXiv:1802.05913, Eqs. (19) to (21).

        α = intercept − slope · t′ is the Pomeron's trajectory. Both defaults are unverified.
        """
        alpha = intercept - slope * tprime
        return np.sqrt(m) * (_REFERENCE_MASS / m) ** (2 * alpha - 1)

    def generate(self, m: Floats, rng: np.random.Generator, extra: Extra) -> Floats:
        return generate_decays(m, draw_pair_masses(m, rng), rng).reshape(-1, 6)

    def conditions(self, decay: Floats) -> Floats:
        """The 3π mass in GeV, which is the sum of the pions' energies in their rest frame."""
        first, second = decay[:, :3], decay[:, 3:]
        momenta = np.stack([first, second, -first - second])
        return np.sqrt((momenta**2).sum(axis=2) + PION**2).sum(axis=0)

    def decays_at(self, conditions: Floats, rng: np.random.Generator) -> Floats:
        return self.generate(conditions, rng, {})

    def propose(
        self, m: Floats, rng: np.random.Generator, extra: Extra
    ) -> tuple[Floats, Floats, Floats]:
        """Favours the bands of the ρ(770) and the f2(1270), in either π⁻π⁺ pair."""

        def chance(x: Floats) -> Floats:
            return 0.1 + 0.9 / (1 + ((x - 0.77) / 0.1) ** 2) + 0.45 / (1 + ((x - 1.27) / 0.12) ** 2)

        first = draw_pair_masses(m, rng)
        kept = rng.random(len(m)) * 1.03 < chance(first)
        pions = generate_decays(m[kept], first[kept], rng)
        second = frames.chain_angles(pions[:, 1].copy(), pions[:, 0].copy(), PION)[1]
        pions = np.where(rng.random((len(pions), 1, 1)) < 0.5, pions, pions[:, ::-1])
        return m[kept], pions.reshape(-1, 6), (chance(first[kept]) + chance(second)) / 2.06

    def to_lab(
        self, events: Reduced, rng: np.random.Generator, extra: Extra
    ) -> tuple[Floats, Floats]:
        m, azimuth = events.mass, rng.uniform(-np.pi, np.pi, len(events.mass))
        beam, total = produce(m, events.tprime, azimuth, self.beam_momentum, PION)
        pair = events.decay.reshape(-1, 2, 3)
        momenta = np.concatenate([pair, -pair.sum(axis=1, keepdims=True)], axis=1)
        final = frames.to_lab(momenta, np.array(self.masses), beam[:, 1:], PION, total, m)
        return beam, final[:, np.argsort(self.order)]
