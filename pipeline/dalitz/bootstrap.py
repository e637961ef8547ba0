"""The bootstrap of a Dalitz analysis, from the events to the resonance parameters."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from argand.arrays import Floats, Ints
from argand.cluster import Executor
from argand.dalitz.record import binned_waves, coherence
from argand.dalitz.setup import Dalitz
from argand.dalitz.stage1 import fitted_likelihood
from argand.dalitz.stage2 import make_problem
from argand.outcome import quantities
from argand.replicas import replica_table, resumable_map
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood
from argand.stage1_massindep.dalitz.search import minimise
from argand.stage2_resfit.search import refit


def _multiplicities(size: int, event_id: np.ndarray | None, rng: np.random.Generator) -> Ints:
    """How often each row enters a replica. The rows of one event enter together."""
    if event_id is None:
        return rng.poisson(size=size)
    distinct, events = np.unique(event_id, return_inverse=True)
    return rng.poisson(size=len(distinct))[events]


def _resampled(
    likelihood: DalitzLikelihood, rng: np.random.Generator, *, monte_carlo: bool
) -> DalitzLikelihood:
    samples, drawn = [], {}
    for sample in likelihood.samples:
        counts = _multiplicities(len(sample.weights), sample.event_id, rng)
        detector = sample.detector
        if monte_carlo and (accepted := detector.accepted):
            if id(accepted) not in drawn:  # samples may share their accepted events
                times = _multiplicities(len(accepted.weights), accepted.event_id, rng)
                drawn[id(accepted)] = replace(accepted, weights=accepted.weights * times)
            detector = replace(detector, accepted=drawn[id(accepted)])
        replica = replace(sample, detector=detector, weights=sample.weights * counts)
        samples.append(replica.take(counts > 0))
    return replace(likelihood, samples=samples)


def _replica(
    shared: tuple[Dalitz, DalitzLikelihood, xr.Dataset, xr.Dataset | None], number: int
) -> Floats:
    """The values of `quantities`, in its order."""
    analysis, likelihood, waves, fit = shared
    rng = np.random.default_rng((analysis.config.seed, 6, number))
    resampled = _resampled(likelihood, rng, monte_carlo=analysis.config.stage1.monte_carlo_errors)
    with np.errstate(all="ignore"):
        first = minimise(
            resampled,
            waves["value"].values,
            1e-3,
        )
        values, flags = [first.x, np.diag(Fractions(likelihood.model)(first.x))], first.flags
        if "coherence" in waves:
            exact = np.zeros((len(first.x),) * 2)
            values.append(coherence(analysis, likelihood.model, first.x, exact)["coherence"].values)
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
    likelihood = fitted_likelihood(analysis, waves)
    items = {
        folder / f"fit-{'' if fit is None else fit.attrs['key']}-{i}.npy": i for i in range(count)
    }
    replicas = resumable_map(
        executor, "Bootstrap", _replica, (analysis, likelihood, waves, fit), items
    )
    nominal = quantities(waves, fit)
    return replica_table(list(nominal), *np.array(list(nominal.values())).T, np.array(replicas))  # type: ignore[call-arg]
