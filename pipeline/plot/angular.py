"""Angular moments against mass."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.datasets.spin_density import FLAT_DIRECTION, OK
from argand.datasets.store import as_dataset
from argand.errors import ArgandError, suggest
from argand.plot.layers import (
    Layer,
    Look,
    make_room_for_legend,
    per_width,
    per_width_label,
    set_shared_title,
)
from argand.plot.panels import given_panels, new_grid
from argand.plot.selection import tprime_bin
from argand.plot.smooth import smooth_curve
from argand.plot.style import (
    MASS_LABEL,
    AxesGrid,
    figure_of,
    note_acceptance,
    tprime_label,
    typeset,
)
from argand.plot.variable_labels import moment_labels
from argand.stage1_massindep.observables import Selection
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


def _draw_moment(
    ax: Axes, data: xr.Dataset, model: xr.Dataset | None, name: str, look: Look, *, legend: bool
) -> None:
    layer = Layer(ax, look)
    moment = data.sel(moment=name)
    ax.axhline(0, color="0.8", linewidth=0.6)
    scale = per_width(layer.panel, data["mass_low"].values, data["mass_high"].values)
    values, errors = scale * moment["moment_value"].values, scale * moment["moment_error"].values
    layer.points(moment["mass"].values, values, errors)
    if model is not None and "model_moment" in model:
        edges = model["mass_low"].values, model["mass_high"].values
        values = per_width(layer.panel, *edges) * model["model_moment"].sel(moment=name).values
        if np.isfinite(values).any():
            layer.curve(*smooth_curve(*edges, values), "fit")
    layer.finish(legend=legend)
    if ax.get_legend():
        make_room_for_legend(ax)
    symbol, waves = moment_labels(name)
    ax.set(xlabel=MASS_LABEL, ylabel=per_width_label(layer.panel, symbol))
    set_shared_title(ax, waves.split("\n"))


def moments(
    result: xr.Dataset,
    *,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    select: Selection = None,
    label: str | None = None,
    color: str | None = None,
    ax: AxesGrid = None,
) -> Figure:
    """Draw a panel for each moment of a binned stage 1, or of `argand.legendre_moments`.

    The latter's samples are added; pick one with ``result.sel(sample=[name])``. `select` is a
    name, several, or a test of names; by default the first 24. `ax` holds as many axes. `label` and
    `color` tell several results in them apart.
    """
    data = as_dataset(result)
    if "moment_value" not in data:
        raise ArgandError("This result has no moments.")
    known = list(data["moment"].values)
    if callable(select):
        names = [name for name in known if select(name)]
    else:
        names = [select] if isinstance(select, str) else list(select or known[:_MOST_PANELS])
    if not names:
        raise ArgandError("The selection holds no moment.")
    for name in names:
        if name not in known:
            raise ArgandError(f'There is no moment "{name}". {suggest(name, known)}')

    if "tprime" in data.dims:
        data, model = _in_tprime_bin(data, fit, tprime)
        title = f"Moments, {tprime_label(data)}"
    else:
        title = " + ".join(map(typeset, data["sample"].values))
        data = summed_moments(data)
        model = data  # Legendre moments come with those of their model

    if ax is None:
        lines = max(len(moment_labels(name)[1].splitlines()) for name in names)
        panels = new_grid(len(names), title, size=(3.3, 2.4 + 0.2 * lines), title_lines=lines)
    else:
        panels = given_panels(ax, min(len(names), np.size(ax)))
    for panel, name in zip(panels, names, strict=False):
        _draw_moment(panel, data, model, name, Look(label, color), legend=panel is panels[0])
        note_acceptance(panel, result, fit)
    return figure_of(panels[0])
