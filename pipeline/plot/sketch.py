"""A light stand-in for Matplotlib's axes, for the hundreds of small panels of a report.

Axes take several times as long to make and to draw as what a panel shows. A `Sketch` has just
those of their methods that intensities and phases need, and looks the same in Matplotlib's own
style. It is only ever saved: a figure that a user gets has real axes.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from matplotlib import rcParams, rcParamsDefault
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, Locator
from matplotlib.transforms import (
    Affine2D,
    Bbox,
    BboxTransformTo,
    ScaledTranslation,
    Transform,
    TransformedBbox,
)

from argand.arrays import Floats
from argand.plot.sketch_frame import Frame, Limits, Ticks

_POINTS_PER_INCH = 72
_BAR_ZORDER, _MARKER_ZORDER = 2, 2.1  # as in `Axes.errorbar`
_OFFSET_PAD = 3  # points between the frame or its labels, and the text of an offset
_LABELS_PAD = 15  # points that the labels of the ticks take below the frame
# A style that changes any of these settings needs real axes. Pages set the sizes of their own text.
_OF_AXES = r"^(axes|[xy]tick|[xy]axis|errorbar)\.(?!labelsize|titlesize)|^text\.usetex|^\w+\.face"
_PLAIN_STYLE = dict(rcParamsDefault.find_all(_OF_AXES))
_ALLOWED = ContextVar("sketches_allowed", default=False)


@contextmanager
def sketching() -> Iterator[None]:
    """Let the pages that are made in this block have sketches, if the style is plain enough."""
    token = _ALLOWED.set(all(rcParams[key] == value for key, value in _PLAIN_STYLE.items()))
    try:
        yield
    finally:
        _ALLOWED.reset(token)


def is_sketching() -> bool:
    """Whether a page may have sketches now."""
    return _ALLOWED.get()


def separate_lines(ends: Floats) -> Path:
    """One path of straight lines with these `ends` (line, 2, 2), as far as they are finite."""
    ends = ends[np.isfinite(ends).all(axis=(1, 2))]
    return Path(ends.reshape(-1, 2), np.tile([Path.MOVETO, Path.LINETO], len(ends)))


class Sketch(Artist):
    """A panel at a `place` (left, bottom, width, height) of a figure. See `Axes` for its methods.

    `label_places` are the y of the label below and the x of that beside, in units of its size.
    """

    def __init__(
        self, figure: Figure, place: Sequence[float], label_places: Limits, locator: Locator
    ) -> None:
        super().__init__()
        figure.add_artist(self)
        self._page = figure
        self._box = TransformedBbox(Bbox.from_bounds(*place), figure.transFigure)
        self.transAxes = BboxTransformTo(self._box)
        self._data_to_axes = Affine2D()  # set when the limits are final
        self._x_to_axes = Affine2D()
        self._data_to_page = self._data_to_axes + self.transAxes
        self._label_places = label_places
        self._locators = [locator, locator]
        self._limits: list[Limits | None] = [None, None]  # None follows the data
        self._margins = [rcParams["axes.xmargin"], rcParams["axes.ymargin"]]
        self._points = [np.empty((0, 2))]  # that the limits are to hold
        self._data: list[Artist] = []
        self._notes: list[Artist] = []
        self._labels: dict[str, Text] = {}
        self._legend: Legend | None = None
        self._frame: Frame | None = None

    def _add(self, artist: Any, transform: Transform) -> Any:
        artist.set_figure(self._page)
        artist.set_transform(transform)
        artist.set_clip_box(self._box)
        self._data.append(artist)
        return artist

    def _new_text(self, x: float, y: float, text: str, **style: Any) -> Text:
        style.setdefault("transform", self.transAxes)
        made = Text(x, y, text, **style)
        made.set_figure(self._page)
        return made

    def _shifted_up(self, points: float) -> Transform:
        shift = ScaledTranslation(0, points / _POINTS_PER_INCH, self._page.dpi_scale_trans)
        return self.transAxes + shift

    def _set_label(self, role: str, x: float, y: float, text: str, **style: Any) -> None:
        self._labels.pop(role, None)
        if text:
            self._labels[role] = self._new_text(x, y, text, ha="center", **style)

    def _view(self, axis: int) -> Limits:
        """The limits that were set for x (0) or y (1), or else those that hold the data."""
        if limits := self._limits[axis]:
            return limits
        values = np.concatenate(self._points)[:, axis]
        ends = (values.min(), values.max()) if len(values) else (-np.inf, np.inf)
        low, high = self._locators[axis].nonsingular(*ends)
        margin = self._margins[axis] * (high - low)
        return low - margin, high + margin

    def has_data(self) -> bool:
        return bool(self._data)

    def update_datalim(self, points: Any) -> None:
        points = np.asarray(points, float)
        self._points.append(points[np.isfinite(points).all(axis=1)])

    def plot(self, x: Floats, y: Floats, **style: Any) -> list[Line2D]:
        self.update_datalim(np.column_stack([x, y]))
        return [self._add(Line2D(x, y, **style), self._data_to_page)]

    def errorbar(
        self,
        x: Floats,
        y: Floats,
        yerr: Floats,
        xerr: None,
        *,
        fmt: str,
        color: str,
        markersize: float,
        elinewidth: float,
    ) -> Line2D:
        assert xerr is None, "a sketch has only vertical error bars"
        ends = np.array([[x, y - yerr], [x, y + yerr]]).transpose(2, 0, 1)
        self.update_datalim(ends.reshape(-1, 2))
        look: dict[str, Any] = {"color": color, "linewidth": elinewidth, "zorder": _BAR_ZORDER}
        self._add(
            PathPatch(separate_lines(ends), fill=False, snap=True, **look), self._data_to_page
        )
        look = {"color": color, "markersize": markersize, "zorder": _MARKER_ZORDER}
        (dots,) = self.plot(x, y, marker=fmt, linestyle="none", **look)
        return dots

    def get_xaxis_transform(self) -> Transform:
        return self._x_to_axes + self.transAxes

    def broken_barh(
        self, xranges: Sequence[Limits], yrange: Limits, *, transform: Transform, **style: Any
    ) -> PolyCollection:
        bottom, top = yrange[0], sum(yrange)
        boxes = [[(x, bottom), (x, top), (x + dx, top), (x + dx, bottom)] for x, dx in xranges]
        return self._add(PolyCollection(boxes, **style), transform)

    def text(
        self, x: float, y: float, text: str, font: dict[str, Any] | None = None, **style: Any
    ) -> None:
        self._notes.append(self._new_text(x, y, text, **(font or {}), **style))

    def legend(self, handles: Sequence[Any], labels: Sequence[str], **style: Any) -> None:
        style |= {"bbox_to_anchor": (0, 0, 1, 1), "bbox_transform": self.transAxes}
        self._legend = Legend(self._page, handles, labels, **style)

    def get_legend(self) -> Legend | None:
        return self._legend

    def set_title(self, title: str, *, y: float, fontsize: str) -> None:
        above = self._shifted_up(rcParams["axes.titlepad"]) if title else None
        self._set_label("title", 0.5, y, title, fontsize=fontsize, transform=above)

    def set_xlabel(self, label: str, *, loc: str = "center") -> None:
        assert loc == "center", "a sketch centres its labels"
        self._set_label("x", 0.5, self._label_places[0], label, fontsize="small", va="top")

    def set_ylabel(self, label: str) -> None:
        upright = {"rotation": 90, "rotation_mode": "anchor", "va": "bottom"}
        self._set_label("y", self._label_places[1], 0.5, label, fontsize="small", **upright)

    def set_xlim(self, low: float, high: float) -> None:
        self._limits[0] = self._locators[0].nonsingular(low, high)

    def set_ylim(self, low: float, high: float) -> None:
        self._limits[1] = self._locators[1].nonsingular(low, high)

    def get_ylim(self) -> Limits:
        return self._view(1)

    def autoscale(self, *, axis: str) -> None:
        self._limits["xy".index(axis)] = None

    def margins(self, *, x: float) -> None:
        self._margins[0] = x

    def set_yticks(self, places: Sequence[float]) -> None:
        self._locators[1] = FixedLocator(places)

    def _finish(self) -> Frame:
        """Fix the limits, and make the frame with its ticks and the texts of any offsets."""
        (left, right), (bottom, top) = views = self._view(0), self._view(1)
        self._x_to_axes.translate(-left, 0).scale(1 / (right - left), 1)
        self._data_to_axes.translate(-left, -bottom).scale(1 / (right - left), 1 / (top - bottom))
        x, y = map(Ticks, self._locators, views)
        if x.offset:
            below = self._shifted_up(-_LABELS_PAD - _OFFSET_PAD)
            self.text(1, 0, x.offset, fontsize="x-small", ha="right", va="top", transform=below)
        if y.offset:
            self.text(0, 1, y.offset, fontsize="x-small", transform=self._shifted_up(_OFFSET_PAD))
        return Frame(self._box, x, y, vars(self._page).setdefault("_argand_widths", {}))

    def draw(self, renderer: RendererBase) -> None:
        self._frame = self._frame or self._finish()
        parts = [*self._data, self._frame, *self._notes, *self._labels.values()]
        if self._legend:
            parts.append(self._legend)
        for part in sorted(parts, key=Artist.get_zorder):
            part.draw(renderer)
