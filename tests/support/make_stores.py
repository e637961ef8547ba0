"""Make a small store of each kind of analysis, each beside its config and its events.

    python tests/support/make_stores.py FOLDER

It uses only what every release has, so it writes the format of the argand that is installed. For
the fixture of a new format, pack the folder with `python -m zipfile -c format-N.zip FOLDER/*`.
"""

import re
import shutil
import sys
from pathlib import Path

import argand
from argand.examples.catalogue import write_example

TESTS = Path(__file__).resolve().parents[1]
KINDS = "three-pion", "eta-pi", "dalitz", "dalitz-bins", "fat"


def _write_fat(folder: Path) -> None:
    """The two-body modes of the FAT example, with their own predictions as the measurements."""
    path = write_example("fat", folder)
    text = path.read_text(encoding="utf-8").partition("[decays]")[0]
    text = re.sub(r"\{start = (-[\d.]+)\}", r"\1", text)  # the modes cannot fix all parameters
    path.write_text(text, encoding="utf-8")
    predicted = argand.predict(argand.load(path))["branching_fraction"].to_series()
    rows = [f"{mode},{100 * value},{5 * value}" for mode, value in predicted.items()]
    (folder / "measured.csv").write_text("\n".join(["mode,percent,error", *rows]))
    stage2 = '\n[stage2]\ninput = "measured.csv"\nstarts = 1\n'
    path.write_text(text + stage2, encoding="utf-8")


def make(kind: str, folder: Path) -> Path:
    """Run the small analysis of one kind in a new folder, and return its config."""
    folder.mkdir(parents=True)
    config = folder / "analysis.toml"
    if kind == "fat":
        _write_fat(folder)
    else:
        shutil.copy(TESTS / "stores" / "analyses" / f"{kind}.toml", config)
    if kind == "three-pion":
        shutil.copy(TESTS / "reference" / "small" / "truth.toml", folder)
    analysis = argand.load(config)
    if kind != "fat":
        argand.simulate(analysis)
        argand.fit_waves(analysis)
    argand.fit_resonances(analysis)
    if kind == "dalitz":
        argand.legendre_moments(analysis)
        argand.bootstrap(analysis)
        argand.fit_variants(analysis)
        argand.build_model(analysis)
        argand.scan_spin(analysis, "K*")
    return config


if __name__ == "__main__":
    for name in sys.argv[2:] or KINDS:
        print(make(name, Path(sys.argv[1]) / name))
