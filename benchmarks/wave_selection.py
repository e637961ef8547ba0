"""How well `argand select` finds 18 true waves among 235, and what that costs.

    python benchmarks/wave_selection.py [single] [small] [tied] [time]

A cell has 15 000 simulated events, and a million accepted ones unless it is `small`. The toys of
`single` and of `tied` share their Monte Carlo.
"""

import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
from support import cell_toys
from support.cell_toys import FILES, MEAN_Q, SELECTION_TRUTH
from timing import timed

import argand
from argand.analyses.kind import kind
from argand.config.load import from_content
from argand.execution.executor import Executor

EVENTS, GENERATED, FEW_GENERATED = 15_000, 1_460_000, 50_000
ONE_BIN, TEN_BINS = [1.54, 1.56], np.linspace(1.45, 1.65, 11).tolist()
POOL = {"max_J": 6, "max_L": 6, "max_M": 2, "reflectivities": ["positive"]}
TRUE = list(SELECTION_TRUTH)
STRONGEST = [wave for wave in TRUE if MEAN_Q[wave] > 60]


def truth_at(m):
    """The amplitudes of the ten bins, in which three waves resonate and two end."""

    def breit_wigner(at, mass, width):
        return 1 / (mass**2 - at**2 - 1j * mass * width)

    truth = dict(SELECTION_TRUTH)
    for wave, unit_at, *shape in (
        ("2-+ 0+ f2(1270) pi S", 1.56, 1.67, 0.30),
        ("1++ 0+ rho(770) pi S", 1.56, 1.30, 0.38),
        ("3-+ 1+ rho(770) pi F", 1.55, 1.55, 0.06),
    ):
        truth[wave] *= breit_wigner(m, *shape) / abs(breit_wigner(unit_at, *shape))
    if m > 1.59:
        del truth["2-+ 0+ rho3(1690) pi P"]
    if m < 1.55:
        del truth["2-+ 0+ f2(1270) pi D"]
    return truth


def write_monte_carlo(folder, rng, edges, size):
    cells = [cell_toys.monte_carlo(rng, own, size) for own in pairwise(edges)]
    cell_toys.write_monte_carlo(folder, cells)


def toy(folder, rng, edges, truths, waves="selected"):
    """The analysis of new data, and the factor on the truth of its last bin."""
    cells = [cell_toys.data(rng, *x, EVENTS) for x in zip(pairwise(edges), truths, strict=True)]
    np.savez(folder / "data.npz", **cell_toys.joined([events for events, _ in cells]))
    content = {
        "output": f"{rng.integers(10**9)}.zarr",
        "cache": "cache",
        "reaction": {"type": "diffractive"},
        "events": FILES,
        "selection": {"pool": POOL},
        "stage1": {"mass": {"edges": edges}, "waves": waves},
    }
    return from_content(content, folder / "analysis.toml"), cells[-1][1]


def absent_waves(selection):
    return selection.drop_sel(wave=[*TRUE, "flat"])


def single(folder, rng):
    write_monte_carlo(folder, rng, ONE_BIN, GENERATED)
    missed, false, pulls = 0, 0, []
    for _ in range(10):
        analysis, scale = toy(folder, rng, ONE_BIN, [SELECTION_TRUTH])
        selection = argand.select_waves(analysis)
        missed += int((~selection["selected"].sel(wave=STRONGEST)).sum())
        false += int(absent_waves(selection)["selected"].sum())
        waves = argand.fit_waves(analysis).squeeze(["tprime", "mass"])
        for wave in set(STRONGEST) & set(waves["wave"].values):
            size = np.abs(waves["amplitude"].sel(wave=wave).item())
            error = waves["intensity_error"].sel(wave=wave).item() / (2 * size)
            pulls.append((size - scale * abs(SELECTION_TRUTH[wave])) / error)
    print(f"Ten toys: {missed} of {10 * len(STRONGEST)} strong waves missed, and {false} false.")
    print(f"  Pulls of |T|: mean {np.mean(pulls):+.2f}, rms {np.mean(np.square(pulls)) ** 0.5:.2f}")


def small(folder, rng):
    means, false = [], 0
    for _ in range(20):
        write_monte_carlo(folder, rng, ONE_BIN, FEW_GENERATED)
        absent = absent_waves(argand.select_waves(toy(folder, rng, ONE_BIN, [SELECTION_TRUTH])[0]))
        means.append(absent["q"].mean().item())
        false += int(absent["selected"].sum())
    print(f"34 000 accepted events: absent waves have a mean q of {np.mean(means):.2f}.")
    print(f"  {false} false waves in 20 toys.")


def tied(folder, rng):
    write_monte_carlo(folder, rng, TEN_BINS, GENERATED)
    truths = [truth_at(np.mean(own)) for own in pairwise(TEN_BINS)]
    is_true = np.array([[wave in truth for wave in TRUE] for truth in truths])
    for _ in range(3):
        selection = argand.select_waves(toy(folder, rng, TEN_BINS, truths)[0]).isel(tprime=0)
        on = selection["selected"].sel(wave=TRUE).values
        runs = (np.diff(on.astype(int), axis=0, prepend=0) > 0).sum(axis=0)
        false = int(absent_waves(selection)["selected"].any("mass").sum())
        print(
            f"Ten tied bins: {(on & is_true).sum()} of {is_true.sum()} found,",
            f"{(on & ~is_true).sum()} beyond their ends,",
            f"{np.maximum(runs - 1, 0).sum()} holes, {false} false waves.",
            flush=True,
        )


def time(folder, rng):
    for generated in (FEW_GENERATED, FEW_GENERATED, GENERATED):  # the first compiles
        write_monte_carlo(folder, rng, ONE_BIN, generated)
        pool = [*cell_toys.REACTION.allowed_waves(6, 6, 2, [1]), "flat"]
        analysis, _ = toy(folder, rng, ONE_BIN, [SELECTION_TRUTH], pool)
        kind(analysis).check(Executor())  # sorts the events
        selecting, fitting = (
            timed(x, analysis)[1] for x in (argand.select_waves, argand.fit_waves)
        )
        print(
            f"{generated} generated events: the selection takes {selecting:.1f} s, and a fit of "
            f"all {len(pool)} waves {fitting:.1f} s: {selecting / fitting:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    for number, study in enumerate((single, small, tied, time)):
        if study.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as name:
                study(Path(name), np.random.default_rng(number))
