"""The entries of ``stage1.waves``: names of waves, files that list them, and built-in sets."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple

from argand.analyses.binned.reactions import Binned, make_reaction
from argand.config.binned import BinnedConfig, Pool
from argand.config.load import Analysis
from argand.config.reactions import DiffractiveReaction, PluginReaction, PrecomputedReaction
from argand.datasets.text_files import text_lines
from argand.datasets.wave_lists import WAVE_SETS, read_wave_list
from argand.errors import ArgandError, ConfigError, suggest
from argand.physics.reaction import FLAT, Reaction
from argand.physics.spin import ORBITALS
from argand.physics.three_pion.wave_names import is_rootpwa_name, matching_name, standard_name
from argand.physics.trees.freed import freed_label, freed_spelling
from argand.physics.trees.reaction import DecayTree, IsobarReaction
from argand.physics.trees.waves import standard_name as tree_spelling

SELECTED = "selected"
_KEY = "stage1.waves"
_POOL = "selection.pool"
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
    if isinstance(reaction, IsobarReaction) and freed_label(freed_spelling(name)):
        return freed_spelling(name)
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


def _refuse_misspelt_word(analysis: Binned, entry: str, key: str) -> None:
    """Raise an error if an entry is close to the name of a built-in set, or to "selected"."""
    words = list(WAVE_SETS)
    if key == _KEY and entry != SELECTED:
        words.append(SELECTED)
    if close := get_close_matches(entry, words, n=1):
        message = f'"{entry}" is no wave, file or built-in set. Did you mean "{close[0]}"?'
        raise analysis.error(key, message) from None


def _file_of(analysis: Binned, reaction: Reaction, entry: str, key: str) -> Path | None:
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
            return _existing_file(analysis, entry, key)
        _refuse_misspelt_word(analysis, entry, key)
        raise analysis.error(key, str(error)) from None
    return None


def _existing_file(analysis: Binned, entry: str, key: str, remedy: str = "") -> Path:
    path = analysis.existing(entry, key, remedy)
    if path.is_dir():
        raise analysis.error(key, f"{path} is a folder. Name the file that lists the waves.")
    return path


def _is_rootpwa_list(path: Path) -> bool:
    lines = [line.split("#")[0] for line in text_lines(path)]
    return any(is_rootpwa_name(word) for line in lines for word in line.split())


def _read_list(
    analysis: Binned, reaction: Reaction, given: str | list[str], key: str
) -> tuple[list[ListedWave], bool]:
    """The waves that a `key` lists, and whether any has ROOTPWA's name."""
    files: list[Path | None]
    if isinstance(given, str):
        remedy = 'Give a list of waves, a file, or "compass-88".'
        is_word = re.fullmatch(r"[A-Za-z]+", given) is not None
        if is_word and not analysis.resolve(given).exists():
            _refuse_misspelt_word(analysis, given, key)
        entries = [given]
        files = [WAVE_SETS.get(given) or _existing_file(analysis, given, key, remedy)]
    else:
        entries = given
        files = [_file_of(analysis, reaction, entry, key) for entry in given]

    waves: list[ListedWave] = []
    from_rootpwa = False
    spell = partial(known_spelling, analysis, reaction)
    for entry, path in zip(entries, files, strict=True):
        if path is None:
            waves.append(ListedWave(spell(entry), 0.0, key))
            from_rootpwa |= is_rootpwa_name(entry)
        else:
            for name, threshold in read_wave_list(path, spell):
                waves.append(ListedWave(name, threshold, f"{key}: {path}"))
            from_rootpwa |= _is_rootpwa_list(path)
    return waves, from_rootpwa


def _entries(analysis: Binned) -> list[str]:
    given = analysis.need(analysis.config.stage1, "stage1").waves
    return [given] if isinstance(given, str) else given


def fits_selection(analysis: Binned) -> bool:
    """Whether ``stage1.waves`` takes the waves of ``[selection]``."""
    config = analysis.config
    return bool(config.selection and config.stage1 and SELECTED in _entries(analysis))


def pool_waves(analysis: Binned, reaction: Reaction) -> tuple[list[ListedWave], list[str]]:
    """The waves of ``selection.pool``, and the names of those that are always on.

    Those are the flat wave, and any that ``stage1.waves`` lists beside "selected".
    """
    given = analysis.need(analysis.config.selection, "selection").pool
    if isinstance(given, Pool):
        signs = {_REFLECTIVITIES[name] for name in given.reflectivities}
        with analysis.blame(_POOL):
            names = reaction.allowed_waves(given.max_J, given.max_L, given.max_M, signs)
        if not names:
            raise analysis.error(_POOL, "allows no wave. Raise its limits, or add isobars.")
        if not reaction.has_unit_amplitudes:  # the flat wave of two bodies is their S wave
            names.append(FLAT)
        pool = [ListedWave(name, 0.0, _POOL) for name in names]
    else:
        pool, _ = _read_list(analysis, reaction, given, _POOL)
        for name, _, key in pool:
            if isinstance(reaction, IsobarReaction) and freed_label(name):
                raise analysis.error(key, f'list the freed "{name}" beside "{SELECTED}" in {_KEY}.')
    others = [x for x in _entries(analysis) if x != SELECTED] if fits_selection(analysis) else []
    beside, _ = _read_list(analysis, reaction, others, _KEY)
    kept = [wave.name for wave in beside]
    waves = [*beside, *(wave for wave in pool if wave.name not in kept)]
    return waves, [wave.name for wave in waves if wave.name in (*kept, FLAT)]


def listed_waves(analysis: Binned, reaction: Reaction) -> tuple[list[ListedWave], list[str]]:
    """The waves of ``stage1.waves`` in the order of the config, and warnings about them."""
    given = analysis.need(analysis.config.stage1, "stage1").waves
    is_own_name = isinstance(analysis.config.reaction, PrecomputedReaction | PluginReaction)
    if SELECTED in _entries(analysis) and not (is_own_name or analysis.resolve(SELECTED).is_file()):
        raise analysis.error(_KEY, f'"{SELECTED}" needs a [selection] with a pool. Add it.')
    waves, from_rootpwa = _read_list(analysis, reaction, given, _KEY)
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
