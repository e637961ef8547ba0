"""How often ``argand compare`` rejects a model that is true, at its own 95 % threshold.

    python benchmarks/null_comparisons.py [TOYS [CALIBRATION]]

Each toy is a table of 21 knots of a Kπ S wave, from NumPy: one pole, with Gaussian noise. A second
pole is fitted beside it, first at a fixed place and then with a floating mass. Wilks's theorem
fails for that one, so it is also calibrated, with CALIBRATION toys of argand's own.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from support.wave_tables import write_wave_table

import argand
from argand.execution.executor import Executor

S = np.linspace(0.5, 2.5, 21)
NOISE = 0.02
CONFIG = """
reaction = {type = "dalitz", parent = "D+", final_state = ["K-", "pi+", "pi+"]}
[stage2]
input = "wave.csv"
starts = 1
resonances.kappa = {shape = "pole", real = {start = 0.7}, imag = {start = -0.3}}
resonances.second = {shape = "pole", real = 1.2, imag = -0.03}
[hypotheses.one-pole]
remove = ["stage2.resonances.second"]
"""
RANGE = [0.8, 1.55]
FLOATING = {
    "stage2.resonances.second.real": {"start": 1.2, "limits": RANGE, "scatter": RANGE},
    "stage2.starts": 6,
}


def compare(number, settings):
    noise = NOISE * np.random.default_rng(number).normal(size=(len(S), 2)) @ [1, 1j]
    values = 1 / ((0.7 - 0.3j) ** 2 - S) + noise
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_wave_table(folder / "wave.csv", S, values, NOISE)
        (folder / "analysis.toml").write_text(CONFIG)
        analysis = argand.load(folder / "analysis.toml", settings | {"seed": number})
        return argand.compare(analysis).isel(hypothesis=0).load()


def one_toy(settings, number):
    test = compare(number, settings)
    return float(test["delta"]), float(test["threshold"]), test["status"].item() == "ok"


def report(title, deltas, thresholds):
    print(f"{title}: {np.mean(deltas > thresholds):.1%} above; mean Δχ² {deltas.mean():.2f}")


def main(toys=200, calibration=400):
    with Executor(progress=True) as executor:
        for title, settings in (("Fixed mass", {}), ("Floating mass", FLOATING)):
            found = executor.map(title, one_toy, settings, range(toys))
            deltas, thresholds, is_ok = np.transpose(found)
            report(f"{title}, Wilks, {toys - is_ok.sum():.0f} failed", deltas, thresholds)
    # The threshold hardly depends on the toy, so that of one further toy serves for all.
    threshold = float(compare(toys, FLOATING | {"compare.toys": calibration})["threshold"])
    report(f"Floating mass, calibrated to {threshold:.2f}", deltas, threshold)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
