"""How many events the cells of a stage-1 result have for their parameters."""

from typing import NamedTuple

import numpy as np
import xarray as xr


class TypicalCell(NamedTuple):
    """Three medians over the cells, each taken by itself."""

    events: float
    parameters: float
    events_per_parameter: float


def typical_cell(waves: xr.Dataset) -> TypicalCell:
    """The size of a typical cell. Only the waves that are on in a cell add to its parameters."""
    wave_of_parameter = waves["parameter_wave"].values
    parameters = waves["active"].sel(wave=wave_of_parameter).values.sum(axis=-1)
    events = waves["data_events"].values
    return TypicalCell(
        events=float(np.median(events)),
        parameters=float(np.median(parameters)),
        events_per_parameter=float(np.median(events / np.maximum(parameters, 1))),
    )
