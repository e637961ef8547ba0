"""Pages of many panels. Their margins are fixed, as an automatic layout is slower than the rest."""

from collections.abc import Iterable

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from argand.errors import ArgandError
from argand.plot.style import AxesGrid, axes_for, grid_shape, new_figure

# All lengths are in inches at this size of the font, and grow with it.
_FONT_POINTS = 10
_LINE = 0.2  # the height of a line of a title
_LEFT, _RIGHT, _BELOW, _ABOVE = 0.82, 0.12, 0.5, 0.14  # around a panel, for its ticks and labels
_X_LABEL, _Y_LABEL = 0.26, 0.6  # from the frame
_LEAST_WIDTH = 6.5  # of a page, so that its title fits
_BRANCH_PHRASES = {"continuous": "the smoothest", "nearest": "that nearest to the fit"}


def branch_label(waves: xr.Dataset) -> str:
    """A line of a title that says which of several equal solutions is shown; empty without any."""
    if "solutions" not in waves or (waves["solutions"] < 2).all():
        return ""
    which = _BRANCH_PHRASES.get(waves.attrs.get("branch", ""), "any one")
    return f"\nOf equal solutions, {which} is shown"


def new_page(
    places: Iterable[tuple[int, int]],
    title: str,
    *,
    size: tuple[float, float],
    title_lines: int = 1,
    beside: float = 0.0,
) -> list[Axes]:
    """The axes at some (row, column) of a new figure, which has room for a `title`.

    `size` is the width and height of each panel with its labels, and `title_lines` the lines of
    text above it. `beside` is a further margin on the right.
    """
    places = list(places)
    rows, columns = np.max(places, axis=0) + 1
    step_x, step_y = size
    heading = _LINE * (title.count("\n") + 2)
    width = max(columns * step_x + beside, _LEAST_WIDTH)
    height = rows * step_y + heading
    indent = (width - columns * step_x - beside) / 2
    frame_x = step_x - _LEFT - _RIGHT
    frame_y = step_y - _BELOW - _ABOVE - _LINE * title_lines

    figure = new_figure(width, height, layout=None)
    scale = matplotlib.rcParams["font.size"] / _FONT_POINTS
    figure.set_size_inches(scale * width, scale * height)
    figure.suptitle(title, y=1 - _LINE / 2 / height, fontsize="large")
    panels = []
    for row, column in places:
        left = indent + column * step_x + _LEFT
        bottom = (rows - 1 - row) * step_y + _BELOW
        ax = figure.add_axes((left / width, bottom / height, frame_x / width, frame_y / height))
        ax.tick_params(direction="in", labelsize="small", top=False, right=False)
        ax.locator_params(nbins=4)
        for axis, place in ((ax.xaxis, _X_LABEL / frame_y), (ax.yaxis, _Y_LABEL / frame_x)):
            along = _label_place(axis.axis_name)
            axis.set_label_coords(*((along, -place) if axis is ax.xaxis else (-place, along)))
            axis.set_minor_locator(NullLocator())
            axis.label.set_fontsize("small")
            axis.offsetText.set_fontsize("x-small")
        panels.append(ax)
    return panels


def _label_place(axis: str) -> float:
    """Where the style puts the label along the axis "x" or "y", from 0 to 1."""
    style = matplotlib.rcParams
    location = style["xaxis.labellocation"] if axis == "x" else style["yaxis.labellocation"]
    return {"left": 0.0, "bottom": 0.0, "center": 0.5}.get(location, 1.0)


def new_grid(
    count: int,
    title: str,
    *,
    most_columns: int = 4,
    size: tuple[float, float] = (3.3, 2.7),
    title_lines: int = 1,
    beside: float = 0.0,
) -> list[Axes]:
    """So many axes in the rows of a `new_page`."""
    rows, _ = grid_shape(count, most_columns=most_columns)
    columns = -(-count // rows)
    places = [divmod(i, columns) for i in range(count)]
    return new_page(places, title, size=size, title_lines=title_lines, beside=beside)


def given_panels(ax: AxesGrid, count: int) -> list[Axes]:
    """The first `count` of the user's axes, row by row."""
    panels = np.ravel(ax)
    if len(panels) < count:
        raise ArgandError(f"ax holds {len(panels)} axes for {count} panels. Pass more of them.")
    return [axes_for(panel) for panel in panels[:count]]


def set_title(ax: Axes, title: str, size: str = "medium") -> None:
    """Give a panel its title. The fixed height saves Matplotlib a slow search for a free one."""
    ax.set_title(title, y=1.0, fontsize=size)
