"""The CPU time of a Dalitz fit with exact integrals, over that of a release that ignored the maps.

    python benchmarks/integration_speed.py [COMMIT]

The commit is f593b1e by default, and is taken from this checkout's history. Both fit the same
events with the default 8 starts, in turns, and the best of three times counts.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from release import FIRST_RELEASE, environments_of
from support import rough_toy

PLAIN = ["m12_sq", "m23_sq"]
# The efficiency's bins along each axis, its further keys, and the edge cut.
CASES = {
    "10 × 10, square plot": (10, {}, 1.0),
    "50 × 50, square plot": (50, {}, 1.0),
    "20 × 20, square plot, interpolated, edge cut": (20, {"interpolate": True}, 0.98),
    "20 × 20, plain plot": (20, {"axes": PLAIN}, 1.0),
    "100 × 100, plain plot, interpolated": (100, {"axes": PLAIN, "interpolate": True}, 1.0),
}


def time_fit(path):
    """Print the CPU time of the second of two fits, so that imports and compiling do not count."""
    from threadpoolctl import threadpool_limits

    import argand

    settings = json.loads(Path(path).with_suffix(".json").read_text())
    with threadpool_limits(1):
        for starts in (2, 8):
            analysis = argand.load(path, settings | {"stage1.starts": starts})
            begin = time.process_time()
            argand.fit_waves(analysis, overwrite=True)
    print(time.process_time() - begin)


def main(commit=FIRST_RELEASE):
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environments = environments_of(commit, folder / "release")
        for size in (10_000, 100_000):
            for label, (bins, keys, edge_cut) in CASES.items():
                efficiency = rough_toy.rough_map(rng, bins, **keys)
                points = rough_toy.signal(rng, size, efficiency, {}, edge_cut)
                path = rough_toy.write_analysis(folder, points)
                settings = {"efficiency": efficiency, "stage1.edge_cut": edge_cut}
                settings["components.absent"] = rough_toy.ABSENT
                path.with_suffix(".json").write_text(json.dumps(settings))
                command = [sys.executable, __file__, "--time", path]
                times = [
                    [float(subprocess.check_output(command, env=x)) for x in environments]
                    for _ in range(3)
                ]
                old, new = np.min(times, axis=0)
                print(f"{size:7} events, {label:45} {old:5.1f} s → {new:5.1f} s: {new / old:.2f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        time_fit(sys.argv[2])
    else:
        main(*sys.argv[1:])
