"""Three-pion events from candidates that already follow the intensity roughly.

Of candidates from phase space, about one in twenty is kept. So the intensity is first tabulated in
all five coordinates of the decay, which is cheap, since a few rotations give all others. Candidates
follow the highest corner of each box of that table, and about one in three is kept.

The table only saves time. Each candidate is weighed with its own, exact intensity.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from math import ceil
from typing import cast

import numpy as np

from argand.arrays import Complexes, Floats
from argand.physics.three_pion.diffractive import Diffractive
from argand.physics.three_pion.orientation import (
    Spin,
    dalitz_density,
    decays_of,
    intensity_of_rotations,
    is_in_plot,
    nearest_in_plot,
    probes,
)
from argand.simulation.dalitz_boxes import DalitzBoxes, PairScale, pair_edges
from argand.simulation.intensity import CHUNK, TrueIntensity
from argand.simulation.step_function import StepFunction, highest_corners
from argand.simulation.unweighting import thin

LEAST_EVENTS = 2500  # before the detector; for fewer, a table costs more than it saves

# The steps of a table for `_USUAL_EVENTS`. The number of its boxes follows that of the events.
_USUAL_EVENTS = 50_000
_MOST_EVENTS = 400_000  # beyond which it grows no more
_ROTATION_STEPS = 4, 14, 19  # in α, β and γ
_FLOOR = 0.15  # of the mean intensity, which is added everywhere, for what the corners miss
_WEAK_SECTOR = 0.04  # of the intensity; a weaker sector only adds its mean over the rotations

# How a bin is cut into ranges of mass that share a table.
_SCAN_MASSES = 7
_SCAN_DECAYS = 160
_MOST_CHANGE = 0.15  # of √intensity, between the centre of a range and its other masses
_MOST_HALVINGS = 4


@dataclass(frozen=True)
class MassRange:
    """Masses in GeV, their `share` of the bin, and about their `mean` intensity."""

    low: float
    high: float
    share: float
    mean: float


def _scan(intensity: TrueIntensity, low: float, high: float) -> tuple[float, float]:
    """The mean intensity between two masses, and the largest relative change of its root."""
    scale = PairScale(low, high)
    lowest, highest = [0, 0, -np.pi, -1, -np.pi], [1, 1, np.pi, 1, np.pi]
    uniform = np.random.default_rng(0).uniform(lowest, highest, (_SCAN_DECAYS, 5)).T
    x, rotation = np.split(np.tile(uniform, _SCAN_MASSES), [2])
    mass = np.repeat(scale.masses(_SCAN_MASSES), _SCAN_DECAYS)
    pairs = scale.pairs(mass, x)
    density = is_in_plot(mass, pairs) * dalitz_density(mass, pairs) * scale.length(mass) ** 2
    # The change is taken where the plot is at every mass.
    is_shared = density.reshape(_SCAN_MASSES, _SCAN_DECAYS).all(axis=0)
    values = density * intensity(mass, decays_of(mass, pairs, rotation))
    values = values.reshape(_SCAN_MASSES, _SCAN_DECAYS)
    mean = values.mean()
    if not mean > 0:
        return 0.0, 0.0
    roots = np.sqrt(values * is_shared / mean)
    squares = ((roots - roots[_SCAN_MASSES // 2]) ** 2).mean(axis=1)
    return mean, np.sqrt(squares.max())


def mass_ranges(intensity: TrueIntensity, rate: float) -> list[MassRange]:
    """The bin, halved while the intensity changes much and there are events enough for two tables.

    The `rate` is the number of events per unit of intensity.
    """

    def within(low: float, high: float, halvings: int) -> list[MassRange]:
        share = 0.5**halvings
        mean, change = _scan(intensity, low, high)
        is_full = rate * share * mean > 4 * LEAST_EVENTS
        if change < _MOST_CHANGE or not is_full or halvings == _MOST_HALVINGS:
            return [MassRange(low, high, share, mean)]
        middle = (low + high) / 2
        return within(low, middle, halvings + 1) + within(middle, high, halvings + 1)

    low, high = intensity.edges
    return within(low, high, 0)


def _rotation_edges(fineness: float) -> list[Floats]:
    """The edges of a table in α, cos β and γ. They are even in the angles."""
    alpha, beta, gamma = (np.linspace(0, np.pi, ceil(fineness * x) + 1) for x in _ROTATION_STEPS)
    return [alpha, -np.cos(beta), 2 * gamma]


def _spin(intensity: TrueIntensity, wave: str) -> Spin:
    reaction = intensity.reaction
    spin_parity, _ = reaction.quantum_numbers(wave)
    return int(spin_parity.rstrip("+-")), reaction.projection(wave)


def _sums_by_spin(
    intensity: TrueIntensity, spins: list[Spin], mass: float, decay: Floats
) -> list[dict[Spin, Complexes]]:
    """For each sector, the summed amplitude (n,) of its waves of each J and |M|, at one mass."""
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
    spins = [_spin(intensity, wave) for wave in intensity.waves]
    highest_spin = max((J for J, _ in spins), default=0)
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


def _envelope(
    intensity: TrueIntensity, scale: PairScale, mean: float, events: float
) -> tuple[DalitzBoxes, StepFunction]:
    """Boxes of the Dalitz plot, and the density of candidates in (α, box, cos β, γ)."""
    fineness = (np.clip(events, LEAST_EVENTS, _MOST_EVENTS) / _USUAL_EVENTS) ** (1 / 5)
    model = cast(Diffractive, intensity.reaction).model
    boxes = DalitzBoxes(pair_edges(model, intensity.waves, scale, fineness), scale)
    alpha, cos_beta, gamma = edges = _rotation_edges(fineness)
    centre = scale.masses(1)
    corners = scale.pairs(centre, boxes.corners)
    table = tabulate(intensity, centre[0], nearest_in_plot(centre, corners), edges, mean)
    table = highest_corners(table, axes=(0, 2, 3))

    # Even a box that seems to lie outside the plot gets the floor, so that nothing rests on that.
    heights = np.zeros((len(table), len(boxes.areas), *table.shape[2:]), np.float32)
    by_corner = (table.take(corner, axis=1) for corner in boxes.own_corners)
    heights[:, boxes.touches] = reduce(np.maximum, by_corner)
    heights += _FLOOR
    middles = scale.pairs(centre, boxes.lows + boxes.widths / 2)
    heights *= (boxes.areas * middles.prod(axis=0)).astype(np.float32)[:, None, None]
    return boxes, StepFunction([alpha, np.arange(len(boxes.areas) + 1), cos_beta, gamma], heights)


def _unfolded(decay: Floats, rng: np.random.Generator) -> Floats:
    """The decays, with half of them mirrored in the production plane, and the π⁻ swapped in half.

    Neither changes an intensity. They lead from α > 0 and half a Dalitz plot to all decays.
    """
    is_mirrored, is_swapped = rng.integers(2, size=(2, len(decay)), dtype=np.uint8)
    sign = 1.0 - 2.0 * is_mirrored
    decay[:, 1] *= sign
    decay[:, 4] *= sign
    pions = np.arange(2 * len(decay)) ^ np.repeat(is_swapped, 2)
    return decay.reshape(-1, 3).take(pions, axis=0).reshape(-1, 6)


def draw_events(
    intensity: TrueIntensity, masses: MassRange, rate: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Masses and decays of a Poisson number of events, on average `rate` times the intensity."""
    scale = PairScale(masses.low, masses.high)
    boxes, envelope = _envelope(intensity, scale, masses.mean or 1.0, rate * masses.mean)

    def propose(size: int) -> tuple[Floats, Floats]:
        steps = envelope.draw_steps(size, rng)
        mass = rng.uniform(masses.low, masses.high, size)
        pairs = scale.pairs(mass, boxes.draw(steps[1], rng))
        inside = np.flatnonzero(is_in_plot(mass, pairs))
        mass, pairs, steps = mass[inside], pairs.take(inside, axis=1), steps.take(inside, axis=1)
        rotation = np.array([envelope.draw_within(axis, steps[axis], rng) for axis in (0, 2, 3)])
        decay = _unfolded(decays_of(mass, pairs, rotation), rng)
        # The candidates' own density in the pairs' masses is the box's chance over its area.
        area = boxes.areas[steps[1]] * scale.length(mass) ** 2
        chance = envelope.heights[*steps] / (envelope.mean * len(boxes.areas))
        weight = intensity(mass, decay) * dalitz_density(mass, pairs) * area / chance
        return np.column_stack([mass, decay]), weight

    events = thin(propose, rate, rng)
    return np.ascontiguousarray(events[:, 0]), events[:, 1:]
