"""The entries of ``stage1.waves``: names of waves, files that list them, and built-in sets."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from argand.binned.reactions import Binned
from argand.datasets.text_files import text_lines
from argand.datasets.wave_lists import WAVE_SETS, read_wave_list
from argand.errors import ConfigError
from argand.physics.reaction import FLAT, Reaction
from argand.physics.wave_names import is_rootpwa_name, standard_name

_KEY = "stage1.waves"


class ListedWave(NamedTuple):
    """A wave's name, its threshold in GeV, and the place to name in a message about it."""

    name: str
    threshold: float
    key: str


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
        reaction.sector(standard_name(entry))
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
        entries, files = [given], [WAVE_SETS.get(given) or _existing_file(analysis, given, remedy)]
    else:
        entries, files = given, [_file_of(analysis, reaction, entry) for entry in given]

    waves: list[ListedWave] = []
    from_rootpwa = False
    for entry, path in zip(entries, files, strict=True):
        if path is None:
            waves.append(ListedWave(standard_name(entry), 0.0, _KEY))
            from_rootpwa |= is_rootpwa_name(entry)
        else:
            for name, threshold in read_wave_list(path):
                waves.append(ListedWave(name, threshold, f"{_KEY}: {path}"))
            from_rootpwa |= _is_rootpwa_list(path)

    warnings = []
    if from_rootpwa and all(wave.name != FLAT for wave in waves):
        warnings.append(
            "stage1.waves has ROOTPWA's names, but no flat wave. ROOTPWA adds that by itself, and "
            'argand does not. To fit the same model, add it, as in ["list.txt", "flat"].'
        )
    return waves, warnings
