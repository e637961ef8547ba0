"""The spin-density matrix of binned waves: intensities on the diagonal, and phases above it."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.datasets.store import as_dataset
from argand.errors import ArgandError
from argand.plot.intensity_plots import draw_intensity
from argand.plot.layers import Look, panel_of, set_shared_heading, set_shared_title
from argand.plot.panels import branch_label, new_page
from argand.plot.phase_plots import PHASE_LABEL, draw_phase
from argand.plot.selection import data_bin, describes, require_one_channel, tprime_bin
from argand.plot.style import (
    MASS_LABEL,
    AxesGrid,
    axes_for,
    figure_of,
    note_acceptance,
    tprime_label,
    typeset,
)
from argand.plot.wave_sums import summed_intensities
from argand.stage1_massindep.observables import Selection, selected_waves
from argand.stage1_massindep.overview import strongest_waves

_STRONGEST_WAVES = 6  # that a matrix shows if there is neither a fit nor a selection
_MASS_MARGIN = 0.01  # GeV, beside the outer bins of a panel
_PAGE_WIDTH = 12.6  # inches, which the panels fill if they can
_PANEL_WIDTHS = 2.5, 3.3  # inches, the least and the most
_PANEL_SHAPE = 0.8  # height over width
_ROW_NAMES = 0.25  # inches, on the right


def _given_triangle(ax: AxesGrid, places: Sequence[tuple[int, int]], size: int) -> list[Axes]:
    """The user's axes on and above the diagonal. Any below it are hidden."""
    given = np.ravel(ax)
    if len(given) == len(places):
        return [axes_for(panel) for panel in given]
    square = np.atleast_2d(ax)
    if min(square.shape) < size:
        raise ArgandError(
            f"ax needs {size} × {size} axes for these waves, or the axes of an earlier matrix."
        )
    for i, j in zip(*np.tril_indices(size, -1), strict=True):
        square.item(i, j).set_axis_off()
    return [axes_for(square.item(i, j)) for i, j in places]


def matrix_block(
    waves: xr.Dataset,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    tprime: float | None,
    fit: xr.Dataset | None,
    look: Look,
    ax: AxesGrid = None,
) -> Figure:
    """Draw some rows and columns of the matrix. If they are the same waves, that is a triangle."""
    names = list(dict.fromkeys([*rows, *columns]))
    data = data_bin(waves, tprime, names)
    title = f"{tprime_label(data)};  phases: row $-$ column, in degrees{branch_label(data)}"
    diagonal = {name: [name] for name in rows if name in columns}
    intensities = summed_intensities(as_dataset(data), diagonal, fit) if diagonal else {}
    data = data[["rho", "intensity_error", "phase_error", "active", "status"]]
    data = data.sel(wave=names, wave_b=names).load()
    model = None if fit is None else tprime_bin(fit, float(data["tprime"]))
    if model is not None:
        model = model[["model_rho"]].compute()

    places = [(i, j) for i, j in np.ndindex(len(rows), len(columns)) if j >= i or not diagonal]
    if ax is None:
        width = float(np.clip(_PAGE_WIDTH / len(columns), *_PANEL_WIDTHS))
        size = width, _PANEL_SHAPE * width
        panels = new_page(
            places, title, size=size, beside=_ROW_NAMES, inner_labels=False, simple=True
        )
    else:
        panels = _given_triangle(ax, places, len(rows))
    low, high = data["mass_low"].values[0], data["mass_high"].values[-1]
    for (i, j), panel in zip(places, panels, strict=True):
        a, b = rows[i], columns[j]
        is_first = (i, j) == (0, 0)
        if a == b:
            draw_intensity(panel, intensities[a], look)
            panel.set_xlabel(MASS_LABEL, loc="center")  # at the end, it would meet the next label
        else:
            shown = model if model is not None and describes(model, [a, b]) else None
            draw_phase(panel, data, shown, (a, b), look, legend=is_first)
            panel.set_xlabel(MASS_LABEL if i == len(rows) - 1 else "")
            panel.set_ylabel(PHASE_LABEL if j == 0 else "")
        if a == b or is_first:
            note_acceptance(panel, data, fit)
        set_shared_title(panel, [typeset(b) if i == 0 else ""])
        if j == len(columns) - 1 and panel_of(panel).results == 1:
            panel.text(1.04, 0.5, typeset(a), transform=panel.transAxes, rotation=-90, va="center")
        panel.set_xlim(low - _MASS_MARGIN, high + _MASS_MARGIN)
    set_shared_heading(panels[0], title)
    return figure_of(panels[0])


def spin_density(
    waves: xr.Dataset,
    *,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    select: Selection = None,
    label: str | None = None,
    color: str | None = None,
    ax: AxesGrid = None,
) -> Figure:
    """Draw the matrix as COMPASS does: intensities on the diagonal, phases above.

    Parameters
    ----------
    waves : a stage-1 result.
    tprime : a value in GeV² inside the bin to show; the first bin by default.
    fit : a stage-2 result, drawn in red with its components.
    select : a name, several, or a test of names; by default the fit's waves, or the six strongest.
    label, color : the legend entry and the colour, to tell several results in one `ax` apart.
    ax : a square array of axes with a row for each wave, or the `axes` of an earlier matrix.
    """
    waves = as_dataset(waves)
    if fit is not None:
        require_one_channel(fit)
    if select is not None and (callable(select) or len(select)):
        names = selected_waves(waves, select)
    elif fit is not None:
        names = list(fit["wave"].values)
    else:
        names = strongest_waves(waves, _STRONGEST_WAVES)
    return matrix_block(waves, names, names, tprime=tprime, fit=fit, look=Look(label, color), ax=ax)
