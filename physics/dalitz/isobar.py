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
    """All of a term that depends on the pair's mass alone. It is a line shape itself.

    A shape with the parameter `mass` gets barrier factors; any other has none.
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
        if "mass" not in parameters or not (self.L or self.gaussian):
            return value
        pole = channel.effective_mass(parameters["mass"])
        parent, resonance = barriers(
            self.decay, self.pair, self.L, m * m, pole, self.conventions, gaussian=self.gaussian
        )
        return value * parent * resonance
