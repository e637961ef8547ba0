"""The tables of a selection of waves."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from argand.arrays import Bools
from argand.datasets.result_table import Labels, Numbers, Table
from argand.datasets.store import CELL


def _mass_ranges(selection: xr.Dataset, on: Bools) -> str:
    """The stretches of mass in which `on` (bin,) holds."""
    steps = np.diff(on.astype(int), prepend=0, append=0)
    lows = selection["mass_low"].values[steps[:-1] > 0]
    highs = selection["mass_high"].values[steps[1:] < 0]
    return ", ".join(f"{low:.4g} to {high:.4g}" for low, high in zip(lows, highs, strict=True))


def shown(selection: xr.Dataset) -> list[Table]:
    """A row for each wave that is on anywhere."""
    chosen = selection.isel(wave=selection["selected"].any(CELL).values)
    on = chosen["selected"].values
    highest = np.where(on, chosen["significance"].values, 0).max(axis=(0, 1))
    near = chosen["near_threshold"].values.sum(axis=(0, 1))
    anywhere = np.logical_or.reduce(on)
    order = np.argsort(-highest, kind="stable")
    remarks = np.where(chosen["always_on"].values, "always on", "")
    columns: list[Labels | Numbers] = [
        Labels("wave", chosen["wave"].values[order]),
        Numbers("cells", on.sum(axis=(0, 1))[order], style="d"),
        Numbers("near the threshold", near[order], style="d"),
        Numbers("highest σ", highest[order], style=".1f"),
        Labels("masses [GeV]", [_mass_ranges(chosen, anywhere[:, i]) for i in order]),
        Labels("", remarks[order]),
    ]
    notes = [
        f"If the model is right, {float(selection['false_waves']):g} false waves are expected in "
        "each t′ bin. Wrong isobars or a wrong acceptance bring more."
    ]
    if near.any():
        notes.append("Near the threshold, an intensity tends to be too high by about its error.")
    notes += [f"Warning: {line}" for line in selection.attrs.get("warnings", [])]
    title = f"Selection: {len(order)} of {selection.sizes['wave']} waves"
    return [Table(f"{title}, in {selection['status'].size} cells", columns, notes)]


def to_export(selection: xr.Dataset) -> Iterator[Table]:
    """A row for each wave in each cell in which it is on."""
    t, m, wave = places = np.nonzero(selection["selected"].values)
    columns: list[Labels | Numbers] = []
    for axis, bins in (("tprime", t), ("mass", m)):
        columns += [Labels(x, selection[x].values[bins]) for x in (f"{axis}_low", f"{axis}_high")]
    columns += [
        Labels("wave", selection["wave"].values[wave]),
        Labels("near_threshold", selection["near_threshold"].values[places].astype(int)),
        Numbers("significance", selection["significance"].values[places]),
    ]
    title = "The selected waves, with their significance in standard deviations. GeV throughout."
    yield Table(title, columns, name="selection")
