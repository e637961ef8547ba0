"""Stage 1 in argand, plain NumPy, iminuit, laddu and tensorwaves: the same events, one thread each.

    pip install '.[peers]'
    python benchmarks/peers.py [WAVES ...]

A cell has 42 000 simulated events, and 8, 25 or 88 waves at ranks 1 and 2. Times are CPU seconds.
argand's include laying out the events and the Newton steps. The peers' leave out compiling.
"""

import os
import sys

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], "1")
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
os.environ["TQDM_DISABLE"] = "1"

import numpy as np
from peer_fits import Laddu, Migrad, Numpy, Tensorwaves
from support.baseline import from_cell
from support.toy_cells import toy_cell
from threadpoolctl import threadpool_info
from timing import timed

from argand.datasets.wave_lists import WAVE_SETS, read_wave_list
from argand.stage1_massindep.covariance import anchored_result
from argand.stage1_massindep.likelihood32 import Evaluator, tile
from argand.stage1_massindep.preparation import prepare
from argand.stage1_massindep.search import search

EVENTS, STARTS, ROUNDS = 42_000, 30, 2
PEERS = {
    "NumPy": (Numpy, 4),
    "iminuit": (Migrad, 1),
    "laddu": (Laddu, 1),
    "tensorwaves": (Tensorwaves, 1),
}  # starts in a round


def wave_set(size):
    """The first waves of each reflectivity, in COMPASS's proportion, and the flat one."""
    names = [name for name, _ in read_wave_list(WAVE_SETS["compass-88"]) if name != "flat"]
    negative = [name for name in names if name.split()[1].endswith("-")][: max(size * 7 // 88, 2)]
    positive = [name for name in names if name.split()[1].endswith("+")]
    return [*positive[: size - len(negative) - 1], *negative, "flat"]


def kernel_share(likelihood, rng):
    """The kernel's rate over that of a large sgemm, each the best of five turns."""
    tiles, shapes, square = tile(likelihood), likelihood.shapes, rng.random((1500, 1500), "f")
    x = rng.normal(size=(STARTS, sum(2 * n * r for n, r in shapes)))
    ours, theirs = np.min(
        [
            [timed(Evaluator(tiles, shapes), x)[1], timed(np.dot, square, square)[1]]
            for _ in range(5)
        ],
        axis=0,
    )
    return 8 * x.size * EVENTS / ours / 1e9, 2 * 1500**3 / theirs / 1e9


def compare(size):
    rng = np.random.default_rng(1)
    cell = toy_cell(wave_set(size), 1.81, EVENTS, rng, generated=2 * EVENTS)
    baseline, prepared = from_cell(cell), prepare(cell)
    likelihood = prepared.likelihood()
    best = search(likelihood, [99], 6, 1, hop=True).best  # compiles

    def covariance():
        inverse = np.linalg.eigh(likelihood.hessian(best.x))
        return inverse, anchored_result(
            prepared, likelihood, best, False, np.zeros((len(best.x),) * 2)
        )

    (_, (parts, *_)), spent = timed(covariance)
    point, peers = baseline.pack(parts), {name: kind(baseline) for name, (kind, _) in PEERS.items()}
    gap = max(abs(peer.value(point) - best.value) for peer in peers.values())
    assert gap < 1e-5, f"the likelihoods differ by {gap}"
    mixes = {"argand, plain": (0, False), "argand, default": (STARTS // 6, True)}
    errors = dict.fromkeys(mixes, spent) | {
        name: timed(x.covariance, point)[1] for name, x in peers.items()
    }
    seconds, ends = dict.fromkeys(errors, 0.0), {name: [] for name in errors}
    for turn in range(ROUNDS):  # in turns, so that a change of the machine's speed hits all alike
        starts = [baseline.random_start(rng) for _ in range(4)]
        for name, peer in peers.items():
            for start in starts[: PEERS[name][1] if size > 25 else None]:
                (_, value), spent = timed(peer.minimise, start)
                seconds[name], ends[name] = seconds[name] + spent, [*ends[name], value]
        for name, (raised, hop) in mixes.items():
            found, spent = timed(search, likelihood, [turn], STARTS, raised, hop=hop)
            seconds[name], ends[name] = seconds[name] + spent, [*ends[name], *found.start_nll]
    lowest, each = (
        min(map(min, ends.values())),
        {name: seconds[name] / len(ends[name]) for name in ends},
    )
    print(f"\n{size} waves, {baseline.size} parameters. All NLL agree within {gap:.0e}.")
    print(
        f"{'':16} {'per start':>9} {'× plain':>8} {'× default':>9}",
        f"{'to best':>8} {'covariance':>10}  at best",
    )
    for name, values in ends.items():
        hits, ratios = (
            int((np.array(values) < lowest + 0.5).sum()),
            [each[name] / each[x] for x in mixes],
        )
        to_best = f"{'>' * (not hits)}{seconds[name] / max(hits, 1):.3g}"
        print(
            f"{name:16} {each[name]:9.3g} {ratios[0]:8.1f} {ratios[1]:9.1f} {to_best:>8}",
            f"{errors[name]:10.3g}  {hits}/{len(values)}",
        )
    ours, theirs = kernel_share(likelihood, rng)
    print(f"Kernel: {ours:.0f} GFLOP/s, {ours / theirs:.0%} of sgemm's {theirs:.0f}.", flush=True)


if __name__ == "__main__":
    print("BLAS kernel:", *{pool.get("architecture") for pool in threadpool_info()} - {None})
    for size in sys.argv[1:] or (8, 25, 88):
        compare(int(size))
