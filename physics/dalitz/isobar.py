"""One isobar term of a Dalitz amplitude: line shape × barriers × spin factor."""

from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats, Value
from argand.physics.dalitz.conventions import Conventions, barriers
from argand.physics.dalitz.decay import Decay, Pair
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.registry import Shape


@dataclass(frozen=True)
class Radial:
    """The factors of a term that depend on the pair's mass alone: its line shape and barriers.

    It is called like a line shape. Only a shape with the parameter `mass` gets barrier factors.
    """

    decay: Decay
    pair: Pair
    L: int
    shape: Shape
    conventions: Conventions
    gaussian: bool = False

    @property
    def channel(self) -> Channel:
        """The decay of the isobar to the pair, as its line shape sees it."""
        a, b = (self.decay.masses[i] for i in self.pair)
        return Channel(
            (a, b),
            self.L,
            self.conventions.resonance_radius,
            mass_range=self.decay.mass_range(self.pair),
            virtual=self.conventions.virtual_poles == "effective_mass",
        )

    def __call__(self, m: Floats, channel: Channel, **parameters: Value) -> Value:
        value = self.shape(m, channel, **parameters) * np.ones(np.shape(m))
        has_barriers = "mass" in parameters and (self.L > 0 or self.gaussian)
        if not has_barriers:
            return value
        pole = channel.effective_mass(parameters["mass"])
        parent, resonance = barriers(
            self.decay, self.pair, self.L, m * m, pole, self.conventions, gaussian=self.gaussian
        )
        return value * parent * resonance
