"""Colours, labels and axes that all plots share."""

from collections import UserDict
from io import BytesIO
from math import ceil
from typing import Any, Literal, TypeAlias

import numpy as np
import xarray as xr
from matplotlib import rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import StepPatch

from argand.arrays import Floats
from argand.datasets.acceptance import is_corrected
from argand.datasets.grid import ANY_TPRIME
from argand.datasets.typesetting import pieces
from argand.fitting.pulls import histogram_pulls

# Axes in a list, in nested lists, or in the array that `Figure.subplots` returns.
AxesGrid: TypeAlias = Any

MASS_LABEL = "$m$ [GeV]"
PULL_RANGE = 4  # standard deviations that a scale of pulls covers to either side

_PLAIN_FONT_SIZE = 10  # points, for which the sizes of figures, lines and markers are given
_DOTS_PER_INCH = 90
_LENGTHS = "markersize", "linewidth", "elinewidth"
_PLAIN_TICKS = dict(rcParamsDefault.find_all(r"^[xy]tick\."))


def label_size() -> float:
    """The size in points of the current style's text, or of its labels if those are larger."""
    sizes = [rcParams["font.size"], rcParams["axes.labelsize"], rcParams["xtick.labelsize"]]
    return max(FontProperties(size=size).get_size_in_points() for size in sizes)


def font_scale() -> float:
    """How many times larger than Matplotlib's own the text of the current style is."""
    return rcParams["font.size"] / _PLAIN_FONT_SIZE


def screen_resolution() -> float:
    """The dots per inch that give text the same number of pixels in every style."""
    return _DOTS_PER_INCH / font_scale()


class _Look(UserDict[str, Any]):
    """Options of a line or of points, whose widths grow with the text."""

    def __getitem__(self, key: str) -> Any:
        return self.data[key] * font_scale() if key in _LENGTHS else self.data[key]


DATA = _Look(fmt="o", color="black", markersize=2, elinewidth=0.7)
MODEL = _Look(color="#d62728", linewidth=1.4, zorder=3)
ARGAND_ERRORS = _Look(fmt="none", color="0.6", elinewidth=0.6)
NONRESONANT = "#2ca02c"
COLOURS = "#1f5fbf", "#17becf", "#9467bd", "#ff7f0e", "#8c564b", "#e377c2", "#7f7f7f", "#bcbd22"


def literal(text: str) -> str:
    """The user's text, which Matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def typeset(name: str) -> str:
    """The name of a particle, wave or parameter as papers print it; any other name as it is."""
    if "\\" in name or "$" in name:  # beside maths, Matplotlib would read these too
        text = literal(name)
    else:
        text = "".join(f"${x.text}$" if x.is_maths else x.text for x in pieces(name))
    return f" {text}" if text.startswith("_") else text  # a legend drops what begins with _


def tprime_label(data: xr.Dataset) -> str:
    """The range of one t′ bin, for a title."""
    low, high = float(data["tprime_low"]), float(data["tprime_high"])
    _, unbinned_high = ANY_TPRIME
    if high == unbinned_high:
        return "all events"
    if low == high:
        return f"$t' = {low:.3g}$ GeV$^2$"
    return f"${low:.3g} < t' < {high:.3g}$ GeV$^2$"


def colour(index: int) -> str:
    """The colour of a component. The colours repeat when all are used."""
    return COLOURS[index % len(COLOURS)]


def grid_shape(panels: int, *, most_columns: int) -> tuple[int, int]:
    """The numbers of rows and columns that hold so many panels."""
    columns = min(panels, most_columns)
    return ceil(panels / columns), columns


class _NotebookFigure(Figure):
    """A figure that shows itself as the result of a Jupyter cell, whatever the backend."""

    def _repr_png_(self) -> bytes:
        buffer = BytesIO()
        self.savefig(buffer, format="png", dpi=screen_resolution())
        return buffer.getvalue()


def new_figure(
    width: float, height: float, layout: Literal["constrained"] | None = "constrained"
) -> Figure:
    """A figure of this size in inches, or larger for a style with larger labels.

    pyplot does not track it, so none is shown or piles up.
    """
    scale = label_size() / _PLAIN_FONT_SIZE
    figure = _NotebookFigure(figsize=(scale * width, scale * height), layout=layout)
    if engine := figure.get_layout_engine():
        pads = {key: scale * engine.get()[key] for key in ("w_pad", "h_pad")}
        engine.set(**pads)
    return figure


def own_ticks() -> dict[str, Any]:
    """The options of ticks that point inwards from all sides; none if the style sets its own."""
    if any(rcParams[key] != value for key, value in _PLAIN_TICKS.items()):
        return {}
    return {"direction": "in", "top": True, "right": True}


def axes_for(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure. Ticks point inwards unless a style sets them."""
    ax = ax or new_figure(4.8, 3.8).subplots()
    if ticks := own_ticks():
        ax.tick_params(**ticks)
    return ax


def figure_of(ax: Axes) -> Figure:
    """The whole figure that holds these axes, even if they are in a subfigure."""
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
        fontsize="x-small",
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
    model_variance: Floats | float = 0.0,
) -> StepPatch:
    """Draw a histogram over its model, and the pulls below. Returns the model's line."""
    centres = (edges[1:] + edges[:-1]) / 2
    top.errorbar(centres, data, error, **DATA)
    pulls = histogram_pulls(data, error, model, model_variance)
    bottom.stairs(pulls, edges, fill=True, color="0.4")
    limit = max(PULL_RANGE, 1.1 * np.nan_to_num(np.abs(pulls)).max())
    bottom.set(ylabel="Pull", ylim=(-limit, limit))
    return top.stairs(model, edges, **MODEL)
