"""Pages of many panels. Their margins are fixed, as an automatic layout is slower than the rest."""

from collections.abc import Iterable
from math import ceil
from typing import Any, cast

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from argand.errors import ArgandError
from argand.plot.sketch import Sketch, is_sketching
from argand.plot.style import AxesGrid, axes_for, figure_of, grid_shape, new_figure, own_ticks

PAGE_PANEL = "<panel of a page>"  # the label of axes whose own labels have fixed places

# All lengths are in inches in Matplotlib's own style, and grow with a style's labels.
_LINE = 0.2  # the height of a line of a title
_LEFT, _RIGHT, _BELOW, _ABOVE = 0.82, 0.12, 0.5, 0.14  # around a panel, for its ticks and labels
_TICK_GAPS = 0.45, 0.28  # between panels that have only the numbers of their ticks
_X_LABEL, _Y_LABEL = 0.26, 0.6  # from the frame
_UPPER_PART, _LOWER_PART = 0.61, 0.36  # of the height of a panel that is split
_LEAST_WIDTH = 7.5  # of a page, so that its title fits
_FEW_TICKS: dict[str, Any] = {"nbins": 5, "steps": [1, 2, 5, 10], "min_n_ticks": 3}
_BRANCH_PHRASES = {"continuous": "the smoothest", "nearest": "that nearest to the fit"}


def branch_label(waves: xr.Dataset) -> str:
    """A line of a title that says which of several equal solutions is shown; empty without any."""
    if "solutions" not in waves or (waves["solutions"] < 2).all():
        return ""
    which = _BRANCH_PHRASES.get(waves.attrs.get("branch", ""), "any one")
    return f"\nOf equal solutions, {which} is shown"


def _prepare(ax: Axes, below: float, beside: float) -> None:
    """Give a panel few ticks, and its labels at these places, in units of its size."""
    ax.set_label(PAGE_PANEL)
    ticks: dict[str, Any] = own_ticks() | {"labelsize": "small"}
    if not matplotlib.rcParams["xtick.top"]:  # half as many ticks are quicker to draw
        ticks |= {"top": False, "right": False}
    ax.tick_params(**ticks)
    ax.locator_params(**_FEW_TICKS)
    ax.xaxis.set_label_coords(0.5, below)
    ax.yaxis.set_label_coords(beside, 0.5)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize("small")
        axis.get_offset_text().set_fontsize("x-small")


def new_page(
    places: Iterable[tuple[int, int]],
    title: str,
    *,
    size: tuple[float, float],
    title_lines: int = 1,
    beside: float = 0.0,
    inner_labels: bool = True,
    simple: bool = False,
) -> list[Axes]:
    """The axes at some (row, column) of a new figure, which has room for a `title`.

    `size` is the width and height of each panel with its labels, and `title_lines` the lines of
    text above it. `beside` is a further margin on the right. Without `inner_labels`, there is room
    for labels and titles only around the page. `simple` panels need no more than a `Sketch` has.
    """
    places = list(places)
    rows, columns = np.max(places, axis=0) + 1
    step_x, step_y = size
    above = _ABOVE + _LINE * title_lines
    gap_x, gap_y = (_LEFT + _RIGHT, _BELOW + above) if inner_labels else _TICK_GAPS
    frame_x, frame_y = step_x - gap_x, step_y - gap_y
    needed = _LEFT + columns * step_x - gap_x + _RIGHT + beside
    width = max(needed, _LEAST_WIDTH)
    height = _BELOW + rows * step_y - gap_y + above + _LINE * (title.count("\n") + 2)

    figure = new_figure(width, height, layout=None)
    figure.set_layout_engine("none")  # whatever the style asks for
    figure.suptitle(title, y=1 - _LINE / 2 / height, fontsize="large")
    label_places = -_X_LABEL / frame_y, -_Y_LABEL / frame_x
    locator = MaxNLocator(**_FEW_TICKS)
    panels = []
    for row, column in places:
        left = (width - needed) / 2 + _LEFT + column * step_x
        bottom = _BELOW + (rows - 1 - row) * step_y
        place = left / width, bottom / height, frame_x / width, frame_y / height
        if simple and is_sketching():
            panels.append(cast(Axes, Sketch(figure, place, label_places, locator)))
        else:
            panels.append(figure.add_axes(place))
            _prepare(panels[-1], *label_places)
    return panels


def new_grid(
    count: int,
    title: str,
    *,
    most_columns: int = 4,
    size: tuple[float, float] = (3.3, 2.7),
    title_lines: int = 1,
    beside: float = 0.0,
    simple: bool = False,
) -> list[Axes]:
    """So many axes in the rows of a `new_page`."""
    rows, _ = grid_shape(count, most_columns=most_columns)
    columns = ceil(count / rows)
    places = [divmod(i, columns) for i in range(count)]
    return new_page(places, title, size=size, title_lines=title_lines, beside=beside, simple=simple)


def split_off_below(ax: Axes) -> Axes:
    """New axes in the lower part of a page's panel, which keeps the upper part."""
    figure = figure_of(ax)
    left, bottom, width, height = ax.get_position().bounds
    lower = figure.add_axes((left, bottom, width, _LOWER_PART * height), sharex=ax)
    ax.set_position((left, bottom + (1 - _UPPER_PART) * height, width, _UPPER_PART * height))
    ax.tick_params(labelbottom=False)
    below, beside = ax.xaxis.label.get_position()[1], ax.yaxis.label.get_position()[0]
    _prepare(lower, below / _LOWER_PART, beside)
    return lower


def given_panels(ax: AxesGrid, count: int) -> list[Axes]:
    """The first `count` of the user's axes, row by row."""
    panels = np.ravel(ax)
    if len(panels) < count:
        raise ArgandError(f"ax holds {len(panels)} axes for {count} panels. Pass more of them.")
    return [axes_for(panel) for panel in panels[:count]]


def set_title(ax: Axes, title: str, size: str = "medium") -> None:
    """Give a panel its title. The fixed height saves Matplotlib a slow search for a free one."""
    ax.set_title(title, y=1.0, fontsize=size)
