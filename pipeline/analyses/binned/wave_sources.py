"""The entries of ``stage1.waves``: names of waves, files that list them, and built-in sets."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple

from argand.analyses.binned.reactions import Binned, make_reaction
from argand.config.binned import BinnedConfig
from argand.config.load import Analysis
from argand.config.reactions import DiffractiveReaction, PrecomputedReaction
from argand.datasets.text_files import text_lines
from argand.datasets.wave_lists import WAVE_SETS, read_wave_list
from argand.errors import ArgandError, ConfigError, suggest
from argand.physics.reaction import FLAT, Reaction
from argand.physics.spin import ORBITALS
from argand.physics.three_pion.wave_names import is_rootpwa_name, matching_name, standard_name
from argand.physics.trees.reaction import DecayTree
from argand.physics.trees.waves import standard_name as tree_spelling

_KEY = "stage1.waves"
_REFLECTIVITIES = {"positive": 1, "negative": -1}
_HIGHEST_SPIN = len(ORBITALS) - 1  # that has a letter


class ListedWave(NamedTuple):
    """A wave's name, its threshold in GeV, and the place to name in a message about it."""

    name: str
    threshold: float
    key: str


def known_spelling(analysis: Binned, reaction: Reaction, name: str) -> str:
    """The name under which the reaction knows a wave.

    Three pions have one name for each wave. Any other reaction's waves are the user's to name,
    and another spelling is looked for only if the reaction has no wave of this very name.
    """
    table = analysis.config.reaction
    if isinstance(table, DiffractiveReaction):
        return standard_name(name)
    if isinstance(table, PrecomputedReaction):
        return matching_name(name, [*(wave.name for wave in table.waves), FLAT])
    try:
        reaction.sector(name)
    except ConfigError:
        if isinstance(reaction, DecayTree):
            return tree_spelling(reaction.model, name)
        return standard_name(name)
    return name


def _file_of(analysis: Binned, reaction: Reaction, entry: str) -> Path | None:
    """The file that an entry of a list stands for, or None if it is a wave."""
    if entry in WAVE_SETS:
        return WAVE_SETS[entry]
    # ROOTPWA's older names of waves end in .amp.
    like_a_path = re.search(r"/|\.\w+$", entry) is not None and not entry.endswith(".amp")
    exists = analysis.resolve(entry).is_file()
    if like_a_path and exists:
        return analysis.resolve(entry)
    try:
        reaction.sector(known_spelling(analysis, reaction, entry))
    except ConfigError as error:
        if like_a_path or (exists and not entry.endswith(".amp")):
            return _existing_file(analysis, entry)
        if close := get_close_matches(entry, WAVE_SETS, n=1):
            message = f'"{entry}" is no wave, file or built-in set. Did you mean "{close[0]}"?'
            raise analysis.error(_KEY, message) from None
        raise analysis.error(_KEY, str(error)) from None
    return None


def _existing_file(analysis: Binned, entry: str, remedy: str = "") -> Path:
    path = analysis.existing(entry, _KEY, remedy)
    if path.is_dir():
        raise analysis.error(_KEY, f"{path} is a folder. Name the file that lists the waves.")
    return path


def _is_rootpwa_list(path: Path) -> bool:
    lines = [line.split("#")[0] for line in text_lines(path)]
    return any(is_rootpwa_name(word) for line in lines for word in line.split())


def listed_waves(analysis: Binned, reaction: Reaction) -> tuple[list[ListedWave], list[str]]:
    """The waves in the order of the config, and warnings about them."""
    given = analysis.need(analysis.config.stage1, "stage1").waves
    files: list[Path | None]
    if isinstance(given, str):
        remedy = 'Give a list of waves, a file, or "compass-88".'
        entries = [given]
        files = [WAVE_SETS.get(given) or _existing_file(analysis, given, remedy)]
    else:
        entries = given
        files = [_file_of(analysis, reaction, entry) for entry in given]

    waves: list[ListedWave] = []
    from_rootpwa = False
    spell = partial(known_spelling, analysis, reaction)
    for entry, path in zip(entries, files, strict=True):
        if path is None:
            waves.append(ListedWave(spell(entry), 0.0, _KEY))
            from_rootpwa |= is_rootpwa_name(entry)
        else:
            for name, threshold in read_wave_list(path, spell):
                waves.append(ListedWave(name, threshold, f"{_KEY}: {path}"))
            from_rootpwa |= _is_rootpwa_list(path)

    warnings = []
    three_pions = isinstance(analysis.config.reaction, DiffractiveReaction)
    if three_pions and from_rootpwa and all(wave.name != FLAT for wave in waves):
        warnings.append(
            "stage1.waves has ROOTPWA's names, but no flat wave. ROOTPWA adds that by itself, and "
            'argand does not. To fit the same model, add it, as in ["list.txt", "flat"].'
        )
    return waves, warnings


def list_allowed_waves(
    analysis: Analysis, max_J: int, max_L: int, max_M: int, reflectivities: Sequence[str]
) -> list[str]:
    """The names of all waves of the reaction up to these J, L and |M|."""
    if not isinstance(analysis.config, BinnedConfig):
        raise analysis.error("reaction.type", "only a binned analysis has waves to list.")
    for name, value in (("J", max_J), ("L", max_L), ("M", max_M)):
        if not 0 <= value <= _HIGHEST_SPIN:
            raise ArgandError(f"The highest {name} must lie between 0 and {_HIGHEST_SPIN}.")
    chosen = [reflectivities] if isinstance(reflectivities, str) else reflectivities
    for name in chosen:
        if name not in _REFLECTIVITIES:
            raise ArgandError(f'"{name}" is no reflectivity. {suggest(name, _REFLECTIVITIES)}')
    reaction = make_reaction(analysis)
    with analysis.blame("reaction.type"):
        return reaction.allowed_waves(max_J, max_L, max_M, {_REFLECTIVITIES[x] for x in chosen})
