"""The figures of a binned analysis."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from math import ceil
from typing import TypeAlias

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from argand.datasets.spin_density import OK
from argand.errors import ArgandError
from argand.physics.reaction import FLAT
from argand.plot.amplitude_plots import argand_page, default_reference
from argand.plot.angular import moments
from argand.plot.diagnostics import cell_status, fit_quality, tprime_spectra
from argand.plot.freed import isobar, isobar_map
from argand.plot.intensity_plots import (
    draw_intensities,
    spin_sums,
    spin_totals_title,
    sum_label,
    whole_waves,
)
from argand.plot.layers import Look
from argand.plot.panels import branch_label, new_grid, split_off_below
from argand.plot.style import figure_of, grid_shape, new_figure, typeset
from argand.plot.wave_sums import Intensity, summed_intensities, tprime_bins_overlap
from argand.plot.waves import matrix_block
from argand.stage1_massindep.branches import select_branch
from argand.stage1_massindep.overview import strongest_waves

Figures: TypeAlias = dict[str, Callable[[], Figure]]

_LEADING_WAVES = 6  # in the main figure
_WAVES_IN_A_PAGE = 16
_LARGEST_BLOCK = 5  # waves along a side; a matrix of one more is still drawn whole
_STRONGEST_WAVES = 8  # that are drawn if there is no resonance fit
_MOST_FITTED_WAVES = 16  # that are drawn if there is one
_MOST_CELLS = 6  # whose freed waves are drawn one by one
_OF_STEPS = "amplitude", "raw_amplitude", "covariance", "active", "status", "data_events"
_CURVES = "model_rho", "component_intensity", "model_moment"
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


def _spectra(fit: xr.Dataset, names: list[str]) -> Figure:
    """A figure with the t′ spectra of each named wave, above its coupling phases."""
    title = "Yields of the components with their slopes $b$ in GeV$^{-2}$, and coupling phases"
    panels = new_grid(len(names), title, size=(3.3, 4.2))
    for name, top in zip(names, panels, strict=True):
        tprime_spectra(fit, name, ax=[top, split_off_below(top)])
    return figure_of(top)


def _pages(names: Sequence[str], most: int) -> list[list[str]]:
    """The names in as few parts of at most this size as will hold them, all about equally long."""
    parts = np.array_split(np.arange(len(names)), ceil(len(names) / most))
    return [[names[i] for i in part] for part in parts]


def _leading(found: Mapping[str, Intensity], fit: xr.Dataset | None) -> list[str]:
    """The waves of the main figure: the strongest of each J^PC first, and fitted ones if any."""
    names = [name for name in found if name != FLAT] or list(found)
    if fit is not None:
        names = [name for name in names if name in fit["wave"].values] or names
    names.sort(key=lambda name: -np.nansum(found[name].value))
    strongest: dict[str, str] = {}
    for name in names:
        strongest.setdefault(name.partition(" ")[0], name)
    chosen = list(dict.fromkeys([*strongest.values(), *names]))[:_LEADING_WAVES]
    return [name for name in names if name in chosen]


def _intensity_figures(waves: xr.Dataset, fit: xr.Dataset | None) -> Figures:
    """The main figure, the spin totals if the input can give them, and every wave."""
    marks = [xr.Dataset(attrs=result.attrs) for result in (waves, fit) if result is not None]

    def page(panels: Mapping[str, Intensity], title: str) -> Callable[[], Figure]:
        return partial(draw_intensities, panels, title, marks, Look())

    if tprime_bins_overlap(waves):  # as those of published tables may
        waves = waves.isel(tprime=[np.argmax((waves["tprime_high"] - waves["tprime_low"]).values)])
    found = summed_intensities(waves, whole_waves(waves), fit)
    title = sum_label(waves) + branch_label(waves)
    figures = {"overview": page({typeset(x): found[x] for x in _leading(found, fit)}, title)}
    try:
        sums = spin_sums(waves)
    except ArgandError:  # it has no integral matrix, or names that give no spin
        pass
    else:
        totals = summed_intensities(waves, sums, fit)
        figures["spin_totals"] = page(totals, spin_totals_title(waves))
    for number, names in enumerate(_pages(list(found), _WAVES_IN_A_PAGE), 1):
        figures[f"intensities_{number}"] = page({typeset(x): found[x] for x in names}, title)
    return figures


def _matrix_figures(
    row: xr.Dataset, names: list[str], fit: xr.Dataset | None, stem: str
) -> Figures:
    """The blocks of the matrix of one t′ bin: those on the diagonal, and then those above it."""
    parts = [names] if len(names) <= _LARGEST_BLOCK + 1 else _pages(names, _LARGEST_BLOCK)
    blocks = [*zip(parts, parts, strict=True), *combinations(parts, 2)]
    figures: Figures = {}
    for number, (rows, columns) in enumerate(blocks, 1):
        draw = partial(matrix_block, row, rows, columns, tprime=None, fit=fit, look=Look())
        figures[stem if number == 1 else f"{stem}_{number}"] = draw
    return figures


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
        figure.suptitle(f"{typeset(channel)}:  {figure.get_suptitle()}", y=height, fontsize="large")
    else:
        figure.set_layout_engine("constrained")
        figure.suptitle(typeset(channel))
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


def _freed_figures(waves: xr.Dataset, fit: xr.Dataset | None) -> Figures:
    """The maps of the freed waves, and their isobars in the cells that have most events."""
    owners = waves["freed_wave"].values
    drawn = waves[[*_OF_STEPS]]
    figures: Figures = {}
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


def binned_figures(waves: xr.Dataset, fit: xr.Dataset | None) -> Figures:
    """A function that draws each figure, by file name. Each holds only the data that it shows."""
    if fit is not None and "step" in fit.dims:
        return binned_figures(waves, None) | _freed_figures(waves, fit)
    if "solution_amplitude" in waves:
        waves = select_branch(waves, [], fit)
    names = _waves_to_draw(waves, fit)
    drawn = waves[[name for name in _DRAWN if name in waves]]
    curves = None if fit is None else fit[[x for x in _CURVES if x in fit]].compute()

    # Published moments come alone.
    figures = _intensity_figures(waves, curves) if "rho" in waves else {}
    for t, tprime in enumerate(waves["tprime"].values):
        if "rho" in waves:
            row = drawn.isel(tprime=[t])
            references = [default_reference(row.isel(tprime=0), name, fit) for name in names]
            kept = [x for x in waves["wave"].values if x in (*names, *references)]
            own = np.flatnonzero(np.isin(waves["parameter_wave"].values, kept))
            row = row.isel(parameter=own, parameter_b=own, missing_dims="ignore")
            row = row.sel(wave=kept, wave_b=kept).load()
            figures |= _matrix_figures(row, names, curves, f"spin_density_t{t + 1}")
        if "moment_value" in waves:  # the phases of single solutions would mislead
            measured = waves[["moment_value", "moment_error", "status"]].isel(tprime=[t]).load()
            figures[f"moments_t{t + 1}"] = partial(moments, measured, tprime=tprime, fit=curves)
        elif "amplitude" in waves and "moment" not in waves.dims:
            figures[f"argand_t{t + 1}"] = partial(argand_page, row, names, curves)
    if "starts_at_best" in waves:
        of_starts = [x for x in ("status", "starts_at_best", "start", "start_count") if x in waves]
        starts = waves[of_starts].load()
        figures["cell_status"] = partial(cell_status, starts)
    if "histogram" in waves:
        figures["fit_quality"] = partial(fit_quality, waves[["status", "histogram"]].load())
    has_bins = (waves["tprime_high"] > waves["tprime_low"]).all()
    if fit is not None and fit.sizes["tprime"] > 1 and has_bins:
        figures["tprime_spectra"] = partial(_spectra, fit, names)
    return figures | (_freed_figures(waves, None) if "raw_amplitude" in waves else {})
