"""From the config of a binned analysis to its reaction, grid and wave set."""

from dataclasses import dataclass, replace

import numpy as np

from argand.arrays import Bools, Floats
from argand.config.binned import BinnedConfig
from argand.config.load import Analysis, dotted
from argand.datasets.cells import Grid
from argand.datasets.wave_lists import WAVE_SETS, read_wave_list
from argand.errors import suggest
from argand.physics.diffractive import Diffractive
from argand.physics.isobars import ISOBAR_SETS, IsobarSet
from argand.physics.kinematics import PION
from argand.physics.reaction import FLAT, Reaction
from argand.stage1_massindep.integrals import Sector

Binned = Analysis[BinnedConfig]


def make_reaction(analysis: Binned) -> Reaction:
    table = analysis.config.reaction
    if sorted(table.final_state) != ["pi+", "pi-", "pi-"]:
        raise analysis.error("reaction.final_state", 'list "pi-", "pi-" and "pi+", in any order.')
    base = ISOBAR_SETS[table.isobars.base]
    isobars = dict(base.isobars)
    for name, changes in (table.isobars.model_extra or {}).items():
        key = dotted("reaction", "isobars", name)
        if name not in isobars:
            raise analysis.error(key, f"unknown isobar. {suggest(name, isobars)}")
        isobars[name] = replace(isobars[name], **changes.model_dump(exclude_none=True))
        if isobars[name].mass <= 2 * PION:
            raise analysis.error(key, "the mass must lie above that of two pions.")
    order = tuple(sorted(range(3), key=lambda i: table.final_state[i] == "pi+"))
    return Diffractive(
        table.beam_momentum, IsobarSet(table.isobars.q_r or base.q_r, isobars), order
    )


def make_grid(analysis: Binned) -> Grid:
    stage1 = analysis.need(analysis.config.stage1, "stage1")
    grid = Grid(stage1.tprime.array, stage1.mass.array)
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
    known = dict.fromkeys(["positive", "negative", *(x for x in labels if x != FLAT)])
    for name in stage1.rank.keys() - known.keys():
        raise analysis.error(dotted("stage1", "rank", name), f"unknown key. {suggest(name, known)}")
    ranks = {x: min(stage1.rank.get(x, 1), labels.count(x)) for x in dict.fromkeys(labels)}
    return WaveSet(sectors, thresholds, ranks)
