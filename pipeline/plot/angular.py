"""Angular moments against mass."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.datasets.spin_density import FLAT_DIRECTION, OK
from argand.datasets.store import as_dataset
from argand.errors import ArgandError, suggest
from argand.plot.selection import tprime_bin
from argand.plot.style import (
    DATA,
    MASS_LABEL,
    MODEL,
    AxesGrid,
    axes_for,
    figure_of,
    grid_shape,
    literal,
    new_figure,
    note_acceptance,
)
from argand.stage1_massindep.overview import summed_moments

_MOST_PANELS = 24  # moments that are drawn if none are selected


def _in_tprime_bin(
    waves: xr.Dataset, fit: xr.Dataset | None, tprime: float | None
) -> tuple[xr.Dataset, xr.Dataset | None]:
    """The moments of one t′ bin, NaN where they are not measured, and the fit in that bin."""
    cells = tprime_bin(waves, tprime)
    if cells is None:
        raise ArgandError(f"No bin holds t' = {tprime}.")
    measured = cells["status"].isin([OK, FLAT_DIRECTION])
    data = cells[["moment_value", "moment_error"]].where(measured)
    model = None if fit is None else tprime_bin(fit, float(cells["tprime"]))
    return data, model


def _new_panels(count: int, title: str) -> list[Axes]:
    """So many axes in a new figure."""
    rows, columns = grid_shape(count, most_columns=4)
    figure = new_figure(3.8 * columns, 2.8 * rows)
    figure.suptitle(literal(title))
    return [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _draw_moment(ax: Axes, data: xr.Dataset, model: xr.Dataset | None, name: str) -> None:
    moment = data.sel(moment=name)
    ax.axhline(0, color="0.8", linewidth=0.6)
    ax.errorbar(
        moment["mass"].values, moment["moment_value"].values, moment["moment_error"].values, **DATA
    )
    if model is not None and "model_moment" in model:
        ax.plot(model["mass"].values, model["model_moment"].sel(moment=name).values, **MODEL)
    ax.set(xlabel=MASS_LABEL, ylabel=f"{literal(name)} [events / bin]")


def moments(
    result: xr.Dataset,
    *,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    select: Sequence[str] | None = None,
    ax: AxesGrid = None,
) -> Figure:
    """Draw a panel for each moment of a binned stage 1, or of `argand.legendre_moments`.

    The latter's samples are added; pick one with ``result.sel(sample=[name])``. `select` names the
    moments, by default the first 24. `ax` holds as many axes.
    """
    data = as_dataset(result)
    if "moment_value" not in data:
        raise ArgandError("This result has no moments.")
    known = list(data["moment"].values)
    names = list(select or known[:_MOST_PANELS])
    for name in names:
        if name not in known:
            raise ArgandError(f'There is no moment "{name}". {suggest(name, known)}')

    if "tprime" in data.dims:
        title = ""
        data, model = _in_tprime_bin(data, fit, tprime)
    else:
        title = " + ".join(data["sample"].values)
        data = summed_moments(data)
        model = data  # Legendre moments come with those of their model

    if ax is None:
        ax = _new_panels(len(names), title)
    for panel, name in zip(map(axes_for, np.ravel(ax)), names, strict=False):
        _draw_moment(panel, data, model, name)
        note_acceptance(panel, result, fit)
    return figure_of(panel)
