"""Histograms of a Dalitz fit: the stored projections, narrow peaks, the charges, and any other."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from argand.datasets.store import as_dataset
from argand.errors import ArgandError
from argand.physics.dalitz.charges import asymmetry
from argand.plot.dalitz import one_sample, variable_label
from argand.plot.style import (
    COLOURS,
    DATA,
    MODEL,
    AxesGrid,
    axes_for,
    colour,
    draw_comparison,
    figure_of,
    font_scale,
    grid_shape,
    literal,
    new_figure,
    typeset,
)

_PANEL = 5.6, 4.4  # inches, of a histogram with its pulls
_MOST_COLUMNS = 2
_LEGEND_ROW = 0.25  # inches
_LEGEND_ENTRIES = 4  # in a row, for each panel of the figure's width
_VISIBLE = 2e-3  # of a panel's highest bin, below which a component is not drawn
_SHOWN_ERRORS = 50  # the percentile of an asymmetry's errors up to which its axis makes room
_CHARGE_COLOURS = {-1: "#1f5fbf", 1: "#d62728"}
_CHARGE_LABELS = {-1: "negative", 1: "positive"}

Lines = dict[str, Artist]  # by their label in the legend


def _panels(count: int, entries: int, ax: AxesGrid) -> list[tuple[Axes, Axes]]:
    """The upper and lower axes of so many panels: the columns of `ax`, or those of a new figure."""
    if ax is not None:
        grid = np.array(ax, object).reshape(2, -1)
        if grid.shape[1] < count:
            raise ArgandError(f"ax needs two rows and {count} columns.")
        return [(axes_for(top), axes_for(bottom)) for top, bottom in grid.T[:count]]
    rows, columns = grid_shape(count, most_columns=_MOST_COLUMNS)
    legend_rows = np.ceil(entries / (_LEGEND_ENTRIES * columns))
    width, height = _PANEL
    figure = new_figure(width * columns, height * rows + _LEGEND_ROW * legend_rows)
    places = figure.add_gridspec(2 * rows, columns, height_ratios=[4, 1] * rows)
    panels = []
    for i in range(count):
        row, column = divmod(i, columns)
        top = figure.add_subplot(places[2 * row, column])
        bottom = figure.add_subplot(places[2 * row + 1, column], sharex=top)
        top.tick_params(labelbottom=False)
        panels.append((axes_for(top), axes_for(bottom)))
    return panels


def _add_legend(panels: Sequence[tuple[Axes, Axes]], lines: Lines, *, is_own: bool) -> Figure:
    """Put the legend above a figure of our own, where it hides nothing, or else into a panel."""
    top, _ = panels[0]
    figure = figure_of(top)
    owner: Axes | FigureBase = top
    options: dict[str, Any] = {"ncols": 2}
    if is_own:
        _, columns = grid_shape(len(panels), most_columns=_MOST_COLUMNS)
        owner = figure
        options = {"loc": "outside upper center", "ncols": _LEGEND_ENTRIES * columns}
    owner.legend(list(lines.values()), list(lines), fontsize="small", frameon=False, **options)
    return figure


def _entries_label(histogram: xr.Dataset) -> str:
    """The label of the counts, with the width of a bin."""
    widths = np.diff(histogram["edges"].values)
    if not np.allclose(widths, widths[0]):
        return "Entries / bin"
    kind = histogram.attrs["variable"]["kind"]
    if kind == "mass":
        return f"Entries / {1000 * widths[0]:.3g} MeV"
    return f"Entries / {widths[0]:.3g}" + (" GeV$^2$" if kind == "square" else "")


def _set_scales(top: Axes, bottom: Axes, histogram: xr.Dataset, *, log: bool) -> None:
    """Label both axes of a panel, and fit their ranges to the data and the whole model."""
    edges = histogram["edges"].values
    highest = float(np.maximum(histogram["data"] + histogram["error"], histogram["model"]).max())
    if not highest > 0:
        highest = 1.0
    if "component_model" in histogram and "charge" not in histogram.dims:
        highest = np.clip(histogram["component_model"].values.max(initial=0), highest, 2 * highest)
    if log:
        counts = histogram["data"].values
        lowest = counts[counts > 0].min(initial=highest)
        top.set(yscale="log", ylim=(min(lowest / 2, highest / 100), 2 * highest))
    else:
        top.set_ylim(1.1 * min(0, float(histogram["data"].min())), 1.1 * highest)
    top.set(ylabel=_entries_label(histogram), xlim=edges[[0, -1]])
    bottom.set(xlabel=variable_label(**histogram.attrs["variable"]), xlim=edges[[0, -1]])


def _draw_fit(top: Axes, bottom: Axes, histogram: xr.Dataset, *, log: bool) -> Lines:
    """Draw the data over the fit and its parts, and the pulls below."""
    edges, data, error, model = (histogram[x].values for x in ("edges", "data", "error", "model"))
    variance = histogram["model_error"].values ** 2 if "model_error" in histogram else 0.0
    fit = draw_comparison(top, bottom, edges, data, error, model, variance)
    lines: Lines = {"data": top.containers[-1][0], "fit": fit}
    if histogram["background"].any():
        lines["background"] = top.stairs(
            histogram["background"].values, edges, fill=True, color="0.8"
        )
    names, modes = histogram["component"].values, histogram["mode"].values
    for i, values in enumerate(histogram["component_model"].values):
        if values.max() > (0 if log else _VISIBLE * model.max()):
            look: dict[str, Any] = {"color": colour(i), "ls": "-" if i < len(COLOURS) else "--"}
            label = typeset(names[i].removeprefix(f"{modes[i]}/"))
            while label in lines:  # a component may be called "fit"
                label += " "
            lines[label] = top.stairs(values, edges, baseline=None, linewidth=font_scale(), **look)
    _set_scales(top, bottom, histogram, log=log)
    return lines


def _draw_charges(top: Axes, bottom: Axes, histogram: xr.Dataset, *, log: bool) -> Lines:
    """Draw the data and the fit of both charges, and below them their raw asymmetry."""
    edges = histogram["edges"].values
    centres = (edges[1:] + edges[:-1]) / 2
    lines: Lines = {}
    for charge, word in _CHARGE_LABELS.items():
        own = histogram.sel(charge=charge)
        coloured = {"color": _CHARGE_COLOURS[charge]}
        points = top.errorbar(
            centres, own["data"].values, own["error"].values, **{**DATA, **coloured}
        )
        lines[f"data, {word}"] = points[0]
        look: dict[str, Any] = {**MODEL, **coloured, "baseline": None}
        lines[f"fit, {word}"] = top.stairs(own["model"].values, edges, **look)
    by_charge = histogram.sel(charge=[-1, 1]).transpose("charge", ...)
    (negative, positive), errors = by_charge["data"].values, by_charge["error"].values
    with np.errstate(all="ignore"):
        total = np.where((negative > 0) & (positive > 0), negative + positive, np.nan)
        error = 2 * np.hypot(positive * errors[0], negative * errors[1]) / total**2
        seen = np.where(np.isnan(total), np.nan, asymmetry(negative, positive))
        fitted = asymmetry(*by_charge["model"].values)
    bottom.axhline(0, color="0.7", linewidth=0.6)
    bottom.errorbar(centres, seen, error, **DATA)
    bottom.stairs(fitted, edges, color="0.3", baseline=None, linewidth=MODEL["linewidth"])
    reach = np.abs(seen) + np.minimum(error, np.nanpercentile([0, *error], _SHOWN_ERRORS))
    limit = min(1.1 * np.nanmax(reach, initial=0.05), 1)
    bottom.set(ylabel=r"$A_\mathrm{raw}$", ylim=(-limit, limit))
    _set_scales(top, bottom, histogram, log=log)
    return lines


def _draw(
    histograms: Sequence[xr.Dataset], titles: Sequence[str], ax: AxesGrid, *, log: bool
) -> Figure:
    """A panel for each histogram, and one legend."""
    first = histograms[0]
    is_split = "charge" in first.dims
    entries = 2 * len(_CHARGE_LABELS) if is_split else first.sizes["component"] + 3
    panels = _panels(len(histograms), entries, ax)
    lines: Lines = {}
    for (top, bottom), histogram, title in zip(panels, histograms, titles, strict=True):
        draw = _draw_charges if is_split else _draw_fit
        lines |= draw(top, bottom, histogram, log=log)
        top.set_title(title, fontsize="medium")
    return _add_legend(panels, lines, is_own=ax is None)


def _stored(result: xr.Dataset, names: Mapping[str, str], kind: str, pair: str) -> xr.Dataset:
    """Some stored variables under the `names` that `argand.project` gives them."""
    histogram = result[list(names)].rename(names)
    return histogram.assign_attrs(variable={"kind": kind, "pair": pair, "rank": ""})


def _in_this_sample(result: xr.Dataset, sample: str | None) -> tuple[xr.Dataset, str]:
    """`one_sample`, without the components of other modes."""
    result, name = one_sample(result, sample)
    return result.isel(component=result["projection_component"].values.any(axis=(1, 2))), name


def _of_distinct_pairs(result: xr.Dataset, names: Mapping[str, str]) -> list[xr.Dataset]:
    """The histogram of each pair's m², unless it repeats the particles of an earlier pair."""
    labels = [str(label) for label in result["pair_label"].values]
    particles = [sorted(label.split()) for label in labels]
    names = {**names, "projection_edges": "edges"}
    return [
        _stored(result.isel(pair=i), names, "square", label)
        for i, label in enumerate(labels)
        if particles[i] not in particles[:i]
    ]


def projections(
    result: xr.Dataset, *, sample: str | None = None, log: bool = False, ax: AxesGrid = None
) -> Figure:
    """Draw each distinct pair's m², with the fit, its components and the pulls.

    `ax` has two rows, and a column for each distinct pair.
    """
    result, name = _in_this_sample(result, sample)
    names = {f"projection_{key}": key for key in ("data", "error", "model", "background")}
    histograms = _of_distinct_pairs(result, names | {"projection_component": "component_model"})
    return _draw(histograms, [name for _ in histograms], ax, log=log)


def peaks(
    result: xr.Dataset, *, sample: str | None = None, log: bool = False, ax: AxesGrid = None
) -> Figure:
    """Draw the mass around each peak that is too narrow for `projections`.

    `ax` has two rows, and a column for each such peak.
    """
    result, name = _in_this_sample(result, sample)
    if "peak_data" not in result:
        raise ArgandError("This result has no narrow peak. argand.project makes any histogram.")
    keys = "data", "error", "model", "model_error", "background", "component_model", "edges"
    names = {f"peak_{key}": key for key in keys}
    histograms = [
        _stored(result.isel(peak=i), names, "mass", str(pair))
        for i, pair in enumerate(result["peak_pair"].values)
    ]
    titles = [", ".join(filter(None, [name, typeset(peak)])) for peak in result["peak"].values]
    return _draw(histograms, titles, ax, log=log)


def charges(
    result: xr.Dataset, *, sample: str | None = None, log: bool = False, ax: AxesGrid = None
) -> Figure:
    """Draw each distinct pair's m² for both charges, above their raw asymmetry.

    `ax` has two rows, and a column for each distinct pair.
    """
    result, name = one_sample(result, sample)
    if "charge_data" not in result:
        raise ArgandError("This result has no charges apart. It needs [cp], and no blinding.")
    histograms = _of_distinct_pairs(result, {f"charge_{x}": x for x in ("data", "error", "model")})
    return _draw(histograms, [name for _ in histograms], ax, log=log)


def projection(histogram: xr.Dataset, *, log: bool = False, ax: AxesGrid = None) -> Figure:
    """Draw a result of `argand.project` on two axes, of which the lower has the pulls.

    For one that is split by charge, the lower has the raw asymmetry.
    """
    histogram = as_dataset(histogram)
    if "variable" not in histogram.attrs:
        raise ArgandError("Give a result of argand.project. For a fit, use plot.projections.")
    parts = [literal(histogram.attrs["sample"])] if histogram.attrs["sample"] else []
    for cut in histogram.attrs["slice"]:
        symbol, _, unit = variable_label(cut["kind"], cut["pair"], cut["rank"]).partition(" [")
        parts.append(f"{cut['low']:.4g} < {symbol} < {cut['high']:.4g} {unit[:-1]}".strip())
    if "charge" in histogram.coords and "charge" not in histogram.dims:
        parts.append(f"{_CHARGE_LABELS[int(histogram['charge'])]} charge")
    return _draw([histogram], ["\n".join(parts)], ax, log=log)
