"""The reaction beam + target → X + recoil, in which X decays through isobars to mesons."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from argand.arrays import Complexes, Floats
from argand.errors import ConfigError
from argand.physics.lineshapes.channel import Channel
from argand.physics.production import (
    POMERON_INTERCEPT,
    POMERON_SLOPE,
    Production,
    polarisation_fault,
    regge_factor,
)
from argand.physics.reaction import FLAT, Extra, Reduced, rho_elements
from argand.physics.recoil import Recoil
from argand.physics.trees import waves as tree_waves
from argand.physics.trees.amplitudes import decay_amplitudes
from argand.physics.trees.curves import PhaseSpaceCurve, phase_space_curves
from argand.physics.trees.freed import freed_label, parse_freed, step_amplitudes
from argand.physics.trees.peaks import peak_fault
from argand.physics.trees.phase_space import uniform_decays, volume
from argand.physics.trees.rest_frames import RestFrames
from argand.physics.trees.states import IsobarModel, State
from argand.physics.trees.terms import nominal_mass, symmetrised
from argand.physics.trees.variables import uniform_coordinates, variable_ranges, variable_values
from argand.physics.trees.waves import parse_wave
from argand.physics.uniformity import Coordinates

_MOST_MOMENTS = 700  # that a cell keeps


class IsobarReaction(Production):
    """What all reactions with decay trees share: their waves, amplitudes and phase space."""

    model: IsobarModel
    draws_phase_space = True

    def sector(self, wave: str) -> str:
        """The sector of a wave, which is its reflectivity."""
        if wave == FLAT:
            return FLAT
        parse = parse_freed if freed_label(wave) else parse_wave
        return "positive" if parse(self.model, wave).reflectivity > 0 else "negative"

    def quantum_numbers(self, wave: str) -> tuple[str, str]:
        """J^PC, and M with the reflectivity."""
        spin_parity, projection = wave.split()[:2]
        return spin_parity, projection

    def allowed_waves(
        self, max_J: int, max_L: int, max_M: int, reflectivities: Collection[int]
    ) -> list[str]:
        return tree_waves.allowed_waves(self.model, max_J, max_L, max_M, reflectivities)

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        """The symmetrised amplitudes Ψ, unnormalised, shape (wave, row, n)."""
        return np.asarray(self.compact_amplitudes(decay, waves))

    def compact_amplitudes(self, decay: Floats, waves: Sequence[str]) -> Any:
        compute = step_amplitudes if any(map(freed_label, waves)) else decay_amplitudes
        return compute(self.model, waves, decay)

    def curves(self, states: Sequence[State], highest: float) -> list[PhaseSpaceCurve]:
        """I_aa(m) of these states of X, valid at least up to the mass `highest`."""
        return phase_space_curves(self.model, states, highest)

    def channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        """The channel of each wave. A width runs if both daughters are particles or narrow."""
        states = [parse_wave(self.model, name).state for name in waves]
        return self._channels(states, self.curves(states, highest))

    def _channels(self, states: list[State], curves: list[PhaseSpaceCurve]) -> list[Channel]:
        channels = []
        for state, curve in zip(states, curves, strict=True):
            a, b = symmetrised(state, self.model.particles)[0].tree.daughters
            masses = nominal_mass(a, self.model.particles), nominal_mass(b, self.model.particles)
            runs = a.state.is_stable and b.state.is_stable
            channels.append(
                Channel(masses, state.L, state.radius, runs, unit_peak=True, phase_space=curve)
            )
        return channels

    def mean_square(self, m: Floats, channel: Channel) -> Floats:
        """The mean |Ψ|² over phase space, which is I_aa(m)/V(m)."""
        return channel.phase_space(m) / volume(self.model, m)  # type: ignore[misc]


@dataclass(frozen=True)
class DecayTree(IsobarReaction):
    """The reaction, whose decay is the momenta of all mesons but the last, in the frame of X.

    With a photon beam, Φ and the degree of polarisation follow them.

    Attributes
    ----------
    measured_recoil : the recoil's name, if the files list it after the mesons.
    is_diffractive : whether X has the charge and the strangeness of a meson beam.
    """

    model: IsobarModel = field()
    beam_mass: float = field()
    beam_momentum: float = field()
    helicity: bool = False
    recoil: Recoil = Recoil()
    measured_recoil: str = ""
    is_diffractive: bool = False

    @property
    def daughters(self) -> int:  # type: ignore[override]
        return len(self.model.particles)

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        mesons = tuple(particle.name for particle in self.model.particles)
        return (*mesons, self.measured_recoil) if self.measured_recoil else mesons

    @property
    def masses(self) -> tuple[float, ...]:  # type: ignore[override]
        return (*self.model.masses, self.recoil.mass) if self.measured_recoil else self.model.masses

    @property
    def threshold(self) -> float:
        """The lowest mass of X in GeV, with each narrow isobar at its mass."""
        return self.model.threshold

    def reduce(self, beam: Floats, final: Floats, extra: Extra) -> Reduced:
        """The mass, t′ and decay of events, from the beam (n, 4) and the final state (n, k, 4)."""
        seen = self.in_rest_frame(beam, final, extra)
        decay = seen.momenta[:, :-1].reshape(len(beam), 3 * (self.daughters - 1))
        if self.model.has_photon_beam:
            decay = np.column_stack([decay, seen.big_phi, seen.degree])
        return Reduced(seen.mass, seen.tprime, decay)

    def file_fault(self, decay: Floats) -> str:
        """A complaint about the polarisation, or about a peak that is in the wrong particles."""
        of_beam = polarisation_fault(decay[:, -1]) if self.model.has_photon_beam else ""
        return of_beam or peak_fault(self.model, decay)

    def uniform_coordinates(self, decay: Floats) -> Coordinates:
        return uniform_coordinates(self.model, decay)

    def variables(self, highest: float) -> dict[str, tuple[float, float]]:
        """The mass of each group of mesons, and the angles of each isobar's flight and decay."""
        return variable_ranges(self.model, highest)

    def project(self, decay: Floats) -> Floats:
        return variable_values(self.model, decay)

    def moments(self, waves: Sequence[str]) -> dict[str, Complexes]:
        """The elements of ρ, unless no cell can be ambiguous or they are too many.

        Waves that share their isobars are real to each other, unless the terms of their
        symmetrisation overlap. So only Re ρ of two waves with the same single term is kept.
        """
        parsed = {name: parse_wave(self.model, name) for name in waves if name != FLAT}
        sectors = {name: self.sector(name) for name in waves}
        alike = [
            (a, b)
            for a, b in combinations(parsed, 2)
            if sectors[a] == sectors[b] and parsed[a].state.daughters == parsed[b].state.daughters
        ]
        if not (alike or self.model.has_photon_beam):
            return {}
        single = {x for x in parsed if len(symmetrised(parsed[x].state, self.model.particles)) == 1}
        real = {(a, b) for a, b in alike if a in single and b in single}
        sizes = np.unique(list(sectors.values()), return_counts=True)[1]
        return rho_elements(sectors, real) if sizes @ sizes - len(real) <= _MOST_MOMENTS else {}

    def is_nearly_ambiguous(self, waves: Sequence[str]) -> bool:
        """Whether all waves of a sector share their isobars, so that they are nearly real."""
        isobars = defaultdict(list)
        for name in waves:
            if name != FLAT:
                isobars[self.sector(name)].append(frozenset(name.split()[2:4]))
        return any(len(own) > 1 and len(set(own)) == 1 for own in isobars.values())

    def same_wave(self, name: str) -> object:
        """Two isobars may be named in either order."""
        words = name.split()
        return *words[:2], frozenset(words[2:4]), *words[4:]

    def production(
        self, m: Floats, tprime: Floats, *, intercept: float = np.nan, slope: float = np.nan
    ) -> Floats:
        """`regge_factor`. By default a diffractive X has the Pomeron's, and any other just √m."""
        if np.isnan(intercept):
            intercept = POMERON_INTERCEPT if self.is_diffractive else 0.5
        if np.isnan(slope):
            slope = POMERON_SLOPE if self.is_diffractive else 0.0
        return regge_factor(m, tprime, intercept, slope)

    def conditions(self, decay: Floats) -> Floats:
        """(n, k): the masses of X and of each narrow isobar, and any degree of polarisation."""
        frames = RestFrames.of_decays(decay, self.model.masses)
        groups = [self.model.places, *(isobar.places for isobar in self.model.narrow)]
        degree = [decay[:, -1]] if self.model.has_photon_beam else []
        return np.column_stack([*map(frames.mass, groups), *degree])

    def at_masses(self, conditions: Floats, m: Floats) -> Floats:
        """The conditions at these masses of X. A narrow isobar that no longer fits gets its m₀."""
        nominal = np.array([isobar.mass for isobar in self.model.narrow])
        moved = np.column_stack([m, conditions[:, 1:]])
        narrow = moved[:, 1 : 1 + len(nominal)]
        narrow[self.threshold + (narrow - nominal).sum(axis=1) >= m] = nominal
        return moved

    def decays_at(self, conditions: Floats, rng: np.random.Generator) -> Floats:
        m, *others = np.ascontiguousarray(conditions.T)
        momenta = uniform_decays(self.model, m, others[: len(self.model.narrow)], rng)
        if not self.model.has_photon_beam:
            return momenta
        return np.column_stack([momenta, rng.uniform(-np.pi, np.pi, len(m)), others[-1]])

    def generate(self, m: Floats, rng: np.random.Generator, extra: Extra) -> Floats:
        """Decays that are uniform in phase space, with each narrow isobar at its mass."""
        if any(isinstance(x, str) for x in extra.values()):
            raise ConfigError("a simulation takes numbers for the polarisation.")
        if (m < self.threshold).any():
            raise ConfigError(
                f"stage1.mass begins below the threshold of {self.threshold:.4f} GeV, where no "
                "event can be simulated. Raise it."
            )
        fixed = [isobar.mass for isobar in self.model.narrow]
        if self.model.has_photon_beam:
            fixed.append(extra.get("polarisation", 0.0))
        return self.decays_at(np.column_stack([m, np.tile(fixed, (len(m), 1))]), rng)

    def to_lab(
        self, events: Reduced, rng: np.random.Generator, extra: Extra
    ) -> tuple[Floats, Floats]:
        """The beam (n, 4) and the final state (n, k, 4). Without a Φ, X has a random azimuth."""
        count = len(events.mass)
        given = events.decay[:, : 3 * (self.daughters - 1)].reshape(count, self.daughters - 1, 3)
        momenta = np.concatenate([given, -given.sum(axis=1, keepdims=True)], axis=1)
        if self.model.has_photon_beam:
            big_phi = events.decay[:, -2]
        else:
            big_phi = rng.uniform(-np.pi, np.pi, count)
        beam, final = self.in_lab(events.mass, events.tprime, momenta, big_phi, extra)
        if self.measured_recoil:
            recoil = beam + [self.recoil.target, 0, 0, 0] - final.sum(axis=1)
            final = np.concatenate([final, recoil[:, None]], axis=1)
        return beam, final
