"""The figures of a binned analysis."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from argand.physics.reaction import FLAT
from argand.plot.angular import moments
from argand.plot.diagnostics import cell_status, fit_quality, tprime_spectra
from argand.plot.style import new_figure
from argand.plot.waves import argand_diagram, spin_density, strongest_waves
from argand.stage1_massindep.branches import select_branch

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
    columns = min(len(names), 4)
    rows = -(-len(names) // columns)
    figure = new_figure(4.2 * columns, 3.5 * rows)
    for i, name in enumerate(names):
        argand_diagram(
            waves, name, tprime=tprime, fit=fit, ax=figure.add_subplot(rows, columns, i + 1)
        )
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # once is enough for both files
    return figure


def _spectra(fit: xr.Dataset, names: list[str]) -> Figure:
    columns = min(len(names), 5)
    rows = -(-len(names) // columns)
    figure = new_figure(3.6 * columns, 4.6 * rows)
    for i, name in enumerate(names):
        place = 2 * columns * (i // columns) + i % columns + 1
        tprime_spectra(
            fit, name, ax=[figure.add_subplot(2 * rows, columns, place + k) for k in (0, columns)]
        )
    return figure


def binned_figures(waves: xr.Dataset, fit: xr.Dataset | None) -> dict[str, Callable[[], Figure]]:
    """What to draw, by file name. Each job holds only the data that it shows."""
    if "solution_amplitude" in waves:
        waves = select_branch(waves, [], fit)
    names = [
        str(x) for x in (strongest_waves(waves, 8) if fit is None else fit["wave"].values[:16])
    ]
    names = [name for name in names if name != FLAT] or names
    parameters = np.flatnonzero(np.isin(waves["parameter_wave"].values, names))
    kept = names if fit is None else list(fit["wave"].values)
    figures: dict[str, Callable[[], Figure]] = {}
    for t, tprime in enumerate(waves["tprime"].values):
        part = waves[[name for name in _DRAWN if name in waves]].isel(
            tprime=[t], parameter=parameters, parameter_b=parameters
        )
        part = part.sel(wave=kept, wave_b=kept).load()
        figures[f"spin_density_t{t + 1}"] = partial(
            spin_density, part, tprime=tprime, fit=fit, select=names
        )
        if "moment_value" in waves:  # the phases of single solutions would mislead
            own = waves[["moment_value", "moment_error", "status"]].isel(tprime=[t]).load()
            figures[f"moments_t{t + 1}"] = partial(moments, own, tprime=tprime, fit=fit)
        else:
            figures[f"argand_t{t + 1}"] = partial(_argand_diagrams, part, names, tprime, fit)
    if "starts_at_best" in waves:
        figures["cell_status"] = partial(
            cell_status, waves[["status", "starts_at_best", "start"]].load()
        )
    if "histogram" in waves:
        figures["fit_quality"] = partial(fit_quality, waves[["status", "histogram"]].load())
    if fit is not None and fit.sizes["tprime"] > 1:
        figures["tprime_spectra"] = partial(_spectra, fit, names)
    return figures
