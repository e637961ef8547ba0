"""The intensity of three-pion decays at places in the Dalitz plot, on a grid of rotations."""

from collections import defaultdict
from math import ceil

import numpy as np

from argand.arrays import Complexes, Floats
from argand.physics.reaction import FLAT
from argand.physics.three_pion.orientation import Spin, decays_of, intensity_of_rotations, probes
from argand.physics.trees.states import IsobarModel
from argand.physics.trees.waves import parse_wave
from argand.simulation.intensity import CHUNK, TrueIntensity

_WEAK_SECTOR = 0.04  # of the intensity; a weaker sector only adds its mean over the rotations


def _spin(model: IsobarModel, name: str) -> Spin:
    """The quantum numbers of a wave. The flat one, which a stored fit lists, is a scalar."""
    if name == FLAT:
        return 0, 0, 1
    wave = parse_wave(model, name)
    return wave.state.spin, abs(wave.M), wave.reflectivity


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
    model: IsobarModel,
    intensity: TrueIntensity,
    mass: float,
    pairs: Floats,
    edges: list[Floats],
    unit: float,
) -> Floats:
    """The intensity over `unit`, (α, place, β, γ), at some `pairs` and on a grid of rotations.

    A sector that is weak beside the `unit` is taken to be the same at all rotations.
    """
    spins = [_spin(model, wave) for wave in intensity.waves]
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
