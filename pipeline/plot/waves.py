"""Spin-density matrices and Argand diagrams of binned waves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.datasets.spin_density import ANY_TPRIME, OK, parameter_indices
from argand.datasets.store import as_dataset
from argand.errors import ArgandError, suggest
from argand.plot.style import (
    COLOURS,
    DATA,
    MODEL,
    NONRESONANT,
    axes_for,
    figure_of,
    literal,
    near,
    new_figure,
    note_acceptance,
    wave_label,
)

_MASS = "$m$ [GeV]"


def tprime_bin(result: xr.Dataset, tprime: float | None) -> xr.Dataset | None:
    result = as_dataset(result)
    low, high = result["tprime_low"].values, result["tprime_high"].values
    inside = [0] if tprime is None else np.flatnonzero((low <= tprime) & (tprime < high))
    return result.isel(tprime=inside[0]) if len(inside) else None


def _slices(
    waves: xr.Dataset, fit: xr.Dataset | None, tprime: float | None, names: Sequence[str]
) -> tuple[xr.Dataset, xr.Dataset | None]:
    """The data in one t′ bin, and the model there if it describes all of `names`."""
    known = list(waves["wave"].values)
    for name in names:
        if name not in known:
            raise ArgandError(f'There is no wave "{name}". {suggest(name, known)}')
    data = tprime_bin(waves, tprime)
    if data is None:
        centres = ", ".join(f"{x:.3g}" for x in waves["tprime"].values)
        raise ArgandError(f"No bin holds t' = {tprime}. The bins are centred at {centres} GeV².")
    described = fit is not None and set(names) <= set(fit["wave"].values)
    return data, tprime_bin(fit, float(data["tprime"])) if fit is not None and described else None


def _good(data: xr.Dataset, *names: str) -> Any:
    return (data["status"].values == OK) & data["active"].sel(wave=list(names)).values.all(axis=-1)


def _tprime_label(data: xr.Dataset) -> str:
    if float(data["tprime_high"]) == ANY_TPRIME[1]:
        return "all events"
    return f"${float(data['tprime_low']):.3g} < t' < {float(data['tprime_high']):.3g}$ GeV$^2$"


def _branch_label(waves: xr.Dataset) -> str:
    if "solutions" not in waves or (waves["solutions"] < 2).all():
        return ""
    which = {"continuous": "the smoothest", "nearest": "that nearest to the fit"}
    return f"\nOf equal solutions, {which.get(waves.attrs.get('branch', ''), 'any one')} is shown"


def _draw_intensity(ax: Axes, data: xr.Dataset, model: xr.Dataset | None, wave: str) -> None:
    good, pair = _good(data, wave), {"wave": wave, "wave_b": wave}
    values, errors = (
        data["rho"].sel(pair).values.real,
        data["intensity_error"].sel(wave=wave).values,
    )
    ax.errorbar(data["mass"].values[good], values[good], errors[good], **DATA)
    top = 1.45 * values[good].max(initial=1e-9)
    if model is not None:
        mass, curves = model["mass"].values, model["component_intensity"].sel(wave=wave).values
        ax.plot(mass, model["model_rho"].sel(pair).values.real, **MODEL)
        top = np.clip(1.25 * np.nan_to_num(curves).max(), top, 2 * top)
        lines: list[Any] = []
        labels = []
        for i in np.flatnonzero(np.isfinite(curves).any(axis=1)):
            resonant = model["resonant"].values[i]
            colour = COLOURS[len(lines) % len(COLOURS)] if resonant else NONRESONANT
            lines += ax.plot(mass, curves[i], color=colour, linewidth=1)
            labels.append(literal(model["component"].values[i]) if resonant else "nonresonant")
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
    ax.set_ylim(0, top)
    note_acceptance(ax, data, model)


def _label_intensity(ax: Axes, data: xr.Dataset, wave: str) -> None:
    title = f"{wave_label(wave)},  {_tprime_label(data)}"
    ax.set(xlabel=_MASS, ylabel="Intensity [events / bin]", title=title)


def _draw_phase(ax: Axes, data: xr.Dataset, model: xr.Dataset | None, a: str, b: str) -> None:
    pair = {"wave": a, "wave_b": b}
    errors = data["phase_error"].sel(pair).values
    good = _good(data, a, b) & np.isfinite(errors)
    mass, errors = data["mass"].values[good], np.minimum(errors[good], 180)
    degrees = np.angle(data["rho"].sel(pair).values[good], deg=True)
    weights = 1 / np.maximum(errors, 3)
    centre = np.angle((weights * np.exp(1j * np.radians(degrees))).sum(), deg=True)
    reference = np.full(len(mass), centre)
    rho = np.array([]) if model is None else model["model_rho"].sel(pair).values
    if model is not None and np.nan_to_num(rho).any():
        inside = np.isfinite(rho)
        at, curve = (
            model["mass"].values[inside],
            np.unwrap(np.angle(rho[inside], deg=True), period=360),
        )
        curve -= 360 * np.round(curve.mean() / 360)
        ax.plot(at, curve, **MODEL)
        reference = np.interp(mass, at, curve)
    ax.errorbar(mass, near(degrees, reference), errors, **DATA)


def intensity(
    waves: xr.Dataset,
    wave: str,
    *,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    ax: Axes | None = None,
) -> Figure:
    """ρ_aa against mass in the bin that holds `tprime` (default: the first), with a fit on top."""
    ax, (data, model) = axes_for(ax), _slices(waves, fit, tprime, [wave])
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
    """The phase of `wave` minus that of `reference`, in degrees, against mass."""
    ax, (data, model) = axes_for(ax), _slices(waves, fit, tprime, [wave, reference])
    _draw_phase(ax, data, model, wave, reference)
    note_acceptance(ax, data, model)
    title = f"{wave_label(wave)} $-$ {wave_label(reference)}\n{_tprime_label(data)}"
    ax.set(xlabel=_MASS, ylabel=r"$\Delta\phi$ [deg]", title=title)
    return figure_of(ax)


def local_minima(
    waves: xr.Dataset,
    wave: str,
    *,
    tprime: float | None = None,
    within: float = 20.0,
    ax: Axes | None = None,
) -> Figure:
    """A wave's intensity at the best minimum, and at all others `within` so much of its NLL."""
    ax, data = axes_for(ax), _slices(waves, None, tprime, [wave])[0]
    if "minimum_nll" not in data:
        raise ArgandError("This input is no fit to events, so it has no list of minima.")
    _draw_intensity(ax, data, None, wave)
    gaps = data["minimum_nll"].values[:, 1:] - data["minimum_nll"].values[:, :1]
    m, k = np.nonzero((gaps < within) & _good(data, wave)[:, None])
    values = (np.abs(data["minimum_amplitude"].sel(wave=wave).values[m, k + 1]) ** 2).sum(axis=-1)
    style: Any = {"marker": "x", "s": 18, "cmap": "plasma", "vmin": 0, "vmax": 1.15 * within}
    dots = ax.scatter(data["mass"].values[m], values, c=gaps[m, k], **style)
    bar = figure_of(ax).colorbar(dots, ax=ax, label=r"Other minima: $\Delta(-\ln L)$")
    bar.ax.set_ylim(0, within)
    ax.set_ylim(0, max(ax.get_ylim()[1], 1.1 * values.max(initial=0)))
    _label_intensity(ax, data, wave)
    return figure_of(ax)


def strongest_waves(waves: xr.Dataset, count: int) -> list[str]:
    """The waves of the largest total intensity, in their own order."""
    totals = np.nansum(np.einsum("tmaa->tma", waves["rho"].values).real, axis=(0, 1))
    return [str(name) for name in waves["wave"].values[np.sort(np.argsort(-totals)[:count])]]


def spin_density(
    waves: xr.Dataset,
    *,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    select: Sequence[str] | None = None,
    ax: Any = None,
) -> Figure:
    """The matrix as COMPASS draws it: intensities on the diagonal, phases above.

    Parameters
    ----------
    waves : a stage-1 result.
    tprime : a value in GeV² inside the bin to show; the first bin by default.
    fit : a stage-2 result, drawn in red with its components.
    select : the waves to show; by default those of the fit, or else the six strongest.
    ax : a square array of axes with a row for each wave.
    """
    waves = as_dataset(waves)
    names = list(select or (strongest_waves(waves, 6) if fit is None else fit["wave"].values))
    size, data = len(names), _slices(waves, None, tprime, names)[0]
    data = (
        data[["rho", "intensity_error", "phase_error", "active", "status"]]
        .sel(wave=names, wave_b=names)
        .load()
    )
    model = None if fit is None else tprime_bin(fit, float(data["tprime"]))
    figure = None
    if ax is None:
        figure = new_figure(2.6 * size + 1, 2.1 * size + 1, None)
        width, height = figure.get_size_inches()
        margins = {
            "left": 0.9 / width,
            "right": 1 - 0.4 / width,
            "bottom": 0.6 / height,
            "top": 1 - 0.8 / height,
        }
        grid = figure.add_gridspec(size, size, wspace=0.27, hspace=0.16, **margins)
        figure.suptitle(
            f"{_tprime_label(data)};  phases: row $-$ column, in degrees{_branch_label(waves)}",
            y=1 - 0.1 / height,
        )
    for i, j in np.ndindex(size, size):
        if j < i:
            if ax is not None:
                ax[i][j].set_axis_off()
            continue
        panel = axes_for(figure.add_subplot(grid[i, j]) if figure else np.atleast_2d(ax).item(i, j))
        shown = (
            model
            if model is not None and {names[i], names[j]} <= set(model["wave"].values)
            else None
        )
        if i == j:
            _draw_intensity(panel, data, shown, names[i])
            panel.set(xlabel=_MASS, ylabel=f"{wave_label(names[i])}\nevents / bin")
        else:
            _draw_phase(panel, data, shown, names[i], names[j])
        panel.set_title(wave_label(names[j]) if i == 0 else "", fontsize=10, y=1.0)
        panel.set_xlim(data["mass_low"].values[0] - 0.01, data["mass_high"].values[-1] + 0.01)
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
    """A wave's amplitude in the complex plane, coloured by mass. For rank > 1, its first column.

    Stage 1 measures no overall phase. Without a fit, the phase is relative to the anchor wave.
    With one, each bin takes its overall phase from the model, so resonances turn anticlockwise.
    """
    ax, (data, model) = axes_for(ax), _slices(waves, fit, tprime, [wave])
    turn = np.ones(data.sizes["mass"], complex)
    good = _good(data, wave)
    if model is not None:
        model = model[["model_amplitude"]].reindex(mass=data["mass"].values)
        sector = (
            data["sector"].sel(wave=model["wave"].values).values
            == data["sector"].sel(wave=wave).item()
        )
        predicted = model["model_amplitude"].values[:, sector]
        measured = data["amplitude"].sel(wave=model["wave"].values[sector]).values[..., 0]
        own = model["model_amplitude"].sel(wave=wave).values[:, 0]
        turn = np.exp(1j * np.angle(np.nansum(measured.conj() * predicted[..., 0], axis=1)))
        good &= np.isfinite(own)
        ax.plot(own[good].real, own[good].imag, **MODEL)
    points = (data["amplitude"].sel(wave=wave).values[:, 0] * turn)[good]
    at = parameter_indices(data["parameter_wave"].values, [wave], 1)
    covariance = data["covariance"].isel(parameter=at, parameter_b=at).values[good]
    rows = np.array([[turn.real, -turn.imag], [turn.imag, turn.real]])[..., good]
    errors = np.sqrt(np.abs(np.einsum("aim,mij,ajm->am", rows, covariance, rows)))
    ax.errorbar(
        points.real, points.imag, errors[1], errors[0], fmt="none", color="0.6", elinewidth=0.6
    )
    dots = ax.scatter(points.real, points.imag, c=data["mass"].values[good], s=12, zorder=4)
    figure_of(ax).colorbar(dots, ax=ax, label=_MASS)
    note_acceptance(ax, data, model)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xlabel="Re $T$", ylabel="Im $T$", title=f"{wave_label(wave)}\n{_tprime_label(data)}")
    return figure_of(ax)
