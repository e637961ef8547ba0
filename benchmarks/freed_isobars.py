"""The pulls of isobar parameters from freed waves, and what a freed cell costs.

    python benchmarks/freed_isobars.py [one_cell] [three_cells] [wrong_anchor] [cost]

The simulated ρ(770) and f0(980) differ from the defaults. A cell has 50 000 events and 400 000
generated ones, and every toy has its own.
"""

import resource
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
from pulls import report
from support import cell_toys
from support.cell_toys import FILES, FITTED_ISOBARS, FIXED_F2, FREED, FREED_TRUTH, TRUE_SHAPES
from timing import timed

import argand
from argand.analyses.kind import kind
from argand.config.load import from_content
from argand.execution.executor import Executor

TOYS, EVENTS, GENERATED = 20, 50_000, 400_000


def toy(folder, rng, edges, truth, waves, isobars):
    cells = list(pairwise(edges))
    cell_toys.write_monte_carlo(folder, [cell_toys.monte_carlo(rng, x, GENERATED) for x in cells])
    data = [cell_toys.data(rng, x, truth, EVENTS, reaction=cell_toys.OTHER_REACTION) for x in cells]
    np.savez(folder / "data.npz", **cell_toys.joined([events for events, _ in data]))
    return {
        "output": f"{rng.integers(10**9)}.zarr",
        "reaction": {"type": "diffractive"},
        "events": FILES,
        "stage1": {"mass": {"edges": edges}, "waves": waves},
        "stage2": {"isobars": isobars, "starts": 3},
    }


def study(rng, edges, truth, waves, isobars, of_fixed_waves=None):
    pulls, errors, chi2, modes = [], [], [], set()
    for number in range(TOYS):
        with tempfile.TemporaryDirectory() as name:
            content = toy(Path(name), rng, edges, truth, waves, isobars)
            content["reaction"]["isobars"] = of_fixed_waves or {}
            analysis = from_content(content, Path(name) / "analysis.toml")
            steps = argand.fit_waves(analysis)
            fit = argand.fit_resonances(analysis, steps)
        if fit["status"] != "ok" or (steps["status"] != "ok").any():
            print(f"toy {number}: {fit['message'].item()} {steps['message'].values}")
            continue
        own = fit.sel(parameter=list(TRUE_SHAPES))
        errors.append(own["error"].values)
        pulls.append((own["value"].values - list(TRUE_SHAPES.values())) / errors[-1])
        chi2.append(float(fit["chi2"] / fit["ndf"]))
        modes |= set(steps["mode_eigenvalue"].count("zero_mode").values.ravel().tolist())
    print(f"{len(pulls)} of {TOYS} toys are ok, with {sorted(modes)} modes in a cell.")
    report(list(TRUE_SHAPES), np.array(pulls))
    print(f"  errors in MeV: {1000 * np.mean(errors, axis=0).round(5)}")
    print(f"  χ²/ndf averages {np.mean(chi2):.3f}", flush=True)


def one_cell(rng):
    study(rng, [1.54, 1.56], FREED_TRUTH, [*FIXED_F2, *FREED, "flat"], FITTED_ISOBARS)


def with_rho_anchor(rng, of_fixed_waves):
    """Two 2-+ waves are freed too, and the a2(1320)'s wave is the anchor."""
    anchor = "2++ 1+ rho(770) pi D"
    truth = FREED_TRUTH | {anchor: 130j, "2-+ 0+ rho(770) pi P": 40 - 50j}
    freed = [*FREED, "2-+ 0+ [1--] pi P", "2-+ 0+ [2++] pi S"]
    isobars = FITTED_ISOBARS | {"f2(1270)": {}}
    waves = [anchor, *FIXED_F2, *freed, "flat"]
    study(rng, [1.56, 1.6, 1.64, 1.68], truth, waves, isobars, of_fixed_waves)


def three_cells(rng):
    """The anchor has the simulated ρ(770)."""
    with_rho_anchor(rng, {"rho(770)": cell_toys.OTHER_ISOBARS["rho(770)"]})


def wrong_anchor(rng):
    """The same toys, but the anchor keeps the default ρ(770), which the events do not have."""
    with_rho_anchor(rng, {})


def cost(rng):
    with tempfile.TemporaryDirectory() as name:
        content = toy(Path(name), rng, [1.54, 1.56], FREED_TRUTH, [], {})
        del content["stage2"]
        times = {}
        for label, waves in 2 * [("freed", [*FIXED_F2, *FREED, "flat"])] + 2 * [
            ("88", "compass-88")
        ]:
            content["stage1"] |= {"waves": waves, "rank": {"negative": 2}}
            content["output"] = f"{rng.integers(10**9)}.zarr"
            analysis = from_content(content | {"cache": "cache"}, Path(name) / "analysis.toml")
            kind(analysis).check(Executor())  # sorts the events
            result, times[label] = timed(argand.fit_waves, analysis)  # the first also compiles
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            print(
                f"{int(result['active'].sum())} waves: {times[label]:.1f} s, {peak:.2f} GB so far"
            )
    print(f"The freed cell takes {times['freed'] / times['88']:.2f} of the time.")


if __name__ == "__main__":
    for seed, own in ((0, cost), (1, one_cell), (2, three_cells), (2, wrong_anchor)):
        if own.__name__ in sys.argv[1:] or not sys.argv[1:]:
            own(np.random.default_rng(seed))
