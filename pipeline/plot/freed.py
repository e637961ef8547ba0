"""Freed waves: their intensity in both masses, and the isobar's amplitude in one cell."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from argand.datasets.store import as_dataset
from argand.errors import ArgandError
from argand.fitting.angles import capped_errors
from argand.plot.selection import data_bin
from argand.plot.smooth import smooth_curve, smooth_path
from argand.plot.style import (
    ARGAND_ERRORS,
    DATA,
    MASS_LABEL,
    MODEL,
    AxesGrid,
    axes_for,
    figure_of,
    font_scale,
    new_figure,
    note_acceptance,
    tprime_label,
    typeset,
)
from argand.stage1_massindep.freed.spectra import Spectrum, fitted_spectra, freed_steps, spectrum
from argand.stage2_resfit.overlay import PhaseCurve, continuous_phases

_ISOBAR_LABEL = r"$m_\mathrm{isobar}$ [GeV]"
_INTENSITY_LABEL = "Intensity [events / GeV]"
_LEAST_RANGE = 20  # typical errors, that the colours of a map span


def isobar_map(
    waves: xr.Dataset, wave: str, *, tprime: float | None = None, ax: Axes | None = None
) -> Figure:
    """Draw a freed wave's intensity against the mass of X and that of its isobar."""
    ax = axes_for(ax)
    data = data_bin(waves, tprime, freed_steps(waves, wave))
    boxes, values, errors = [], [], []
    for m in range(data.sizes["mass"]):
        cell = data.isel(mass=m)
        if own := spectrum(cell, wave):
            left, width = float(cell["mass_low"]), float(cell["mass_high"] - cell["mass_low"])
            steps = zip(own.edges, np.diff(own.edges), strict=False)
            boxes += [Rectangle((left, low), width, height) for low, height in steps]
            intensity, error = own.intensity()
            values += list(intensity)
            errors += list(error)
    shown = PatchCollection(boxes, array=values, linewidth=0, antialiased=False)
    # The colours of an absent wave must not stretch its noise into a pattern.
    shown.set_clim(0, max([*values, _LEAST_RANGE * np.median(errors)]) if values else None)
    ax.add_collection(shown)
    ax.margins(0)
    ax.autoscale_view()
    figure_of(ax).colorbar(shown, ax=ax, label=_INTENSITY_LABEL)
    ax.set(xlabel=MASS_LABEL, ylabel=_ISOBAR_LABEL, title=f"{typeset(wave)}\n{tprime_label(data)}")
    note_acceptance(ax, data)
    return figure_of(ax)


def _cell_at(data: xr.Dataset, mass: float | None) -> xr.Dataset:
    """The cell of a t′ bin that holds this mass in GeV; by default the one with most events."""
    if mass is None:
        return data.isel(mass=int(np.argmax(data["data_events"].values)))
    inside = np.flatnonzero((data["mass_low"].values <= mass) & (mass < data["mass_high"].values))
    if not len(inside):
        low, high = data["mass_low"].values[0], data["mass_high"].values[-1]
        raise ArgandError(f"No bin holds m = {mass}. The bins reach from {low:g} to {high:g} GeV.")
    return data.isel(mass=inside[0])


def _draw_phase(ax: Axes, measured: Spectrum, model: Spectrum | None) -> None:
    degrees, errors = measured.phase()
    known = np.isfinite(degrees) & np.isfinite(errors)
    centres, errors = measured.centres[known], capped_errors(errors[known])
    curve = None
    if model is not None and known.any():
        fitted = np.full(len(known), np.nan)
        fitted[known] = np.unwrap(model.phase()[0][known], period=360)
        ax.plot(*smooth_curve(model.edges[:-1], model.edges[1:], fitted), **MODEL)
        curve = PhaseCurve(centres, fitted[known])
    degrees = continuous_phases(centres, degrees[known], errors, curve)
    ax.errorbar(centres, degrees, errors, **DATA)
    ax.set(xlabel=_ISOBAR_LABEL, ylabel="Phase against the anchor [deg]")


def _draw_argand(ax: Axes, measured: Spectrum, model: Spectrum | None) -> None:
    points = measured.amplitudes[:, 0]
    x_error, y_error = np.sqrt(np.abs(measured.covariance[:, [0, 1], [0, 1]])).T
    ax.errorbar(points.real, points.imag, xerr=x_error, yerr=y_error, **ARGAND_ERRORS)
    dots = ax.scatter(
        points.real, points.imag, c=measured.centres, s=12 * font_scale() ** 2, zorder=4
    )
    if model is not None:
        ax.plot(*smooth_path(model.edges[:-1], model.edges[1:], model.amplitudes[:, 0]), **MODEL)
    figure_of(ax).colorbar(dots, ax=ax, label=_ISOBAR_LABEL)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xlabel=r"Re $T$ [GeV$^{-1/2}$]", ylabel=r"Im $T$ [GeV$^{-1/2}$]")


def isobar(
    waves: xr.Dataset,
    wave: str,
    *,
    mass: float | None = None,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    ax: AxesGrid = None,
) -> Figure:
    """Draw the intensity, the phase and the Argand diagram of a freed wave's isobar in one cell.

    The cell holds `mass` and `tprime`; by default it is the fullest of the first t′ bin. The zero
    modes are those of stage 1, or of a `fit` of isobars, which is drawn too. `ax` has three axes.
    """
    cell = _cell_at(data_bin(waves, tprime, freed_steps(waves, wave)), mass)
    measured, model = spectrum(cell, wave), None
    if measured is None:
        raise ArgandError(f'"{wave}" has no result in this cell. {cell["message"].item()}')
    origin = "the known isobars"
    if fit is not None and "step" in fit.dims:
        own = as_dataset(fit).reindex({x: [cell[x].item()] for x in ("tprime", "mass")})
        if both := fitted_spectra(cell, own.isel(tprime=0, mass=0), wave):
            (measured, model), origin = both, "the fit"

    left, middle, right = map(axes_for, new_figure(13, 3.6).subplots(1, 3) if ax is None else ax)
    values, errors = measured.intensity()
    left.errorbar(measured.centres, values, errors, xerr=np.diff(measured.edges) / 2, **DATA)
    if model is not None:
        curve = smooth_curve(model.edges[:-1], model.edges[1:], model.intensity()[0])
        (line,) = left.plot(*curve, **MODEL)
        left.legend([line], ["fit"], frameon=False, fontsize="small")
    left.set(xlabel=_ISOBAR_LABEL, ylabel=_INTENSITY_LABEL, title=typeset(wave))
    left.set_ylim(min(0, 1.05 * np.nanmin(values - errors)), 1.2 * np.nanmax(values + errors))
    _draw_phase(middle, measured, model)
    masses = f"${float(cell['mass_low']):g} < m < {float(cell['mass_high']):g}$ GeV"
    middle.set_title(f"{masses}, {tprime_label(cell)}")
    _draw_argand(right, measured, model)
    right.set_title(f"Phase against the anchor wave\nZero modes from {origin}", fontsize="medium")
    note_acceptance(left, cell)
    return figure_of(left)
