"""The figures of a binned analysis."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from argand.datasets.spin_density import OK
from argand.physics.reaction import FLAT
from argand.plot.angular import moments
from argand.plot.diagnostics import cell_status, fit_quality, tprime_spectra
from argand.plot.freed import isobar, isobar_map
from argand.plot.style import grid_shape, literal, new_figure
from argand.plot.waves import argand_diagram, spin_density
from argand.stage1_massindep.branches import select_branch
from argand.stage1_massindep.overview import strongest_waves

_STRONGEST_WAVES = 8  # that are drawn if there is no resonance fit
_MOST_FITTED_WAVES = 16  # that are drawn if there is one
_MOST_CELLS = 6  # whose freed waves are drawn one by one
_OF_STEPS = "amplitude", "raw_amplitude", "covariance", "active", "status", "data_events"
# The variables that the matrices and the Argand diagrams need.
_DRAWN = (
    "rho",
    "intensity_error",
    "phase_error",
    "amplitude",
    "covariance",
    "active",
    "status",
    "solutions",
)


def _argand_diagrams(
    waves: xr.Dataset, names: list[str], tprime: float, fit: xr.Dataset | None
) -> Figure:
    """A figure with the Argand diagram of each named wave in one t′ bin."""
    rows, columns = grid_shape(len(names), most_columns=4)
    figure = new_figure(4.2 * columns, 3.5 * rows)
    for i, name in enumerate(names):
        ax = figure.add_subplot(rows, columns, i + 1)
        argand_diagram(waves, name, tprime=tprime, fit=fit, ax=ax)
    # The layout is slow, and once is enough for both files that the figure is saved to.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    return figure


def _spectra(fit: xr.Dataset, names: list[str]) -> Figure:
    """A figure with the t′ spectra of each named wave, above its coupling phases."""
    rows, columns = grid_shape(len(names), most_columns=5)
    figure = new_figure(3.6 * columns, 4.6 * rows)
    for i, name in enumerate(names):
        row, column = divmod(i, columns)
        place = 2 * row * columns + column + 1
        top = figure.add_subplot(2 * rows, columns, place)
        bottom = figure.add_subplot(2 * rows, columns, place + columns)
        tprime_spectra(fit, name, ax=[top, bottom])
    return figure


def _waves_to_draw(waves: xr.Dataset, fit: xr.Dataset | None) -> list[str]:
    """The fitted waves, or else the strongest. The flat wave is drawn only if it is alone."""
    if fit is None:
        names = strongest_waves(waves, _STRONGEST_WAVES)
    else:
        names = [str(name) for name in fit["wave"].values[:_MOST_FITTED_WAVES]]
    return [name for name in names if name != FLAT] or names


def titled(draw: Callable[[], Figure], channel: str) -> Figure:
    """The figure that `draw` gives, with the name of its channel before its title."""
    figure = draw()
    if figure.get_suptitle():  # the figure has made room for it
        _, height = figure.texts[0].get_position()
        figure.suptitle(f"{literal(channel)}:  {figure.get_suptitle()}", y=height)
    else:
        figure.set_layout_engine("constrained")
        figure.suptitle(literal(channel))
    return figure


def _isobar_maps(waves: xr.Dataset, names: list[str]) -> Figure:
    """A figure with the map of each named freed wave, in the one t′ bin of `waves`."""
    rows, columns = grid_shape(len(names), most_columns=3)
    figure = new_figure(4.6 * columns, 3.7 * rows)
    for i, name in enumerate(names):
        isobar_map(waves, name, ax=figure.add_subplot(rows, columns, i + 1))
    return figure


def _isobar_rows(cell: xr.Dataset, names: list[str], fit: xr.Dataset | None) -> Figure:
    """A figure with a row for each named freed wave in one cell."""
    figure = new_figure(13, 3.3 * len(names))
    for name, row in zip(names, figure.subplots(len(names), 3, squeeze=False), strict=True):
        isobar(cell, name, fit=fit, ax=row)
    return figure


def _freed_figures(waves: xr.Dataset, fit: xr.Dataset | None) -> dict[str, Callable[[], Figure]]:
    """The maps of the freed waves, and their isobars in the cells that have most events."""
    owners = waves["freed_wave"].values
    drawn = waves[[*_OF_STEPS]]
    figures: dict[str, Callable[[], Figure]] = {}
    for t in range(waves.sizes["tprime"]):
        names = list(dict.fromkeys(owners[owners != ""]))
        figures[f"isobar_maps_t{t + 1}"] = partial(
            _isobar_maps, drawn.isel(tprime=[t]).load(), names
        )
    events = np.where(waves["status"].values == OK, waves["data_events"].values, 0)
    fullest = np.argsort(-events.ravel(), kind="stable")[
        : min(_MOST_CELLS, np.count_nonzero(events))
    ]
    for t, m in sorted(divmod(number, events.shape[1]) for number in fullest.tolist()):
        cell = drawn.isel(tprime=[t], mass=[m]).load()
        if names := list(dict.fromkeys(owners[(owners != "") & cell["active"].values[0, 0]])):
            figures[f"isobars_t{t + 1}_m{m + 1}"] = partial(_isobar_rows, cell, names, fit)
    return figures


def binned_figures(waves: xr.Dataset, fit: xr.Dataset | None) -> dict[str, Callable[[], Figure]]:
    """A function that draws each figure, by file name. Each holds only the data that it shows."""
    if fit is not None and "step" in fit.dims:
        return binned_figures(waves, None) | _freed_figures(waves, fit)
    if "solution_amplitude" in waves:
        waves = select_branch(waves, [], fit)
    names = _waves_to_draw(waves, fit)
    parameters = np.flatnonzero(np.isin(waves["parameter_wave"].values, names))
    # An Argand diagram takes its overall phase from all the fitted waves.
    kept = names if fit is None else list(fit["wave"].values)
    drawn = waves[[name for name in _DRAWN if name in waves]]

    figures: dict[str, Callable[[], Figure]] = {}
    for t, tprime in enumerate(waves["tprime"].values):
        part = drawn.isel(
            tprime=[t], parameter=parameters, parameter_b=parameters, missing_dims="ignore"
        )
        if "rho" in waves:  # published moments come alone
            part = part.sel(wave=kept, wave_b=kept).load()
            figures[f"spin_density_t{t + 1}"] = partial(
                spin_density, part, tprime=tprime, fit=fit, select=names
            )
        if "moment_value" in waves:  # the phases of single solutions would mislead
            measured = waves[["moment_value", "moment_error", "status"]].isel(tprime=[t]).load()
            figures[f"moments_t{t + 1}"] = partial(moments, measured, tprime=tprime, fit=fit)
        elif "amplitude" in waves and "moment" not in waves.dims:
            figures[f"argand_t{t + 1}"] = partial(_argand_diagrams, part, names, tprime, fit)
    if "starts_at_best" in waves:
        starts = waves[["status", "starts_at_best", "start"]].load()
        figures["cell_status"] = partial(cell_status, starts)
    if "histogram" in waves:
        figures["fit_quality"] = partial(fit_quality, waves[["status", "histogram"]].load())
    has_bins = (waves["tprime_high"] > waves["tprime_low"]).all()
    if fit is not None and fit.sizes["tprime"] > 1 and has_bins:
        figures["tprime_spectra"] = partial(_spectra, fit, names)
    return figures | (_freed_figures(waves, None) if "raw_amplitude" in waves else {})
