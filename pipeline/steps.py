"""The steps of any analysis, on an `Executor`. The API and the commands both call these."""

from importlib import import_module
from pathlib import Path
from typing import Any

import xarray as xr

from argand.cluster import Executor
from argand.config.load import Analysis
from argand.datasets.store import group_attributes, open_group, reading
from argand.errors import DataError
from argand.inputs import differences, settings_of
from argand.report import write_figures


def kind(analysis: Analysis) -> Any:
    """The module that holds the steps of this kind of analysis."""
    return import_module("argand.binned.steps")


def has_own_stage1(analysis: Analysis) -> bool:
    """False if stage 2 takes its input from elsewhere."""
    return not (analysis.config.stage2 and analysis.config.stage2.input)


def stored_fit(analysis: Analysis) -> xr.Dataset | None:
    """The store's stage 2, if it has one. One of another model is refused."""
    stored = group_attributes(analysis.output, "stage2")
    if stored is None or analysis.config.stage2 is None:
        return None
    wanted = settings_of(analysis.config.stage2, exclude={"input"})
    if changed := list(differences(stored["settings"]["stage2"], wanted, "stage2")):
        raise DataError(
            f"{analysis.output}: its stage 2 was fitted with another {', '.join(changed[:6])}. "
            'Run "argand stage2", or pass the same --set as then.'
        )
    return open_group(analysis.output, "stage2").load()


def run_report(analysis: Analysis, executor: Executor) -> Path:
    """Write the figures, and return their folder."""
    folder = analysis.output.with_name(f"{analysis.output.stem}-report")
    with reading(analysis.output):
        write_figures(folder, kind(analysis).figures(analysis, stored_fit(analysis)), executor)
    return folder
