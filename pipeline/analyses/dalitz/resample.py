"""The bootstrap of a Dalitz analysis, from the events to the resonance parameters."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr

from argand.analyses.dalitz.build import Dalitz
from argand.analyses.dalitz.stage1 import fitted_likelihood
from argand.analyses.dalitz.stage2 import make_problem
from argand.arrays import Floats, Hashes
from argand.datasets.acceptance import inherit_caveats
from argand.datasets.dalitz_events import DalitzEvents
from argand.execution.executor import Executor
from argand.execution.multistart import stored_values
from argand.execution.replicas import replica_table, resumable_map
from argand.fitting.resampling import content_ranks, event_keys, multiplicities, redrawn_constraints
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood, Sample
from argand.stage1_massindep.dalitz.results import binned_waves, coherence
from argand.stage1_massindep.dalitz.search import minimise
from argand.stage2_resfit.search import refit
from argand.studies.quantities import quantities, quantity_table


class _Keys(NamedTuple):
    """What tells the events of one sample apart, and the seeds that tell it from the others."""

    data: Hashes
    accepted: Hashes
    data_seed: int
    accepted_seed: int


def _event_keys(events: Sample | DalitzEvents | None) -> Hashes:
    if events is None:
        return np.empty(0, np.uint64)
    return event_keys(events.points.T, events.weights, events.event_id)


def _sample_keys(samples: Sequence[Sample]) -> list[_Keys]:
    """Samples that share their accepted events get the same seed for them."""
    data = [_event_keys(sample) for sample in samples]
    accepted = [_event_keys(sample.detector.accepted) for sample in samples]
    seeds = content_ranks(data, distinct=True), content_ranks(accepted, distinct=False)
    return [_Keys(*own) for own in zip(data, accepted, *seeds, strict=True)]


def _resampled(
    analysis: Dalitz, likelihood: DalitzLikelihood, keys: Sequence[_Keys], number: int
) -> DalitzLikelihood:
    seed, samples, drawn = analysis.config.seed, [], {}
    for sample, own in zip(likelihood.samples, keys, strict=True):
        counts = multiplicities(own.data, (seed, 6, number, own.data_seed))
        detector = sample.detector
        if analysis.config.stage1.monte_carlo_errors and (accepted := detector.accepted):
            if id(accepted) not in drawn:
                times = multiplicities(own.accepted, (seed, 7, number, own.accepted_seed))
                drawn[id(accepted)] = replace(accepted, weights=accepted.weights * times)
            detector = replace(detector, accepted=drawn[id(accepted)])
        replica = replace(sample, detector=detector, weights=sample.weights * counts)
        samples.append(replica.take(counts > 0))
    return replace(likelihood, samples=samples, nominal_unit=likelihood.unit)


def _replica(
    shared: tuple[Dalitz, DalitzLikelihood, list[_Keys], xr.Dataset, xr.Dataset | None], number: int
) -> Floats:
    """The values of `quantities`, in its order."""
    analysis, likelihood, keys, waves, fit = shared
    resampled = _resampled(analysis, likelihood, keys, number)
    seed, x = analysis.config.seed, stored_values(waves, likelihood.parameters)
    redrawn = redrawn_constraints(likelihood.parameters.members, x, (seed, 10, number))
    with np.errstate(all="ignore"):
        first = minimise(replace(resampled, redrawn=redrawn), x, 1e-3)
        values, flags = [first.x, np.diag(Fractions(likelihood.model)(first.x))], first.flags
        if "coherence" in waves:
            exact = np.zeros((len(first.x),) * 2)
            values.append(coherence(analysis, likelihood.model, first.x, exact)["coherence"].values)
    if fit is not None:
        amplitude = binned_waves(likelihood.model, first.x)["amplitude"]
        varied = waves.assign(value=("parameter", first.x), amplitude=amplitude)
        problem = make_problem(analysis, varied)[0]
        second = refit(problem, stored_values(fit, problem.model.parameters), (seed, 11, number))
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
    shared = analysis, likelihood, _sample_keys(likelihood.samples), waves, fit
    replicas = resumable_map(executor, "Bootstrap", _replica, shared, items)
    table = replica_table(quantity_table(quantities(waves, fit)), np.array(replicas))
    return inherit_caveats(table, waves)
