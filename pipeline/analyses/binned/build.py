"""From the config of a binned analysis to its grid and wave set."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from argand.analyses.binned.reactions import Binned
from argand.analyses.binned.wave_sources import fits_selection, listed_waves, pool_waves
from argand.config.load import dotted
from argand.datasets.cells import Grid
from argand.datasets.spin_density import ANY_TPRIME
from argand.errors import suggest
from argand.physics.reaction import FLAT, Reaction
from argand.physics.three_pion.wave_names import matching_name
from argand.stage1_massindep.wave_set import WaveSet

HIGHEST_MASS = 20  # GeV; a larger number is taken to be in MeV
_MOST_CELLS = 100_000
_MOST_WAVES = 2000


def make_grid(analysis: Binned) -> Grid:
    """The cells of ``stage1.mass`` and ``stage1.tprime``."""
    stage1 = analysis.need(analysis.config.stage1, "stage1")
    tprime_edges = stage1.tprime.array if stage1.tprime else np.array(ANY_TPRIME)
    grid = Grid(tprime_edges, stage1.mass.array)
    if grid.size > _MOST_CELLS:
        raise analysis.error(
            "stage1", f"{grid.size} cells exceed the limit of {_MOST_CELLS}. Widen the bins."
        )
    if grid.mass_edges[-1] > HIGHEST_MASS:
        raise analysis.error(
            "stage1.mass", f"reaches beyond {HIGHEST_MASS} GeV. Write masses in GeV, not MeV."
        )
    return grid


def make_wave_set(analysis: Binned, reaction: Reaction, *, pool: bool = False) -> WaveSet:
    """The waves of ``stage1.waves``, with their sectors, thresholds and ranks.

    If those are selected, or with `pool`, they are all that the selection may choose from.
    """
    stage1 = analysis.need(analysis.config.stage1, "stage1")
    kept: list[str] = []
    warnings: list[str] = []
    is_pool = pool or fits_selection(analysis)
    if is_pool:
        listed, kept = pool_waves(analysis, reaction)
    else:
        listed, warnings = listed_waves(analysis, reaction)
    source = "selection.pool" if is_pool else "stage1.waves"
    if len(listed) > _MOST_WAVES:
        raise analysis.error(source, f"{len(listed)} waves exceed the limit of {_MOST_WAVES}.")
    sectors = {}
    thresholds = {}
    names = [wave.name for wave in listed]
    given = {matching_name(name, names): mass for name, mass in stage1.thresholds.items()}
    for name, threshold, key in listed:
        if name in sectors:
            raise analysis.error(key, f'"{name}" is listed twice. Remove one.')
        with analysis.blame(key):
            sectors[name] = reaction.sector(name)
        thresholds[name] = given.get(name, threshold)
    never_on = [name for name, threshold in thresholds.items() if threshold > HIGHEST_MASS]
    if never_on:
        warnings.append(
            f'{len(never_on)} waves are off in every bin, such as "{never_on[0]}" with its '
            f"threshold of {thresholds[never_on[0]]:g} GeV. Write thresholds in GeV, not MeV."
        )
    unknown = [name for name in given if name not in sectors]
    if unknown and is_pool == fits_selection(analysis):  # the other list may have them
        message = f'"{unknown[0]}" is not in {source}. {suggest(unknown[0], sectors)}'
        raise analysis.error("stage1.thresholds", message)
    ranks = _ranks(analysis, stage1.rank, list(sectors.values()))
    return WaveSet(sectors, thresholds, ranks, tuple(warnings), tuple(kept))


def _ranks(analysis: Binned, given: Mapping[str, int], wave_sectors: list[str]) -> dict[str, int]:
    """The rank of each sector: as `given` in ``stage1.rank``, but at most its number of waves."""
    sizes = Counter(wave_sectors)
    own = [sector for sector in sizes if sector != FLAT]
    known = dict.fromkeys(["all", "positive", "negative", *own])
    unknown = [name for name in given if name not in known]
    if unknown:
        key = dotted("stage1", "rank", unknown[0])
        raise analysis.error(key, f"unknown key. {suggest(unknown[0], known)}")
    default = given.get("all", 1)
    return {sector: min(given.get(sector, default), size) for sector, size in sizes.items()}
