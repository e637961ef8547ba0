"""Colours, labels and axes that all plots share."""

import re
from io import BytesIO
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.arrays import Floats
from argand.datasets.acceptance import is_corrected

DATA: dict[str, Any] = {"fmt": "o", "color": "black", "markersize": 2, "elinewidth": 0.7}
MODEL: dict[str, Any] = {"color": "#d62728", "linewidth": 1.4, "zorder": 3}
NONRESONANT = "#2ca02c"
COLOURS = "#1f5fbf", "#17becf", "#9467bd", "#ff7f0e", "#8c564b", "#e377c2", "#7f7f7f", "#bcbd22"

_ISOBARS = {
    "[pipi]S": r"[\pi\pi]_S",
    "rho(770)": r"\rho(770)",
    "rho3(1690)": r"\rho_3(1690)",
    "f0(980)": "f_0(980)",
    "f0(1500)": "f_0(1500)",
    "f2(1270)": "f_2(1270)",
}


def literal(text: str) -> str:
    """The user's text, which Matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def wave_label(name: str) -> str:
    """A 3π wave as papers print it; any other name as it is."""
    match = re.fullmatch(r"(\d+)([+-]{2}) (\d+)([+-]) (\S+) pi ([A-Z])", name)
    if not match or match[5] not in _ISOBARS:
        return literal(name)
    J, PC, M, reflectivity, isobar, L = match.groups()
    return rf"${J}^{{{PC}}}\,{M}^{{{reflectivity}}}\,{_ISOBARS[isobar]}\,\pi\,{L}$"


def near(degrees: Floats, reference: Floats) -> Floats:
    """The same phases, within half a turn of the reference."""
    return reference + (degrees - reference + 180) % 360 - 180


class _Picture(Figure):
    """Shows itself as the result of a Jupyter cell, whatever the backend."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := BytesIO(), format="png", dpi=90)
        return buffer.getvalue()


def new_figure(width: float, height: float, layout: Any = "constrained") -> Figure:
    """A figure that pyplot does not track, so that nothing is shown and nothing piles up."""
    return _Picture(figsize=(width, height), layout=layout)


def axes_for(ax: Axes | None) -> Axes:
    ax = ax or new_figure(4.8, 3.8).subplots()
    ax.tick_params(direction="in", top=True, right=True)
    return ax


def figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def note_acceptance(ax: Axes, *results: xr.Dataset | None) -> None:
    """Write into the panel that it is not acceptance-corrected, if any of the results is not."""
    if all(is_corrected(result) for result in results):
        return
    ax.text(
        0.5,
        0.03,
        "not acceptance-corrected",
        transform=ax.transAxes,
        horizontalalignment="center",
        fontsize=7,
        color="0.35",
        zorder=5,
    )


def draw_comparison(
    top: Axes,
    bottom: Axes,
    edges: Floats,
    data: Floats,
    error: Floats,
    model: Floats,
    model_variance: Any = 0.0,
) -> Any:
    """A histogram over its model, and the pulls below. Returns the model's line."""
    top.errorbar((edges[1:] + edges[:-1]) / 2, data, error, **DATA)
    pulls = (data - model) / np.sqrt(
        np.where(error > 0, error**2, np.maximum(model, 1)) + model_variance
    )
    bottom.stairs(pulls, edges, fill=True, color="0.4")
    limit = max(4, 1.1 * np.nan_to_num(np.abs(pulls)).max())
    bottom.set(ylabel="Pull", ylim=(-limit, limit))
    return top.stairs(model, edges, **MODEL)
