"""A Dalitz plot, fitted again to Poisson replicas of its data, its accepted events and its maps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from argand.arrays import Floats, Hashes
from argand.datasets.dalitz_events import DalitzEvents
from argand.fitting import streams
from argand.fitting.resampling import content_ranks, event_keys, multiplicities, redrawn_constraints
from argand.stage1_massindep.dalitz.asymmetries import Asymmetries
from argand.stage1_massindep.dalitz.detector import Detector
from argand.stage1_massindep.dalitz.fit import DalitzFit
from argand.stage1_massindep.dalitz.fractions import Fractions
from argand.stage1_massindep.dalitz.likelihood import DalitzLikelihood, Sample
from argand.stage1_massindep.dalitz.region import Map
from argand.stage1_massindep.dalitz.results import coherence
from argand.stage1_massindep.dalitz.search import minimise

_TOLERANCE = 1e-3  # in NLL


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


def _with_own_maps(
    detector: Detector, drawn: dict[Map, Map], seed: Sequence[int], accepted_seed: Sequence[int]
) -> Detector:
    """The detector with a replica of each map that has noise. Those are kept in `drawn`."""
    for function, redraw in detector.noise.redraws.items():
        if function not in drawn:
            is_of_accepted = detector.accepted and function is detector.efficiency
            drawn[function] = redraw(accepted_seed if is_of_accepted else seed)
    return replace(
        detector,
        efficiency=drawn.get(detector.efficiency, detector.efficiency),
        backgrounds={name: drawn.get(own, own) for name, own in detector.backgrounds.items()},
    )


@dataclass(frozen=True)
class Resampler:
    """Makes the replicas of a fit whose minimum is x, each from the `seed` and its number.

    With `maps`, each replica has its own efficiency and backgrounds.
    """

    fit: DalitzFit
    x: Floats
    seed: int
    keys: Sequence[_Keys]
    maps: bool = False

    def likelihood(self, number: int) -> DalitzLikelihood:
        """The likelihood of one replica, with its constraints drawn anew as well."""
        nominal = self.fit.likelihood
        samples = []
        drawn: dict[int, DalitzEvents] = {}  # samples that share accepted events share the replica
        maps: dict[Map, Map] = {}  # and so do those that share a map
        for sample, keys in zip(nominal.samples, self.keys, strict=True):
            detector = sample.detector
            accepted = detector.accepted
            mc_seed = self.seed, streams.REPLICA_MONTE_CARLO, number, keys.accepted_seed
            if self.maps:
                map_seed = self.seed, streams.REPLICA_MAPS, number
                detector = _with_own_maps(detector, maps, map_seed, mc_seed)
            if self.fit.monte_carlo_errors and accepted:
                if id(accepted) not in drawn:
                    times = multiplicities(keys.accepted, mc_seed)
                    drawn[id(accepted)] = replace(accepted, weights=accepted.weights * times)
                detector = replace(detector, accepted=drawn[id(accepted)])
            data_seed = self.seed, streams.REPLICA_DATA, number, keys.data_seed
            times = multiplicities(keys.data, data_seed)
            replica = replace(sample, detector=detector, weights=sample.weights * times)
            samples.append(replica.take(times > 0))
        constraint_seed = self.seed, streams.REPLICA_STAGE1_CONSTRAINTS, number
        redrawn = redrawn_constraints(nominal.parameters.members, self.x, constraint_seed)
        return replace(nominal, samples=samples, nominal_unit=nominal.unit, redrawn=redrawn)


def make_resampler(fit: DalitzFit, x: Floats, seed: int, *, maps: bool = False) -> Resampler:
    """The resampler of a fit, which knows each event by its content."""
    return Resampler(fit, x, seed, _sample_keys(fit.likelihood.samples), maps)


def refit_plot(resampler: Resampler, number: int) -> Floats:
    """A replica's parameters, fractions, coherence and CP asymmetries; NaN if it is flagged."""
    model = resampler.fit.likelihood.model
    likelihood = resampler.likelihood(number)
    with np.errstate(all="ignore"):
        found = minimise(likelihood, resampler.x, _TOLERANCE)
        parts = [found.x, Fractions(model).of_terms(found.x)]
        if resampler.fit.coherence:
            exact = np.zeros((len(found.x), len(found.x)))
            parts.append(
                coherence(model, resampler.fit.coherence, found.x, exact)["coherence"].values
            )
        if model.charged:
            differs = [term.difference is not None for term in model.terms]
            parts.append(Asymmetries(model)(found.x)[differs + [True] * len(model.modes)])
    row = np.concatenate(parts)
    return np.full(len(row), np.nan) if found.flags else row
