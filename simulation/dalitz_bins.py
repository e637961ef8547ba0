"""Toy events on a Dalitz plot whose waves are known only in bins of one pair's mass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from argand.arrays import Complexes, Floats
from argand.physics.dalitz.decay import Pair
from argand.simulation.cells import NODES
from argand.simulation.dalitz import draw_points
from argand.simulation.unweighting import thin
from argand.stage1_massindep.dalitz.detector import Detector
from argand.stage1_massindep.dalitz.slices import legendre_waves


@dataclass(frozen=True)
class TrueBins:
    """The waves of these `spins` between the mass `edges` of a `pair`, which lie on the plot.

    `amplitudes` are T (bin, node, wave, rank) in equal steps of mass across each bin.
    """

    pair: Pair
    spins: Sequence[int]
    edges: Floats
    amplitudes: Complexes


def _propose(
    truth: TrueBins, i: int, detector: Detector, rng: np.random.Generator, size: int
) -> tuple[Floats, Floats]:
    """Points (size, 2) that are uniform in the mass and cos θ of bin i, and their intensities."""
    places = rng.random(size)
    cosine = rng.uniform(-1, 1, size)
    mass = truth.edges[i] + places * (truth.edges[i + 1] - truth.edges[i])
    points, _ = detector.region.decay.at(mass, cosine, truth.pair)
    amplitudes = truth.amplitudes[i, (places * NODES).astype(int)]
    total = np.einsum("ewr,we->er", amplitudes, legendre_waves(cosine, truth.spins)[:, 0])
    seen = detector.efficiency(points) * detector.region.contains(points)
    return points.T, (np.abs(total) ** 2).sum(axis=1) * seen


def draw_binned_sample(
    truth: TrueBins,
    detector: Detector,
    data: Floats,
    rates: Floats,
    backgrounds: Floats,
    scale: float,
    rng: np.random.Generator,
) -> Floats:
    """The points (2, n) of one sample of a toy that is `scale` times as large as the `data`.

    `rates` (bin,) are the sample's events per unit of ρ, and `backgrounds` the events of each
    background on the whole plot. Beyond the bins there is no truth, and the data are resampled:
    only their number matters, which sets the size of the backgrounds.
    """
    decay = detector.region.decay

    def in_bins(points: Floats) -> np.ndarray:
        mass = np.sqrt(decay.square(points, truth.pair))
        return (mass >= truth.edges[0]) & (mass < truth.edges[-1])

    beyond = data[:, ~in_bins(data)]
    parts = [np.repeat(beyond, rng.poisson(scale, beyond.shape[1]), axis=1)]
    for i in np.flatnonzero(rates > 0).tolist():
        parts.append(thin(partial(_propose, truth, i, detector, rng), scale * rates[i], rng).T)
    for events, density in zip(backgrounds, detector.backgrounds.values(), strict=True):
        points = draw_points(detector.region, density, rng.poisson(scale * events), rng)
        parts.append(points[:, in_bins(points)])
    return rng.permutation(np.concatenate(parts, axis=1), axis=1)
