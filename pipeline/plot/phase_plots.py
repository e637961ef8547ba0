"""The relative phases of binned waves."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.datasets.spin_density import OK
from argand.errors import ArgandError
from argand.fitting.angles import capped_errors
from argand.plot.layers import Layer, Look, make_room_for_legend, set_shared_title
from argand.plot.panels import branch_label
from argand.plot.selection import data_bin, model_bin
from argand.plot.smooth import smooth_curve
from argand.plot.style import (
    MASS_LABEL,
    axes_for,
    figure_of,
    note_acceptance,
    tprime_label,
    typeset,
)
from argand.stage2_resfit.overlay import continuous_phases, model_phase

PHASE_LABEL = r"$\Delta\phi$ [deg]"


def draw_phase(
    ax: Axes,
    data: xr.Dataset,
    model: xr.Dataset | None,
    pair: tuple[str, str],
    look: Look,
    *,
    legend: bool = True,
) -> None:
    """Draw arg ρ_ab of one t′ bin and any model, on the turn of the phases that the panel has."""
    layer = Layer(ax, look)
    known = list(data["wave"].values)
    a, b = (known.index(name) for name in pair)
    errors = data["phase_error"][:, a, b].values
    rho = data["rho"][:, a, b].values
    together = data["active"].values[:, [a, b]].all(axis=1)
    good = (data["status"].values == OK) & together
    good &= np.isfinite(errors) & np.isfinite(rho)
    mass, errors = data["mass"].values[good], capped_errors(errors[good])
    curve = None if model is None else model_phase(model, *pair)
    degrees = continuous_phases(mass, np.angle(rho[good], deg=True), errors, curve)

    turns = 0.0
    if len(mass) and layer.panel.phases is None:
        layer.panel.phases = mass, degrees
    elif len(mass) and layer.panel.phases is not None:
        turns = 360 * np.round(np.median(np.interp(mass, *layer.panel.phases) - degrees) / 360)
    if model is not None and curve is not None:
        values = np.full(model.sizes["mass"], np.nan)
        values[np.isin(model["mass"].values, curve.mass)] = curve.degrees + turns
        low, high = model["mass_low"].values, model["mass_high"].values
        layer.curve(*smooth_curve(low, high, values), "fit")
    layer.points(mass, degrees + turns, errors)
    layer.finish(legend=legend)
    if ax.get_legend():
        make_room_for_legend(ax)
    reason = ""
    if data["sector"].values[a] != data["sector"].values[b]:
        reason = "no interference"
    elif not together.any() and curve is None and layer.panel.phases is None:
        reason = "never on together"
    if reason and not len(mass):
        note = {"ha": "center", "fontsize": "small", "color": "0.35"}
        ax.text(0.5, 0.5, reason, note, transform=ax.transAxes)
        ax.set_yticks([])


def phase(
    waves: xr.Dataset,
    wave: str,
    reference: str,
    *,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    label: str | None = None,
    color: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the phase of `wave` minus that of `reference`, in degrees, against mass.

    The options are those of `intensity`.
    """
    if not (isinstance(wave, str) and isinstance(reference, str)):
        raise ArgandError("A sum of waves has no phase. Name one wave, and one reference.")
    data = data_bin(waves, tprime, [wave, reference])
    model = model_bin(fit, data, [wave, reference])
    ax = axes_for(ax)
    draw_phase(ax, data, model, (wave, reference), Look(label, color))
    note_acceptance(ax, data, model)
    pair = f"{typeset(wave)} $-$ {typeset(reference)}"
    set_shared_title(ax, [pair, tprime_label(data), branch_label(data).strip()])
    ax.set(xlabel=MASS_LABEL, ylabel=PHASE_LABEL)
    return figure_of(ax)
