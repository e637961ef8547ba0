"""Cells with several equal solutions, or with a continuum of them."""

from itertools import product

import numpy as np

from argand.physics.kinematics import PION
from argand.physics.two_pseudoscalars import TwoPseudoscalars
from argand.stage1_massindep.cell import fit_cell
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.preparation import Cell


def test_all_barrelet_solutions_are_reported():
    """The amplitude is a cubic in cos θ. Conjugating any of its roots keeps the intensity."""
    reaction, rng = (
        TwoPseudoscalars(("eta", "pi-"), (0.548, PION), PION, 190.0),
        np.random.default_rng(2),
    )
    waves, decay = ["S0-", "P0-", "D0-", "F0-"], reaction.generate(np.empty(200_000), rng, {})
    psi = reaction.amplitudes(decay, waves)
    rate = np.abs(np.polyval(np.poly([0.6 + 0.3j, -0.1 - 0.25j, -0.7 + 0.35j]), decay[:, 0])) ** 2
    data = psi[..., rng.random(len(rate)) * rate.max() < rate]
    samples = ([(x, np.ones(x.shape[-1]))].copy for x in (data, psi, psi))
    moments = np.array(list(reaction.moments(waves).values()))
    fit = fit_cell(
        Cell(waves, [Sector(np.arange(4), 1)], *samples, moments=moments),
        seed=[1],
        starts=4,
        raised_starts=0,
    )
    scale = np.sqrt((2 * np.arange(4) + 1) / fit.arrays["normalisation"])
    roots = [
        np.polynomial.legendre.legroots(scale * t[:, 0]) for t in fit.arrays["solution_amplitude"]
    ]
    roots = np.array([x[np.argsort(x.real)] for x in roots])
    assert fit.status == "ok" and fit.arrays["solutions"] == 8
    assert set(map(tuple, np.sign(roots.imag))) == set(product([-1, 1], repeat=3))
    assert (
        np.abs(
            roots.real + 1j * np.abs(roots.imag) - [-0.7 + 0.35j, -0.1 + 0.25j, 0.6 + 0.3j]
        ).max()
        < 0.05
    )
    gaps = (fit.arrays["free_moment"] - fit.arrays["moment_value"]) / fit.arrays["moment_error"]
    assert np.abs(gaps).max() < 0.2


def test_more_amplitudes_than_moments_are_a_flat_direction():
    reaction, rng = (
        TwoPseudoscalars(("eta", "pi-"), (0.548, PION), PION, 190.0),
        np.random.default_rng(2),
    )
    psi = reaction.amplitudes(reaction.generate(np.empty(20_000), rng, {}), ["S0-", "P0-", "flat"])
    rate = np.abs(psi[0, 0] + (0.3 + 0.5j) * psi[1, 0]) ** 2 + 1
    samples = (
        [(x, np.ones(x.shape[-1]))].copy
        for x in (psi[..., rng.random(20_000) * 6 < rate], psi, psi)
    )
    cell = Cell(
        ["S0-", "P0-", "flat"], [Sector(np.arange(2), 1), Sector(np.array([2]), 1)], *samples
    )
    assert fit_cell(cell, seed=[1], starts=4, raised_starts=0).status == "flat_direction"
