"""The Dalitz plot, its projections, and a binned wave."""

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.arrays import Floats
from argand.datasets import binned_wave as stored
from argand.datasets.store import as_dataset
from argand.errors import ArgandError, suggest
from argand.fitting.angles import along_curve, capped_errors, continuous_phase
from argand.plot.style import (
    ARGAND_ERRORS,
    COLOURS,
    DATA,
    MODEL,
    PULL_RANGE,
    AxesGrid,
    axes_for,
    colour,
    draw_comparison,
    figure_of,
    literal,
    new_figure,
)

_SQUARED_MASS_LABEL = "$m^2$ [GeV$^2$]"


def _pair_label(result: xr.Dataset, pair: int) -> str:
    """The label of an axis that shows this pair's squared mass."""
    return f"$m^2$({literal(str(result['pair_label'].values[pair]))}) [GeV$^2$]"


def _one_sample(result: xr.Dataset, sample: str | None) -> tuple[xr.Dataset, str]:
    """One sample's histograms, by default the first one's, and its name for a title."""
    result = as_dataset(result)
    if "sample" in result.dims:
        known = list(result["sample"].values)
        if sample is not None and sample not in known:
            raise ArgandError(f'There is no sample "{sample}". {suggest(sample or "", known)}')
        result = result.sel(sample=sample or known[0])
    name = literal(result["sample"].item()) if "sample" in result.coords else ""
    return result, name


def _draw_map(
    ax: Axes,
    x: Floats,
    y: Floats,
    values: Floats,
    label: str,
    *,
    cmap: str | None = None,
    limit: float | None = None,
) -> None:
    """Draw values (x, y) with a colour bar, which runs from −limit to limit if there is one."""
    lowest = None if limit is None else -limit
    mesh = ax.pcolormesh(x, y, values.T, rasterized=True, cmap=cmap, vmin=lowest, vmax=limit)
    figure_of(ax).colorbar(mesh, ax=ax, label=label)


def _chi2_label(result: xr.Dataset) -> str:
    if result["ndf"] <= 0:
        return r"too few events for a $\chi^2$"
    return rf"$\chi^2$/ndf = {float(result['chi2']):.0f}/{int(result['ndf'])}"


def dalitz_plot(result: xr.Dataset, *, sample: str | None = None, ax: AxesGrid = None) -> Figure:
    """Draw the data, the fit's pulls in adaptive bins, and the square plot, on three axes.

    With identical daughters the plot is folded.
    """
    result, name = _one_sample(result, sample)
    if ax is None:
        ax = new_figure(14.5, 4.2).subplots(1, 3)
    data_ax, pull_ax, square_ax = map(axes_for, ax)

    x, y = result["m12_sq"].values, result["m13_sq"].values
    labels = {"xlabel": _pair_label(result, 0), "ylabel": _pair_label(result, 1)}
    pulls = result["dalitz_pull"].values
    counts = np.where(np.isfinite(pulls), result["dalitz_data"].values, np.nan)
    _draw_map(data_ax, x, y, counts, "Events")
    data_ax.set(**labels, title=name or "Data")
    _draw_map(pull_ax, x, y, pulls, "Pull", cmap="RdBu_r", limit=PULL_RANGE)
    pull_ax.set(**labels, title=_chi2_label(result))

    m_prime, theta_prime = result["m_prime"].values, result["theta_prime"].values
    _draw_map(square_ax, m_prime, theta_prime, result["square_data"].values, "Events")
    square_ax.set(xlabel="$m'$", ylabel=r"$\theta'$", title="Square plot")
    return figure_of(square_ax)


def _distinct_pairs(result: xr.Dataset) -> list[int]:
    """The indices of the pairs, without those that repeat the particles of an earlier one."""
    particles = [sorted(str(label).split()) for label in result["pair_label"].values]
    return [i for i, pair in enumerate(particles) if pair not in particles[:i]]


def _draw_projection(top: Axes, bottom: Axes, projection: xr.Dataset) -> list[Artist]:
    """Draw one pair's m². Returns the lines of the fit, the background and each component."""
    edges = projection["projection_edges"].values
    data = projection["projection_data"].values
    error = projection["projection_error"].values
    model = projection["projection_model"].values
    background = projection["projection_background"].values
    components = projection["projection_component"].values

    lines: list[Artist] = [draw_comparison(top, bottom, edges, data, error, model)]
    lines.append(top.stairs(background, edges, fill=True, color="0.8"))
    for i, values in enumerate(components):
        linestyle = "-" if i < len(COLOURS) else "--"
        lines.append(top.stairs(values, edges, color=colour(i), linestyle=linestyle, baseline=None))
    highest = np.clip(components.max(), data.max(), 2 * data.max())
    top.set(ylabel=f"Entries / {edges[1] - edges[0]:.3f} GeV$^2$", ylim=(0, 1.35 * highest))
    return lines


def _component_labels(result: xr.Dataset) -> list[str]:
    """The components' names, without the mode that each begins with."""
    names, modes = result["component"].values, result["mode"].values
    return [literal(name.removeprefix(f"{mode}/")) for name, mode in zip(names, modes, strict=True)]


def projections(result: xr.Dataset, *, sample: str | None = None, ax: AxesGrid = None) -> Figure:
    """Draw each distinct pair's m², with the fit, its components and the pulls.

    `ax` has two rows, and a column for each distinct pair.
    """
    result, name = _one_sample(result, sample)
    in_this_sample = result["projection_component"].values.any(axis=(1, 2))
    result = result.isel(component=in_this_sample)
    pairs = _distinct_pairs(result)
    if ax is None:
        figure = new_figure(5.6 * len(pairs), 4.8)
        ax = figure.subplots(2, len(pairs), sharex="col", height_ratios=[4, 1], squeeze=False)
    for column, pair in enumerate(pairs):
        top, bottom = axes_for(ax[0][column]), axes_for(ax[1][column])
        lines = _draw_projection(top, bottom, result.isel(pair=pair))
        bottom.set_xlabel(_pair_label(result, pair))
        if column == 0:
            labels = ["fit", "background", *_component_labels(result)]
            top.set_title(name)
            top.legend(lines, labels, fontsize=8, frameon=False, ncols=3, loc="upper right")
    return figure_of(top)


def _draw_magnitude(ax: Axes, data: stored.BinnedWave, fit: xr.Dataset | None) -> None:
    if fit is not None:
        s = fit["s"].values
        lines = ax.plot(s, np.abs(fit["model_amplitude"].values), **MODEL)
        for i, values in enumerate(fit["component_amplitude"].values):
            lines += ax.plot(s, np.abs(values), color=colour(i), linewidth=1)
        labels = ["fit", *map(literal, fit["component"].values)]
        ax.legend(lines, labels, fontsize=8, frameon=False)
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
    title = "" if data.name == "wave" else literal(data.name)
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
