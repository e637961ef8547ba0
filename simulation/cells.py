"""The simulated events of one cell: drawn from the true amplitudes, and seen by a toy detector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from argand.arrays import Bools, Complexes, Floats, Ints
from argand.datasets.grid import ANY_TPRIME, Grid
from argand.datasets.toy_parts import save_cell
from argand.fitting import streams
from argand.physics.reaction import Extra, Reaction, Reduced
from argand.physics.three_pion.diffractive import Diffractive
from argand.simulation.detector import ToyDetector
from argand.simulation.envelope import Envelope
from argand.simulation.intensity import TrueIntensity
from argand.simulation.mass_ranges import LEAST_EVENTS, mass_ranges
from argand.simulation.unweighting import PILOT, thin

NODES = 64  # steps of the true amplitudes across a bin
_SLOPE = 7.0  # 1/GeV²: within a bin, data and Monte Carlo fall as exp(−slope · t′)
_UNBINNED_TPRIME = 0.0, 1.5  # GeV²: the range of an analysis that does not bin in t′
_PILOT_EVENTS = 2000
_ENVELOPE_PILOT = 1000  # candidates; their weights have no long tail

# Makes so many candidates, and gives their masses, decays and chances as `Reaction.propose` does.
_Candidates = Callable[[int, np.random.Generator], tuple[Floats, Floats, Floats]]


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


def _thinned(
    toy: Toy,
    cell: ToyCell,
    candidates: _Candidates,
    rate: float,
    rng: np.random.Generator,
    *,
    pilot: int = PILOT,
) -> Floats:
    """Four-momenta of the candidates that the detector, and then the costly intensity, keep."""
    intensity = true_intensity(toy, cell)

    def propose(size: int) -> tuple[Floats, Floats]:
        mass, decay, chance = candidates(size, rng)
        momenta, seen = _in_lab(toy, cell.number, mass, decay, rng)
        kept = rng.random(len(seen)) < seen
        weight = intensity(mass[kept], decay.compress(kept, axis=0)) / chance[kept]
        return momenta.compress(kept, axis=0), weight

    return thin(propose, rate, rng, pilot=pilot)


def _data(toy: Toy, cell: ToyCell, rng: np.random.Generator) -> Floats:
    """Four-momenta of a cell's data, in no order."""
    reaction = toy.reaction
    low, high = _mass_edges(toy, cell.number)

    def from_phase_space(size: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        return reaction.propose(rng.uniform(low, high, size), rng, toy.extra)

    if not isinstance(reaction, Diffractive):
        return _thinned(toy, cell, from_phase_space, cell.rate, rng)
    intensity = true_intensity(toy, cell)
    ranges = mass_ranges(intensity, cell.rate)
    events = [cell.rate * masses.share * masses.mean for masses in ranges]
    if sum(events) < LEAST_EVENTS:
        return _thinned(toy, cell, from_phase_space, cell.rate, rng)
    parts = []
    for masses, own in zip(ranges, events, strict=True):
        envelope = Envelope(reaction.model, intensity, masses, own)
        rate = cell.rate * masses.share
        parts.append(_thinned(toy, cell, envelope.propose, rate, rng, pilot=_ENVELOPE_PILOT))
    data = np.concatenate(parts)
    return data.take(rng.permutation(len(data)), axis=0)


def cell_events(toy: Toy, cell: ToyCell) -> tuple[Floats, Floats, Bools]:
    """Four-momenta of the data and of the generated Monte Carlo, and which of that is accepted."""
    rng = np.random.default_rng((toy.seed, streams.TOY_EVENTS, cell.number, *toy.sample))
    data = _data(toy, cell, rng)
    events = _phase_space(toy, cell.number, cell.generated, rng)
    generated, seen = _in_lab(toy, cell.number, *events, rng)
    return data, generated, rng.random(len(seen)) < seen


def write_cell(shared: tuple[Toy, Path], cell: ToyCell) -> dict[str, int]:
    """Simulate one cell, save its events in a folder, and return the number that each role has."""
    toy, folder = shared
    return save_cell(folder, cell.number, *cell_events(toy, cell))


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
