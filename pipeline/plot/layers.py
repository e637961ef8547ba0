"""Several results in one panel: their colours, their legend, and the unit that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like

from argand.arrays import Floats
from argand.errors import ArgandError
from argand.plot.panels import set_title
from argand.plot.style import DATA, MODEL, colour, figure_of, typeset

_COLOUR_STEP = 3  # along the colours, whose neighbours look alike
_ONE_COLUMN = 2  # entries of a legend; more take two columns
_LEGEND_ROW, _MOST_LEGEND = 0.1, 0.45  # of a panel's height


class Look(NamedTuple):
    """The user's `label` and `color` of one result."""

    label: str | None = None
    color: str | None = None


@dataclass
class Panel:
    """What earlier plots have drawn into some axes, as far as the next one needs it.

    Attributes
    ----------
    width : the bin width in GeV that the vertical axis counts events in.
    bottom, top : the range that the intensities need.
    phases : the masses and phases whose turn all later phases follow.
    points : the x and y of each set of points.
    legend : the handle and the text of each entry.
    title : the lines that hold for all the results.
    heading : the title of the page, if this is its first panel.
    origin : what the amplitudes of an Argand diagram take their phase from.
    """

    results: int = 0
    width: float | None = None
    bottom: float = 0.0
    top: float = 0.0
    phases: tuple[Floats, Floats] | None = None
    points: list[Floats] = field(default_factory=list)
    legend: list[tuple[Any, str]] = field(default_factory=list)
    title: list[str] | None = None
    heading: str | None = None
    origin: str | None = None


def panel_of(ax: Axes) -> Panel:
    """The record that these axes carry. It starts anew while they are empty."""
    if not ax.has_data() or "_argand_panel" not in vars(ax):
        vars(ax)["_argand_panel"] = Panel()
    panel: Panel = vars(ax)["_argand_panel"]
    return panel


class Layer:
    """One result in a panel. Alone and with no `Look`, its points are black and its fit is red."""

    def __init__(self, ax: Axes, look: Look) -> None:
        if look.color is not None and not is_color_like(look.color):
            raise ArgandError(
                f'color: {look.color!r} is no colour. Write "C1", "red" or "#1f5fbf".'
            )
        self.ax = ax
        self.panel = panel_of(ax)
        self.label = look.label
        self.color = look.color
        if self.color is None and (self.panel.results or look.label is not None):
            self.color = colour(_COLOUR_STEP * self.panel.results)
        self.panel.results += 1
        self._handles: list[Any] = []

    @property
    def is_plain(self) -> bool:
        """Whether it has no colour of its own, which leaves the colours to a fit's components."""
        return self.color is None

    def _coloured(self, style: Mapping[str, Any]) -> dict[str, Any]:
        return dict(style) if self.is_plain else {**style, "color": self.color}

    def points(self, x: Floats, y: Floats, error: Floats, x_error: Floats | None = None) -> None:
        """Draw measured points, unless the panel has the very same, which they would hide."""
        own = np.array([x, y, error])
        for earlier in self.panel.points:
            if earlier.shape == own.shape and np.allclose(earlier, own, rtol=1e-9, atol=0):
                return
        self.panel.points.append(own)
        bars = self.ax.errorbar(x, y, error, x_error, **self._coloured(DATA))
        if len(x):
            self._handles.append(bars)

    def add(self, handle: Any) -> None:
        """Show what the caller has drawn in this result's legend entry."""
        self._handles.append(handle)

    def curve(self, x: Floats, y: Floats, name: str = "") -> None:
        """Draw a fit's total. It is in the legend under the user's label, or else any `name`."""
        (line,) = self.ax.plot(x, y, **self._coloured(MODEL))
        self._handles.append(line)
        if name and self.label is None:
            self.panel.legend.append((line, name))

    def finish(
        self, *, legend: bool = True, place: Literal["upper right", "best"] = "upper right"
    ) -> None:
        """Enter the label into the legend, and draw that anew."""
        if self.label is not None and self._handles:
            self.panel.legend.append((tuple(self._handles), typeset(str(self.label))))
        if legend and self.panel.legend:
            handles, labels = zip(*self.panel.legend, strict=True)
            self.ax.legend(
                handles,
                labels,
                fontsize="x-small",
                frameon=False,
                ncols=2 if len(labels) > _ONE_COLUMN else 1,
                loc=place,
                handlelength=1.2,
                handletextpad=0.5,
                columnspacing=0.8,
                labelspacing=0.25,
                borderaxespad=0.3,
            )


def legend_share(panel: Panel) -> float:
    """The share of a panel's height that its legend takes."""
    entries = len(panel.legend)
    rows = entries if entries <= _ONE_COLUMN else ceil(entries / 2)
    return min(_LEGEND_ROW * rows, _MOST_LEGEND)


def make_room_for_legend(ax: Axes) -> None:
    """Show all that is drawn, below the legend."""
    ax.autoscale(axis="y")
    low, high = ax.get_ylim()
    ax.set_ylim(low, low + (high - low) / (1 - legend_share(panel_of(ax))))


def set_shared_title(ax: Axes, lines: Sequence[str]) -> None:
    """Title a panel with those of these lines that hold for its earlier results too."""
    panel = panel_of(ax)
    earlier = lines if panel.title is None else panel.title
    panel.title = [line for line in lines if line and line in earlier]
    set_title(ax, "\n".join(panel.title))


def set_shared_heading(ax: Axes, heading: str) -> None:
    """Title the page that begins with this panel, unless the user has.

    The title goes once the page holds a result for which it is not true.
    """
    panel, figure = panel_of(ax), figure_of(ax)
    if panel.heading is None:
        panel.heading = heading
        if not figure.get_suptitle():
            figure.suptitle(heading)
    elif panel.heading != heading and figure.get_suptitle() == panel.heading:
        figure.suptitle("")


def per_width(panel: Panel, low: Floats, high: Floats) -> Floats:
    """The factors that turn the events in these bins into those in the panel's bin width.

    That is the commonest width of the panel's first result. Points of no width stay as they are.
    """
    widths = np.round(high - low, 9)
    if panel.width is None:
        values, counts = np.unique(widths, return_counts=True)
        panel.width = float(values[np.argmax(counts)])
    if not panel.width:
        return np.ones(len(widths))
    return panel.width / np.where(widths > 0, widths, panel.width)


def per_width_label(panel: Panel, quantity: str) -> str:
    """The label of an axis of events, like "Intensity / 20 MeV"."""
    return f"{quantity} / {1000 * panel.width:.4g} MeV" if panel.width else quantity
