"""From the config of a binned analysis to its grid and wave set."""

import numpy as np

from argand.analyses.binned.reactions import Binned
from argand.analyses.binned.wave_sources import listed_waves
from argand.config.load import dotted
from argand.datasets.cells import Grid
from argand.datasets.spin_density import ANY_TPRIME
from argand.errors import suggest
from argand.physics.reaction import FLAT, Reaction
from argand.physics.three_pion.wave_names import matching_name
from argand.stage1_massindep.wave_set import WaveSet

_HIGHEST_MASS = 20  # GeV; a larger number is taken to be in MeV


def make_grid(analysis: Binned) -> Grid:
    stage1 = analysis.need(analysis.config.stage1, "stage1")
    grid = Grid(stage1.tprime.array if stage1.tprime else np.array(ANY_TPRIME), stage1.mass.array)
    if grid.size > 100_000:
        raise analysis.error(
            "stage1", f"{grid.size} cells exceed the limit of 100000. Widen the bins."
        )
    if grid.mass_edges[-1] > _HIGHEST_MASS:
        raise analysis.error("stage1.mass", "reaches beyond 20 GeV. Write masses in GeV, not MeV.")
    return grid


def make_wave_set(analysis: Binned, reaction: Reaction) -> WaveSet:
    stage1 = analysis.need(analysis.config.stage1, "stage1")
    listed, warnings = listed_waves(analysis, reaction)
    if len(listed) > 2000:
        raise analysis.error("stage1.waves", f"{len(listed)} waves exceed the limit of 2000.")
    sectors, thresholds = {}, {}
    names = [wave.name for wave in listed]
    given = {matching_name(name, names): mass for name, mass in stage1.thresholds.items()}
    for name, threshold, key in listed:
        if name in sectors:
            raise analysis.error(key, f'"{name}" is listed twice. Remove one.')
        with analysis.blame(key):
            sectors[name] = reaction.sector(name)
        thresholds[name] = given.get(name, threshold)
    never_on = [name for name, threshold in thresholds.items() if threshold > _HIGHEST_MASS]
    if never_on:
        warnings.append(
            f'{len(never_on)} waves are off in every bin, such as "{never_on[0]}" with its '
            f"threshold of {thresholds[never_on[0]]:g} GeV. Write thresholds in GeV, not MeV."
        )
    for name in given.keys() - sectors.keys():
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
    return WaveSet(sectors, thresholds, ranks, tuple(warnings))
