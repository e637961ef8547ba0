"""Invented, smooth amplitudes for the waves of a toy that its resonance model leaves out."""

import zlib

import numpy as np

from argand.arrays import Complexes, Floats
from argand.datasets.grid import Grid
from argand.physics.reaction import FLAT, Reaction
from argand.stage1_massindep.wave_set import MASS_ROUNDING, WaveSet

_SIDE_SECTOR = 0.05  # the share of each sector but the first
_FALL_WITH_L = 0.5  # the factor on a wave's share for each unit of L
_FALL_WITH_M = 0.2  # and for each unit of M
_SIZE_SCATTER = 0.7  # the standard deviation of the logarithm of a wave's share
_PHASE_SLOPE_SCATTER = 1.5  # that of the slope of its phase, in radians per GeV
_TINY = 1e-300  # keeps a sector whose waves are all off from dividing by zero

# The spectrum is x³ exp(−fall · x), where x is the offset plus the place in the range, from 0 to 1.
_SPECTRUM_OFFSET = 0.04
_SPECTRUM_FALL = 7.5


def other_amplitudes(
    reaction: Reaction, grid: Grid, waves: WaveSet, names: list[str], mass: Floats
) -> tuple[list[tuple[str, int]], Complexes]:
    """(wave, rank) of each column, and the factors (bin, node, column) of Ψ̄ at `mass` (bin, node).

    The summed intensity is 1 in the mean over the bins, and has a broad peak about a third of the
    way up the range. A wave's share opens with its phase space, and falls with L and M. Its name
    seeds a factor of about 2 on that, and a phase that is linear in mass.
    """
    columns = []
    for name in names:
        if name != FLAT:
            columns += [(name, rank) for rank in range(waves.ranks[waves.sectors[name]])]
    channels = reaction.rough_channels([name for name, _ in columns], grid.mass_edges[-1])
    shares, phases = np.empty((2, *mass.shape, len(columns)))
    for i, ((name, rank), channel) in enumerate(zip(columns, channels, strict=True)):
        rng = np.random.default_rng([zlib.crc32(name.encode()), rank])
        typical = _FALL_WITH_L**channel.L * _FALL_WITH_M ** reaction.projection(name)
        size = typical * rng.lognormal(0, _SIZE_SCATTER)
        on = grid.mass[:, None] > waves.thresholds[name] + MASS_ROUNDING
        opening = np.sqrt(channel.phase_space_ratio(mass, mass.max()))
        shares[..., i] = np.where(on, size, 0.0) * opening
        phases[..., i] = rng.uniform(-np.pi, np.pi) + rng.normal(0, _PHASE_SLOPE_SCATTER) * mass
    labels = np.array([waves.sectors[name] for name, _ in columns])
    for i, label in enumerate(dict.fromkeys(labels)):
        sector_share = 1 if i == 0 else _SIDE_SECTOR
        total = shares[..., labels == label].sum(axis=-1, keepdims=True)
        shares[..., labels == label] *= sector_share / np.maximum(total, _TINY)
    x = _SPECTRUM_OFFSET + (mass - mass.min()) / np.ptp(mass)
    shares *= (x**3 * np.exp(-_SPECTRUM_FALL * x))[..., None]
    shares /= shares.sum(axis=-1).mean()
    squares = np.stack([reaction.mean_square(mass, channel) for channel in channels], axis=-1)
    return columns, np.sqrt(shares / squares) * np.exp(1j * phases)
