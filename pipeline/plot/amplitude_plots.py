"""Argand diagrams: a wave's amplitude in the complex plane.

Stage 1 measures no overall phase, so each diagram says what its phase is taken from.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from argand.arrays import Complexes
from argand.datasets.store import as_dataset
from argand.errors import ArgandError
from argand.plot.layers import Layer, Look, panel_of, per_width, set_shared_title
from argand.plot.panels import branch_label, new_grid, set_title
from argand.plot.selection import data_bin, describes, good_cells, model_bin
from argand.plot.smooth import smooth_path
from argand.plot.style import (
    ARGAND_ERRORS,
    MASS_LABEL,
    axes_for,
    figure_of,
    font_scale,
    note_acceptance,
    tprime_label,
    typeset,
)
from argand.stage1_massindep.observables import relative_amplitude
from argand.stage2_resfit.overlay import Amplitudes, overall_phase, rotated_amplitudes

_FROM_THE_FIT = "Phase of each bin taken from the fit, not measured"
_COLOUR_BAR = 0.9  # inches beside a page


def default_reference(data: xr.Dataset, wave: str, fit: xr.Dataset | None) -> str:
    """The first wave of the sector that shares most bins with `wave`; a fitted one, if that is."""
    names = data["wave"].values
    own = list(names).index(wave)
    eligible = data["sector"].values == data["sector"].values[own]
    if fit is not None and describes(fit, [wave]):
        eligible &= np.isin(names, fit["wave"].values)
    active = data["active"].values
    shared = (active & active[:, [own]]).sum(axis=0)
    return str(names[np.argmax(np.where(eligible, shared, -1))])


def _against_wave(
    data: xr.Dataset, model: xr.Dataset | None, wave: str, reference: str
) -> tuple[Amplitudes, Complexes | None]:
    """The measured amplitudes and those of any model, where the reference is real in each."""
    sectors = data["sector"].sel(wave=[wave, reference]).values
    if sectors[0] != sectors[1]:
        raise ArgandError(
            f'"{wave}" and "{reference}" do not interfere. Choose a reference of the same sector.'
        )
    real, imag = (x.isel(tprime=0) for x in relative_amplitude(as_dataset(data), wave, reference))
    values = real["value"].values + 1j * imag["value"].values
    points = Amplitudes(values, real["error"].values, imag["error"].values)
    if model is None or not describes(model, [reference]):
        return points, None
    rho = model["model_rho"].sel(wave=[wave, reference], wave_b=reference).values
    own = rho[:, 1].real
    return points, rho[:, 0] * np.where(own > 0, own, np.nan) ** -0.5


def _against_fit(data: xr.Dataset, model: xr.Dataset, wave: str) -> tuple[Amplitudes, Complexes]:
    """The measured amplitudes, each bin turned towards the model, and the model's."""
    aligned = model[["model_amplitude"]].reindex(mass=data["mass"].values)
    is_fitted = np.isfinite(aligned["model_amplitude"].sel(wave=wave).values[:, 0])
    points = rotated_amplitudes(data, wave, overall_phase(data, aligned, wave))
    points = points._replace(values=np.where(is_fitted, points.values, np.nan))
    return points, model["model_amplitude"].sel(wave=wave).values[:, 0]


def _draw_diagram(
    ax: Axes,
    data: xr.Dataset,
    model: xr.Dataset | None,
    wave: str,
    reference: str | None,
    look: Look,
) -> PathCollection:
    """Draw one t′ bin against a `reference`, or with None against the model. Returns the dots."""
    curve: Complexes | None
    if reference is None:
        assert model is not None
        points, curve = _against_fit(data, model, wave)
        origin = _FROM_THE_FIT
    else:
        points, curve = _against_wave(data, model, wave, reference)
        origin = f"Phase against {typeset(reference)}"
        if reference == wave:
            origin = "The reference wave: real by convention"
    layer = Layer(ax, look)
    if layer.panel.origin not in (None, origin):
        raise ArgandError(
            "These axes hold amplitudes with another origin of the phase. Pass the same "
            "reference, or phase_from_fit, for all of them."
        )
    layer.panel.origin = origin
    low, high = data["mass_low"].values, data["mass_high"].values
    scale = np.sqrt(per_width(layer.panel, low, high))
    if model is not None and curve is not None and np.isfinite(curve).any():
        edges = model["mass_low"].values, model["mass_high"].values
        layer.curve(*smooth_path(*edges, curve * np.sqrt(per_width(layer.panel, *edges))), "fit")

    good = good_cells(data, wave) & np.isfinite(points.values)
    values, x_error, y_error = (scale[good] * part[good] for part in points)
    ax.errorbar(values.real, values.imag, xerr=x_error, yerr=y_error, **ARGAND_ERRORS)
    size = font_scale()
    dots = ax.scatter(values.real, values.imag, s=12 * size**2, color=layer.color, zorder=4)
    if layer.is_plain:
        dots.set(array=data["mass"].values[good], clim=(low.min(), high.max()), edgecolor="face")
    layer.add(dots)
    layer.finish(place="best")
    ax.plot(0, 0, "+", color="0.4", markersize=7 * size, markeredgewidth=0.7 * size)
    ax.set_aspect("equal", adjustable="datalim")
    width = layer.panel.width
    unit = f" [(events / {1000 * width:.4g} MeV)$^{{1/2}}$]" if width else ""
    ax.set(xlabel=f"Re $T${unit}", ylabel=f"Im $T${unit}")
    note_acceptance(ax, data, model)
    return dots


def argand_diagram(
    waves: xr.Dataset,
    wave: str,
    *,
    reference: str | None = None,
    phase_from_fit: bool = False,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    label: str | None = None,
    color: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a wave's amplitude in the complex plane, coloured by mass.

    The phase is the measured one against a `reference` wave, by default the first of the sector.
    For a rank above 1, the part of T that is coherent with the reference is drawn.

    With `phase_from_fit`, each bin takes its overall phase from the `fit` instead, and the first
    column of T is drawn. Resonances then turn anticlockwise, but so would real amplitudes: the
    circle is the model's, and no evidence for it. The other options are those of `intensity`.
    """
    if not isinstance(wave, str):
        raise ArgandError("A sum of waves has no amplitude. Name one wave.")
    data = data_bin(waves, tprime, [wave] if reference is None else [wave, reference])
    if "covariance" not in data:
        raise ArgandError("This input has no amplitudes. Draw its intensities and phases.")
    model = model_bin(fit, data, [wave])
    if phase_from_fit and reference is not None:
        raise ArgandError("The phase has one origin. Pass reference or phase_from_fit, not both.")
    if phase_from_fit and model is None:
        raise ArgandError(f'phase_from_fit needs a fit that describes "{wave}" in this t\' bin.')
    if not phase_from_fit and reference is None:
        reference = default_reference(data, wave, fit)
    ax = axes_for(ax)
    dots = _draw_diagram(ax, data, model, wave, reference, Look(label, color))
    if dots.get_array() is not None:
        figure_of(ax).colorbar(dots, ax=ax, label=MASS_LABEL)
    origin = panel_of(ax).origin or ""
    set_shared_title(ax, [typeset(wave), tprime_label(data), origin, branch_label(data).strip()])
    return figure_of(ax)


def argand_page(waves: xr.Dataset, names: Sequence[str], fit: xr.Dataset | None) -> Figure:
    """A figure with the Argand diagram of each named wave, in the one t′ bin of `waves`."""
    data = data_bin(waves, None, names)
    title = f"Amplitudes with their measured phases, {tprime_label(data)}{branch_label(data)}"
    panels = new_grid(len(names), title, size=(3.1, 3.2), title_lines=2, beside=_COLOUR_BAR)
    for ax, name in zip(panels, names, strict=True):
        model = model_bin(fit, data, [name])
        dots = _draw_diagram(ax, data, model, name, default_reference(data, name, fit), Look())
        set_title(ax, f"{typeset(name)}\n{panel_of(ax).origin}", "small")
    box = max((ax.get_position() for ax in panels), key=lambda box: (box.x1, box.y1))
    bar = figure_of(ax).add_axes((box.x1 + 0.08 * box.width, box.y0, 0.06 * box.width, box.height))
    figure_of(ax).colorbar(dots, cax=bar, label=MASS_LABEL)
    return figure_of(ax)
