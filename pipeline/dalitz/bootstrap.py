"""The bootstrap of a Dalitz analysis, from the events to the resonance parameters."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from argand.arrays import Floats
from argand.cluster import Executor
from argand.dalitz.record import binned_waves
from argand.dalitz.setup import Dalitz
from argand.dalitz.stage1 import prepare
from argand.dalitz.stage2 import make_problem
from argand.outcome import quantities
from argand.replicas import replica_table, resumable_map
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.search import minimise
from argand.stage2_resfit.search import refit


def _replica(
    shared: tuple[Dalitz, DalitzLikelihood, bool, xr.Dataset, xr.Dataset | None], number: int
) -> Floats:
    """The values of `quantities`, in its order."""
    analysis, likelihood, monte_carlo, waves, fit = shared
    rng, (points, weights) = (
        np.random.default_rng((analysis.config.seed, 6, number)),
        likelihood.normalisation,
    )
    counts = rng.poisson(size=len(likelihood.data.weights))
    data = replace(likelihood.data, weights=likelihood.data.weights * counts).take(
        np.flatnonzero(counts)
    )
    weights = weights * rng.poisson(size=len(weights)) if monte_carlo else weights
    with np.errstate(all="ignore"):
        first = minimise(
            replace(likelihood, data=data, normalisation=(points, weights)),
            waves["value"].values,
            1e-3,
        )
        values, flags = [first.x, np.diag(Fractions(likelihood.model)(first.x))], first.flags
    if fit is not None:
        amplitude = binned_waves(likelihood.model, first.x)["amplitude"]
        varied = waves.assign(value=("parameter", first.x), amplitude=amplitude)
        second = refit(make_problem(analysis, varied)[0], fit["value"].values)
        values, flags = [*values, second.x], flags + second.flags
    return np.concatenate(values) * (np.nan if flags else 1)


def run_replicas(
    analysis: Dalitz,
    executor: Executor,
    waves: xr.Dataset,
    fit: xr.Dataset | None,
    folder: Path,
    count: int,
) -> xr.Dataset:
    """Resample the data and any accepted Monte Carlo, and refit both stages."""
    likelihood, detector, _ = prepare(analysis, waves["value"].values)
    monte_carlo = detector.accepted is not None and analysis.config.stage1.monte_carlo_errors
    items = {
        folder / f"fit-{'' if fit is None else fit.attrs['key']}-{i}.npy": i for i in range(count)
    }
    replicas = resumable_map(
        executor, "Bootstrap", _replica, (analysis, likelihood, monte_carlo, waves, fit), items
    )
    nominal = quantities(waves, fit)
    return replica_table(list(nominal), *np.array(list(nominal.values())).T, np.array(replicas))  # type: ignore[call-arg]
