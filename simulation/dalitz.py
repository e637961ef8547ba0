"""Toy events on a Dalitz plot."""

from collections.abc import Callable
from functools import partial

import numpy as np

from argand.arrays import Complexes, Floats
from argand.physics.dalitz.charges import CHARGES, with_charge
from argand.physics.dalitz.square import from_square
from argand.simulation.unweighting import thin
from argand.stage1_massindep.dalitz.charge_maps import ByCharge
from argand.stage1_massindep.dalitz.detector import Detector
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.region import Region

Density = Callable[[Floats], Floats]

_PILOT_POINTS = 20_000  # from which a density's mean is estimated
# A round draws a few more points than are missing, so that one round is mostly enough.
_SURPLUS_FACTOR = 1.03
_SURPLUS_POINTS = 30


def draw_points(region: Region, density: Density, size: int, rng: np.random.Generator) -> Floats:
    """Draw exactly `size` points (2 or 3, size) in the region, which follow the `density`."""
    decay = region.decay
    shape = density.maps[0] if isinstance(density, ByCharge) else density

    def propose(count: int) -> tuple[Floats, Floats]:
        if isinstance(shape, Histogram) and shape.square:  # singular in the plain plot
            points, area = from_square(decay, shape.pairs[0], rng.random((2, count)))
        else:
            points = decay.generate(count, rng)
            area = np.ones(count)
        if region.charged:
            points = with_charge(points, rng.choice(CHARGES, count))
        return points.T, density(points) * area * region.contains(points)

    _, weights = propose(_PILOT_POINTS)
    mean = weights.mean()
    events = np.empty((0, region.rows))
    while len(events) < size:
        wanted = _SURPLUS_FACTOR * (size - len(events)) + _SURPLUS_POINTS
        events = np.concatenate([events, thin(propose, wanted / mean, rng)])
    return rng.permutation(events)[:size].T


def _densities(model: DalitzModel, table: Complexes, detector: Detector) -> list[Density]:
    """The observed density of each of a sample's modes, and then of each of its backgrounds."""

    def signal(mode: int, points: Floats) -> Floats:
        return model.intensity(table, points, mode) * detector.efficiency(points)

    return [*(partial(signal, mode) for mode in detector.modes), *detector.backgrounds.values()]


def draw_events(
    model: DalitzModel, x: Floats, detector: Detector, shares: Floats, rng: np.random.Generator
) -> Floats:
    """Draw a point (2, n) for each event, whose own `shares` (share, n) decide on its kind.

    Where accepted events give the efficiency, the signal is drawn from those themselves.
    """
    table = model.table(model.tabulate(x))
    cumulative = np.cumsum(shares, axis=0)
    kinds = (rng.random(shares.shape[1]) * cumulative[-1] > cumulative).sum(axis=0)
    accepted = detector.accepted
    points = np.empty((detector.region.rows, len(kinds)))
    for kind, density in enumerate(_densities(model, table, detector)):
        count = int((kinds == kind).sum())
        if accepted and kind < len(detector.modes):
            weights = accepted.weights * model.intensity(
                table, accepted.points, detector.modes[kind]
            )
            rows = rng.choice(len(weights), count, p=weights / weights.sum())
            points[:, kinds == kind] = accepted.points[:, rows]
        else:
            points[:, kinds == kind] = draw_points(detector.region, density, count, rng)
    return points


def generate_events(
    model: DalitzModel, x: Floats, detector: Detector, size: int, rng: np.random.Generator
) -> Floats:
    """Draw exactly `size` points (2, size) of signal and backgrounds, in random order."""
    densities = _densities(model, model.table(model.tabulate(x)), detector)
    shares = detector.mixture.shares()
    pairs = zip(densities, rng.multinomial(size, shares / shares.sum()), strict=True)
    parts = [draw_points(detector.region, density, count, rng) for density, count in pairs]
    return rng.permutation(np.concatenate(parts, axis=1), axis=1)
