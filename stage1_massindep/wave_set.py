"""The waves of a binned analysis, and which of them are on in each cell."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from argand.arrays import Bools, Floats
from argand.datasets.grid import Grid
from argand.stage1_massindep.integrals import Sector, sector_members

MASS_ROUNDING = 1e-9  # GeV: a bin's centre this close to a threshold lies on it


@dataclass(frozen=True)
class WaveSet:
    """The sector and threshold (GeV) of each wave, in order, and each sector's rank.

    Attributes
    ----------
    kept : of a pool, the waves that a selection must not drop.
    freed : the threshold of each freed wave. The set has their steps, or their fixed shapes.
    cells : (t′, bin, wave), where a selection has put each wave; None for everywhere.
    """

    sectors: dict[str, str]
    thresholds: dict[str, float]
    ranks: dict[str, int]
    warnings: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    freed: dict[str, float] = field(default_factory=dict)
    cells: Bools | None = None

    @property
    def names(self) -> list[str]:
        return list(self.sectors)

    def part(self, names: Sequence[str]) -> "WaveSet":
        """These waves alone, in this order. No rank exceeds its sector's number of waves."""
        sectors = {name: self.sectors[name] for name in names}
        ranks = {x: min(self.ranks[x], size) for x, size in Counter(sectors.values()).items()}
        thresholds = {name: self.thresholds[name] for name in names}
        return replace(self, sectors=sectors, thresholds=thresholds, ranks=ranks)

    def active(self, mass: Floats) -> Bools:
        """Whether each wave is open in the bins with the centres `mass` in GeV, shape (bin, wave).

        A wave is off where its threshold is at or above the bin's centre.
        """
        return mass[:, None] > np.array(list(self.thresholds.values())) + MASS_ROUNDING

    def in_cells(self, grid: Grid) -> Bools:
        """Whether each wave is on in each cell, shape (t′, bin, wave)."""
        is_open = np.broadcast_to(self.active(grid.mass), (*grid.shape, len(self.sectors)))
        return is_open if self.cells is None else is_open & self.cells

    def sectors_of(self, names: Sequence[str]) -> list[Sector]:
        """The sectors of a cell that has these waves."""
        members = sector_members(np.array([self.sectors[name] for name in names]))
        return [Sector(waves, min(self.ranks[x], len(waves))) for x, waves in members.items()]

    def at(self, grid: Grid, number: int) -> tuple[list[str], list[Sector]]:
        """The waves that are on in the cell with this number, and their sectors."""
        t, m = divmod(number, grid.shape[1])
        (on,) = self.active(grid.mass[m : m + 1])
        if self.cells is not None:
            on &= self.cells[t, m]
        names = [name for name, is_on in zip(self.sectors, on, strict=True) if is_on]
        return names, self.sectors_of(names)
