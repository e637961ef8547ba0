"""The waves of a binned analysis, and which of them are on in each bin."""

from dataclasses import dataclass

import numpy as np

from argand.arrays import Bools, Floats
from argand.stage1_massindep.integrals import Sector, sector_members

MASS_ROUNDING = 1e-9  # GeV: a bin's centre this close to a threshold lies on it


@dataclass(frozen=True)
class WaveSet:
    """The sector and threshold (GeV) of each wave, in order, and each sector's rank."""

    sectors: dict[str, str]
    thresholds: dict[str, float]
    ranks: dict[str, int]
    warnings: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(self.sectors)

    def active(self, mass: Floats) -> Bools:
        """Whether each wave is on in the bins with the centres `mass` in GeV, shape (bin, wave).

        A wave is off where its threshold is at or above the bin's centre.
        """
        return mass[:, None] > np.array(list(self.thresholds.values())) + MASS_ROUNDING

    def at(self, mass: float) -> tuple[list[str], list[Sector]]:
        """The waves that are on in the bin with the centre `mass` in GeV, and their sectors."""
        (active,) = self.active(np.array([mass]))
        names = [name for name, on in zip(self.names, active, strict=True) if on]
        labels = np.array([self.sectors[name] for name in names])
        sectors = []
        for label, waves in sector_members(labels).items():
            sectors.append(Sector(waves, min(self.ranks[label], len(waves))))
        return names, sectors
