"""The simulated events of one cell: drawn from the true amplitudes, and seen by a toy detector."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from argand.arrays import Bools, Complexes, Floats, Ints
from argand.datasets.cells import Grid
from argand.datasets.spin_density import ANY_TPRIME
from argand.fitting import streams
from argand.physics.reaction import Extra, Reaction, Reduced
from argand.physics.three_pion.diffractive import Diffractive
from argand.simulation.detector import ToyDetector
from argand.simulation.envelope import LEAST_EVENTS, MassRange, draw_events, mass_ranges
from argand.simulation.intensity import TrueIntensity
from argand.simulation.unweighting import thin

NODES = 64  # steps of the true amplitudes across a bin
_SLOPE = 7.0  # 1/GeV²: within a bin, data and Monte Carlo fall as exp(−slope · t′)
_UNBINNED_TPRIME = 0.0, 1.5  # GeV²: the range of an analysis that does not bin in t′
_PILOT_EVENTS = 2000


@dataclass(frozen=True)
class Toy:
    """What all cells of a simulation share. A wave is listed once for each rank of its sector."""

    reaction: Reaction
    grid: Grid
    waves: list[str]
    sectors: list[Ints]
    detector: ToyDetector
    seed: int
    extra: Extra = field(default_factory=dict)
    sample: tuple[int, ...] = ()  # its number, if there are several


@dataclass(frozen=True)
class ToyCell:
    """The truth and the size of one cell.

    Attributes
    ----------
    amplitudes : (node, wave), the factors of the unnormalised Ψ̄ in steps of mass across the bin.
    flat : the intensity of the flat wave.
    rate : the events of the data per unit of intensity, before the detector.
    generated : the number of generated Monte Carlo events.
    """

    number: int
    amplitudes: Complexes
    flat: float
    rate: float = 0.0
    generated: int = 0


def _mass_edges(toy: Toy, number: int) -> Floats:
    """The lower and upper mass in GeV of the cell with this number."""
    mass_bin = number % toy.grid.shape[1]
    return toy.grid.mass_edges[mass_bin : mass_bin + 2]


def true_intensity(toy: Toy, cell: ToyCell) -> TrueIntensity:
    """The intensity of a cell's events, as a function of their masses and decays."""
    edges = _mass_edges(toy, cell.number)
    return TrueIntensity(toy.reaction, edges, cell.flat, toy.waves, toy.sectors, cell.amplitudes)


def _in_lab(
    toy: Toy, number: int, mass: Floats, decay: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Four-momenta (n, 1 + particles, 4), the beam first, and the chance to see each event."""
    tprime_bin = number // toy.grid.shape[1]
    low, high = toy.grid.tprime_edges[tprime_bin : tprime_bin + 2]
    if low == ANY_TPRIME[0]:
        low, high = _UNBINNED_TPRIME
    # This inverts the cumulative distribution of exp(−slope · t′) in the bin.
    tprime = low - np.log1p(rng.random(len(mass)) * np.expm1(-_SLOPE * (high - low))) / _SLOPE
    beam, final = toy.reaction.to_lab(Reduced(mass, tprime, decay), rng, toy.extra)
    return np.concatenate([beam[:, None], final], axis=1), toy.detector.acceptance(final)


def _phase_space(
    toy: Toy, number: int, size: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The masses in GeV, uniform in the bin, and the decay variables of phase-space events."""
    low, high = _mass_edges(toy, number)
    mass = rng.uniform(low, high, size)
    return mass, toy.reaction.generate(mass, rng, toy.extra)


def pilot(toy: Toy, cell: ToyCell) -> tuple[float, float, float]:
    """Rough means over phase space: of the intensity, the acceptance, and their product."""
    rng = np.random.default_rng((toy.seed, streams.TOY_PILOT, cell.number))
    mass, decay = _phase_space(toy, cell.number, _PILOT_EVENTS, rng)
    intensity = true_intensity(toy, cell)(mass, decay)
    _, seen = _in_lab(toy, cell.number, mass, decay, rng)
    return intensity.mean(), seen.mean(), (intensity * seen).mean()


def _data_from_phase_space(toy: Toy, cell: ToyCell, rng: np.random.Generator) -> Floats:
    """Four-momenta of the data, from the reaction's own candidates.

    Most of those are rejected, so the detector comes before the costly intensity.
    """
    intensity = true_intensity(toy, cell)
    low, high = intensity.edges

    def propose(size: int) -> tuple[Floats, Floats]:
        mass, decay, chance = toy.reaction.propose(rng.uniform(low, high, size), rng, toy.extra)
        momenta, seen = _in_lab(toy, cell.number, mass, decay, rng)
        kept = rng.random(len(seen)) < seen
        weight = intensity(mass[kept], decay.compress(kept, axis=0)) / chance[kept]
        return momenta.compress(kept, axis=0), weight

    return thin(propose, cell.rate, rng)


def _data_from_envelope(
    toy: Toy, cell: ToyCell, masses: MassRange, rng: np.random.Generator
) -> Floats:
    """Four-momenta of three-pion data in a range of masses.

    Only the events that the intensity keeps are taken to the lab and the detector.
    """
    peak = toy.detector.peak
    rate = peak * masses.share * cell.rate
    mass, decay = draw_events(true_intensity(toy, cell), masses, rate, rng)
    momenta, seen = _in_lab(toy, cell.number, mass, decay, rng)
    return momenta.compress(peak * rng.random(len(seen)) < seen, axis=0)


def _data(toy: Toy, cell: ToyCell, rng: np.random.Generator) -> Floats:
    """Four-momenta of a cell's data, in no order."""
    if not isinstance(toy.reaction, Diffractive):
        return _data_from_phase_space(toy, cell, rng)
    ranges = mass_ranges(true_intensity(toy, cell), toy.detector.peak * cell.rate)
    if len(ranges) == 1 and toy.detector.peak * cell.rate * ranges[0].mean < LEAST_EVENTS:
        return _data_from_phase_space(toy, cell, rng)
    data = np.concatenate([_data_from_envelope(toy, cell, masses, rng) for masses in ranges])
    return data.take(rng.permutation(len(data)), axis=0)


def cell_events(toy: Toy, cell: ToyCell) -> tuple[Floats, Floats, Bools]:
    """Four-momenta of the data and of the generated Monte Carlo, and which of that is accepted."""
    rng = np.random.default_rng((toy.seed, streams.TOY_EVENTS, cell.number, *toy.sample))
    data = _data(toy, cell, rng)
    events = _phase_space(toy, cell.number, cell.generated, rng)
    generated, seen = _in_lab(toy, cell.number, *events, rng)
    return data, generated, rng.random(len(seen)) < seen


def simulate_cell(toy: Toy, cell: ToyCell) -> dict[str, Floats]:
    """Four-momenta of each sample. The accepted Monte Carlo is a part of the generated one."""
    data, generated, is_accepted = cell_events(toy, cell)
    return {"data": data, "accepted": generated[is_accepted], "generated": generated}


def expected_events(toy: Toy, cells: Sequence[ToyCell], events: Reduced) -> Floats:
    """The data (n,) that each of these accepted `events` stands for, if its weight is 1.

    The `rate` of a cell is its data per unit of intensity and of Monte Carlo weight.
    """
    numbers = toy.grid.locate(events.tprime, events.mass)
    expected = np.zeros(len(numbers))
    for number in np.unique(numbers[numbers < toy.grid.size]):
        cell = cells[number]
        rows = np.flatnonzero(numbers == number)
        intensity = true_intensity(toy, cell)(events.mass[rows], events.decay[rows])
        expected[rows] = cell.rate * intensity
    return expected
