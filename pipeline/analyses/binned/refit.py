"""The refit of a binned analysis."""

import xarray as xr

from argand.analyses.binned.reactions import Binned
from argand.execution.executor import Executor


def refit_cells(
    analysis: Binned, waves: xr.Dataset, fit: xr.Dataset, executor: Executor
) -> xr.Dataset:
    raise analysis.error("", "this step is not available for this kind of analysis.")
