"""Spin-density matrices and Argand diagrams of binned waves."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from argand.datasets.store import as_dataset
from argand.errors import ArgandError
from argand.fitting.angles import along_curve, around_their_mean, capped_errors
from argand.plot.selection import (
    data_bin,
    describes,
    good_cells,
    model_bin,
    require_one_channel,
    tprime_bin,
)
from argand.plot.style import (
    ARGAND_ERRORS,
    DATA,
    MASS_LABEL,
    MODEL,
    NONRESONANT,
    AxesGrid,
    axes_for,
    colour,
    figure_of,
    literal,
    new_figure,
    note_acceptance,
    tprime_label,
    wave_label,
)
from argand.stage1_massindep.overview import other_minima, strongest_waves
from argand.stage2_resfit.overlay import model_phase, overall_phase, rotated_amplitudes

_STRONGEST_WAVES = 6  # that a matrix shows if there is neither a fit nor a selection
_MASS_MARGIN = 0.01  # GeV, beside the outer bins of a matrix's panel
_LEAST_HEIGHT = 1e-9  # events; keeps the range of an empty panel from being zero
_BRANCH_PHRASES = {"continuous": "the smoothest", "nearest": "that nearest to the fit"}


def _branch_label(waves: xr.Dataset) -> str:
    """A line of a title that says which of several equal solutions is shown; empty without any."""
    if "solutions" not in waves or (waves["solutions"] < 2).all():
        return ""
    which = _BRANCH_PHRASES.get(waves.attrs.get("branch", ""), "any one")
    return f"\nOf equal solutions, {which} is shown"


def _draw_components(ax: Axes, model: xr.Dataset, wave: str) -> float:
    """Draw the intensity of each component of a wave, with a legend. Returns the highest value."""
    curves = model["component_intensity"].sel(wave=wave).values
    lines: list[Line2D] = []
    labels = []
    for i in np.flatnonzero(np.isfinite(curves).any(axis=1)):
        if model["resonant"].values[i]:
            line_colour = colour(len(lines))
            labels.append(literal(model["component"].values[i]))
        else:
            line_colour = NONRESONANT
            labels.append("nonresonant")
        lines += ax.plot(model["mass"].values, curves[i], color=line_colour, linewidth=1)
    ax.legend(
        lines,
        labels,
        fontsize=7,
        frameon=False,
        ncols=2,
        loc="upper right",
        handlelength=1,
        columnspacing=0.8,
    )
    return np.nan_to_num(curves).max()


def _draw_intensity(ax: Axes, data: xr.Dataset, model: xr.Dataset | None, wave: str) -> None:
    """Draw ρ_aa of one t′ bin, and any model with its components."""
    values = data["rho"].sel(wave=wave, wave_b=wave).values.real
    good = good_cells(data, wave) & np.isfinite(values)
    values = values[good]
    errors = data["intensity_error"].sel(wave=wave).values[good]
    ax.errorbar(data["mass"].values[good], values, errors, **DATA)
    top = 1.45 * values.max(initial=_LEAST_HEIGHT)
    if model is not None:
        total = model["model_rho"].sel(wave=wave, wave_b=wave).values.real
        ax.plot(model["mass"].values, total, **MODEL)
        highest = _draw_components(ax, model, wave)
        top = np.clip(1.25 * highest, top, 2 * top)  # components that cancel may dwarf the data
    ax.set_ylim(0, top)
    note_acceptance(ax, data, model)


def _label_intensity(ax: Axes, data: xr.Dataset, wave: str) -> None:
    title = f"{wave_label(wave)},  {tprime_label(data)}"
    ax.set(xlabel=MASS_LABEL, ylabel="Intensity [events / bin]", title=title)


def _draw_phase(ax: Axes, data: xr.Dataset, model: xr.Dataset | None, a: str, b: str) -> None:
    """Draw arg ρ_ab of one t′ bin, and any model. Each point takes the turn nearest to that."""
    errors = data["phase_error"].sel(wave=a, wave_b=b).values
    good = good_cells(data, a, b) & np.isfinite(errors)
    mass = data["mass"].values[good]
    degrees = np.angle(data["rho"].sel(wave=a, wave_b=b).values[good], deg=True)
    errors = capped_errors(errors[good])
    curve = None if model is None else model_phase(model, a, b)
    if curve is None:
        degrees = around_their_mean(degrees, errors)
    else:
        ax.plot(curve.mass, curve.degrees, **MODEL)
        degrees = along_curve(mass, degrees, curve.mass, curve.degrees)
    ax.errorbar(mass, degrees, errors, **DATA)


def intensity(
    waves: xr.Dataset,
    wave: str,
    *,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw ρ_aa against mass in the bin that holds `tprime` (default: the first), with any fit."""
    ax = axes_for(ax)
    data = data_bin(waves, tprime, [wave])
    model = model_bin(fit, data, [wave])
    _draw_intensity(ax, data, model, wave)
    _label_intensity(ax, data, wave)
    return figure_of(ax)


def phase(
    waves: xr.Dataset,
    wave: str,
    reference: str,
    *,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the phase of `wave` minus that of `reference`, in degrees, against mass."""
    ax = axes_for(ax)
    data = data_bin(waves, tprime, [wave, reference])
    model = model_bin(fit, data, [wave, reference])
    _draw_phase(ax, data, model, wave, reference)
    note_acceptance(ax, data, model)
    title = f"{wave_label(wave)} $-$ {wave_label(reference)}\n{tprime_label(data)}"
    ax.set(xlabel=MASS_LABEL, ylabel=r"$\Delta\phi$ [deg]", title=title)
    return figure_of(ax)


def local_minima(
    waves: xr.Dataset,
    wave: str,
    *,
    tprime: float | None = None,
    within: float = 20.0,
    ax: Axes | None = None,
) -> Figure:
    """Draw a wave's intensity at the best minimum, and at all others `within` so much NLL of it."""
    ax = axes_for(ax)
    data = data_bin(waves, tprime, [wave])
    if "minimum_nll" not in data:
        raise ArgandError("This input is no fit to events, so it has no list of minima.")
    _draw_intensity(ax, data, None, wave)

    minima = other_minima(data, wave, good_cells(data, wave), within)
    mass = data["mass"].values[minima.mass_bin]
    # The colour scale goes on beyond `within`, because its last colours are too pale.
    dots = ax.scatter(
        mass,
        minima.intensity,
        c=minima.delta_nll,
        marker="x",
        s=18,
        cmap="plasma",
        vmin=0,
        vmax=1.15 * within,
    )
    bar = figure_of(ax).colorbar(dots, ax=ax, label=r"Other minima: $\Delta(-\ln L)$")
    bar.ax.set_ylim(0, within)
    _, top = ax.get_ylim()
    ax.set_ylim(0, max(top, 1.1 * minima.intensity.max(initial=0)))
    _label_intensity(ax, data, wave)
    return figure_of(ax)


def _new_triangle(size: int, title: str) -> dict[tuple[int, int], Axes]:
    """The axes on and above the diagonal of a new square figure, by row and column."""
    figure = new_figure(2.6 * size + 1, 2.1 * size + 1, layout=None)
    width, height = figure.get_size_inches()  # the margins are the same inches at any size
    grid = figure.add_gridspec(
        size,
        size,
        wspace=0.27,
        hspace=0.16,
        left=0.9 / width,
        right=1 - 0.4 / width,
        bottom=0.6 / height,
        top=1 - 0.8 / height,
    )
    figure.suptitle(title, y=1 - 0.1 / height)
    return {(i, j): figure.add_subplot(grid[i, j]) for i in range(size) for j in range(i, size)}


def _upper_triangle(ax: AxesGrid, size: int) -> dict[tuple[int, int], Axes]:
    """The given axes on and above the diagonal, by row and column. The others are hidden."""
    square = np.atleast_2d(ax)
    panels = {}
    for i, j in np.ndindex(size, size):
        if j < i:
            square.item(i, j).set_axis_off()
        else:
            panels[i, j] = square.item(i, j)
    return panels


def spin_density(
    waves: xr.Dataset,
    *,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    select: Sequence[str] | None = None,
    ax: AxesGrid = None,
) -> Figure:
    """Draw the matrix as COMPASS does: intensities on the diagonal, phases above.

    Parameters
    ----------
    waves : a stage-1 result.
    tprime : a value in GeV² inside the bin to show; the first bin by default.
    fit : a stage-2 result, drawn in red with its components.
    select : the waves to show; by default those of the fit, or else the six strongest.
    ax : a square array of axes with a row for each wave.
    """
    waves = as_dataset(waves)
    if select:
        names = list(select)
    elif fit is not None:
        require_one_channel(fit)
        names = list(fit["wave"].values)
    else:
        names = strongest_waves(waves, _STRONGEST_WAVES)
    data = data_bin(waves, tprime, names)
    data = data[["rho", "intensity_error", "phase_error", "active", "status"]]
    data = data.sel(wave=names, wave_b=names).load()
    model = None if fit is None else tprime_bin(fit, float(data["tprime"]))

    if ax is None:
        title = f"{tprime_label(data)};  phases: row $-$ column, in degrees{_branch_label(waves)}"
        panels = _new_triangle(len(names), title)
    else:
        panels = _upper_triangle(ax, len(names))
    low, high = data["mass_low"].values[0], data["mass_high"].values[-1]
    for (i, j), panel in panels.items():
        panel = axes_for(panel)
        a, b = names[i], names[j]
        shown = model if model is not None and describes(model, [a, b]) else None
        if i == j:
            _draw_intensity(panel, data, shown, a)
            panel.set(xlabel=MASS_LABEL, ylabel=f"{wave_label(a)}\nevents / bin")
        else:
            _draw_phase(panel, data, shown, a, b)
        panel.set_title(wave_label(b) if i == 0 else "", fontsize=10, y=1.0)
        panel.set_xlim(low - _MASS_MARGIN, high + _MASS_MARGIN)
        panel.tick_params(labelsize=7, labelbottom=i == j, top=False, right=False)
        panel.locator_params(nbins=4)
    return figure_of(panel)


def argand_diagram(
    waves: xr.Dataset,
    wave: str,
    *,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a wave's amplitude in the complex plane, coloured by mass.

    For a rank above 1, the first column of T is drawn.

    Stage 1 measures no overall phase. Without a fit, the phase is relative to the anchor wave.
    With one, each bin takes its overall phase from the model, so resonances turn anticlockwise.
    """
    ax = axes_for(ax)
    data = data_bin(waves, tprime, [wave])
    model = model_bin(fit, data, [wave])
    good = good_cells(data, wave)
    if model is None:
        phase_factor = np.ones(data.sizes["mass"], complex)
    else:
        model = model[["model_amplitude"]].reindex(mass=data["mass"].values)
        phase_factor = overall_phase(data, model, wave)
        curve = model["model_amplitude"].sel(wave=wave).values[:, 0]
        good &= np.isfinite(curve)
        ax.plot(curve[good].real, curve[good].imag, **MODEL)

    points = rotated_amplitudes(data, wave, phase_factor)
    real, imag = points.values.real[good], points.values.imag[good]
    real_error, imag_error = points.real_error[good], points.imag_error[good]
    ax.errorbar(real, imag, xerr=real_error, yerr=imag_error, **ARGAND_ERRORS)
    dots = ax.scatter(real, imag, c=data["mass"].values[good], s=12, zorder=4)
    figure_of(ax).colorbar(dots, ax=ax, label=MASS_LABEL)
    note_acceptance(ax, data, model)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xlabel="Re $T$", ylabel="Im $T$", title=f"{wave_label(wave)}\n{tprime_label(data)}")
    return figure_of(ax)
