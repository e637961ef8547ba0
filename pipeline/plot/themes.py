"""The Matplotlib style of a report, carried to the workers that draw its figures."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import matplotlib
import matplotlib.style
from matplotlib.font_manager import FontProperties, fontManager

from argand.config.load import Analysis
from argand.errors import suggest
from argand.plot.style import label_size

_NO_STYLE = "backend", "interactive"  # the settings that begin like this belong to the process
_FONT_SIZES: tuple[Any, ...] = (
    "axes.labelsize",
    "axes.titlesize",
    "xtick.labelsize",
    "ytick.labelsize",
    "legend.fontsize",
    "figure.titlesize",
    "figure.labelsize",
)
_DRAWING = threading.Lock()  # all threads of a worker share Matplotlib's settings


@dataclass(frozen=True)
class Theme:
    """Matplotlib's settings, and whether they may name the fonts that come with mplhep."""

    settings: dict[Any, Any]
    needs_mplhep: bool

    def description(self) -> str:
        """All of the style that can change a picture, with the fonts that it can choose from."""
        fonts = sorted({font.fname for font in fontManager.ttflist})
        return repr([sorted(self.settings.items()), self.needs_mplhep, fonts])

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Draw with these settings, and then put back those of this process."""
        if self.needs_mplhep:
            with suppress(ImportError):  # Matplotlib then warns, and takes other fonts
                import_module("mplhep")
        with _DRAWING, matplotlib.rc_context(self.settings):
            yield


def _named_style(analysis: Analysis, name: str) -> Any:
    """The settings of a style of Matplotlib or of mplhep."""
    styles: dict[str, Any] = dict(matplotlib.style.library)
    if name in styles:
        return styles[name]
    try:
        of_mplhep = vars(import_module("mplhep").style)
    except ImportError:
        remedy = 'For the style of an experiment, run "pip install mplhep".'
    else:
        public = {key: x for key, x in of_mplhep.items() if not key.startswith("_")}
        styles |= {key: x for key, x in public.items() if isinstance(x, dict)}
        remedy = ""
    if name not in styles:
        message = f'there is no style "{name}". {suggest(name, styles)} {remedy}'
        raise analysis.error("plot_style", message.strip())
    return styles[name]


def _even_font_sizes() -> dict[str, float]:
    """The current style's font sizes in points, with all other text as large as its labels.

    Some styles enlarge only the labels, and would leave our legends and notes too small to read.
    """
    sizes = {key: FontProperties(size=matplotlib.rcParams[key]) for key in _FONT_SIZES}
    points = {key: font.get_size_in_points() for key, font in sizes.items()}
    return points | {"font.size": label_size()}


def theme_of(analysis: Analysis) -> Theme:
    """The style that is set in this process, with the config's ``plot_style`` on top."""
    name = analysis.config.plot_style
    with matplotlib.style.context(_named_style(analysis, name) if name else {}):
        current = matplotlib.rcParams
        settings: dict[Any, Any] = {
            key: current[key] for key in current if not key.startswith(_NO_STYLE)
        }
        settings |= _even_font_sizes()
    return Theme(settings, needs_mplhep="mplhep" in sys.modules)
