"""Invented, smooth amplitudes for the waves of a toy that its resonance model leaves out."""

import zlib

import numpy as np

from argand.arrays import Complexes, Floats
from argand.datasets.cells import Grid
from argand.physics.reaction import FLAT, Reaction
from argand.stage1_massindep.wave_set import WaveSet

_SIDE_SECTOR = 0.05  # the share of each sector but the first


def other_amplitudes(
    reaction: Reaction, grid: Grid, waves: WaveSet, names: list[str], mass: Floats
) -> tuple[list[tuple[str, int]], Complexes]:
    """(wave, rank) of each column, and the factors (bin, node, column) of Ψ̄ at `mass` (bin, node).

    The summed intensity is 1 in the mean over the bins, and has a broad peak about a third of the
    way up the range. A wave's share opens with its phase space, and falls with L and M. Its name
    seeds a factor of about 2 on that, and a phase that is linear in mass.
    """
    columns = [(x, r) for x in names if x != FLAT for r in range(waves.ranks[waves.sectors[x]])]
    channels = reaction.channels([name for name, _ in columns], grid.mass_edges[-1])
    shares, turns = np.empty((2, *mass.shape, len(columns)))
    for i, ((name, rank), channel) in enumerate(zip(columns, channels, strict=True)):
        rng = np.random.default_rng([zlib.crc32(name.encode()), rank])
        size = 0.5**channel.L * 0.2 ** reaction.projection(name) * rng.lognormal(0, 0.7)
        on = grid.mass[:, None] > waves.thresholds[name] + 1e-9
        shares[..., i] = on * size * np.sqrt(channel.phase_space_ratio(mass, mass.max()))
        turns[..., i] = rng.uniform(-np.pi, np.pi) + rng.normal(0, 1.5) * mass
    labels = np.array([waves.sectors[name] for name, _ in columns])
    for i, label in enumerate(dict.fromkeys(labels)):
        total = shares[..., labels == label].sum(axis=-1, keepdims=True)
        shares[..., labels == label] *= (_SIDE_SECTOR if i else 1) / np.maximum(total, 1e-300)
    x = 0.04 + (mass - mass.min()) / np.ptp(mass)
    shares *= (x**3 * np.exp(-7.5 * x))[..., None]
    shares /= shares.sum(axis=-1).mean()
    squares = np.stack([reaction.mean_square(mass, channel) for channel in channels], axis=-1)
    return columns, np.sqrt(shares / squares) * np.exp(1j * turns)
