"""Lists of waves with their thresholds."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from argand.arrays import Floats
from argand.datasets.numbers import Marks, as_texts, is_number, parse_numbers
from argand.datasets.tables import read_table
from argand.datasets.text_files import text_lines
from argand.errors import DataError
from argand.physics.three_pion.wave_names import standard_name

PUBLISHED = Path(__file__).parent / "published"
WAVE_SETS = {"compass-88": PUBLISHED / "compass_88_waves.csv"}


def read_wave_list(
    path: Path, spell: Callable[[str], str] = standard_name
) -> list[tuple[str, float]]:
    """Read the names of waves and their thresholds in GeV, which are 0 where none is given.

    The file has ``name [threshold]`` on each line, or is a table with the columns wave, threshold.
    `spell` gives each wave the name that its reaction knows it by.
    """
    lines = [line.split("#")[0].split() for line in text_lines(path)]
    if any("threshold" in word.lower() for words in lines for word in words):
        table = read_table(path, ["wave|name", "threshold|threshold_gev"])
        names = table.columns["wave"]
        thresholds = table.numbers("threshold", blank=0.0)
    else:
        names, thresholds = _plain_list(path, lines)
    return list(zip(map(spell, names), thresholds.tolist(), strict=True))


def _plain_list(path: Path, lines: list[list[str]]) -> tuple[list[str], Floats]:
    """The names and thresholds of a file without a header, from the words of its lines."""
    names, fields, line_numbers = [], [], []
    for number, words in enumerate(lines, 1):
        if words:
            has_threshold = is_number(words[-1])
            names.append(" ".join(words[:-1] if has_threshold else words))
            fields.append(words[-1] if has_threshold else "0")
            line_numbers.append(number)
    if not names:
        raise DataError(f"{path}: there are no waves in this file. Write one name on each line.")

    def place(i: int) -> str:
        return f"{path}: line {line_numbers[i]}: the threshold"

    texts = as_texts(fields)
    values = parse_numbers(texts, Marks().after(texts), place).astype(float)
    if not np.isfinite(values).all():
        first = int(np.argmin(np.isfinite(values)))
        raise DataError(f"{place(first)} is not finite. Mend it.")
    return names, values
