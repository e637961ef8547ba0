"""Toys of a binned analysis."""

import xarray as xr

from argand.analyses.binned.reactions import Binned
from argand.analyses.toy import ToyMaker
from argand.execution.executor import Executor


def cell_toy_maker(
    analysis: Binned, waves: xr.Dataset, fit: xr.Dataset | None, executor: Executor
) -> ToyMaker:
    raise analysis.error("", "this step is not available for this kind of analysis.")
