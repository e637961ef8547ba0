"""The speed of reading an event CSV, and the memory that a cut on 10 million rows needs.

python benchmarks/reading.py [ROWS]
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import uproot

from argand.datasets.formats.read import read_arrays
from argand.datasets.formats.request import EventFile, Particles

NAMES = ["K", "pi1", "pi2"]
PARTICLES = Particles(["K-", "pi+", "pi+"], [0.493677, 0.13957, 0.13957], dalitz=True)
CUT = "abs(D_M - 1.87) < 0.02 && K_PZ > 1 && !isMuon"
TIMED_ROWS = 500_000


def parts(rows: int) -> Iterator[dict[str, np.ndarray]]:
    """An ntuple of 15 columns, in parts of at most 500 000 rows."""
    rng = np.random.default_rng(1)
    for start in range(0, rows, TIMED_ROWS):
        size = min(TIMED_ROWS, rows - start)
        columns = {
            f"{name}_{component}": rng.normal(3, 1, size).round(8)
            for name in NAMES
            for component in ("PE", "PX", "PY", "PZ")
        }
        columns["D_M"] = rng.normal(1.87, 0.03, size).round(8)
        columns["weight"] = rng.random(size).round(8)
        columns["isMuon"] = (rng.random(size) < 0.1).astype(np.int32)
        yield columns


def write(path: Path, rows: int) -> None:
    first = next(parts(1))
    if path.suffix == ".root":
        with uproot.recreate(path, compression=None) as file:
            tree = file.mktree("events", {name: x.dtype for name, x in first.items()})
            for columns in parts(rows):
                tree.extend(columns)
        return
    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(path, pa.table(first).schema) as file:
        for columns in parts(rows):
            file.write_table(pa.table(columns))


def count_events(path: Path, cut: str | None = None) -> int:
    file = EventFile(path, columns={"final": NAMES}, cut=cut)
    return sum(len(arrays["weight"]) for arrays in read_arrays(file, PARTICLES))


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def compare_speed(folder: Path) -> None:
    path = folder / "timed.csv"
    write(path, TIMED_ROWS)
    times = [
        (seconds(lambda: pyarrow.csv.read_csv(path)), seconds(lambda: count_events(path)))
        for _ in range(7)
    ]
    bare, ours = np.min(times, axis=0)
    print(
        f"CSV of {TIMED_ROWS} rows: pyarrow {bare:.2f} s, argand {ours:.2f} s, {ours / bare:.1f}x"
    )


def cut_in_this_process(path: Path) -> None:
    start = time.perf_counter()
    kept = count_events(path, CUT)
    status = Path("/proc/self/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) / 1e6
    print(f"{path.suffix}: {kept} rows kept in {time.perf_counter() - start:.1f} s, {peak:.2f} GB")


def main(rows: int) -> None:
    with TemporaryDirectory() as name:
        compare_speed(Path(name))
        for suffix in (".root", ".parquet", ".csv"):
            path = Path(name, "events").with_suffix(suffix)
            write(path, rows)
            subprocess.run([sys.executable, __file__, "--cut", str(path)], check=True)
            path.unlink()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--cut"]:
        cut_in_this_process(Path(sys.argv[2]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
