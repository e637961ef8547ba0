"""Toy events on a Dalitz plot."""

from collections.abc import Callable
from functools import partial

import numpy as np

from argand.arrays import Floats
from argand.physics.dalitz.square import from_square
from argand.simulation.unweighting import thin
from argand.stage1_massindep.dalitz.detector import Detector
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.model import DalitzModel
from argand.stage1_massindep.dalitz.region import Region
from argand.stage1_massindep.dalitz.sparse import apply

Density = Callable[[Floats], Floats]


def draw_points(region: Region, density: Density, size: int, rng: np.random.Generator) -> Floats:
    """Exactly `size` points (2, size) in the region."""
    decay = region.decay

    def propose(count: int) -> tuple[Floats, Floats]:
        if isinstance(density, Histogram) and density.square:  # singular in the plain plot
            points, area = from_square(decay, density.pairs[0], rng.random((2, count)))
        else:
            points, area = decay.generate(count, rng), np.ones(count)
        return points.T, density(points) * area * region.contains(points)

    events, mean = np.empty((0, 2)), propose(20_000)[1].mean()
    while len(events) < size:
        events = np.concatenate(
            [events, thin(propose, (1.03 * (size - len(events)) + 30) / mean, rng)]
        )
    return rng.permutation(events)[:size].T


def generate_events(
    model: DalitzModel, x: Floats, detector: Detector, size: int, rng: np.random.Generator
) -> Floats:
    """Exactly `size` points (2, size) in the detector's region, of all parts in random order."""
    table, shares = model.table(model.tabulate(x)), detector.mixture.shares()

    def signal(mode: int, points: Floats) -> Floats:
        return np.abs(apply(model.matrix(points, mode), table)) ** 2 * detector.efficiency(points)

    densities: list[Density] = [
        *(partial(signal, mode) for mode in detector.modes),
        *detector.backgrounds.values(),
    ]
    pairs = zip(densities, rng.multinomial(size, shares / shares.sum()), strict=True)
    parts = [draw_points(detector.region, density, count, rng) for density, count in pairs]
    return rng.permutation(np.concatenate(parts, axis=1), axis=1)
