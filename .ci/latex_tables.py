"""Usage: latex_tables.py FOLDER [CONFIG ...]. Put the tables for .ci/latex into FOLDER/tables."""

import logging
import shutil
import string
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from particle import Particle

import argand
from argand.datasets.exports import write_latex
from argand.datasets.result_table import Labels, Numbers, Table

STORES = Path(__file__).parents[1] / "tests" / "stores" / "format-2.zip"
AWKWARD = [
    *string.punctuation,
    r"\input{/no/such/file} 100% $x^2$ & a_b #1",
    "[first] *star",
    "two\n\nlines\tand a \x00",
    "ρ′(1450)⁰ → π⁺π⁻, χ² ≤ 3 ± 1°, Λ₁ µ ℓ √s",
    "Müller, Čerenkov, Ångström, Łódź, façade, Þór, ę, 共振, 🙂",
    "a%b/rho(770).mass",
    "my_$[1++ 0+ is_o{bar pi S].coupling[0].re",
    "1++ 0+ [1--] pi S (0.64 to 0.66)",
    "D0 -> K*0bar eta'",
]


def table_of_names() -> Table:
    """Names that users might choose, and those of all particles but the nuclei."""
    names = [*AWKWARD, *(x.name for x in Particle.all() if not x.pdgid.is_nucleus)]
    values = np.resize([8.752e-05, -1e-9, 3e12], len(names))
    errors = np.resize([np.nan, 0.01, 0], len(names))
    columns = [Labels("a_name & more", names), Numbers("50%", values, errors)]
    return Table("A title\nof two lines", columns, caveat="100% unchecked")


def main(folder: Path, configs: Sequence[Path]) -> None:
    logging.getLogger("argand").setLevel(logging.ERROR)  # the small stores lack their events
    tables = folder / "tables"
    tables.mkdir()
    write_latex(tables / "names.tex", table_of_names())
    shutil.unpack_archive(STORES, folder / "stores")
    for number, config in enumerate([*configs, *sorted(folder.glob("stores/*/analysis.toml"))]):
        for table in (argand.export(argand.load(config)) / "latex").glob("*.tex"):
            shutil.copy(table, tables / f"{number}-{table.name}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(word) for word in sys.argv[2:]])
