"""A reaction whose decay amplitudes were computed elsewhere, and come with the events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Complexes, Floats
from argand.errors import ConfigError, suggest
from argand.physics.lineshapes.channel import Channel
from argand.physics.reaction import FLAT, Extra, Reaction, Reduced


@dataclass(frozen=True)
class Precomputed(Reaction):
    """`sectors` lists the waves in the order of the files. A decay is Re and Im of all their Ψ."""

    sectors: Mapping[str, str]
    known_channels: Mapping[str, Channel]

    def sector(self, wave: str) -> str:
        if wave != FLAT and wave not in self.sectors:
            raise ConfigError(f'"{wave}" is not in reaction.waves. {suggest(wave, self.sectors)}')
        return self.sectors.get(wave, FLAT)

    def reduce(self, beam: Floats, final: Floats, extra: Extra) -> Reduced:
        mass, psi = extra["mass"], np.ascontiguousarray(extra["amplitudes"], complex)
        if mass.ndim != 1 or psi.ndim not in (2, 3) or psi.shape[1] != len(self.sectors):
            count = len(self.sectors)
            raise ConfigError(
                f"mass needs the shape (n,), and amplitudes (n, {count}) or (n, {count}, rows)."
            )
        return Reduced(mass, extra.get("tprime", 0 * mass), psi.reshape(len(psi), -1).view(float))

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        psi = np.ascontiguousarray(decay).view(complex).reshape(len(decay), len(self.sectors), -1)
        flat = np.zeros_like(psi[:, :1])
        flat[..., 0] = 1
        places = [[*self.sectors, FLAT].index(wave) for wave in waves]
        return np.ascontiguousarray(
            np.concatenate([psi, flat], axis=1)[:, places].transpose(1, 2, 0)
        )

    def channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        for wave in (wave for wave in waves if wave not in self.known_channels):
            raise ConfigError(f'reaction.waves: stage 2 needs the daughters of "{wave}". Add them.')
        return [self.known_channels[wave] for wave in waves]
