"""The reaction π⁻p → π⁻π⁻π⁺p on a proton at rest: a decay tree with COMPASS's isobars."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from argand.arrays import Complexes, Floats
from argand.physics import frames
from argand.physics.frames import ChainAngles
from argand.physics.kinematics import PION
from argand.physics.lineshapes.channel import Channel
from argand.physics.production import POMERON_INTERCEPT, POMERON_SLOPE, regge_factor
from argand.physics.reaction import Extra, Reduced
from argand.physics.recoil import Recoil
from argand.physics.three_pion.isobars import IsobarSet
from argand.physics.three_pion.phase_space import (
    curve_knots,
    draw_pair_masses,
    generate_decays,
    rough_knots,
)
from argand.physics.trees.curves import PhaseSpaceCurve, phase_space_curves
from argand.physics.trees.isobars import make_isobars
from argand.physics.trees.particles import final_state
from argand.physics.trees.phase_space import mass_quantiles
from argand.physics.trees.reaction import IsobarReaction
from argand.physics.trees.rest_frames import RestFrames
from argand.physics.trees.states import IsobarModel, State
from argand.physics.trees.waves import parse_wave
from argand.physics.uniformity import Coordinates

_PIONS = final_state(["pi-", "pi-", "pi+"], [PION] * 3, "pi-")
_ENOUGH = 0.01  # the accuracy at which I_aa(m) keeps its plain nodes, and stored fits their χ²
_RHO_MASS = 0.77  # GeV; roughly, for finding its band
_F2_MASS = 1.27  # likewise
_RHO_WINDOW = 0.08  # GeV to either side, in which pairs count as a ρ(770)
_CHECKED_EVENTS = 50_000  # that are enough to show which pairs have the ρ(770)
_SIGNIFICANT = 6  # standard deviations of an excess that is no accident
_BAND_CEILING = 1.03  # which `_band_weight` never exceeds


def _negative_pions(decay: Floats) -> tuple[Floats, Floats]:
    """The momenta (n, 3) of the first and of the second π⁻. The π⁺ balances them."""
    first, second = np.ascontiguousarray(decay.reshape(-1, 2, 3).swapaxes(0, 1))
    return first, second


def _chain(analyser: Floats, bachelor: Floats) -> ChainAngles:
    """The masses and angles of the chain whose isobar is the analyser and the third pion."""
    return ChainAngles(*frames.chain_angles(analyser, bachelor, PION))


def _pair_quantiles(chain: ChainAngles) -> Floats:
    """The share (n,) of phase space in which the pair is lighter than in this chain."""
    return mass_quantiles(chain.m, chain.m_isobar, (PION, PION, PION))


def _count_rho(m_pair: Floats) -> int:
    """The number of pairs that have about the mass of the ρ(770)."""
    return int((np.abs(m_pair - _RHO_MASS) < _RHO_WINDOW).sum())


def _band_weight(m_isobar: Floats) -> Floats:
    """A rough ππ spectrum: a floor, and peaks at the ρ(770) and the f2(1270)."""
    rho = 0.9 / (1 + ((m_isobar - _RHO_MASS) / 0.1) ** 2)
    f2 = 0.45 / (1 + ((m_isobar - _F2_MASS) / 0.12) ** 2)
    return 0.1 + rho + f2


@dataclass(frozen=True)
class Diffractive(IsobarReaction):
    """The reaction, whose decay is the two π⁻ momenta in the Gottfried-Jackson frame, shape (n, 6).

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

    @cached_property
    def model(self) -> IsobarModel:  # type: ignore[override]
        """The decay tree, whose particles are always π⁻, π⁻ and π⁺."""
        q_r = self.constants.q_r
        return IsobarModel(_PIONS, make_isobars(self.constants.declarations, _PIONS, q_r), 1 / q_r)

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        """The pions' names, in the order of the event files."""
        return tuple("pi+" if i == self.order[2] else "pi-" for i in range(3))

    def file_fault(self, decay: Floats) -> str:
        """A complaint if the π⁺ seems to be taken for a π⁻; else empty.

        The supposed π⁻π⁻ pair then has as many ρ(770) as one π⁻π⁺ pair, and more than the other.
        """
        pions = RestFrames.of_decays(decay[:_CHECKED_EVENTS], self.model.masses)
        opposite = [_count_rho(pions.mass((0, 2))), _count_rho(pions.mass((1, 2)))]
        like = _count_rho(pions.mass((0, 1)))
        excess = like - min(opposite)
        error = np.sqrt(like + min(opposite) + 1)
        if excess < _SIGNIFICANT * error or abs(like - max(opposite)) > excess / 2:
            return ""
        place = self.order[int(np.argmax(opposite))] + 1
        return (
            f"the ρ(770) shows in the π⁻π⁻ pair, so the π⁺ seems to be particle {place}. "
            "Mend reaction.final_state. If these are generated events in the right order, they are "
            "not uniform in phase space: draw them evenly over the Dalitz plot."
        )

    def reduce(self, beam: Floats, final: Floats, extra: Extra) -> Reduced:
        """The mass, t′ and decay of events, from the beam (n, 4) and the final state (n, k, 4)."""
        if self.order != (0, 1, 2):
            final = final.take(self.order, axis=1)
        seen = self.in_rest_frame(beam, final, extra)
        return Reduced(seen.mass, seen.tprime, seen.momenta[:, :2].reshape(-1, 6))

    def uniform_coordinates(self, decay: Floats) -> Coordinates:
        """The five variables of one chain, and two of each other pair, scaled from 0 to 1."""
        first, second = _negative_pions(decay)
        chain = _chain(first, second)
        other = _chain(second, first)
        like = _chain(first, -first - second)
        independent = {
            "m(π⁻π⁺)": _pair_quantiles(chain),
            "cos θ_GJ": (chain.cos_theta + 1) / 2,
            "φ_GJ": chain.phi / (2 * np.pi) + 0.5,
            "cos θ_H": (chain.cos_theta_h + 1) / 2,
            "φ_H": chain.phi_h / (2 * np.pi) + 0.5,
        }
        further = {
            "m(π⁻π⁺) of the second π⁻": _pair_quantiles(other),
            "m(π⁻π⁻)": _pair_quantiles(like),
            "cos θ_GJ of the second π⁻π⁺ pair": (other.cos_theta + 1) / 2,
            "cos θ_GJ of the π⁻π⁻ pair": (like.cos_theta + 1) / 2,
        }
        return Coordinates(independent, further)

    def variables(self, highest: float) -> dict[str, tuple[float, float]]:
        """The ranges of the isobar's mass and of the four angles, up to the 3π mass `highest`."""
        return {
            "m(π⁻π⁺) [GeV]": (2 * PION, highest - PION),
            "cos θ_GJ": (-1, 1),
            "φ_GJ [deg]": (-180, 180),
            "cos θ_H": (-1, 1),
            "φ_H [deg]": (-180, 180),
        }

    def project(self, decay: Floats) -> Floats:
        """The values of the `variables` for both π⁻π⁺ pairs, shape (variable, 2, n)."""
        first, second = _negative_pions(decay)
        by_chain = []
        for chain in (_chain(first, second), _chain(second, first)):
            phi, phi_h = np.degrees(chain.phi), np.degrees(chain.phi_h)
            by_chain.append([chain.m_isobar, chain.cos_theta, phi, chain.cos_theta_h, phi_h])
        return np.stack(by_chain, axis=1)

    def curves(self, states: Sequence[State], highest: float) -> list[PhaseSpaceCurve]:
        return phase_space_curves(self.model, states, masses=curve_knots(highest), enough=_ENOUGH)

    def rough_channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        states = [parse_wave(self.model, name).state for name in waves]
        curves = phase_space_curves(self.model, states, masses=rough_knots(highest), enough=_ENOUGH)
        return self._channels(states, curves)

    def moments(self, waves: Sequence[str]) -> dict[str, Complexes]:
        """There are no moments, because the isobars' phases leave no exact ambiguity."""
        return {}

    def production(
        self,
        m: Floats,
        tprime: Floats,
        *,
        intercept: float = POMERON_INTERCEPT,
        slope: float = POMERON_SLOPE,
    ) -> Floats:
        """The `regge_factor` of the Pomeron."""
        return regge_factor(m, tprime, intercept, slope)

    def generate(self, m: Floats, rng: np.random.Generator, extra: Extra) -> Floats:
        """Decays (n, 6), uniform in phase space at the 3π masses m."""
        return generate_decays(m, draw_pair_masses(m, rng), rng).reshape(-1, 6)

    def conditions(self, decay: Floats) -> Floats:
        """The 3π mass in GeV, which is the sum of the pions' energies in their rest frame."""
        first, second = decay[:, :3], decay[:, 3:]
        momenta = np.stack([first, second, -first - second])
        return np.sqrt((momenta**2).sum(axis=2) + PION**2).sum(axis=0)

    def at_masses(self, conditions: Floats, m: Floats) -> Floats:
        return m

    def decays_at(self, conditions: Floats, rng: np.random.Generator) -> Floats:
        """Decays (n, 6), uniform in phase space at these 3π masses."""
        return self.generate(conditions, rng, {})

    def propose(
        self, m: Floats, rng: np.random.Generator, extra: Extra
    ) -> tuple[Floats, Floats, Floats]:
        """`generate`, thinned outside the bands of the ρ(770) and the f2(1270).

        The first π⁻π⁺ pair is thinned, and the two π⁻ are then swapped in half of the events. So
        an event's chance to stay is the mean of those of its two pairs.
        """
        first_mass = draw_pair_masses(m, rng)
        kept = rng.random(len(m)) * _BAND_CEILING < _band_weight(first_mass)
        pions = generate_decays(m[kept], first_mass[kept], rng)
        first, second = _negative_pions(pions)
        second_mass = _chain(second, first).m_isobar
        chance = (_band_weight(first_mass[kept]) + _band_weight(second_mass)) / (2 * _BAND_CEILING)
        unswapped = rng.random((len(pions), 1, 1)) < 0.5
        pions = np.where(unswapped, pions, pions[:, ::-1])
        return m[kept], pions.reshape(-1, 6), chance

    def to_lab(
        self, events: Reduced, rng: np.random.Generator, extra: Extra
    ) -> tuple[Floats, Floats]:
        """The beam (n, 4) and the pions (n, 3, 4), with X at a random azimuth."""
        azimuth = rng.uniform(-np.pi, np.pi, len(events.mass))
        decay = events.decay
        momenta = np.empty((len(decay), 3, 3))
        momenta.reshape(-1, 9)[:, :6] = decay
        for axis in range(3):  # NumPy is slow along a short last axis
            momenta[:, 2, axis] = -(decay[:, axis] + decay[:, 3 + axis])
        beam, final = self.in_lab(events.mass, events.tprime, momenta, -azimuth, {})
        if self.order != (0, 1, 2):
            final = final.take(np.argsort(self.order), axis=1)
        return beam, final
