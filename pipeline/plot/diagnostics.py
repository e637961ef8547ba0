"""Fit quality, the status of the cells, and the t′ dependence of a resonance fit."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from argand.datasets.spin_density import OK, PENDING
from argand.datasets.store import as_dataset
from argand.errors import ArgandError, suggest
from argand.plot.style import (
    COLOURS,
    NONRESONANT,
    axes_for,
    draw_comparison,
    figure_of,
    literal,
    near,
    new_figure,
    note_acceptance,
    wave_label,
)


def fit_quality(waves: xr.Dataset, *, ax: Any = None) -> Figure:
    """Data over fit-weighted Monte Carlo, with pulls, summed over the cells of `waves` that are ok.

    Select cells first, as in ``waves.sel(mass=slice(1.2, 1.4))``. Each event enters once for each
    decay chain. `ax` has two rows, and a column for each variable.
    """
    waves = as_dataset(waves)
    cells = waves["histogram"].where(waves["status"] == OK)
    sums, names = (
        cells.sum([x for x in ("tprime", "mass") if x in cells.dims]).values,
        waves["variable"].values,
    )
    if ax is None:
        ax = new_figure(3.6 * len(names), 4.2).subplots(
            2, len(names), sharex="col", height_ratios=[3, 1], squeeze=False
        )
    for i, name in enumerate(names):
        (data, data_variance, model, model_variance), top, bottom = (
            sums[:, i],
            axes_for(ax[0][i]),
            axes_for(ax[1][i]),
        )
        edges = np.linspace(
            waves["variable_low"].values[i], waves["variable_high"].values[i], len(data) + 1
        )
        line = draw_comparison(
            top, bottom, edges, data, np.sqrt(data_variance), model, model_variance
        )
        top.set_ylim(0, 1.25 * max(data.max(), 1))
        bottom.set_xlabel(literal(name))
        note_acceptance(top, waves)
        if i == 0:
            top.set_ylabel("Entries")
            top.legend([line], ["fit-weighted Monte Carlo"], fontsize=8, frameon=False)
    return figure_of(top)


def cell_status(waves: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """A map of the cells. Good ones are shaded by the share of starts that found the best."""
    waves, ax = as_dataset(waves), axes_for(ax or new_figure(10, 3).subplots())
    status = waves["status"].values
    x, y = (
        np.append(waves[f"{name}_low"].values, waves[f"{name}_high"].values[-1])
        for name in ("mass", "tprime")
    )
    share = np.where(status == OK, waves["starts_at_best"].values / waves.sizes["start"], np.nan)
    figure_of(ax).colorbar(
        ax.pcolormesh(
            x, y, share, cmap="Greens", vmin=-0.2, vmax=1.3, edgecolor="white", linewidth=0.2
        ),
        ax=ax,
        label="Starts at the best minimum",
    ).ax.set_ylim(0, 1)
    patches = [Patch(color="#2a924a", label=OK)]
    for i, name in enumerate(sorted(set(status.ravel()) - {OK})):
        colour = "0.8" if name == PENDING else ("#d62728", *COLOURS)[i]
        patches.append(Patch(color=colour, label=name))
        for t, m in np.argwhere(status == name):
            ax.fill_between(x[m : m + 2], y[t], y[t + 1], color=colour, linewidth=0)
    ax.legend(
        handles=patches, loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, fontsize=8
    )
    ax.set(xlabel="$m$ [GeV]", ylabel="$t'$ [GeV$^2$]")
    note_acceptance(ax, waves)
    return figure_of(ax)


def tprime_spectra(fit: xr.Dataset, wave: str, *, ax: Any = None) -> Figure:
    """The yields of a wave's components and their coupling phases, on two axes."""
    fit, known = as_dataset(fit), list(fit["wave"].values)
    if wave not in known:
        raise ArgandError(f'The fit has no wave "{wave}". {suggest(wave, known)}')
    top, bottom = map(axes_for, new_figure(4.8, 5.5).subplots(2, sharex=True) if ax is None else ax)
    t, width = fit["tprime"].values, fit["tprime_high"].values - fit["tprime_low"].values
    bars, labels = [], []
    for i, index in enumerate(np.flatnonzero(fit["term_wave"].values == wave)):
        term = fit.isel(term=index)
        name, slope = term["term"].item().removesuffix(f"[{wave}]"), float(term["slope"])
        style: Any = {
            "fmt": "o-",
            "markersize": 3,
            "linewidth": 0.8,
            "color": NONRESONANT if name == "nonresonant" else COLOURS[i % len(COLOURS)],
        }
        bars.append(
            top.errorbar(
                t,
                term["term_yield"].values / width,
                term["term_yield_error"].values / width,
                **style,
            )
        )
        labels.append(
            literal(name)
            + f", $b = {slope:.1f} \\pm {float(term['slope_error']):.1f}$"
            * bool(np.isfinite(slope))
        )
        degrees = term["coupling_phase"].values
        bottom.errorbar(
            t,
            near(degrees, degrees[:1]),
            np.minimum(term["coupling_phase_error"].values, 180),
            **style,
        )
    top.legend(bars, labels, fontsize=7, frameon=False)
    top.set(yscale="log", ylabel="Events / GeV$^2$", title=wave_label(wave))
    bottom.set(xlabel="$t'$ [GeV$^2$]", ylabel="Coupling phase [deg]")
    note_acceptance(top, fit)
    return figure_of(top)
