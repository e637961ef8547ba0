"""The intensity of three-pion decays at places in the Dalitz plot, on a grid of rotations."""

from collections import defaultdict
from math import ceil

import numpy as np

from argand.arrays import Complexes, Floats
from argand.physics.three_pion.orientation import Spin, decays_of, intensity_of_rotations, probes
from argand.simulation.intensity import CHUNK, TrueIntensity

_WEAK_SECTOR = 0.04  # of the intensity; a weaker sector only adds its mean over the rotations


def _spin(wave: str) -> Spin:
    """The quantum numbers that a name like "2++ 1+ rho(770) pi D" begins with."""
    spin_parity, projection = wave.split()[:2]
    return int(spin_parity[:-2]), abs(int(projection[:-1])), 1 if projection[-1] == "+" else -1


def _sums_by_spin(
    intensity: TrueIntensity, spins: list[Spin], mass: float, decay: Floats
) -> list[dict[Spin, Complexes]]:
    """For each sector, the summed amplitude (n,) of its waves of each `Spin`, at one mass."""
    if not intensity.waves:
        return []
    factors = intensity.factors[intensity.node(np.array(mass))]
    groups = sorted({(sector, spins[wave]) for sector, wave in np.argwhere(factors)})
    matrix = np.zeros((len(groups), len(spins)), complex)
    for row, (sector, spin) in zip(matrix, groups, strict=True):
        row[:] = factors[sector] * [own == spin for own in spins]
    parts = np.array_split(decay, ceil(len(decay) / CHUNK))
    sums = [matrix @ intensity.reaction.amplitudes(part, intensity.waves)[:, 0] for part in parts]
    sectors: dict[int, dict[Spin, Complexes]] = defaultdict(dict)
    for (sector, spin), amplitude in zip(groups, np.hstack(sums), strict=True):
        sectors[sector][spin] = amplitude
    return list(sectors.values())


def tabulate(
    intensity: TrueIntensity, mass: float, pairs: Floats, edges: list[Floats], unit: float
) -> Floats:
    """The intensity over `unit`, (α, place, β, γ), at some `pairs` and on a grid of rotations.

    A sector that is weak beside the `unit` is taken to be the same at all rotations.
    """
    spins = [_spin(wave) for wave in intensity.waves]
    highest_spin = max((J for J, _, _ in spins), default=0)
    rotations = probes(highest_spin)
    places, count = pairs.shape[1], rotations.shape[1]
    masses = np.full(places * count, mass)
    decay = decays_of(masses, np.repeat(pairs, count, axis=1), np.tile(rotations, places))

    alpha, cos_beta, gamma = edges
    shape = len(alpha), places, len(cos_beta), len(gamma)
    table = np.full(shape, intensity.flat / unit, np.float32)
    for by_spin in _sums_by_spin(intensity, spins, mass, decay):
        at_probes = {spin: x.reshape(places, count) / np.sqrt(unit) for spin, x in by_spin.items()}
        means = (np.abs(sum(at_probes.values())) ** 2).mean(axis=1)
        if means.mean() < _WEAK_SECTOR:
            table += means.astype(np.float32)[:, None, None]
        else:
            table += intensity_of_rotations(at_probes, highest_spin, alpha, cos_beta, gamma)
    return table
