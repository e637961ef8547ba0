"""The (t′, mass) cells of a binned analysis."""

from dataclasses import dataclass

import numpy as np

from argand.arrays import Floats, Ints

ANY_TPRIME = -100.0, 100.0  # GeV²: the one bin of an analysis that does not bin in t′
_CENTRE_DECIMALS = 10  # so that a bin's centre is 1.1, and not 1.1000000000000001


@dataclass(frozen=True)
class Grid:
    """The cells, given by their bin edges in GeV² and GeV.

    Bins are [low, high). Cells are numbered through the masses first.
    """

    tprime_edges: Floats
    mass_edges: Floats

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of t′ bins and of mass bins."""
        return len(self.tprime_edges) - 1, len(self.mass_edges) - 1

    @property
    def size(self) -> int:
        """The number of cells."""
        return self.shape[0] * self.shape[1]

    @property
    def tprime(self) -> Floats:
        """The centres of the t′ bins in GeV²."""
        return np.round((self.tprime_edges[1:] + self.tprime_edges[:-1]) / 2, _CENTRE_DECIMALS)

    @property
    def mass(self) -> Floats:
        """The centres of the mass bins in GeV."""
        return np.round((self.mass_edges[1:] + self.mass_edges[:-1]) / 2, _CENTRE_DECIMALS)

    def locate(self, tprime: Floats, mass: Floats) -> Ints:
        """The cell of each event, or `size` for one outside the grid."""
        t = np.searchsorted(self.tprime_edges, tprime, side="right") - 1
        m = np.searchsorted(self.mass_edges, mass, side="right") - 1
        tprime_bins, mass_bins = self.shape
        inside = (t >= 0) & (t < tprime_bins) & (m >= 0) & (m < mass_bins)
        return np.where(inside, t * mass_bins + m, self.size)
