"""The frame of a `Sketch` with its ticks, as Matplotlib's own style has them on a page."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.backend_bases import GraphicsContextBase, RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.ticker import ScalarFormatter
from matplotlib.transforms import Affine2D, BboxBase, IdentityTransform

from argand.arrays import Bools, Floats

Limits = tuple[float, float]

_ON_THE_EDGE = 1e-10  # of an axis's length, by which a tick may lie outside it
_ASCENT = 0.76  # of the font's size, from the baseline to the top of a line
_ZORDER = 2.5  # that of the spines of axes


def in_view(places: Floats, low: float, high: float) -> Bools:
    """Which of the ticks lie on an axis from `low` to `high`."""
    slack = _ON_THE_EDGE * (high - low)
    return (low - slack <= places) & (places <= high + slack)


class Ticks:
    """The ticks that a `locator` gives within some limits, as parts of the axis's length.

    `offset` is the text of any factor or term that the `labels` leave out.
    """

    def __init__(self, locator: Any, limits: Limits) -> None:
        low, high = limits
        places = np.asarray(locator.tick_values(low, high), float)
        formatter: Any = ScalarFormatter()
        formatter.create_dummy_axis()
        formatter.axis.set_view_interval(low, high)
        labels = formatter.format_ticks(places)
        shown = np.flatnonzero(in_view(places, low, high))
        self.parts = (places[shown] - low) / (high - low)
        self.labels = [labels[i] for i in shown]
        self.offset = formatter.get_offset()


@cache
def _tick_mark(along_x: bool) -> Path:
    """A mark of unit length that points away from the frame."""
    return Path([(0, 0), (0, -1) if along_x else (-1, 0)])


class Frame(Artist):
    """The outline of a `box`, with ticks on the left and below.

    `widths` remembers those of the labels, for all frames of one figure.
    """

    zorder = _ZORDER

    def __init__(self, box: BboxBase, x: Ticks, y: Ticks, widths: dict[Any, float]) -> None:
        super().__init__()
        self._box = box
        self._x = x
        self._y = y
        self._widths = widths
        self._font = FontProperties(size="small")

    def _width(self, renderer: RendererBase, text: str) -> float:
        key = type(renderer), renderer.points_to_pixels(1), text
        if key not in self._widths:
            self._widths[key], _, _ = renderer.get_text_width_height_descent(
                text, self._font, ismath=False
            )
        return self._widths[key]

    def _write(
        self, renderer: Any, pen: GraphicsContextBase, x: float, y: float, text: str
    ) -> None:
        if renderer.flipy():
            y = renderer.get_canvas_width_height()[1] - y
        renderer.draw_text(pen, x, y, text, self._font, 0)

    def draw(self, renderer: Any) -> None:
        left, bottom, width, height = self._box.bounds
        point = renderer.points_to_pixels(1)
        pen = renderer.new_gc()
        pen.set_foreground("black")
        pen.set_linewidth(rcParams["axes.linewidth"])
        pen.set_joinstyle("miter")
        pen.set_snap(True)
        outline = Affine2D().scale(width, height).translate(left, bottom)
        renderer.draw_path(pen, Path.unit_rectangle(), outline)

        xs, ys = left + width * self._x.parts, bottom + height * self._y.parts
        length = Affine2D().scale(point * rcParams["xtick.major.size"])
        for along_x, places in ((True, (xs, bottom)), (False, (left, ys))):
            feet = Path(np.column_stack(np.broadcast_arrays(*places)))
            if len(feet):
                renderer.draw_markers(pen, _tick_mark(along_x), length, feet, IdentityTransform())

        pad = point * (rcParams["xtick.major.size"] + rcParams["xtick.major.pad"])
        ascent = point * _ASCENT * self._font.get_size_in_points()
        for x, text in zip(xs, self._x.labels, strict=True):
            start = x - self._width(renderer, text) / 2
            self._write(renderer, pen, start, bottom - pad - ascent, text)
        for y, text in zip(ys, self._y.labels, strict=True):
            start = left - pad - self._width(renderer, text)
            self._write(renderer, pen, start, y - ascent / 2, text)
        pen.restore()
