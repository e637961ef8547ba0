"""The toy detector of a binned simulation."""

from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats


@dataclass(frozen=True)
class ToyDetector:
    """A detector that misses slow particles, and some of the fastest.

    Attributes
    ----------
    peak : the chance to see an event that suffers neither loss.
    soft_energy : the scale in GeV below which particles are missed.
    forward_loss : the chance to miss a particle that carries all the energy.
    """

    peak: float
    soft_energy: float
    forward_loss: float

    def acceptance(self, final: Floats) -> Floats:
        """The chance (n,) to see events with the lab four-momenta (n, particle, 4), in GeV.

        It is peak × Π_particles (1 − exp(−E/soft_energy)) (1 − forward_loss · (E/ΣE)²).
        """
        energy = np.ascontiguousarray(final[..., 0].T)  # NumPy is slow along a short last axis
        share = energy / energy.sum(axis=0)
        seen = -np.expm1(-energy / self.soft_energy) * (1 - self.forward_loss * share**2)
        return self.peak * seen.prod(axis=0)


PERFECT = ToyDetector(peak=1.0, soft_energy=1e-9, forward_loss=0.0)  # it sees every event
