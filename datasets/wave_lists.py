"""Lists of waves with their thresholds."""

from pathlib import Path

from argand.datasets.tables import read_table, read_text
from argand.errors import DataError
from argand.physics.wave_names import standard_name

PUBLISHED = Path(__file__).parent / "published"
WAVE_SETS = {"compass-88": PUBLISHED / "compass_88_waves.csv"}


def read_wave_list(path: Path) -> list[tuple[str, float]]:
    """Names and thresholds in GeV, which are 0 where none is given.

    The file has ``name [threshold]`` on each line, or is a table with the columns wave, threshold.
    """
    lines = [line.split("#")[0].split() for line in read_text(path).split("\n")]
    if any("threshold" in word.lower() for words in lines for word in words):
        table = read_table(path, ["wave|name", "threshold|threshold_gev"])
        thresholds = table.numbers("threshold", blank=0.0).tolist()
        return list(zip(map(standard_name, table.columns["wave"]), thresholds, strict=True))
    waves = []
    for words in filter(None, lines):
        try:
            waves.append((" ".join(words[:-1]), float(words[-1].replace(",", "."))))
        except ValueError:
            waves.append((" ".join(words), 0.0))
    if not waves:
        raise DataError(f"{path}: there are no waves in this file. Write one name on each line.")
    return [(standard_name(name), threshold) for name, threshold in waves]
