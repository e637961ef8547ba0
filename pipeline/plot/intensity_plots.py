"""The intensities of binned waves and of their coherent sums."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.datasets.store import as_dataset
from argand.errors import ArgandError
from argand.plot.layers import (
    Layer,
    Look,
    legend_share,
    panel_of,
    per_width,
    per_width_label,
    set_shared_heading,
    set_shared_title,
)
from argand.plot.panels import branch_label, given_panels, new_grid
from argand.plot.selection import data_bin, good_cells, require_one_channel
from argand.plot.smooth import smooth_curve
from argand.plot.style import (
    MASS_LABEL,
    NONRESONANT,
    AxesGrid,
    axes_for,
    colour,
    figure_of,
    font_scale,
    note_acceptance,
    tprime_label,
    typeset,
)
from argand.plot.wave_sums import (
    Intensity,
    ModelIntensity,
    observed_intensity,
    require_sums,
    spin_groups,
    summed_intensities,
)
from argand.stage1_massindep.observables import (
    Selection,
    freed_owners,
    selected_waves,
    summed_dimensions,
)
from argand.stage1_massindep.overview import other_minima

TPRIME_LABEL = "$t'$ [GeV$^2$]"
_ALL_WAVES = "All waves"
_LEAST_HEIGHT = 1e-9  # events; keeps the range of an empty panel from being zero
_LEAST_VISIBLE = 0.01  # of the data's height; a lower curve is hidden by the axis
_MOST_NAMED = 2  # waves of a coherent sum that its title lists
_MOST_LARGE_PANELS = 9
_FILLED = 0.93  # of a panel's height, by the points and the legend


def _draw_model(layer: Layer, model: ModelIntensity, height: float) -> float:
    """Draw a fit's total, and each component that can be seen. Returns the highest value."""
    scale = per_width(layer.panel, model.low, model.high)
    components = model.components if layer.is_plain else []
    name = "fit"
    if len(components) == 1:  # it would lie under the total
        only, resonant, _ = components[0]
        name = f"fit: {typeset(only) if resonant else 'nonresonant'}"
        components = []
    layer.curve(*smooth_curve(model.low, model.high, scale * model.total), name)
    highest = np.nanmax(scale * model.total)
    for i, (name, resonant, values) in enumerate(components):
        peak = np.nan_to_num(scale * values).max()
        if peak > _LEAST_VISIBLE * height:
            curve = smooth_curve(model.low, model.high, scale * values)
            (line,) = layer.ax.plot(
                *curve, color=colour(i) if resonant else NONRESONANT, linewidth=font_scale()
            )
            layer.panel.legend.append((line, typeset(name) if resonant else "nonresonant"))
            highest = max(highest, peak)
    return float(highest)


def _mark_incomplete(layer: Layer, found: Intensity) -> None:
    """Shade the bins whose sums are left out."""
    if not found.incomplete.any():
        return
    low, high = found.low[found.incomplete], found.high[found.incomplete]
    bands = layer.ax.broken_barh(
        list(zip(low, high - low, strict=True)),
        (0, 1),
        transform=layer.ax.get_xaxis_transform(),
        color="0.9",
        zorder=0,
    )
    name = "a cell is missing"
    if name not in [text for _, text in layer.panel.legend]:
        layer.panel.legend.append((bands, name))


def draw_intensity(
    ax: Axes, found: Intensity, look: Look, *, along: str = "mass", relative: bool = False
) -> None:
    """Draw an intensity with any fit, its legend and the labels of its axes."""
    layer = Layer(ax, look)
    panel = layer.panel
    widths = found.high - found.low
    if relative:
        scale, label = np.ones(len(widths)), "Share of the total intensity"
    elif along == "mass":
        scale = per_width(panel, found.low, found.high)
        label = per_width_label(panel, "Intensity")
    elif (widths > 0).all():
        scale, label = 1 / widths, "Intensity / GeV$^2$"
    else:
        scale, label = np.ones(len(widths)), "Intensity"
    shown = np.isfinite(found.value)
    value, error = (scale * found.value)[shown], (scale * found.error)[shown]
    centres = (found.low + found.high)[shown] / 2
    layer.points(centres, value, error, None if along == "mass" else widths[shown] / 2)

    height = value.max(initial=_LEAST_HEIGHT)
    reach = np.nan_to_num(error)
    top = min((value + reach).max(initial=height), 1.5 * height)
    if (value < -_LEAST_HEIGHT).any():  # as a freed wave is, once its noise is subtracted
        panel.bottom = min(panel.bottom, 1.05 * (value - reach).min())
        top = max(top, (value + reach).max(), -panel.bottom)
    if found.model is not None:
        highest = _draw_model(layer, found.model, height)
        top = np.clip(highest, top, 2.5 * top)  # components that cancel may dwarf the data
    _mark_incomplete(layer, found)
    layer.finish()
    panel.top = max(panel.top, top)
    is_empty = panel.top <= _LEAST_HEIGHT
    ax.set_ylim(panel.bottom, 1 if is_empty else panel.top / (_FILLED - legend_share(panel)))
    ax.update_datalim([(found.low.min(), 0), (found.high.max(), 0)])
    ax.margins(x=0.01)
    ax.set_xlabel(MASS_LABEL if along == "mass" else TPRIME_LABEL)
    ax.set_ylabel(label)


def _tprime_bins(
    waves: xr.Dataset, tprime: float | None, over: Sequence[str], fit: xr.Dataset | None
) -> xr.Dataset:
    """The t′ bins that a plot shows: all of them for a sum, or else the one that holds `tprime`."""
    require_one_channel(waves)
    if fit is not None:
        require_one_channel(fit)
    if "rho" not in waves:
        raise ArgandError("This result has no intensities of waves. Pass that of stage 1.")
    if not over:
        return as_dataset(data_bin(waves, tprime, []))
    if tprime is not None:
        raise ArgandError(
            "tprime picks one bin, and sum_over takes all of them. Pass one of the two, or select "
            "bins first, as in waves.sel(tprime=slice(0.1, 0.3))."
        )
    return waves


def sum_label(waves: xr.Dataset) -> str:
    """The t′ bin of `waves` for a title, or the sum over its several."""
    count = waves.sizes["tprime"]
    if count == 1:
        return tprime_label(waves.isel(tprime=0))
    low, high = waves["tprime_low"].values.min(), waves["tprime_high"].values.max()
    return f"Sum of {count} $t'$ bins in {low:.3g}–{high:.3g} GeV$^2$, errors in quadrature"


def _sum_name(waves: xr.Dataset, wave: Selection, names: Sequence[str]) -> str:
    """The title of a wave, or of a coherent sum."""
    known = [str(name) for name in waves["wave"].values]
    if isinstance(wave, str):
        return typeset(wave)
    if len(names) <= _MOST_NAMED:
        return " + ".join(map(typeset, names))
    if set(names) == set(known):
        return _ALL_WAVES
    return f"Coherent sum of {len(names)} waves"


def intensity(
    waves: xr.Dataset,
    wave: Selection = None,
    *,
    tprime: float | None = None,
    sum_over: str | Sequence[str] = (),
    relative: bool = False,
    fit: xr.Dataset | None = None,
    label: str | None = None,
    color: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the intensity of a wave, or of a coherent sum, against mass.

    Parameters
    ----------
    waves : a stage-1 result.
    wave : a name, several, or a test of names, as in `observables.intensity`. All by default.
    tprime : a value in GeV² inside the bin to show; the first bin by default.
    sum_over : "tprime" adds up the t′ bins. "mass" adds up the mass bins, and draws against t′.
    relative : divide by the coherent sum of all waves.
    fit : a stage-2 result. It is drawn where it describes all the waves in all the cells.
    label, color : the legend entry and the colour, to tell several results in one `ax` apart.
    """
    over = summed_dimensions(sum_over)
    if len(set(over)) > 1:
        raise ArgandError("A sum over both is one number. argand.observables.intensity gives it.")
    along = "tprime" if "mass" in over else "mass"
    data = _tprime_bins(as_dataset(waves), tprime, over, fit)
    names = selected_waves(data, wave)
    if along == "mass" and not relative:
        (found,) = summed_intensities(data, {"": names}, fit).values()
    elif fit is None:
        found = observed_intensity(data, names, along=along, relative=relative)
    else:
        raise ArgandError('A fit is not drawn with relative=True or sum_over="mass". Leave it out.')

    cells = sum_label(data)
    if along == "tprime":
        low, high = data["mass_low"].values.min(), data["mass_high"].values.max()
        cells = f"Sum of {data.sizes['mass']} mass bins in {low:.4g}–{high:.4g} GeV"
    ax = axes_for(ax)
    draw_intensity(ax, found, Look(label, color), along=along, relative=relative)
    set_shared_title(ax, [_sum_name(data, wave, names), cells, branch_label(data).strip()])
    note_acceptance(ax, data, fit)
    return figure_of(ax)


def draw_intensities(
    found: Mapping[str, Intensity],
    title: str,
    sources: Sequence[xr.Dataset | None],
    look: Look,
    ax: AxesGrid = None,
) -> Figure:
    """Draw a panel for each intensity, by its title. `sources` say whether they are corrected."""
    if ax is not None:
        panels = given_panels(ax, len(found))
    elif len(found) <= _MOST_LARGE_PANELS:
        panels = new_grid(len(found), title, most_columns=3, size=(4.4, 3.2), simple=True)
    else:
        panels = new_grid(len(found), title, simple=True)
    for panel, (name, own) in zip(panels, found.items(), strict=True):
        draw_intensity(panel, own, look)
        set_shared_title(panel, [name])
        note_acceptance(panel, *sources)
    set_shared_heading(panels[0], title)
    return figure_of(panels[0])


def whole_waves(waves: xr.Dataset, select: Selection = None) -> dict[str, list[str]]:
    """The selected waves by name. Each is a sum of one, but a freed wave is that of its steps."""
    names = selected_waves(waves, select)
    owners = freed_owners(waves)
    sums: dict[str, list[str]] = {}
    for name in names:
        owner = owners.get(name)
        is_whole = owner and all(step in names for step in owners if owners[step] == owner)
        sums.setdefault(str(owner) if is_whole else name, []).append(name)
    return sums


def spin_sums(
    waves: xr.Dataset, select: Selection = None, *, by_projection: bool = False
) -> dict[str, list[str]]:
    """The waves of each spin total by its title, after all the selected waves together."""
    require_sums(waves)
    names = selected_waves(waves, select)
    sums = {_ALL_WAVES if select is None else "All selected waves": names}
    for key, own in spin_groups(names, by_projection=by_projection).items():
        count = len(whole_waves(waves, own))
        sums[f"{typeset(key)}, {count} {'wave' if count == 1 else 'waves'}"] = own
    return sums


def _mass_spectra(
    waves: xr.Dataset, tprime: float | None, sum_over: str | Sequence[str], fit: xr.Dataset | None
) -> xr.Dataset:
    """The t′ bins of a page of panels, all of which are drawn against the mass."""
    over = summed_dimensions(sum_over)
    if "mass" in over:
        raise ArgandError('sum_over takes only "tprime" here. argand.plot.intensity takes "mass".')
    return _tprime_bins(as_dataset(waves), tprime, over, fit)


def intensities(
    waves: xr.Dataset,
    select: Selection = None,
    *,
    tprime: float | None = None,
    sum_over: str | Sequence[str] = (),
    fit: xr.Dataset | None = None,
    label: str | None = None,
    color: str | None = None,
    ax: AxesGrid = None,
) -> Figure:
    """Draw a panel for each selected wave, by default for all. The options are `intensity`'s."""
    data = _mass_spectra(waves, tprime, sum_over, fit)
    found = summed_intensities(data, whole_waves(data, select), fit)
    titled = {typeset(name): own for name, own in found.items()}
    title = sum_label(data) + branch_label(data)
    return draw_intensities(titled, title, [data, fit], Look(label, color), ax)


def spin_totals_title(waves: xr.Dataset) -> str:
    """The title of a page of spin totals."""
    return f"Coherent sums of waves. {sum_label(waves)}{branch_label(waves)}"


def spin_totals(
    waves: xr.Dataset,
    select: Selection = None,
    *,
    by_projection: bool = False,
    tprime: float | None = None,
    sum_over: str | Sequence[str] = (),
    fit: xr.Dataset | None = None,
    label: str | None = None,
    color: str | None = None,
    ax: AxesGrid = None,
) -> Figure:
    """Draw the coherent sum of the selected waves, and that of each J^PC among them.

    `by_projection` gives one for each J^PC M^ε. The other options are those of `intensity`.
    """
    data = _mass_spectra(waves, tprime, sum_over, fit)
    found = summed_intensities(data, spin_sums(data, select, by_projection=by_projection), fit)
    return draw_intensities(found, spin_totals_title(data), [data, fit], Look(label, color), ax)


def local_minima(
    waves: xr.Dataset,
    wave: str,
    *,
    tprime: float | None = None,
    within: float = 20.0,
    ax: Axes | None = None,
) -> Figure:
    """Draw a wave's intensity at the best minimum, and at all others `within` so much NLL of it."""
    data = data_bin(waves, tprime, [wave])
    if "minimum_nll" not in data:
        raise ArgandError("This input is no fit to events, so it has no list of minima.")
    ax = axes_for(ax)
    intensity(waves, wave, tprime=tprime, ax=ax)

    minima = other_minima(data, wave, good_cells(data, wave), within)
    scale = per_width(panel_of(ax), data["mass_low"].values, data["mass_high"].values)
    values = scale[minima.mass_bin] * minima.intensity
    # The colour scale goes on beyond `within`, because its last colours are too pale.
    dots = ax.scatter(
        data["mass"].values[minima.mass_bin],
        values,
        c=minima.delta_nll,
        marker="x",
        s=18 * font_scale() ** 2,
        cmap="plasma",
        vmin=0,
        vmax=1.15 * within,
    )
    bar = figure_of(ax).colorbar(dots, ax=ax, label=r"Other minima: $\Delta(-\ln L)$")
    bar.ax.set_ylim(0, within)
    _, top = ax.get_ylim()
    ax.set_ylim(0, max(top, 1.1 * values.max(initial=0)))
    return figure_of(ax)
