"""COMPASS's 87 amplitudes against those of the first release: their values, and their CPU time.

    python benchmarks/released_amplitudes.py

Both get the same lab momenta, with the π⁺ in each place. They run in turns, and the best time
counts.
"""

import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
from release import FIRST_RELEASE, environments_of
from timing import timed

EVENTS, CHUNK, TURNS = 100_000, 8192, 3
ORDERS = (0, 1, 2), (0, 2, 1), (1, 2, 0)  # the places of π⁻, π⁻ and π⁺


def compute(folder, package):
    """Print the time for all events, and save the first amplitudes of each order."""
    diffractive = import_module(f"{package}.diffractive").Diffractive
    constants = import_module(f"{package}.isobars").ISOBAR_SETS["compass"]
    events = dict(np.load(Path(folder) / "events.npz"))
    waves, times, found = events["waves"].tolist(), [], []

    def all_amplitudes(reaction, final):
        decay = reaction.reduce(events["beam"], final, {}).decay
        for at in reversed(range(0, EVENTS, CHUNK)):
            psi = reaction.amplitudes(decay[at : at + CHUNK], waves)
        return psi

    for order in ORDERS:
        final = events["final"][:, np.argsort(order)]
        psi, seconds = timed(all_amplitudes, diffractive(190.0, constants, order), final)
        times.append(seconds)
        found.append(psi)
    np.save(Path(folder) / package, found, allow_pickle=False)
    print(min(times))


def main():
    from support.lab_events import three_pions

    from argand.datasets.wave_lists import WAVE_SETS, read_wave_list

    rng = np.random.default_rng(1)
    waves = [name for name, _ in read_wave_list(WAVE_SETS["compass-88"]) if name != "flat"]
    packages = "argand.physics", "argand.physics.three_pion"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        events = three_pions(rng, rng.uniform(0.5, 2.5, EVENTS))
        np.savez(folder / "events.npz", waves=waves, **events)
        versions = list(zip(packages, environments_of(FIRST_RELEASE, folder / "old"), strict=True))
        times = [
            [
                float(subprocess.check_output([sys.executable, __file__, folder, package], env=env))
                for package, env in versions
            ]
            for _ in range(TURNS)
        ]
        old, new = (np.load(folder / f"{package}.npy") for package in packages)
    gap = (np.abs(new - old).max(axis=(2, 3)) / np.abs(old).max(axis=(2, 3))).max()
    before, now = np.min(times, axis=0) / EVENTS / len(waves) * 1e9
    print(f"{len(waves)} waves differ by at most {gap:.0e} of their largest value.")
    print(f"{before:.1f} ns → {now:.1f} ns for each event and wave: {now / before:.2f}")


if __name__ == "__main__":
    compute(*sys.argv[1:]) if sys.argv[1:] else main()
