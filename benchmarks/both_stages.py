"""Do the errors of the resonance parameters cover? Toys from the events through both stages.

    python benchmarks/both_stages.py [TOYS] [KEY=VALUE ...]

Each toy has new data and new Monte Carlo, and goes through argand's own files and commands. The
truth is a part of that of the demo; `both_stages/` holds it and the config.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from pulls import report

import argand
from argand.config.load import parse_override
from argand.execution.executor import Executor, available_cores
from argand.execution.toy_files import simulated_truth


def toy(settings, seed):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(__file__).with_suffix(""), folder, dirs_exist_ok=True)
        analysis = argand.load(Path(folder) / "analysis.toml", settings | {"seed": seed})
        argand.simulate(analysis)
        waves = argand.fit_waves(analysis)
        fit, true = argand.fit_resonances(analysis, waves), simulated_truth(analysis)
    part = fit.sel(parameter=list(true))
    pulls = (part["value"].values - list(true.values())) / part["error"].values
    failed = int((waves["status"] != "ok").sum())
    return list(true), pulls, float(fit["chi2"] / fit["ndf"]), fit["status"].item(), failed


def main(toys=50, *overrides):
    settings, seeds = dict(map(parse_override, overrides)), range(1, int(toys) + 1)
    with Executor(workers=available_cores(), progress=True) as executor:
        names, pulls, chi2, status, failed = zip(
            *executor.map("Toys", toy, settings, seeds), strict=True
        )
    print(f"{status.count('ok')} of {toys} fits are ok; {sum(failed)} cells failed.")
    print(f"χ²/ndf averages {np.mean(chi2):.3f} ± {np.std(chi2, ddof=1) / np.sqrt(len(chi2)):.3f}")
    report(names[0], np.array(pulls))


if __name__ == "__main__":
    main(*sys.argv[1:])
