"""How often the checks for uniformity and for duplicates fire, on good samples and on bad ones.

python benchmarks/sample_checks.py [TRIALS] [EVENTS OF THE LARGE SAMPLE]
"""

import sys
import time
from pathlib import Path

import numpy as np

from argand.datasets.duplicates import make_sketch, repeated_events, sample_sketch
from argand.physics import frames
from argand.physics.kinematics import PION
from argand.physics.reaction import Reduced
from argand.physics.three_pion.diffractive import Diffractive
from argand.physics.three_pion.isobars import ISOBAR_SETS
from argand.physics.uniformity import (
    MASS_RANGES,
    Histograms,
    add_histograms,
    fill_histograms,
    strongest_ripple,
)

REACTION = Diffractive(190.0, ISOBAR_SETS["compass"])
CHUNK = 200_000


def histograms(rng: np.random.Generator, size: int, peak: float, *, weighted: bool) -> Histograms:
    """Of three pions in single precision, with a ρ that is `peak` times the rest."""
    mass = rng.uniform(1.1, 1.5, size)
    decay = REACTION.generate(mass, rng, {})
    pair = frames.chain_angles(decay[:, :3].copy(), decay[:, 3:].copy(), PION)[1]
    density = (1 + (peak - 1) / (1 + ((pair - 0.77) / 0.075) ** 2)) / peak
    kept = rng.random(size) < density
    events = Reduced(mass[kept], rng.uniform(0.1, 1, kept.sum()), decay[kept])
    beam, final = (x.astype("f4").astype(float) for x in REACTION.to_lab(events, rng, {}))
    coordinates = REACTION.uniform_coordinates(REACTION.reduce(beam, final, {}).decay)
    ranges = ((events.mass - 1.1) / 0.4 * MASS_RANGES).astype(int)
    weights = 1 / density[kept] if weighted else np.ones(kept.sum())
    return fill_histograms(coordinates, ranges, weights)


def has_duplicates(rng: np.random.Generator, size: int, digits: int, copies: float) -> bool:
    """Of two rounded squared masses, one of which has a narrow band."""
    values = rng.uniform(0.5, 2, (size, 2))
    values[: size // 3, 0] = rng.normal(1.04, 0.005, size // 3)
    values = rng.permutation(np.concatenate([values, values[size - int(copies * size) :]]))
    sketch = make_sketch(values.round(digits), 4e-5, np.ones(len(values)))
    return bool(repeated_events(sample_sketch("data", [Path("data")], [sketch])))


def main(trials: int = 100, large: int = 10_000_000) -> None:
    rng = np.random.default_rng(1)
    print(f"Warnings in {trials} trials\nuniformity: drawn, ρ peak, weighted")
    for size in (1000, 3000, 10_000):
        for peak, weighted in ((1, False), (2, True), (30, True), (2, False)):
            found = (histograms(rng, size, peak, weighted=weighted) for _ in range(trials))
            print(size, peak, weighted, sum(bool(strongest_ripple(x)) for x in found), flush=True)
    print("duplicates: events, decimals, share of copies")
    for size in (1000, 30_000):
        for digits, copies in ((2, 0), (3, 0), (8, 0), (3, 0.5), (8, 0.02)):
            count = sum(has_duplicates(rng, size, digits, copies) for _ in range(trials))
            print(size, digits, copies, count, flush=True)
    start = time.perf_counter()
    total: Histograms = {}
    for _ in range(large // CHUNK):
        total = add_histograms(total, histograms(rng, CHUNK, 1, weighted=False))
    seconds = time.perf_counter() - start
    print(f"{large} uniform events, in {seconds:.0f} s: {strongest_ripple(total)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
