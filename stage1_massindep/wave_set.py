"""The waves of a binned analysis, and which of them are on in each bin."""

from dataclasses import dataclass

import numpy as np

from argand.arrays import Bools, Floats
from argand.stage1_massindep.integrals import Sector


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
        """(bin, wave). A wave is off where its threshold is at or above the bin's centre."""
        return mass[:, None] > np.array(list(self.thresholds.values())) + 1e-9

    def at(self, mass: float) -> tuple[list[str], list[Sector]]:
        """The waves that are on in a bin, and their sectors."""
        names = [
            x for x, on in zip(self.names, self.active(np.array([mass]))[0], strict=True) if on
        ]
        labels = np.array([self.sectors[name] for name in names])
        members = {label: np.flatnonzero(labels == label) for label in dict.fromkeys(labels)}
        return names, [Sector(x, min(self.ranks[label], len(x))) for label, x in members.items()]
