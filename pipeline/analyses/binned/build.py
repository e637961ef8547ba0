"""From the config of a binned analysis to its grid and wave set."""

from collections import Counter

import numpy as np

from argand.analyses.binned.reactions import Binned
from argand.analyses.binned.wave_sources import fits_selection, listed_waves, pool_waves
from argand.config.load import dotted
from argand.datasets.grid import ANY_TPRIME, Grid
from argand.errors import suggest
from argand.physics.reaction import FLAT, Reaction
from argand.physics.three_pion.wave_names import matching_name
from argand.physics.trees.freed import fixed_shape_waves, freed_label
from argand.physics.trees.reaction import IsobarReaction
from argand.physics.trees.step_names import as_step
from argand.stage1_massindep.wave_set import WaveSet

HIGHEST_MASS = 20  # GeV; a larger number is taken to be in MeV
_MOST_CELLS = 100_000
MOST_WAVES = 2000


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

    If those are selected, or with `pool`, they are all that the selection may choose from. A freed
    wave has the fixed shapes of the reaction, until `with_steps` replaces those.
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
    if len(listed) > MOST_WAVES:
        raise analysis.error(source, f"{len(listed)} waves exceed the limit of {MOST_WAVES}.")
    seen = set()
    sectors = {}
    thresholds = {}
    names = [wave.name for wave in listed]
    given = {matching_name(name, names): mass for name, mass in stage1.thresholds.items()}
    for name, threshold, key in listed:
        if reaction.same_wave(name) in seen:
            raise analysis.error(key, f'"{name}" is listed twice. Remove one.')
        seen.add(reaction.same_wave(name))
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
    freed = {}
    if isinstance(reaction, IsobarReaction):
        freed = _with_fixed_shapes(analysis, reaction, sectors, thresholds)
    if not freed and (stage1.steps or stage1.known_isobars) and is_pool == fits_selection(analysis):
        key = "stage1.steps" if stage1.steps else "stage1.known_isobars"
        raise analysis.error(key, 'is for freed waves like "1++ 0+ [1--] pi S". Remove it.')
    ranks = sector_ranks(analysis, list(sectors.values()))
    kept = [name for name in kept if name in sectors]
    return WaveSet(sectors, thresholds, ranks, tuple(warnings), tuple(kept), freed)


def _with_fixed_shapes(
    analysis: Binned,
    reaction: IsobarReaction,
    sectors: dict[str, str],
    thresholds: dict[str, float],
) -> dict[str, float]:
    """Replace each freed wave by those of the reaction's own isobars, and give its threshold."""
    freed = {}
    for name in [name for name in sectors if freed_label(name)]:
        if as_step(name):
            raise analysis.error("stage1.waves", f'"{name}" is one step. List its whole wave.')
        sector, freed[name] = sectors.pop(name), thresholds.pop(name)
        for other in fixed_shape_waves(reaction.model, name):
            sectors.setdefault(other, sector)
            thresholds.setdefault(other, freed[name])
    return freed


def sector_ranks(analysis: Binned, wave_sectors: list[str]) -> dict[str, int]:
    """The rank of each sector: that of ``stage1.rank``, but at most its number of waves."""
    given = analysis.need(analysis.config.stage1, "stage1").rank
    sizes = Counter(wave_sectors)
    own = [sector for sector in sizes if sector != FLAT]
    known = dict.fromkeys(["all", "positive", "negative", *own])
    unknown = [name for name in given if name not in known]
    if unknown:
        key = dotted("stage1", "rank", unknown[0])
        raise analysis.error(key, f"unknown key. {suggest(unknown[0], known)}")
    default = given.get("all", 1)
    return {sector: min(given.get(sector, default), size) for sector, size in sizes.items()}
