"""Three-pion toys from an envelope, against weighted phase space."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2

from argand.datasets.grid import Grid
from argand.physics.kinematics import PION
from argand.physics.three_pion.diffractive import Diffractive
from argand.physics.three_pion.isobars import ISOBAR_SETS, Isobar, IsobarSet
from argand.physics.three_pion.orientation import decays_of
from argand.physics.three_pion.phase_space import THRESHOLD
from argand.simulation.cells import NODES, Toy, ToyCell, simulate_cell, true_intensity
from argand.simulation.dalitz_boxes import DalitzBoxes, PairScale
from argand.simulation.detector import ToyDetector
from argand.simulation.envelope import Envelope, _interpolate
from argand.simulation.intensity_table import tabulate
from argand.simulation.mass_ranges import mass_ranges
from argand.simulation.step_function import StepFunction
from argand.simulation.unweighting import thin

COMPASS = Diffractive(190.0, ISOBAR_SETS["compass"])
NARROW = {"f0(980)": Isobar(0, "constant_width", 0.98, 0.003)}
WITH_NARROW_ISOBAR = Diffractive(190.0, IsobarSet(0.2, COMPASS.constants.isobars | NARROW))
DETECTOR = ToyDetector(peak=0.8, soft_energy=15.0, forward_loss=0.5)
WAVES = [
    "1++ 0+ rho(770) pi S",
    "0-+ 0+ f0(980) pi S",
    "2++ 2+ rho(770) pi D",
    "4++ 1+ f2(1270) pi F",
    "1-+ 1- rho(770) pi P",
    "1-+ 1- rho(770) pi P",
    "2++ 0- rho(770) pi D",
    "flat",
]
SECTORS = [np.array([0, 1, 2, 3]), np.array([4]), np.array([5, 6]), np.array([7])]
STEPS = (np.arange(NODES) + 0.5) / NODES


def weighted_phase_space(toy, cell, size):
    """Masses, decays, and the events that each stands for, from sums that are written out."""
    rng = np.random.default_rng(2)
    low, high = toy.grid.mass_edges
    mass = rng.uniform(low, high, size)
    decay = toy.reaction.generate(mass, rng, {})
    factors = cell.amplitudes[((mass - low) / (high - low) * NODES).astype(int)]
    terms = factors.T * toy.reaction.amplitudes(decay, WAVES)[:, 0]
    intensity = cell.flat + sum(abs(terms[sector].sum(axis=0)) ** 2 for sector in SECTORS)
    return mass, decay, cell.rate * intensity / size


def toy_cell(edges, events, reaction=COMPASS, spectrum=1.0):
    """A cell of waves of about equal size, whose phases turn with the mass."""
    toy = Toy(reaction, Grid(np.array([0.1, 0.3]), np.array(edges)), WAVES, SECTORS, DETECTOR, 1)
    rng = np.random.default_rng(1)
    decay = reaction.generate(np.full(5000, np.mean(edges)), rng, {})
    sizes = np.sqrt((abs(reaction.amplitudes(decay, WAVES)[:, 0]) ** 2).mean(axis=1))
    phases = rng.uniform(0, 6, len(WAVES)) + np.outer(STEPS, rng.normal(size=len(WAVES)))
    amplitudes = np.exp(1j * phases) * np.reshape(spectrum, (-1, 1)) / sizes
    cell = ToyCell(0, amplitudes, flat=0.05, rate=1.0)
    return toy, replace(cell, rate=events / weighted_phase_space(toy, cell, 5000)[2].sum())


def histograms(toy, mass, decay, weights):
    """Σw and Σw² in the mass, in each coordinate of phase space, and in the narrow band."""
    low, high = toy.grid.mass_edges
    coordinates = toy.reaction.uniform_coordinates(decay)
    distance = abs(toy.reaction.project(decay)[0] - 0.98).min(axis=0)
    variables = {**coordinates.independent, **coordinates.further}
    variables["both azimuths"] = (variables["φ_GJ"] + variables["φ_H"]) % 1
    variables["mass"] = (mass - low) / (high - low)
    variables["band"] = np.minimum(distance / 0.02, 1)
    return {
        name: [np.histogram(values, 16, (0, 1), weights=w)[0] for w in (weights, weights**2)]
        for name, values in variables.items()
    }


CASES = {
    "broad": lambda: toy_cell([1.6, 1.62], 30_000),
    "threshold": lambda: toy_cell([THRESHOLD + 1e-4, 0.46], 30_000),
    "narrow isobar": lambda: toy_cell([1.3, 1.32], 8000, WITH_NARROW_ISOBAR),
    "peak in mass": lambda: toy_cell([1.2, 1.4], 30_000, spectrum=1 / (STEPS - 0.3 + 0.01j)),
    "empty centre": lambda: toy_cell([1.2, 1.22], 8000, spectrum=STEPS > 0.8),
    "no waves": lambda: toy_cell([1.2, 1.22], 8000, spectrum=0.0),
}


@pytest.mark.parametrize("case", CASES)
def test_the_data_follow_weighted_phase_space(case):
    toy, cell = CASES[case]()
    data = simulate_cell(toy, cell)["data"]
    found = toy.reaction.reduce(data[:, 0], data[:, 1:], {})
    observed = histograms(toy, found.mass, found.decay, 1 / DETECTOR.acceptance(data[:, 1:]))
    expected = histograms(toy, *weighted_phase_space(toy, cell, 300_000))
    for name in expected:
        (own, own_variance), (other, other_variance) = observed[name], expected[name]
        filled = other > 0
        squares = (own - other)[filled] ** 2 / (own_variance + other_variance)[filled]
        assert chi2.sf(squares.sum(), filled.sum()) > 1e-4, name
    (own, own_variance), (other, other_variance) = np.sum([observed["mass"], expected["mass"]], 2)
    assert abs(own - other) < 3.5 * np.sqrt(own_variance + other_variance)
    assert abs(np.corrcoef(np.arange(len(data)), found.mass)[0, 1]) < 0.05  # they are in no order


def draw(toy, cell, rng):
    """Decays from one envelope for the whole cell, with no detector."""
    intensity = true_intensity(toy, cell)
    (masses,) = mass_ranges(intensity, 1.0)
    envelope = Envelope(COMPASS.model, intensity, masses, cell.rate * masses.mean)

    def propose(size):
        mass, decay, chance = envelope.propose(size, rng)
        return decay, intensity(mass, decay) / chance

    return thin(propose, cell.rate, rng)


def test_an_envelope_that_is_far_too_low_is_made_up_for(monkeypatch):
    toy, cell = toy_cell([1.6, 1.62], 10_000)

    def with_a_hole(*arguments):
        table = tabulate(*arguments)
        table[:, :, :4] = 0
        return table

    def is_in_hole(decay):
        m_pair, cos_theta, *_ = COMPASS.project(decay)
        return np.where(m_pair[0] < m_pair[1], *cos_theta) < -0.6

    monkeypatch.setattr("argand.simulation.envelope.tabulate", with_a_hole)
    found = is_in_hole(draw(toy, cell, np.random.default_rng(3))).sum()
    _, reference, weights = weighted_phase_space(toy, cell, 200_000)
    expected = weights[is_in_hole(reference)].sum()
    assert found == pytest.approx(expected, abs=4 * np.sqrt(expected))


def test_the_number_of_events_is_poisson():
    toy, cell = toy_cell([1.3, 1.32], 300)
    rng = np.random.default_rng(4)
    counts = [len(draw(toy, cell, rng)) for _ in range(80)]
    expected = weighted_phase_space(toy, cell, 200_000)[2].sum()
    assert np.mean(counts) == pytest.approx(expected, abs=7)
    assert 0.55 < np.var(counts) / expected < 1.6


def test_most_of_the_candidates_are_saved(monkeypatch):
    toy, cell = toy_cell([1.6, 1.62], 40_000)
    sizes = []
    amplitudes = Diffractive.amplitudes

    def counted(self, decay, waves):
        sizes.append(len(decay))
        return amplitudes(self, decay, waves)

    monkeypatch.setattr(Diffractive, "amplitudes", counted)
    simulate_cell(toy, cell)
    assert sum(sizes) < 2 * 40_000


def test_a_few_rotations_give_the_intensity_at_all_others():
    toy, cell = toy_cell([1.6, 1.62], 1000)
    intensity = true_intensity(toy, cell)
    pairs = np.array([[1.2, 0.98, 0.8], [0.77, 0.5, 0.8]])
    edges = [np.array([0.3, 2.0]), np.array([-0.99, -0.3, 0.6]), np.array([0.0, 1.0, 2.5, 5.0])]
    table = tabulate(COMPASS.model, intensity, 1.61, pairs, edges, 1.0)
    alpha, place, beta, gamma = np.indices(table.shape).reshape(4, -1)
    mass = np.full(table.size, 1.61)
    rotation = np.array([edges[0][alpha], edges[1][beta], edges[2][gamma]])
    decay = decays_of(mass, pairs[:, place], rotation)
    np.testing.assert_allclose(table.ravel(), intensity(mass, decay), rtol=1e-4)
    np.testing.assert_allclose(np.sort(COMPASS.project(decay)[0], 0), np.sort(pairs[:, place], 0))


@pytest.mark.parametrize("masses", [(THRESHOLD, 0.44), (0.6, 0.62), (1.2, 1.4), (2.4, 2.42)])
def test_every_decay_lies_in_a_box_that_is_tabulated(masses):
    rng = np.random.default_rng(6)
    scale, edges = PairScale(*masses), np.linspace(0, 1, 31)
    boxes = DalitzBoxes(edges, scale)
    mass = rng.uniform(*masses, 50_000)
    pairs = COMPASS.project(COMPASS.generate(mass, rng, {}))[0]
    lighter, heavier = np.sort((30 * (pairs - 2 * PION) / scale.length(mass)).astype(int), axis=0)
    assert boxes.touches[heavier * (heavier + 1) // 2 + lighter].all()
    assert boxes.areas.sum() == pytest.approx(1)


def test_boxes_are_drawn_by_their_height_and_their_size():
    function = StepFunction(np.array([[1.0, 0.0], [2.0, 4.0]]), [np.array([1.0, 3]), np.ones(2)])
    first, second = function.draw(19_000, np.random.default_rng(5))
    assert function.integral == 19
    assert np.bincount(2 * first + second) == pytest.approx([1000, 0, 6000, 12_000], rel=0.08)


def test_interpolation_is_exact_for_a_product_of_linear_functions():
    boxes = DalitzBoxes(np.array([0.0, 0.2, 0.5, 1.0]), PairScale(1.3, 1.32))
    rng = np.random.default_rng(7)

    def product(alpha, x, beta, gamma):
        return (1 + alpha) * (2 + x[0]) * (3 - x[1]) * (4 + beta) * (5 - gamma)

    alpha, corner, beta, gamma = np.indices((3, boxes.corners.shape[1], 3, 3))
    table = product(alpha, boxes.corners[:, corner], beta, gamma).astype(np.float32)
    steps, within = rng.integers(2, size=(4, 50)), rng.random((5, 50))
    steps[1] = rng.choice(np.flatnonzero(boxes.touches), 50)
    alpha, beta, gamma = steps[[0, 2, 3]] + within[:3]
    expected = product(alpha, boxes.places(steps[1], within[3:]), beta, gamma)
    found, highest = _interpolate(table, boxes.own_corners, steps, within)
    assert found == pytest.approx(expected, 1e-6) and (found < highest).all()


def test_rough_phase_space_is_right_to_a_few_per_cent():
    mass = np.linspace(0.5, 2.5, 200)
    channels = COMPASS.rough_channels(WAVES[:2], 2.5), COMPASS.channels(WAVES[:2], 2.5)
    for rough, exact in zip(*channels, strict=True):
        np.testing.assert_allclose(rough.phase_space(mass), exact.phase_space(mass), rtol=0.03)
