"""Stage 1 of compass-88 with ten times the events, and with two workers in place of one.

    python benchmarks/scaling.py

It takes 40 cells from 1 to 1.8 GeV. Times are those of the whole command, with start-up,
sorting and writing. Memory is the peak of the largest process.
"""

import tempfile
from pathlib import Path

from full_size import measure

from argand.examples.catalogue import write_example

GRID = (
    "--set",
    "stage1.mass={range=[1.0, 1.8], bins=40}",
    "--set",
    "stage1.tprime={edges=[0.1, 1]}",
)


def main():
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for events, workers in ((250_000, 1), (2_500_000, 1), (2_500_000, 2)):
            config = write_example("compass-88", Path(folder) / str(events))
            options = (
                *GRID,
                "--set",
                f"simulate.scale={events / 46e6}",
                "--set",
                f"output=w{workers}.zarr",
            )
            measure("simulate", config, *options)
            results[events, workers] = cpu, wall, memory, _ = measure(
                "stage1", config, *options, "--workers", workers
            )
            print(f"{events} events, {workers} workers:", end=" ")
            print(f"CPU {cpu:.0f} s, wall {wall:.0f} s, {memory / 1e9:.2f} GB")
    small, large, parallel = (x[1] for x in results.values())
    print(f"Ten times the events: {large / small:.1f} times the time.")
    print(f"Two workers: {large / parallel:.2f} times as fast.")


if __name__ == "__main__":
    main()
