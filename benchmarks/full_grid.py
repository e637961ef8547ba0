"""Stage 2 alone on simulated amplitudes: the paper's model on its grid of 100 × 11 cells.

    python benchmarks/full_grid.py [STARTS]

The amplitudes are those of the truth "compass", scaled to 46 million events, with Gaussian noise
of 2 on Re T and Im T.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import argand
from argand.analyses.binned.build import make_grid, make_wave_set
from argand.analyses.binned.reactions import make_reaction
from argand.analyses.binned.truth import read_truth, true_model
from argand.examples.catalogue import write_example
from argand.execution.executor import Executor, available_cores
from argand.stage2_resfit.spectra import fit_slopes, yields

NOISE = 2.0


def write_table(analysis, path, rng):
    """Writes the noisy amplitudes, and gives the true yields by term, shape (t′,)."""
    reaction, grid = make_reaction(analysis), make_grid(analysis)
    setup, x = true_model(analysis, reaction, grid, make_wave_set(analysis, reaction))
    inside = (grid.mass[:, None] > setup.ranges[:, 0] - 1e-9) & (
        grid.mass[:, None] < setup.ranges[:, 1] + 1e-9
    )
    model, points = setup.model, setup.points(grid.tprime, grid.mass[:, None], inside[..., None])
    with np.errstate(all="ignore"):
        amplitudes = np.nan_to_num(
            model.amplitudes(x, model.line_shapes(x, points), points)[..., 0]
        )
    scale = np.sqrt(46e6 / (np.abs(amplitudes) ** 2).sum())
    noisy = (
        scale * amplitudes + NOISE * rng.normal(size=(*amplitudes.shape, 2)) @ [1, 1j]
    ) * inside
    rows = [
        ",".join(
            map(str, [grid.mass[m], *grid.tprime_edges[t : t + 2], model.waves[w], z.real, z.imag])
        )
        for (t, m, w), z in np.ndenumerate(noisy)
    ]
    path.write_text("\n".join(["mass,tprime_lo,tprime_hi,wave,re,im", *rows]))
    return dict(
        zip(map(model.label, model.terms), scale**2 * yields(model, x, points), strict=True)
    )


def simulated_analysis(folder, starts):
    """An analysis whose input is such a table, and the true yields."""
    path = write_example("compass-resonances", folder)
    analysis = argand.load(path, {"stage1.mass": {"range": [0.5, 2.5], "bins": 100}})
    true_yields = write_table(analysis, path.with_name("table.csv"), np.random.default_rng(1))
    settings = {"input": "table.csv", "assumed_error": NOISE, "starts": starts, "resamples": 20}
    return argand.load(path, {f"stage2.{k}": x for k, x in settings.items()}), true_yields


def main(starts=8):
    with (
        tempfile.TemporaryDirectory() as folder,
        Executor(workers=available_cores(), progress=True) as client,
    ):
        analysis, true_yields = simulated_analysis(Path(folder), starts)
        fit = argand.fit_resonances(analysis, client=client)
    print(
        f"{fit['status'].item()}: {int(fit['free'].sum())} parameters, ",
        f"{int(fit['points'])} points,",
        end=" ",
    )
    print(
        f"χ² = {float(fit['chi2']):.0f}, found by {int(fit['starts_at_best'])} of {starts} starts"
    )
    true = {
        f"{n}.{k}": p.start
        for n, r in read_truth(analysis).resonances.items()
        for k, p in r.numbers.items()
    }
    terms, shapes = list(fit["term"].values), fit.sel(parameter=list(true))
    counts = np.array([true_yields[name] for name in terms])
    bins = np.column_stack([fit["tprime_low"], fit["tprime_high"]])
    slopes = fit_slopes(
        counts, fit["term_yield_error"].values ** -2, bins, fit["term_power"].values
    )
    pairs = [
        (name.split(" / ")[0], name.split("[")[0] + name.split(" / ")[1])
        for name in fit["ratio"].values
    ]
    ratios = [true_yields[a].sum() / true_yields[b].sum() for a, b in pairs]
    for name, pulls in {
        "masses and widths": (shapes["value"] - list(true.values())) / shapes["error"],
        "t' slopes": (fit["slope"] - slopes) / fit["slope_error"],
        "branching ratios": (fit["branching_ratio"] - ratios) / fit["branching_ratio_error"],
    }.items():
        worst = pulls[pulls.dims[0]].values[np.abs(pulls.values).argmax()]
        print(
            f"{len(pulls)} {name}: rms pull {np.sqrt((pulls.values**2).mean()):.2f},",
            f"largest {np.abs(pulls.values).max():.1f} ({worst})",
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
