"""Toys of a Dalitz analysis."""

import xarray as xr

from argand.analyses.dalitz.build import Dalitz
from argand.analyses.toy import ToyMaker


def plot_toy_maker(analysis: Dalitz, waves: xr.Dataset, fit: xr.Dataset | None) -> ToyMaker:
    raise analysis.error("", "this step is not available for this kind of analysis.")
