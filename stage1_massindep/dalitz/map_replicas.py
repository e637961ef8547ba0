"""How each kind of map is made again for a bootstrap replica, with the noise that it has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from argand.arrays import Floats, Ints
from argand.datasets.dalitz_events import DalitzEvents
from argand.fitting.parameters import Parameter
from argand.fitting.resampling import event_keys, multiplicities, row_keys
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.maps import Polynomial, fit_polynomial, smooth
from argand.stage1_massindep.dalitz.region import Map, Region


def redrawn_weights(events: DalitzEvents, seed: Sequence[int]) -> Floats:
    """The weights of a Poisson replica. Two maps of the same events get the same replica."""
    keys = event_keys(events.points.T, events.weights, events.event_id)
    return events.weights * multiplicities(keys, seed)


def redrawn_kernel(
    region: Region, events: DalitzEvents, bandwidth: float, seed: Sequence[int]
) -> Map:
    """The kernel estimate of a replica of the events."""
    return smooth(region, events.points, redrawn_weights(events, seed), bandwidth)


def redrawn_polynomial(
    region: Region, events: DalitzEvents, keys: Mapping[str, Parameter], seed: Sequence[int]
) -> Map:
    """The polynomial that is fitted to a replica of the events."""
    weights = redrawn_weights(events, seed)
    kept = weights != 0
    found = fit_polynomial(region, keys, events.points[:, kept], weights[kept])
    return Polynomial(region.decay, dict(zip(keys, found.x, strict=True)))


def redrawn_histogram(
    histogram: Histogram, relative_errors: Floats, bins: Ints, seed: Sequence[int]
) -> Map:
    """The histogram with each of the file's `bins` (x, y) varied by its relative error.

    The factors follow a gamma distribution of mean 1, so that no bin turns empty or negative.
    """
    errors = np.zeros(bins.max() + 1)
    errors[bins] = relative_errors
    # Only one and the same histogram may get the same factors.
    cells = np.column_stack(
        [np.arange(bins.size), histogram.values.ravel(), relative_errors.ravel()]
    )
    content = int(np.bitwise_xor.reduce(row_keys(cells, cells[:, 0])))
    rng = np.random.default_rng([*seed, content])
    varies = errors > 0
    factors = np.ones(len(errors))
    factors[varies] = rng.gamma(errors[varies] ** -2, errors[varies] ** 2)
    return replace(histogram, values=histogram.values * factors[bins])
