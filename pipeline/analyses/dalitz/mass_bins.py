"""From a table of mass bins in the config to the events of a Dalitz plot in those bins."""

from dataclasses import replace

import xarray as xr

from argand.analyses.dalitz.build import (
    Dalitz,
    daughter_pair,
    make_conventions,
    make_decay,
    make_model,
)
from argand.analyses.dalitz.samples import read_samples
from argand.arrays import Floats
from argand.config.dalitz import MassBins
from argand.datasets.dalitz_events import DalitzEvents
from argand.execution.multistart import stored_values
from argand.physics.dalitz.decay import Pair
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.slices import Slices


def bin_edges(analysis: Dalitz, table: MassBins, key: str) -> tuple[Pair, Floats]:
    """The pair, and the edges of its mass, checked."""
    decay = make_decay(analysis)
    edges = table.mass.array
    pair = daughter_pair(table.pair)
    low, high = decay.mass_range(pair)
    if edges[1] <= low or edges[-2] >= high:
        raise analysis.error(f"{key}.mass", f"this pair covers {low:.4g} to {high:.4g} GeV.")
    if len(decay.combinations(pair)) > 1:
        raise analysis.error(f"{key}.pair", "identical daughters put each event into two bins.")
    return pair, edges


def make_slices(
    analysis: Dalitz, table: MassBins, key: str, fit: xr.Dataset | None = None
) -> tuple[Slices, list[DalitzEvents]]:
    """The events in bins. Backgrounds have their shares of the `fit`, or else of the start."""
    samples, events = read_samples(analysis)
    order = analysis.config.stage1.integration_order
    if fit is None:
        model = DalitzModel(make_decay(analysis), make_conventions(analysis), [], order)
        likelihood = DalitzLikelihood(model, samples)
        x = likelihood.parameters.start
    else:
        model, _ = make_model(analysis)
        likelihood = DalitzLikelihood(model, samples)
        x = stored_values(fit, likelihood.parameters)
        likelihood = replace(likelihood, model=likelihood.model.around(x))
    return Slices(likelihood, x, *bin_edges(analysis, table, key)), events
