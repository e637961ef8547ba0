"""Angular moments against mass."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from argand.datasets.spin_density import FLAT_DIRECTION, OK
from argand.datasets.store import as_dataset
from argand.errors import ArgandError, suggest
from argand.plot.style import DATA, MODEL, axes_for, figure_of, literal, new_figure, note_acceptance
from argand.plot.waves import tprime_bin


def moments(
    result: xr.Dataset,
    *,
    tprime: float | None = None,
    fit: xr.Dataset | None = None,
    select: Sequence[str] | None = None,
    ax: Any = None,
) -> Figure:
    """A panel for each moment of a binned stage 1, or of `argand.legendre_moments`.

    The latter's samples are added; pick one with ``result.sel(sample=[name])``. `select` names the
    moments, by default the first 24. `ax` holds as many axes.
    """
    data, model = as_dataset(result), None
    if "moment_value" not in data:
        raise ArgandError("This result has no moments.")
    known, title = list(data["moment"].values), ""
    for name in set(select or []) - set(known):
        raise ArgandError(f'There is no moment "{name}". {suggest(name, known)}')
    if "tprime" in data.dims:
        if (part := tprime_bin(data, tprime)) is None:
            raise ArgandError(f"No bin holds t' = {tprime}.")
        data = part[["moment_value", "moment_error"]].where(
            part["status"].isin([OK, FLAT_DIRECTION])
        )
        model = None if fit is None else tprime_bin(fit, float(part["tprime"]))
    else:
        title = " + ".join(data["sample"].values)
        errors = (data["moment_error"] ** 2).sum("sample") ** 0.5
        model = data = (
            data.drop_vars(["status", "message"]).sum("sample").assign(moment_error=errors)
        )
    names = list(select or known[:24])
    if ax is None:
        columns = min(len(names), 4)
        rows = -(-len(names) // columns)
        figure = new_figure(3.8 * columns, 2.8 * rows)
        figure.suptitle(literal(title))
        ax = [figure.add_subplot(rows, columns, i + 1) for i in range(len(names))]
    for panel, name in zip(map(axes_for, np.ravel(ax)), names, strict=False):
        part = data.sel(moment=name)
        panel.axhline(0, color="0.8", linewidth=0.6)
        mass, value, error = (part[x].values for x in ("mass", "moment_value", "moment_error"))
        panel.errorbar(mass, value, error, **DATA)
        if model is not None and "model_moment" in model:
            panel.plot(model["mass"].values, model["model_moment"].sel(moment=name).values, **MODEL)
        panel.set(xlabel="$m$ [GeV]", ylabel=f"{literal(name)} [events / bin]")
        note_acceptance(panel, result, fit)
    return figure_of(panel)
