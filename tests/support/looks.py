"""How a new figure looks. A Dask worker can import this, which it cannot a test's module."""

from argand.plot.style import axes_for


def look():
    """The font size of a label, the width of the figure, and where the ticks are."""
    ax = axes_for(None)
    ticks = ax.xaxis.get_tick_params()
    return ax.xaxis.label.get_fontsize(), ax.figure.get_figwidth(), ticks.get("direction")


def look_with(theme, _):
    with theme.applied():
        return look()
