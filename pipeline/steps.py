"""The steps of any analysis, on an `Executor`. The API and the commands both call these."""

from importlib import import_module
from pathlib import Path
from typing import Any

import xarray as xr

from argand.cluster import Executor
from argand.config.load import Analysis
from argand.datasets.store import group_attributes, open_group, reading
from argand.records import require_same
from argand.report import write_figures
from argand.toy_files import simulated_truth


def kind(analysis: Analysis) -> Any:
    """The module that holds the steps of this kind of analysis."""
    return import_module(
        f"argand.{'dalitz' if analysis.config.reaction.type == 'dalitz' else 'binned'}.steps"
    )


def has_own_stage1(analysis: Analysis) -> bool:
    """False if stage 2 takes its input from elsewhere."""
    return not (analysis.config.stage2 and analysis.config.stage2.input)


def truth(analysis: Analysis) -> dict[str, float]:
    """The true parameters, if what was fitted is a toy of argand's."""
    return simulated_truth(analysis) if has_own_stage1(analysis) else {}


def stored_fit(analysis: Analysis) -> xr.Dataset | None:
    """The store's stage 2, if it has one. One of another model or input is refused."""
    if analysis.config.stage2 is None or group_attributes(analysis.output, "stage2") is None:
        return None
    require_same(analysis, "stage2", kind(analysis).stage2_settings(analysis))
    return open_group(analysis.output, "stage2").load()


def run_report(analysis: Analysis, executor: Executor) -> Path:
    """Write the figures, and return their folder."""
    folder = analysis.output.with_name(f"{analysis.output.stem}-report")
    with reading(analysis.output):
        write_figures(folder, kind(analysis).figures(analysis, stored_fit(analysis)), executor)
    return folder
