"""Steps of freed waves and their zero modes, against reference values and against dense sums."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from support.cell_toys import FIXED_F2, FREED
from support.paths import REFERENCE
from support.toy_cells import REACTION, sectors_of
from support.tree_events import K_PI_PI, reaction_of

from argand.errors import ConfigError
from argand.physics.trees import freed
from argand.physics.trees.terms import own_channel, placements
from argand.stage1_massindep.covariance import _accepted_sums
from argand.stage1_massindep.freed.modes import find_modes
from argand.stage1_massindep.freed.sparse_rows import amplitude_products
from argand.stage1_massindep.freed.steps import cell_steps
from argand.stage1_massindep.preparation import Cell, integrate, prepare


def rows_of(name):
    return list(csv.DictReader((REFERENCE / name).read_text().splitlines()))


def step_names(waves, m, width=None, model=REACTION.model):
    return [step.name for wave in waves for step in freed.make_steps(model, wave, m, width)]


def integrals(names, m, size):
    """The integral matrix with a unit diagonal, and that diagonal, from simulated phase space."""
    total, rng = 0, np.random.default_rng(1)
    for _ in range(size // 50_000):
        psi = REACTION.compact_amplitudes(REACTION.generate(np.full(50_000, m), rng, {}), names)
        total += amplitude_products(psi, np.ones(50_000))
    squares = np.diag(total).real
    return total / np.sqrt(np.outer(squares, squares)), squares


@pytest.mark.quick_cases(0, 2)
@pytest.mark.parametrize("row", rows_of("freed_eigenvalues.csv"), ids=lambda row: row["waves"][:25])
def test_eigenvalues_match_the_reference(row):
    waves, m = row["waves"].split(" & "), float(row["m3pi"])
    names = step_names(waves, m, float(row["step_width"]))
    assert len(names) == len(waves) * int(row["steps_per_wave"])
    expected = [float(row[f"eig{i}"]) for i in (1, 2, 3)]
    eigenvalues = np.linalg.eigvalsh(integrals(names, m, 1_000_000)[0])
    assert eigenvalues[:3] == pytest.approx(expected, rel=0.03, abs=0)


def test_a_mode_and_the_integrals_of_its_steps_match_the_reference():
    rows = [row for row in rows_of("freed_modes.csv") if row["wave"].startswith("0-+")]
    names = [freed.Step(x["wave"], float(x["m_lo"]), float(x["m_hi"])).name for x in rows]
    integral, squares = integrals(names, 1.55, 500_000)
    places = {wave: np.array(list(own)) for wave, own in freed.steps_by_wave(names).items()}
    (vector,), _ = find_modes(integral, places)
    assert abs(vector @ [float(row["mode"]) for row in rows]) > 0.9995
    for own in places.values():
        expected = np.array([float(rows[i]["relative_integral"]) for i in own])
        assert squares[own] / squares[own].sum() == pytest.approx(
            expected / expected.sum(), rel=0.04
        )


def test_the_default_steps_of_five_waves_have_three_modes():
    names = step_names(FREED, 1.55)
    places = cell_steps(REACTION.model, names, 1.54, 1.56, {}).places
    assert len(names) == 185
    assert len(find_modes(integrals(names, 1.55, 100_000)[0], places).vectors) == 3


PHOTON = {"beam": "gamma", "final_state": ["pi+", "eta", "pi-"], "isobars": ["a2(1320)"]}


@pytest.mark.parametrize(
    ("changes", "wave", "isobar"),
    [
        ({}, "2+ 1+ [1-] pi D", "K*(892)"),
        ({}, "1+ 0+ [1--] K S", "rho(770)"),
        (PHOTON, "2-+ -1- [2++] pi S", "a2(1320)"),
        ({"final_state": ["pi0", "pi-", "pi0"]}, "1++ 0+ [1--] pi S", "rho(770)"),
    ],
)
def test_fine_steps_with_a_known_shape_add_up_to_its_wave(changes, wave, isobar):
    reaction = reaction_of(K_PI_PI | changes)
    model, names = reaction.model, step_names([wave], 1.7, 0.001, reaction.model)
    decay = reaction.generate(np.full(200, 1.7), np.random.default_rng(2), {"polarisation": 0.3})
    state = model.states[isobar]
    centres = np.array([np.mean(freed.as_step(name)[1:]) for name in names])
    shape = state.shape(
        centres, own_channel(placements(state, model.particles)[0], model.particles)
    )
    (expected,) = reaction.amplitudes(decay, freed.fixed_shape_waves(model, wave))
    summed = np.tensordot(shape, reaction.amplitudes(decay, names), 1)
    assert np.abs(summed - expected).max() < 0.025 * np.abs(expected).max()


def test_sparse_sums_equal_dense_ones():
    rng = np.random.default_rng(3)
    fixed = [*FIXED_F2[:2], "2++ 0- rho(770) pi D", "2++ 1- rho(770) pi D", "flat"]
    names = fixed + step_names([*FREED[:2], "1-+ 1- [1--] pi P"], 1.3, 0.2)
    psi = REACTION.compact_amplitudes(REACTION.generate(np.full(3000, 1.3), rng, {}), names)
    weights = rng.normal(1, 0.7, 3000)
    found, whitening = [], None
    for own, steps in (
        (psi, cell_steps(REACTION.model, names, 1.29, 1.31, {})),
        (np.asarray(psi), None),
    ):
        chunks = [(own, weights)].copy
        cell = Cell(names, sectors_of(names), chunks, chunks, chunks, steps=steps)
        prepared = prepare(cell, integrate(cell, squares=True))
        whitening = whitening or prepared.whitening  # whose eigenvectors have arbitrary phases
        prepared = replace(prepared, whitening=whitening)
        likelihood = replace(prepared.likelihood(), floor=30.0)
        x = np.random.default_rng(4).normal(0, 8, sum(2 * n * r for n, r in likelihood.shapes))
        sums = prepared.generated.products, prepared.generated.squares
        found.append(
            [*sums, *likelihood(x), likelihood.hessian(x), *_accepted_sums(prepared, likelihood, x)]
        )
    for sparse, dense in zip(*found, strict=True):
        assert np.abs(sparse - dense).max() < 1e-9 * np.abs(dense).max()


@pytest.mark.parametrize(
    ("wave", "rule"),
    [
        ("1++ 0+ [1-+] pi S", "Bose symmetry"),
        ("1++ 0+ [1+-] pi S", "opposite parity"),
        ("1++ 0+ [1-] pi S", "has a C"),
        ("2++ 1+ [1--] pi S", "cannot add"),
        ("1++ 0+ [1--] K S", "is none of pi"),
    ],
)
def test_an_impossible_freed_wave_is_refused(wave, rule):
    with pytest.raises(ConfigError, match=rule):
        REACTION.sector(wave)


def test_given_edges_are_kept_and_the_gaps_beside_them_get_steps():
    wave, pion = FREED[1], 0.13957
    steps = freed.make_steps(REACTION.model, wave, 1.5, None, [0.7, 0.75, 0.8])
    edges = np.array([(step.low, step.high) for step in steps])
    expected = [(2 * pion, 0.7), (0.7, 0.75), (0.75, 0.8), (0.8, 1.5 - pion)]
    assert edges == pytest.approx(np.array(expected), abs=1e-5)
    assert list(steps.values())[-1] == pytest.approx(0.82 + pion, abs=1e-5)
    assert len(freed.make_steps(REACTION.model, wave, 1.5, None, [0.28, 0.75, 1.35])) == 2
