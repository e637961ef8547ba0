"""The map of the selected waves against the mass."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from argand.datasets.store import as_dataset
from argand.errors import ArgandError
from argand.plot.selection import data_bin
from argand.plot.style import (
    MASS_LABEL,
    axes_for,
    figure_of,
    font_scale,
    new_figure,
    note_acceptance,
    tprime_label,
    typeset,
)

_ROW_HEIGHT = 0.22  # inches
_LOWEST, _LEAST_HIGHEST = 2.0, 10.0  # standard deviations, at the ends of the colour scale


def wave_map(
    selection: xr.Dataset, *, tprime: float | None = None, ax: Axes | None = None
) -> Figure:
    """Draw where each wave is selected, coloured by its significance, in one t′ bin.

    A dot marks a wave that is near the threshold.
    """
    selection = as_dataset(selection)
    if "selected" not in selection:
        raise ArgandError("Pass the result of argand.select_waves.")
    row = data_bin(selection, tprime, [])
    row = row.isel(wave=row["selected"].any("mass").values)
    count = row.sizes["wave"]
    ax = axes_for(ax or new_figure(9, 1.6 + _ROW_HEIGHT * max(count, 4)).subplots())
    sigmas = np.maximum(row["significance"].where(row["selected"]).values.T, _LOWEST)
    edges = np.append(row["mass_low"].values, row["mass_high"].values[-1])
    scale = LogNorm(_LOWEST, np.nan_to_num(sigmas).max(initial=_LEAST_HIGHEST))
    mesh = ax.pcolormesh(edges, np.arange(count + 1) - 0.5, sigmas, norm=scale, cmap="viridis_r")
    bar = figure_of(ax).colorbar(mesh, ax=ax, label=r"Significance [$\sigma$]", aspect=40)
    bar.ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    bar.ax.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    bins, waves = np.nonzero(row["near_threshold"].values)
    ax.plot(row["mass"].values[bins], waves, "k.", markersize=3 * font_scale())
    ax.set_yticks(range(count), [typeset(name) for name in row["wave"].values], fontsize="small")
    ax.tick_params(axis="y", length=0)
    title = f"Selected waves, {tprime_label(row)}. A dot is near the threshold."
    ax.set(xlabel=MASS_LABEL, ylim=(max(count, 1) - 0.5, -0.5), title=title)
    note_acceptance(ax, selection)
    return figure_of(ax)
