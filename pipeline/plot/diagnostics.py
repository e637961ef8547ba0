"""Fit quality, the status of the cells, and the t′ dependence of a resonance fit."""

from math import ceil
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from argand.arrays import Floats
from argand.datasets.spin_density import OK, PENDING
from argand.datasets.store import as_dataset
from argand.errors import ArgandError, suggest
from argand.fitting.angles import capped_errors
from argand.plot.intensity_plots import TPRIME_LABEL
from argand.plot.panels import set_title
from argand.plot.selection import require_one_channel
from argand.plot.style import (
    COLOURS,
    MASS_LABEL,
    NONRESONANT,
    AxesGrid,
    axes_for,
    colour,
    draw_comparison,
    figure_of,
    font_scale,
    new_figure,
    note_acceptance,
    typeset,
)
from argand.plot.variable_labels import variable_label
from argand.stage1_massindep.overview import share_at_best, summed_histograms
from argand.stage2_resfit.overlay import continuous_phases, yield_density

_MOST_COLUMNS = 4  # of panels in one line
_LEGEND_ROW = 0.13  # of the height that the points take
_MANY_DECADES = 100
_OK_COLOUR = "#2a924a"
_PENDING_COLOUR = "0.8"
_FAILURE_COLOURS = "#d62728", *COLOURS


def _panels_with_pulls(count: int) -> list[list[Axes]]:
    """A new figure's panels, and the small ones below them, in as many lines as they need."""
    lines = ceil(count / _MOST_COLUMNS)
    columns = ceil(count / lines)
    figure = new_figure(3.4 * columns, 3.6 * lines)
    grid = figure.add_gridspec(2 * lines, columns, height_ratios=[3, 1] * lines)
    tops, bottoms = [], []
    for i in range(count):
        line, column = divmod(i, columns)
        tops.append(figure.add_subplot(grid[2 * line, column]))
        bottoms.append(figure.add_subplot(grid[2 * line + 1, column], sharex=tops[-1]))
        tops[-1].tick_params(labelbottom=False)
    return [tops, bottoms]


def _entries_label(variable: str, width: float) -> str:
    """The label of a histogram's vertical axis, with the width of its bins."""
    if variable.endswith("[GeV]"):
        return f"Entries / {1000 * width:.3g} MeV"
    return f"Entries / {width:.3g}{'°' if variable.endswith('[deg]') else ''}"


def fit_quality(waves: xr.Dataset, *, ax: AxesGrid = None) -> Figure:
    """Draw the data over fit-weighted Monte Carlo, with pulls, summed over the cells that are ok.

    Select cells first, as in ``waves.sel(mass=slice(1.2, 1.4))``. Each event enters once for each
    decay chain. `ax` has two rows, and a column for each variable.
    """
    waves = as_dataset(waves)
    sums = summed_histograms(waves)
    names = waves["variable"].values
    if ax is None:
        ax = _panels_with_pulls(len(names))
    for i, name in enumerate(names):
        top, bottom = axes_for(ax[0][i]), axes_for(ax[1][i])
        data = sums.data[i]
        low, high = waves["variable_low"].values[i], waves["variable_high"].values[i]
        edges = np.linspace(low, high, len(data) + 1)
        line = draw_comparison(
            top, bottom, edges, data, sums.error[i], sums.model[i], sums.model_variance[i]
        )
        top.set_ylim(0, 1.25 * max(data.max(), 1))
        bottom.set_xlabel(variable_label(name))
        top.set_ylabel(_entries_label(name, edges[1] - edges[0]))
        note_acceptance(top, waves)
        if i == 0:
            top.legend([line], ["fit-weighted Monte Carlo"], fontsize="small", frameon=False)
    return figure_of(top)


def _bin_edges(waves: xr.Dataset, dim: str) -> Floats:
    """The edges of the bins along "mass" or "tprime"."""
    return np.append(waves[f"{dim}_low"].values, waves[f"{dim}_high"].values[-1])


def cell_status(waves: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """Draw a map of the cells. Good ones are shaded by the share of starts that found the best."""
    waves = as_dataset(waves)
    ax = axes_for(ax or new_figure(10, 3).subplots())
    mass, tprime = _bin_edges(waves, "mass"), _bin_edges(waves, "tprime")
    # The colour scale is wider than the shares, so that none is white or nearly black.
    mesh = ax.pcolormesh(
        mass,
        tprime,
        share_at_best(waves),
        cmap="Greens",
        vmin=-0.2,
        vmax=1.3,
        edgecolor="white",
        linewidth=0.2,
    )
    bar = figure_of(ax).colorbar(mesh, ax=ax, label="Share of starts at the best")
    bar.ax.set_ylim(0, 1)

    status = waves["status"].values
    patches = [Patch(color=_OK_COLOUR, label=OK)] if (status == OK).any() else []
    for i, name in enumerate(sorted(set(status.ravel()) - {OK})):
        fill = _PENDING_COLOUR if name == PENDING else _FAILURE_COLOURS[i]
        patches.append(Patch(color=fill, label=name.replace("_", " ")))
        for t, m in np.argwhere(status == name):
            ax.fill_between(mass[m : m + 2], tprime[t], tprime[t + 1], color=fill, linewidth=0)
    ax.legend(
        handles=patches,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=5,
        frameon=False,
        fontsize="small",
    )
    ax.set(xlabel=MASS_LABEL, ylabel=TPRIME_LABEL)
    note_acceptance(ax, waves)
    return figure_of(ax)


def _slope_label(term: xr.Dataset) -> str:
    """The slope b of a term's t′ spectrum, to follow its name; empty if it has none."""
    slope, error = float(term["slope"]), float(term["slope_error"])
    if not np.isfinite(slope):
        return ""
    return rf", $b = {slope:.1f} \pm {error:.1f}$"


def tprime_spectra(fit: xr.Dataset, wave: str, *, ax: AxesGrid = None) -> Figure:
    """Draw the yields of a wave's components and their coupling phases against t′, on two axes."""
    fit = as_dataset(fit)
    require_one_channel(fit)
    if "term_wave" not in fit.variables:
        raise ArgandError(
            "This is no fit of resonances. For a wave of stage 1 against t', call "
            'argand.plot.intensity with sum_over="mass".'
        )
    known = list(fit["wave"].values)
    if wave not in known:
        raise ArgandError(f'The fit has no wave "{wave}". {suggest(wave, known)}')
    if ax is None:
        ax = new_figure(4.8, 5.5).subplots(2, sharex=True)
    top, bottom = map(axes_for, ax)
    tprime = fit["tprime"].values
    bars = []
    labels = []
    for i, index in enumerate(np.flatnonzero(fit["term_wave"].values == wave)):
        term = fit.isel(term=index)
        name = term["term"].item().removesuffix(f"[{wave}]")
        style: dict[str, Any] = {
            "fmt": "o-",
            "markersize": 3 * font_scale(),
            "linewidth": 0.8 * font_scale(),
            "color": NONRESONANT if name == "nonresonant" else colour(i),
        }
        density, density_error = yield_density(term)
        if not (density > 0).any():  # a logarithmic axis cannot show it
            continue
        bars.append(top.errorbar(tprime, density, density_error, **style))
        labels.append(typeset(name) + _slope_label(term))

        degrees = term["coupling_phase"].values
        errors = capped_errors(term["coupling_phase_error"].values)
        known = np.isfinite(degrees)
        errors = np.nan_to_num(errors[known])
        degrees = continuous_phases(tprime[known], degrees[known], errors)
        bottom.errorbar(tprime[known], degrees, errors, **style)
    top.legend(bars, labels, fontsize="x-small", frameon=False, loc="upper right", labelspacing=0.2)
    top.set(yscale="log", ylabel="Events / GeV$^2$")
    low, high = top.get_ylim()
    if high > _MANY_DECADES * low:  # minor ticks are slow to draw, and here not needed
        top.yaxis.set_minor_locator(NullLocator())
    top.set_ylim(low, high * (high / low) ** (_LEGEND_ROW * len(bars)))
    set_title(top, typeset(wave))
    bottom.set(xlabel=TPRIME_LABEL, ylabel="Coupling phase [deg]")
    note_acceptance(top, fit)
    return figure_of(top)
