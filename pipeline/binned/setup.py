"""From the config of a binned analysis to its grid and wave set."""

from dataclasses import dataclass

import numpy as np

from argand.arrays import Bools, Floats
from argand.binned.reactions import Binned
from argand.config.load import dotted
from argand.datasets.cells import Grid
from argand.datasets.spin_density import ANY_TPRIME
from argand.datasets.wave_lists import WAVE_SETS, read_wave_list
from argand.errors import suggest
from argand.physics.reaction import FLAT, Reaction
from argand.stage1_massindep.integrals import Sector


def make_grid(analysis: Binned) -> Grid:
    stage1 = analysis.need(analysis.config.stage1, "stage1")
    grid = Grid(stage1.tprime.array if stage1.tprime else np.array(ANY_TPRIME), stage1.mass.array)
    if grid.size > 100_000:
        raise analysis.error(
            "stage1", f"{grid.size} cells exceed the limit of 100000. Widen the bins."
        )
    if grid.mass_edges[-1] > 20:
        raise analysis.error("stage1.mass", "reaches beyond 20 GeV. Write masses in GeV, not MeV.")
    return grid


@dataclass(frozen=True)
class WaveSet:
    """The sector and threshold (GeV) of each wave, in order, and each sector's rank."""

    sectors: dict[str, str]
    thresholds: dict[str, float]
    ranks: dict[str, int]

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


def make_wave_set(analysis: Binned, reaction: Reaction) -> WaveSet:
    stage1, key = analysis.need(analysis.config.stage1, "stage1"), "stage1.waves"
    if isinstance(stage1.waves, str):
        remedy = 'Give a list of waves, a file, or "compass-88".'
        path = WAVE_SETS.get(stage1.waves) or analysis.existing(stage1.waves, key, remedy)
        listed, key = read_wave_list(path), f"{key}: {path}"
    else:
        listed = [(name, 0.0) for name in stage1.waves]
    if len(listed) > 2000:
        raise analysis.error(key, f"{len(listed)} waves exceed the limit of 2000.")
    sectors, thresholds = {}, {}
    for name, threshold in listed:
        if name in sectors:
            raise analysis.error(key, f'"{name}" is listed twice. Remove one.')
        with analysis.blame(key):
            sectors[name] = reaction.sector(name)
        thresholds[name] = stage1.thresholds.get(name, threshold)
    for name in stage1.thresholds.keys() - sectors.keys():
        message = f'"{name}" is not in stage1.waves. {suggest(name, sectors)}'
        raise analysis.error("stage1.thresholds", message)
    labels = list(sectors.values())
    known = dict.fromkeys(["all", "positive", "negative", *(x for x in labels if x != FLAT)])
    for name in stage1.rank.keys() - known.keys():
        raise analysis.error(dotted("stage1", "rank", name), f"unknown key. {suggest(name, known)}")
    ranks = {
        x: min(stage1.rank.get(x, stage1.rank.get("all", 1)), labels.count(x))
        for x in dict.fromkeys(labels)
    }
    return WaveSet(sectors, thresholds, ranks)
