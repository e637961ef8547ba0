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
    """A reaction whose decay is Re and Im of the Ψ of all its waves and rows.

    Attributes
    ----------
    sectors : the sector of each wave, in the order of the waves in the files.
    known_channels : the decay channel of each wave whose daughters the config gives.
    """

    sectors: Mapping[str, str]
    known_channels: Mapping[str, Channel]

    def sector(self, wave: str) -> str:
        """The sector that the config gives a wave."""
        if wave != FLAT and wave not in self.sectors:
            raise ConfigError(f'"{wave}" is not in reaction.waves. {suggest(wave, self.sectors)}')
        return self.sectors.get(wave, FLAT)

    def reduce(self, beam: Floats, final: Floats, extra: Extra) -> Reduced:
        """The events' own mass, t′ and amplitudes, all from `extra`. t′ is 0 if they have none."""
        mass = extra["mass"]
        psi = np.ascontiguousarray(extra["amplitudes"], complex)
        count = len(self.sectors)
        if mass.ndim != 1 or psi.ndim not in (2, 3) or psi.shape[1] != count:
            raise ConfigError(
                f"mass needs the shape (n,), and amplitudes (n, {count}) or (n, {count}, rows)."
            )
        return Reduced(mass, extra.get("tprime", 0 * mass), psi.reshape(len(psi), -1).view(float))

    def amplitudes(self, decay: Floats, waves: Sequence[str]) -> Complexes:
        """The stored Ψ (wave, row, n). The flat wave is 1 in the first row, and 0 in any other."""
        psi = np.ascontiguousarray(decay).view(complex).reshape(len(decay), len(self.sectors), -1)
        flat = np.zeros_like(psi[:, :1])
        flat[..., 0] = 1
        names = [*self.sectors, FLAT]
        places = [names.index(wave) for wave in waves]
        chosen = np.concatenate([psi, flat], axis=1)[:, places]
        return np.ascontiguousarray(chosen.transpose(1, 2, 0))

    def channels(self, waves: Sequence[str], highest: float) -> list[Channel]:
        """The decay channel that the config gives each wave."""
        for wave in waves:
            if wave not in self.known_channels:
                raise ConfigError(
                    f'reaction.waves: stage 2 needs the daughters of "{wave}". Add them.'
                )
        return [self.known_channels[wave] for wave in waves]
