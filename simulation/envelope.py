"""Three-pion events from candidates that already follow the intensity roughly.

Of candidates from phase space, about one in twenty is kept. So the intensity is first tabulated in
all five coordinates of the decay, which is cheap, since a few rotations give all others. Candidates
follow the highest corner of each box of that table, and about one in four is kept.

The table only saves time. Each candidate is weighed with its own, exact intensity.
"""

from collections import defaultdict
from dataclasses import dataclass
from math import ceil

import numpy as np

from argand.arrays import Complexes, Floats
from argand.physics.three_pion.orientation import (
    Spin,
    decays_of,
    intensity_of_rotations,
    probes,
    unfolded,
)
from argand.physics.three_pion.phase_space import THRESHOLD
from argand.simulation.intensity import CHUNK, TrueIntensity
from argand.simulation.step_function import StepFunction, highest_corners
from argand.simulation.unweighting import thin

LEAST_EVENTS = 2500  # before the detector; for fewer, a table costs more than it saves

# The steps of a table for `_USUAL_EVENTS`. The number of its boxes follows that of the events.
_USUAL_EVENTS = 50_000
_MOST_EVENTS = 400_000  # beyond which it grows no more
_ALPHA_STEPS = 4
_BETA_STEPS = 12
_GAMMA_STEPS = 16
_MASS_STEPS = 14  # of the pair's mass; its helicity angle has half as many
_MASS_STEPS_PER_GEV = 22  # in addition, since a larger Dalitz plot has more bands
_MOST_MASS_STEPS = 64

_MARGIN = 2e-3  # off the border of the Dalitz plot, where the angles are not defined
_FLOOR = 0.4  # of the mean intensity, which is added everywhere, for what the corners miss

# How a bin is cut into ranges of mass that share a table.
_SCAN_MASSES = 9
_SCAN_DECAYS = 128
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
    masses = low + (high - low) * (np.arange(_SCAN_MASSES) + 0.5) / _SCAN_MASSES
    lowest, highest = np.array([[-np.pi, 0, -1, -1, -np.pi], [np.pi, 1, 1, 1, np.pi]])
    coordinates = np.random.default_rng(0).uniform(lowest, highest, (_SCAN_DECAYS, 5)).T
    mass = np.repeat(masses, _SCAN_DECAYS)
    decay, density = decays_of(mass, np.tile(coordinates, _SCAN_MASSES))
    values = (density * intensity(mass, decay)).reshape(_SCAN_MASSES, _SCAN_DECAYS)
    mean = values.mean()
    if not mean > 0:
        return 0.0, 0.0
    roots = np.sqrt(values / mean)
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


def _grid(mass: float, events: float) -> list[Floats]:
    """The edges of a table along each coordinate. They are even in angles, not in cosines."""
    scale = (np.clip(events, LEAST_EVENTS, _MOST_EVENTS) / _USUAL_EVENTS) ** (1 / 5)
    mass_steps = min(_MASS_STEPS + _MASS_STEPS_PER_GEV * (mass - THRESHOLD), _MOST_MASS_STEPS)

    def even(end: float, steps: float) -> Floats:
        return np.linspace(0, end, ceil(scale * steps) + 1)

    return [
        even(np.pi, _ALPHA_STEPS),
        even(1, mass_steps),
        np.sin(even(np.pi / 2, mass_steps / 2)),
        -np.cos(even(np.pi, _BETA_STEPS)),
        even(2 * np.pi, _GAMMA_STEPS),
    ]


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
    intensity: TrueIntensity, mass: float, edges: list[Floats], unit: float
) -> tuple[Floats, Floats]:
    """The intensity over `unit` at all corners of a grid, and the density of phase space there."""
    alpha, x, cos_theta, cos_beta, gamma = edges
    spins = [_spin(intensity, wave) for wave in intensity.waves]
    highest_spin = max((J for J, _ in spins), default=0)
    rotations = probes(highest_spin)
    coordinates = np.empty((5, len(x), len(cos_theta), rotations.shape[1]))
    coordinates[[0, 3, 4]] = rotations[:, None, None]
    coordinates[1] = np.clip(x, _MARGIN, 1 - _MARGIN)[:, None, None]
    coordinates[2] = np.minimum(cos_theta, 1 - _MARGIN)[:, None]
    decay, density = decays_of(np.full(coordinates[0].size, mass), coordinates.reshape(5, -1))

    table = np.full([len(own) for own in edges], intensity.flat / unit, np.float32)
    for by_spin in _sums_by_spin(intensity, spins, mass, decay):
        at_probes = {
            spin: amplitude.reshape(-1, rotations.shape[1]) / np.sqrt(unit)
            for spin, amplitude in by_spin.items()
        }
        own = intensity_of_rotations(at_probes, highest_spin, alpha, cos_beta, gamma)
        table += own.reshape(table.shape)
    return table, density.reshape(*coordinates.shape[1:], 1)[:, :, :1]


def draw_events(
    intensity: TrueIntensity, masses: MassRange, rate: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Masses and decays of a Poisson number of events, on average `rate` times the intensity."""
    centre = (masses.low + masses.high) / 2
    edges = _grid(centre, rate * masses.mean)
    table, density = tabulate(intensity, centre, edges, masses.mean or 1.0)
    table += _FLOOR
    table *= density.astype(np.float32)
    envelope = StepFunction(edges, highest_corners(table))

    def propose(size: int) -> tuple[Floats, Floats]:
        coordinates, height = envelope.draw(size, rng)
        mass = rng.uniform(masses.low, masses.high, size)
        decay, density = decays_of(mass, unfolded(coordinates, rng))
        weight = intensity(mass, decay) * density * envelope.mean / height
        return np.column_stack([mass, decay]), weight

    events = thin(propose, rate, rng)
    return np.ascontiguousarray(events[:, 0]), events[:, 1:]
