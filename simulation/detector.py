"""The toy detector of a binned simulation."""

from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats


@dataclass(frozen=True)
class ToyDetector:
    """It misses slow particles, on the scale of `soft_energy` in GeV, and some of the fastest."""

    peak: float
    soft_energy: float
    forward_loss: float

    def acceptance(self, final: Floats) -> Floats:
        """The chance (n,) to see events with the lab four-momenta (n, particle, 4), in GeV.

        It is peak × Π_particles (1 − exp(−E/soft_energy)) (1 − forward_loss · (E/ΣE)²).
        """
        energy = final[..., 0]
        share = energy / energy.sum(axis=1, keepdims=True)
        seen = -np.expm1(-energy / self.soft_energy) * (1 - self.forward_loss * share**2)
        return self.peak * seen.prod(axis=1)
