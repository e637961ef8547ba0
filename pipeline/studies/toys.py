"""The study of toys."""

import xarray as xr

from argand.config.load import Analysis
from argand.execution.executor import Executor


def run_toys(analysis: Analysis, executor: Executor) -> xr.Dataset:
    raise analysis.error("", "this step is not available for this kind of analysis.")
