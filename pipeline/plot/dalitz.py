"""The Dalitz plot, and a binned wave."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure

from argand.arrays import Floats
from argand.datasets import binned_wave as stored
from argand.datasets.store import as_dataset
from argand.errors import ArgandError, suggest
from argand.fitting.angles import along_curve, capped_errors, continuous_phase
from argand.plot.style import (
    ARGAND_ERRORS,
    DATA,
    MODEL,
    PULL_RANGE,
    AxesGrid,
    axes_for,
    colour,
    figure_of,
    literal,
    new_figure,
    typeset,
)

_SQUARED_MASS_LABEL = "$m^2$ [GeV$^2$]"
_SYMBOLS = {
    "mass": ("$m$", " [GeV]"),
    "square": ("$m^2$", " [GeV$^2$]"),
    "cosine": (r"$\cos\theta$", ""),
}


def variable_label(kind: str, pair: str, rank: str = "") -> str:
    """The label of a pair's "mass", its "square" or its "cosine"; of the "low" or "high" one."""
    symbol, unit = _SYMBOLS[kind]
    return f"{symbol}({typeset(pair)})" + (rf"$_\mathrm{{{rank}}}$" if rank else "") + unit


def _axis_labels(result: xr.Dataset) -> dict[str, str]:
    """The labels of m12² and m13², as they are once identical daughters have folded the plot."""
    pairs = [str(label) for label in result["pair_label"].values]
    particles = [sorted(pair.split()) for pair in pairs]
    copies = [particles.count(own) for own in particles]
    # Folding makes m12² the least of its kind, and then m13².
    x_rank = "low" if copies[0] > 1 else ""
    y_rank = "low" if copies[1] > 1 else ""
    if particles[0] == particles[1]:
        y_rank = "high" if copies[0] == 2 else "middle"
    return {
        "xlabel": variable_label("square", pairs[0], x_rank),
        "ylabel": variable_label("square", pairs[1], y_rank),
    }


def one_sample(result: xr.Dataset, sample: str | None) -> tuple[xr.Dataset, str]:
    """One sample's histograms, by default the first one's, and its name for a title."""
    result = as_dataset(result)
    if "dalitz_data" not in result:
        raise ArgandError("Give the result of a fit to the events of a whole Dalitz plot.")
    if "sample" in result.dims:
        known = list(result["sample"].values)
        if sample is not None and sample not in known:
            raise ArgandError(f'There is no sample "{sample}". {suggest(sample or "", known)}')
        result = result.sel(sample=sample or known[0])
    name = literal(result["sample"].item()) if "sample" in result.coords else ""
    return result, name


def _count_scale(counts: Floats) -> Normalize:
    """A scale of colours on which a narrow peak leaves the rest of the plot visible."""
    return PowerNorm(0.5, vmin=0, vmax=max(np.nan_to_num(counts).max(), np.finfo(float).tiny))


def _draw_map(
    ax: Axes,
    x: Floats,
    y: Floats,
    values: Floats,
    label: str,
    *,
    norm: Normalize,
    cmap: str | None = None,
) -> None:
    """Draw values (x, y) with a colour bar."""
    mesh = ax.pcolormesh(x, y, values.T, rasterized=True, cmap=cmap, norm=norm)
    figure_of(ax).colorbar(mesh, ax=ax, label=label)


def _chi2_label(result: xr.Dataset) -> str:
    if result["ndf"] <= 0:
        return r"too few events for a $\chi^2$"
    label = rf"$\chi^2$/ndf = {float(result['chi2']):.0f}/{int(result['ndf'])}"
    return f"Both charges; apart, {label}" if "cp_differs" in result else label


def dalitz_plot(result: xr.Dataset, *, sample: str | None = None, ax: AxesGrid = None) -> Figure:
    """Draw the data, the fit's pulls in adaptive bins, and the square plot, on three axes.

    With identical daughters the plot is folded.
    """
    result, name = one_sample(result, sample)
    if ax is None:
        ax = new_figure(14.5, 4.2).subplots(1, 3)
    data_ax, pull_ax, square_ax = map(axes_for, ax)

    x, y = result["m12_sq"].values, result["m13_sq"].values
    labels = _axis_labels(result)
    pulls = result["dalitz_pull"].values
    counts = np.where(np.isfinite(pulls), result["dalitz_data"].values, np.nan)
    _draw_map(data_ax, x, y, counts, "Events / bin", norm=_count_scale(counts))
    data_ax.set(**labels, title=name or "Data")
    _draw_map(pull_ax, x, y, pulls, "Pull", cmap="RdBu_r", norm=Normalize(-PULL_RANGE, PULL_RANGE))
    pull_ax.set(**labels, title=_chi2_label(result))
    filled = x[np.isfinite(pulls).any(axis=1)]
    if len(filled):  # a folded plot ends early
        for own in (data_ax, pull_ax):
            own.set_xlim(right=filled[-1] + (x[1] - x[0]) / 2)

    square = result["square_data"].values
    m_prime, theta_prime = result["m_prime"].values, result["theta_prime"].values
    _draw_map(square_ax, m_prime, theta_prime, square, "Events / bin", norm=_count_scale(square))
    square_ax.set(xlabel="$m'$", ylabel=r"$\theta'$", title="Square plot")
    return figure_of(square_ax)


def _draw_magnitude(ax: Axes, data: stored.BinnedWave, fit: xr.Dataset | None) -> None:
    if fit is not None:
        s = fit["s"].values
        lines = ax.plot(s, np.abs(fit["model_amplitude"].values), **MODEL)
        for i, values in enumerate(fit["component_amplitude"].values):
            lines += ax.plot(s, np.abs(values), color=colour(i), linewidth=1)
        labels = ["fit", *map(typeset, fit["component"].values)]
        ax.legend(lines, labels, fontsize="small", frameon=False)
    errors, _ = data.errors(polar=True).T
    ax.errorbar(data.s, np.abs(data.amplitude), errors, **DATA)
    ax.set(xlabel=_SQUARED_MASS_LABEL, ylabel="Magnitude", ylim=(0, None))


def _draw_phase(ax: Axes, data: stored.BinnedWave, fit: xr.Dataset | None) -> None:
    degrees = continuous_phase(data.amplitude)
    if fit is not None:
        s = fit["s"].values
        curve = continuous_phase(fit["model_amplitude"].values)
        ax.plot(s, curve, **MODEL)
        degrees = along_curve(data.s, degrees, s, curve)
    _, errors = data.errors(polar=True).T
    ax.errorbar(data.s, degrees, capped_errors(np.degrees(errors)), **DATA)
    title = "" if data.name == "wave" else typeset(data.name)
    ax.set(xlabel=_SQUARED_MASS_LABEL, ylabel="Phase [deg]", title=title)


def _draw_complex_plane(ax: Axes, data: stored.BinnedWave, fit: xr.Dataset | None) -> None:
    if fit is not None:
        model = fit["model_amplitude"].values
        ax.plot(model.real, model.imag, **MODEL)
    real, imag = data.amplitude.real, data.amplitude.imag
    real_error, imag_error = data.errors(polar=False).T
    ax.errorbar(real, imag, xerr=real_error, yerr=imag_error, **ARGAND_ERRORS)
    dots = ax.scatter(real, imag, c=data.s, s=14, zorder=4)
    figure_of(ax).colorbar(dots, ax=ax, label=_SQUARED_MASS_LABEL)
    ax.set(xlabel="Re", ylabel="Im")
    ax.set_aspect("equal", adjustable="datalim")


def binned_wave(
    result: xr.Dataset,
    wave: str | None = None,
    *,
    fit: xr.Dataset | None = None,
    ax: AxesGrid = None,
) -> Figure:
    """Draw magnitude, phase and Argand diagram on three axes, with a stage-2 `fit` on top.

    The error bars hide the correlations between knots, which are strong.
    """
    data = stored.binned_wave(as_dataset(result), wave)
    if ax is None:
        ax = new_figure(13, 3.9).subplots(1, 3)
    magnitude, phase, plane = map(axes_for, ax)
    _draw_magnitude(magnitude, data, fit)
    _draw_phase(phase, data, fit)
    _draw_complex_plane(plane, data, fit)
    return figure_of(plane)
