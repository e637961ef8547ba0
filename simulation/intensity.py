"""The true intensity of the events of one cell."""

from collections.abc import Sequence

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.jit import vector_kernel
from argand.physics.reaction import Reaction

_CHUNK = 4096  # events whose decay amplitudes are held at one time


@vector_kernel
def _add_coherent_sum(
    total: Floats, psi: Complexes, rows: Ints, factors: Complexes, node: Ints
) -> None:
    """Add Σ_row |Σ_k factors[k, node] Ψ[rows[k], row]|² of each event to the `total`."""
    for row in range(psi.shape[1]):
        amplitude = np.zeros(len(node), np.complex128)
        for k in range(len(rows)):
            own = factors[k]
            values = psi[rows[k], row]
            for e in range(len(node)):
                amplitude[e] += own[node[e]] * values[e]
        for e in range(len(node)):
            total[e] += amplitude[e].real ** 2 + amplitude[e].imag ** 2


class TrueIntensity:
    """A flat part, and the coherent sums of some sectors.

    Attributes
    ----------
    edges : the lower and upper mass of the cell in GeV.
    waves : those that are on anywhere in it, each once.
    sectors : of each, the places of its `waves` and their factors (wave, node) in steps of mass.
    """

    def __init__(
        self,
        reaction: Reaction,
        edges: Floats,
        flat: float,
        waves: Sequence[str],
        sectors: Sequence[Ints],
        amplitudes: Complexes,
    ) -> None:
        """Take the `amplitudes` (node, column), each column's wave, and each sector's columns."""
        self.reaction = reaction
        self.edges = edges
        self.flat = flat
        self._nodes = len(amplitudes)
        on = amplitudes.any(axis=0)
        self.waves = list(dict.fromkeys(waves[column] for column in np.flatnonzero(on)))
        self.sectors: list[tuple[Ints, Complexes]] = []
        for sector in sectors:
            columns = sector[on[sector]]
            if len(columns):
                places = np.array([self.waves.index(waves[column]) for column in columns])
                self.sectors.append((places, np.ascontiguousarray(amplitudes.T[columns], complex)))

    def node(self, mass: Floats) -> Ints:
        """The step in which each mass lies."""
        low, high = self.edges
        place = (mass - low) / (high - low)
        return np.minimum((place * self._nodes).astype(np.uint32), self._nodes - 1)

    def __call__(self, mass: Floats, decay: Floats) -> Floats:
        """The intensity (n,) of events with these masses in GeV and decay variables (n, k)."""
        total = np.full(len(mass), self.flat, float)
        if not self.waves:
            return total
        node = self.node(mass)
        for first in range(0, len(mass), _CHUNK):
            part = slice(first, first + _CHUNK)
            psi = self.reaction.amplitudes(decay[part], self.waves)
            for places, factors in self.sectors:
                _add_coherent_sum(total[part], psi, places, factors, node[part])
        return total
