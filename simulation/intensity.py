"""The true intensity of the events of one cell."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from argand.arrays import Complexes, Floats, Ints
from argand.physics.reaction import Reaction

CHUNK = 4096  # events whose decay amplitudes are held at one time


class TrueIntensity:
    """flat + Σ_sector Σ_row |Σ_wave factor Ψ|², with factors that change in steps of mass.

    Attributes
    ----------
    edges : the lower and upper mass of the cell in GeV.
    waves : those that are on anywhere in it, each once.
    factors : (node, sector, wave), which are zero outside a wave's own sectors.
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
        on = np.abs(amplitudes).max(axis=0) > 0
        self.waves = list(dict.fromkeys(waves[column] for column in np.flatnonzero(on).tolist()))
        filled = [sector[on[sector]] for sector in sectors if on[sector].any()]
        self.factors = np.zeros((len(amplitudes), len(filled), len(self.waves)), complex)
        for sector, columns in enumerate(filled):
            for column in columns:
                self.factors[:, sector, self.waves.index(waves[column])] += amplitudes[:, column]

    def node(self, mass: Floats) -> Ints:
        """The step in which each mass lies."""
        low, high = self.edges
        nodes = len(self.factors)
        place = np.clip((mass - low) / (high - low) * nodes, 0, nodes - 1)
        return place.astype(np.min_scalar_type(nodes))

    def _of_waves(self, node: Ints, decay: Floats) -> Floats:
        """The intensity (n,) without its flat part, of events in rising steps of mass."""
        by_row = self.reaction.amplitudes(decay, self.waves).swapaxes(0, 1)
        sums = np.empty((len(by_row), self.factors.shape[1], len(node)), complex)
        changes = np.flatnonzero(np.diff(node)) + 1
        for first, end in pairwise([0, *changes, len(node)]):
            np.matmul(self.factors[node[first]], by_row[..., first:end], out=sums[..., first:end])
        return (sums.real**2 + sums.imag**2).sum(axis=(0, 1))

    def __call__(self, mass: Floats, decay: Floats) -> Floats:
        """The intensity (n,) of events with these masses in GeV and decay variables (n, k)."""
        total = np.full(len(mass), self.flat, float)
        if not self.waves:
            return total
        node = self.node(mass)
        order = np.argsort(node, kind="stable")  # the events of a step share one matrix product
        for first in range(0, len(mass), CHUNK):
            rows = order[first : first + CHUNK]
            total[rows] += self._of_waves(node[rows], decay.take(rows, axis=0))
        return total
