"""The Dalitz plot, its projections, and a binned wave."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from argand.datasets import binned_wave as stored
from argand.datasets.store import as_dataset
from argand.errors import ArgandError, suggest
from argand.plot.style import (
    COLOURS,
    DATA,
    MODEL,
    axes_for,
    draw_comparison,
    figure_of,
    literal,
    near,
    new_figure,
)


def _label(result: xr.Dataset, pair: int) -> str:
    return f"$m^2$({literal(str(result['pair_label'].values[pair]))}) [GeV$^2$]"


def _one_sample(result: xr.Dataset, sample: str | None) -> tuple[xr.Dataset, str]:
    """One sample's histograms, by default the first one's, and its name for a title."""
    result = as_dataset(result)
    if "sample" in result.dims:
        known = list(result["sample"].values)
        if sample not in (None, *known):
            raise ArgandError(f'There is no sample "{sample}". {suggest(sample or "", known)}')
        result = result.sel(sample=sample or known[0])
    return result, literal(result["sample"].item()) if "sample" in result.coords else ""


def dalitz_plot(result: xr.Dataset, *, sample: str | None = None, ax: Any = None) -> Figure:
    """The data, the pulls of the fit in adaptive bins, and the data in the square plot: three axes.

    With identical daughters the plot is folded.
    """
    result, name = _one_sample(result, sample)
    *axes, square = map(axes_for, new_figure(14.5, 4.2).subplots(1, 3) if ax is None else ax)
    x, y, pulls = (result[name].values for name in ("m12_sq", "m13_sq", "dalitz_pull"))
    counts = np.where(np.isfinite(pulls), result["dalitz_data"].values, np.nan)
    quality = rf"$\chi^2$/ndf = {float(result['chi2']):.0f}/{int(result['ndf'])}"
    if result["ndf"] <= 0:
        quality = r"too few events for a $\chi^2$"
    panels: Any = (
        (counts, "Events", name or "Data", {}),
        (pulls, "Pull", quality, {"cmap": "RdBu_r", "vmin": -4, "vmax": 4}),
    )
    for panel, (values, label, title, style) in zip(axes, panels, strict=True):
        figure_of(panel).colorbar(
            panel.pcolormesh(x, y, values.T, rasterized=True, **style), ax=panel, label=label
        )
        panel.set(xlabel=_label(result, 0), ylabel=_label(result, 1), title=title)
    mesh = square.pcolormesh(
        *(result[x].values for x in ("m_prime", "theta_prime")),
        result["square_data"].values.T,
        rasterized=True,
    )
    figure_of(square).colorbar(mesh, ax=square, label="Events")
    square.set(xlabel="$m'$", ylabel=r"$\theta'$", title="Square plot")
    return figure_of(square)


def projections(result: xr.Dataset, *, sample: str | None = None, ax: Any = None) -> Figure:
    """Each distinct pair's m², with the fit, its components and the pulls.

    `ax` has two rows, and a column for each distinct pair.
    """
    result, name = _one_sample(result, sample)
    result = result.isel(component=result["projection_component"].values.any(axis=(1, 2)))
    labels = [tuple(sorted(str(x).split())) for x in result["pair_label"].values]
    pairs = [labels.index(label) for label in dict.fromkeys(labels)]
    if ax is None:
        figure = new_figure(5.6 * len(pairs), 4.8)
        ax = figure.subplots(2, len(pairs), sharex="col", height_ratios=[4, 1], squeeze=False)
    for column, pair in enumerate(pairs):
        part, top, bottom = (
            as_dataset(result).isel(pair=pair),
            axes_for(ax[0][column]),
            axes_for(ax[1][column]),
        )
        edges, data, error, model, background = (
            part[f"projection_{x}"].values
            for x in ("edges", "data", "error", "model", "background")
        )
        line = draw_comparison(top, bottom, edges, data, error, model)
        lines = [line, top.stairs(background, edges, fill=True, color="0.8")]
        for i, values in enumerate(part["projection_component"].values):
            lines.append(
                top.stairs(
                    values,
                    edges,
                    color=COLOURS[i % len(COLOURS)],
                    linestyle="-" if i < len(COLOURS) else "--",
                    baseline=None,
                )
            )
        if column == 0:
            names = [
                "fit",
                "background",
                *(
                    literal(x.removeprefix(f"{mode}/"))
                    for x, mode in zip(part["component"].values, part["mode"].values, strict=True)
                ),
            ]
            top.set_title(name)
            top.legend(lines, names, fontsize=8, frameon=False, ncols=3, loc="upper right")
        highest = np.clip(part["projection_component"].values.max(), data.max(), 2 * data.max())
        top.set(ylabel=f"Entries / {edges[1] - edges[0]:.3f} GeV$^2$", ylim=(0, 1.35 * highest))
        bottom.set_xlabel(_label(result, pair))
    return figure_of(top)


def binned_wave(
    result: xr.Dataset, wave: str | None = None, *, fit: xr.Dataset | None = None, ax: Any = None
) -> Figure:
    """Magnitude, phase and Argand diagram on three axes, with a stage-2 `fit` on top.

    The error bars hide the correlations between knots, which are strong.
    """
    data = stored.binned_wave(as_dataset(result), wave)
    magnitude, phase, plane = map(
        axes_for, new_figure(13, 3.9).subplots(1, 3) if ax is None else ax
    )
    polar, cartesian = data.errors(polar=True), data.errors(polar=False)
    degrees = np.degrees(np.unwrap(np.angle(data.amplitude)))
    if fit is not None:
        s, model = fit["s"].values, fit["model_amplitude"].values
        curve = np.degrees(np.unwrap(np.angle(model)))
        degrees = near(degrees, np.interp(data.s, s, curve))
        lines = magnitude.plot(s, np.abs(model), **MODEL)
        for i, values in enumerate(fit["component_amplitude"].values):
            lines += magnitude.plot(s, np.abs(values), color=COLOURS[i % len(COLOURS)], linewidth=1)
        magnitude.legend(
            lines, ["fit", *map(literal, fit["component"].values)], fontsize=8, frameon=False
        )
        phase.plot(s, curve, **MODEL)
        plane.plot(model.real, model.imag, **MODEL)
    magnitude.errorbar(data.s, np.abs(data.amplitude), polar[:, 0], **DATA)
    phase.errorbar(data.s, degrees, np.minimum(np.degrees(polar[:, 1]), 180), **DATA)
    points = data.amplitude.real, data.amplitude.imag
    plane.errorbar(
        *points, cartesian[:, 1], cartesian[:, 0], fmt="none", color="0.6", elinewidth=0.6
    )
    figure_of(plane).colorbar(
        plane.scatter(*points, c=data.s, s=14, zorder=4), ax=plane, label="$m^2$ [GeV$^2$]"
    )
    magnitude.set(xlabel="$m^2$ [GeV$^2$]", ylabel="Magnitude", ylim=(0, None))
    phase.set(
        xlabel="$m^2$ [GeV$^2$]",
        ylabel="Phase [deg]",
        title=literal(data.name) * (data.name != "wave"),
    )
    plane.set(xlabel="Re", ylabel="Im")
    plane.set_aspect("equal", adjustable="datalim")
    return figure_of(plane)
