"""The points of a resonance model in the mass bins of a Dalitz plot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argand.arrays import Bools, Floats
from argand.physics.dalitz.conventions import Conventions, spin_coefficients
from argand.physics.dalitz.decay import Decay, Pair
from argand.physics.dalitz.quadrature import gauss_nodes
from argand.stage2_resfit.model import Points


@dataclass(frozen=True)
class MassBinning:
    """Bins of one pair's mass, in which the waves of some spins were measured.

    `edges` (bin, 2) in GeV are those on the plot. A bin that reaches into a veto was measured on
    its other part alone, which has the `measured_edges`.
    """

    decay: Decay
    conventions: Conventions
    pair: Pair
    spins: Sequence[int]
    edges: Floats
    measured_edges: Floats

    def points(self, used: Bools, nodes: int) -> Points:
        """The Gauss-Legendre `nodes` of each bin, for the waves that are `used` (1, bin, wave).

        T_L is the radial amplitude times the spin factor at cos θ = 1, and √(phase space).
        """
        mass, _ = gauss_nodes(self.measured_edges, nodes)
        _, weights = gauss_nodes(self.edges, nodes)
        low, high = self.decay.span(mass**2, self.pair)
        factors = []
        for L in self.spins:
            coefficients = spin_coefficients(
                self.decay, self.pair, L, mass**2, self.conventions.spin_factor
            )
            forward = sum(g * (high - low) ** power for power, g in coefficients.items())
            factors.append(forward * np.sqrt(2 * mass * (high - low) * weights / (2 * L + 1)))
        return Points(np.zeros(1), mass, np.stack(factors, axis=1) * used[..., None])
