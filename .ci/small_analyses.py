"""Take a small analysis of each kind through every command of the installed argand.

Usage: python small_analyses.py FOLDER [KIND ...]. A command that does not suit a kind must refuse
it with exit code 2. The fitted numbers are compared with the truth, or with reference values.
"""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import argand
from argand.cli import app, execute

HERE = Path(__file__).resolve().parent
REFERENCE = HERE.parent / "tests" / "reference"
PROGRAM = Path(sysconfig.get_path("scripts")) / "argand"

# In the order in which they run. `example` writes some of the configs.
COMMANDS = [
    "waves",
    "simulate",
    "check",
    "predict",
    "select",
    "stage1",
    "stage2",
    "refit",
    "compare",
    "toys",
    "profile",
    "bootstrap",
    "variants",
    "moments",
    "build-model",
    "scan-spin",
    "run",
    "report",
    "export",
    "status",
]
WITHOUT_WORKERS = {"waves", "predict", "moments", "export", "status"}
DALITZ_STUDIES = {"moments", "build-model", "scan-spin"}
ON_EVENTS = {"waves", "select", "simulate", "stage1", "refit", "bootstrap", *DALITZ_STUDIES}


@dataclass(frozen=True)
class Kind:
    """An analysis, and what it must give.

    Attributes
    ----------
    write : writes ``analysis.toml`` and its inputs into a folder.
    expected : the value and tolerance of some stage-2 parameters. The first is profiled.
    refused : the commands that do not suit it.
    on_dask : the commands that start a local cluster.
    """

    write: Callable[[Path], None]
    expected: Mapping[str, tuple[float, float]]
    refused: set[str]
    on_dask: Sequence[str] = ()


def require(words: Sequence[object], code: int, expected: int, printed: str) -> None:
    """Fail on another exit code, on a traceback, and on a warning of Python's."""
    if code != expected or re.search(r"Traceback|\.py:\d+: \w*Warning: ", printed):
        sys.exit(f"argand {' '.join(map(str, words))}: exit code {code} for {expected}\n{printed}")


def run_program(*words: object) -> str:
    """Run the installed program, which must succeed, and return its standard output."""
    command = [str(word) for word in (PROGRAM, *words)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600)
    require(words, done.returncode, 0, done.stdout + done.stderr)
    return done.stdout


def run_here(*words: object, expected: int) -> None:
    """Run a command in this process, which saves the time of the imports."""
    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed):
        code = execute([str(word) for word in words])
    require(words, code, expected, printed.getvalue())


def append(folder: Path, text: str) -> None:
    with (folder / "analysis.toml").open("a", encoding="utf-8") as file:
        file.write(f"\n{text}\n")


def write_own(folder: Path) -> None:
    """Copy the config of this folder's name from analyses/, with its truth."""
    for path in (HERE / "analyses").glob(f"{folder.name}*.toml"):
        shutil.copy(path, folder)
    (folder / f"{folder.name}.toml").rename(folder / "analysis.toml")


def write_three_pions(folder: Path) -> None:
    shutil.copytree(REFERENCE / "small", folder, dirs_exist_ok=True)
    append(folder, "[bootstrap]\nreplicas = 2\n[variants.centres]\nstage2.bin_average = false")


def write_table(folder: Path) -> None:
    run_program("example", "cleo-table8", folder)
    append(folder, "[variants.total]\nstage2.systematic_errors = true")


def write_fat(folder: Path) -> None:
    """The table to refit is the prediction of a model with another χ of C."""
    run_program("example", "fat", folder)
    config = folder / "analysis.toml"
    printed = run_program("predict", config, "--json", "--set", "parameters.CP.chi=-0.46")
    fractions = list(json.loads(printed)["branching_fractions"].items())[:14]
    with (folder / "measured.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [(mode, 100 * fraction, 2 * fraction) for mode, fraction in fractions]
        csv.writer(file).writerows([("mode", "percent", "error"), *rows])
    text = config.read_text(encoding="utf-8")
    text = text.replace("Lambda = {start = 0.44, limits = [0.3, 1.0]}", "Lambda = 0.44")
    text = text.replace("S_pi = {start = -55.0039}", "S_pi = -55.0039")
    config.write_text(text, encoding="utf-8")
    append(folder, '[stage2]\ninput = "measured.csv"\nstarts = 2')
    append(folder, "[variants.scale]\nparameters.Lambda = 0.45")


KINDS = {
    "three-pions": Kind(
        write_three_pions,
        {"a2(1320).mass": (1.318, 0.005), "a2(1320).width": (0.107, 0.012)},
        refused={"predict", "select", *DALITZ_STUDIES},
        on_dask=["stage1"],
    ),
    "two-pseudoscalars": Kind(
        write_own,
        {"tensor.mass": (1.318, 0.005), "tensor.width": (0.107, 0.012)},
        refused={"predict", "select", *DALITZ_STUDIES},
    ),
    "decay-tree": Kind(
        write_own,
        {"tensor.mass": (1.43, 0.008), "tensor.width": (0.1, 0.015)},
        refused={"predict", *DALITZ_STUDIES},
    ),
    "dalitz-wave": Kind(
        write_own,
        {"scalar.mass": (1.25, 0.04), "scalar.width": (0.45, 0.08)},
        refused={"waves", "select"},
        on_dask=["stage1"],
    ),
    "dalitz-bins": Kind(
        write_own,
        {"tensor.mass": (2.46, 0.004), "tensor.width": (0.09, 0.008)},
        refused={"waves", "select", "bootstrap", "refit", *DALITZ_STUDIES},
    ),
    "fat": Kind(
        write_fat, {"CP.chi": (-0.46, 1e-3), "Es.chi": (0.29, 1e-3)}, refused={"toys", *ON_EVENTS}
    ),
    "table": Kind(
        write_table,
        {"kappa.real": (0.710, 1e-3), "kappa.imag": (-0.5736, 1e-3)},
        refused={"predict", *ON_EVENTS},
    ),
}


def run_commands(kind: Kind, config: Path, untried: set[str]) -> None:
    """The commands on Dask and those in `untried` run as the program; they leave that set."""
    parameter, (value, _) = next(iter(kind.expected.items()))
    owner, _, key = parameter.rpartition(".")
    table = "parameters" if kind.write is write_fat else "stage2.resonances"
    arguments = {
        "profile": [parameter],
        "scan-spin": ["rho(770)"],
        "compare": ["--set", f"hypotheses.known.{table}.'{owner}'.{key}={value}"],
        "toys": ["--set", "toys.count=2"],
    }
    for command in COMMANDS:
        words = [command, config, *arguments.get(command, [])]
        if command not in WITHOUT_WORKERS:
            words += ["--workers", 1 if command in kind.on_dask else 0]
        if command in kind.refused:
            run_here(*words, expected=2)
        elif command in untried or command in kind.on_dask:
            run_program(*words)
            untried.discard(command)
        else:
            run_here(*words, expected=0)


def check_results(kind: Kind, folder: Path) -> str:
    """Fail unless the results are right. Returns the fitted numbers as text."""
    for pattern in ("*-report/index.html", "*-export/csv/*.csv", "*-export/hepdata/*.yaml"):
        if not any(folder.glob(pattern)):
            sys.exit(f"{folder}: there is no {pattern}.")
    fit = argand.open(folder / "results.zarr")["stage2"].to_dataset()
    found = []
    for name, (expected, tolerance) in kind.expected.items():
        value, error = (float(fit[x].sel(parameter=name)) for x in ("value", "error"))
        found.append(f"{name} = {value:.4f} ± {error:.4f}")
        if not (abs(value - expected) < tolerance and 0 < error < abs(expected) / 10):
            sys.exit(f"{folder}: {found[-1]}, and not {expected} within {tolerance}.")
    return ", ".join(found)


def main(scratch: Path, names: Sequence[str]) -> None:
    if missing := {name for name in app if name[0] != "-"} - {"example", *COMMANDS}:
        sys.exit(f"Add to COMMANDS: {', '.join(sorted(missing))}.")
    untried = set(COMMANDS)
    for name in names or KINDS:
        started, folder = time.monotonic(), scratch / name
        folder.mkdir(parents=True)
        KINDS[name].write(folder)
        run_commands(KINDS[name], folder / "analysis.toml", untried)
        numbers = check_results(KINDS[name], folder)
        print(f"{name}: {numbers} ({time.monotonic() - started:.0f} s)", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
