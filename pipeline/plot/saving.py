"""A report's figure as PNG and PDF, which look as those of ``savefig`` do, in less time.

The figure is used up by this, so none that a user gets comes here.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axis import Axis, Tick
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import Formatter

from argand.arrays import Floats
from argand.plot.panels import PAGE_PANEL
from argand.plot.sketch import separate_lines, sketching
from argand.plot.sketch_frame import in_view
from argand.plot.style import screen_resolution

_PDF_DPI = 72
_PNG_COMPRESSION = 3  # a tenth larger than at the default, in 60 % of the time
_MOST_FORMULAS = 5000  # that are remembered
_FONT_SETTINGS = "font.", "mathtext.", "text."
_formulas: dict[str, dict[tuple[Any, ...], Any]] = {}  # by the settings of the fonts


def _scaled(formula: Any, factor: float) -> Any:
    """A typeset formula at a higher resolution. The last two numbers of a glyph are its place."""
    return formula._replace(
        width=factor * formula.width,
        height=factor * formula.height,
        depth=factor * formula.depth,
        glyphs=[(*glyph, factor * x, factor * y) for *glyph, x, y in formula.glyphs],
        rects=[tuple(factor * length for length in rect) for rect in formula.rects],
    )


@contextmanager
def _formulas_remembered() -> Iterator[None]:
    """Typeset each formula once in this process. Matplotlib does so again for every file."""
    settings = matplotlib.rcParams
    fonts = repr([settings[key] for key in settings if key.startswith(_FONT_SETTINGS)])
    if fonts not in _formulas or len(_formulas[fonts]) > _MOST_FORMULAS:
        _formulas.clear()
    known = _formulas.setdefault(fonts, {})
    parse = MathTextParser.parse

    def remembered(
        parser: Any, s: str, dpi: float = 72, prop: FontProperties | None = None, **options: Any
    ) -> Any:
        outlines = vars(parser).get("_output_type") == "vector"  # which can be scaled
        own_dpi = _PDF_DPI if outlines else dpi
        key = repr(vars(parser)), s, own_dpi, prop and prop.copy()
        if key not in known:
            known[key] = parse(parser, s, own_dpi, prop, **options)
        return known[key] if dpi == own_dpi else _scaled(known[key], dpi / own_dpi)

    MathTextParser.parse = remembered  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        MathTextParser.parse = parse  # type: ignore[method-assign]


def _in_view(axis: Axis, places: Floats, formatter: Formatter) -> list[tuple[float, str]]:
    """The place and the label of each of these ticks that lies on the axis."""
    if not len(places):
        return []
    labels = formatter.format_ticks(list(places))
    scale = axis.get_transform()
    low, high = np.sort(scale.transform(np.array(axis.get_view_interval())))
    inside = np.flatnonzero(in_view(scale.transform(np.asarray(places, float)), low, high))
    return [(places[i], labels[i]) for i in inside]


def _stamp(tick: Tick, shown: list[tuple[float, str]], renderer: RendererBase) -> None:
    """Draw one tick at each of these places, with each of these labels."""
    for place, text in shown:
        tick.update_position(place)
        for label in (tick.label1, tick.label2):
            label.set_text(text)
        for part in (tick.gridline, tick.tick1line, tick.tick2line, tick.label1, tick.label2):
            if part.get_visible():
                part.draw(renderer)


def _draw_axis(axis: Axis, plain_draw: Callable[..., None], renderer: RendererBase) -> None:
    """Draw an axis whose label has a fixed place, without making an artist of every tick."""
    major = _in_view(axis, axis.get_majorticklocs(), axis.get_major_formatter())
    if axis.get_major_formatter().get_offset():  # its place depends on those of the labels
        plain_draw(renderer)
        return
    _stamp(axis.majorTicks[0], major, renderer)
    minor = _in_view(axis, axis.get_minorticklocs(), axis.get_minor_formatter())
    if minor:
        _stamp(axis.minorTicks[0], minor, renderer)
    axis.label.draw(renderer)


def _join_lines(lines: LineCollection) -> None:
    """Make one path of lines that look alike, such as error bars. A PDF takes that much faster."""
    paths = lines.get_paths()
    looks = lines.get_edgecolor(), np.atleast_1d(lines.get_linewidth()), lines.get_linestyle()
    is_plain = lines.get_array() is None and all(len(look) == 1 for look in looks)
    if not (is_plain and paths and all(np.shape(path.vertices) == (2, 2) for path in paths)):
        return
    lines.set_snap(True)  # as each line alone would be
    paths[:] = [separate_lines(np.array([path.vertices for path in paths]))]  # type: ignore[index]


def _simplify(figure: Figure) -> None:
    """Make the panels of a page quicker to draw."""
    for ax in figure.axes:
        if ax.get_label() != PAGE_PANEL:
            continue
        for axis in (ax.xaxis, ax.yaxis):
            axis.draw = partial(_draw_axis, axis, axis.draw)  # type: ignore[method-assign]
        for collection in ax.collections:
            if isinstance(collection, LineCollection):
                _join_lines(collection)


def _keep_layout(figure: Figure) -> None:
    """Leave the axes where they are now, so that the next file needs no trial drawing."""
    automatic: dict[Any, Any] = {"figure.autolayout": False, "figure.constrained_layout.use": False}
    with matplotlib.rc_context(automatic):
        figure.set_layout_engine(None)


def figure_files(draw: Callable[[], Figure]) -> dict[str, bytes]:
    """The content of the files of the figure that `draw` gives, by their type.

    It is drawn in memory, because Matplotlib does not survive a failed write. The caller must have
    applied a `Theme`, which keeps other threads from drawing meanwhile.
    """
    with sketching():
        figure = draw()
    png, pdf = BytesIO(), BytesIO()
    _simplify(figure)
    with _formulas_remembered():
        options = {"compress_level": _PNG_COMPRESSION}
        figure.savefig(png, format="png", dpi=screen_resolution(), pil_kwargs=options)
        if figure.get_layout_engine():
            _keep_layout(figure)
        figure.savefig(pdf, format="pdf", dpi=screen_resolution(), metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
