"""The likelihood, the search and the result of one cell, against plain NumPy."""

import os
import platform
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support.baseline import from_cell, slopes
from support.toy_cells import WAVES, toy_cell

from argand.stage1_massindep.cell import fit_cell
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.likelihood import Likelihood
from argand.stage1_massindep.likelihood32 import Evaluator, in_tiles, tile
from argand.stage1_massindep.preparation import Cell, prepare


@pytest.fixture(scope="module")
def cell():
    return toy_cell(WAVES, 1.55, 8000, np.random.default_rng(5), weakest=0.2)


@pytest.fixture(scope="module")
def fit(cell):
    return fit_cell(cell, seed=[1], starts=12, raised_starts=2)


@pytest.fixture(scope="module")
def two_rows():
    """Random decay amplitudes in two sectors, with two rows and uneven weights."""
    rng = np.random.default_rng(0)
    psi = [rng.normal(size=(n, 2, 700, 2)) @ [1, 1j] for n in (4, 3)]
    likelihood = Likelihood([(psi, rng.uniform(0.5, 2, 700))], [1, 2])
    return likelihood, Descender(tile(likelihood), likelihood.shapes).random_start([1])


def test_gradient_and_hessian_match_finite_differences(two_rows):
    likelihood, x = two_rows
    assert likelihood(x)[1] == pytest.approx(slopes(lambda y: likelihood(y)[0], x), abs=1e-6)
    assert likelihood.hessian(x) == pytest.approx(slopes(lambda y: likelihood(y)[1], x), abs=1e-6)


def test_the_float32_kernel_matches_float64(two_rows):
    likelihood, x = two_rows
    points = np.array([x, x[::-1], 30 * x])
    for point, value, gradient in zip(
        points, *Evaluator(tile(likelihood), likelihood.shapes)(points), strict=True
    ):
        assert value == pytest.approx(likelihood(point)[0], rel=1e-6)
        assert gradient == pytest.approx(likelihood(point)[1], abs=1e-3)


def test_each_point_of_the_float32_kernel_takes_the_weights_of_its_replica(two_rows):
    likelihood, x = two_rows
    ((psi, weights),) = likelihood.blocks
    replicas = weights * np.random.default_rng(1).poisson(1, (2, len(weights)))
    tiles = replace(tile(likelihood), weights=in_tiles(likelihood, replicas))
    chosen = np.array([1, 0, 1])
    _, gradients = Evaluator(tiles, likelihood.shapes)(np.array([x, x, x]), chosen)
    for i, gradient in zip(chosen, gradients, strict=True):
        assert gradient == pytest.approx(Likelihood([(psi, replicas[i])], [1, 2])(x)[1], abs=1e-3)


def test_the_guess_of_the_curvature_is_that_of_the_scores(two_rows):
    likelihood, x = two_rows
    scores = slopes(lambda y: np.log(next(likelihood.terms(y))[2]), x)
    information = (scores * likelihood.weights) @ scores.T + 0.1 * np.eye(len(x))
    guess = Evaluator(tile(likelihood), likelihood.shapes).inverse_information(x, damping=0.1)
    assert guess @ information == pytest.approx(np.eye(len(x)), abs=1e-3)


def test_rho_and_errors_match_a_plain_numpy_fit(cell, fit):
    plain, rng = from_cell(cell), np.random.default_rng(1)
    best = min(
        (plain.minimise(plain.random_start(rng), 1e-15) for _ in range(4)), key=lambda r: r.fun
    )
    assert fit.status == "ok"
    assert fit.arrays["nll"] == pytest.approx(best.fun, abs=1e-4)
    covariance = plain.covariance(best.x)
    for i, sector in enumerate(cell.sectors):

        def rho(x, i=i):
            return plain.unpack(x)[i] @ plain.unpack(x)[i].conj().T

        def error(part, rho=rho):
            jacobian = slopes(lambda x: part(rho(x)), best.x)
            return np.sqrt(np.einsum("iab,ij,jab->ab", jacobian, covariance, jacobian))

        block = np.ix_(sector.waves, sector.waves)
        for part in (np.real, np.imag):
            assert (
                abs(part(fit.arrays["rho"][block] - rho(best.x))) <= 0.05 * error(part) + 1e-9
            ).all()
        ours = fit.arrays["intensity_error"][sector.waves]
        assert ours == pytest.approx(np.diag(error(np.real)), rel=0.02)
        degrees = error(partial(np.angle, deg=True))
        assert fit.arrays["phase_error"][block] == pytest.approx(degrees, rel=0.02, abs=1e-3)


def test_the_fit_expects_the_observed_events_and_is_anchored(cell, fit):
    assert (fit.arrays["rho"] * fit.arrays["accepted_integral"]).sum() == pytest.approx(
        8000, abs=0.1
    )
    negative = fit.arrays["amplitude"][cell.sectors[1].waves]
    assert negative[0, 1] == pytest.approx(0) and not np.diag(negative).imag.any()
    assert np.linalg.matrix_rank(fit.arrays["covariance"]) == 7 + 8 + 1
    assert fit.arrays["minimum_starts"].sum() == 12


def test_conjugate_solutions_count_as_distinct_minima():
    rng = np.random.default_rng(3)

    def sample(cosine):
        psi = np.polynomial.legendre.legvander(cosine, 1).T[:, None] + 0j
        return [(psi, np.ones(len(cosine)))].copy

    cosine = rng.uniform(-1, 1, 20_000)
    data = cosine[rng.random(20_000) * 4 < abs(1 + (0.5 + 0.9j) * cosine) ** 2]
    mc = sample(rng.uniform(-1, 1, 20_000))
    cell = Cell(["S", "P"], [Sector(np.arange(2), 1)], sample(data), mc, mc)
    found = fit_cell(cell, seed=[1], starts=12, raised_starts=0).arrays
    assert np.ptp(found["minimum_nll"]) < 1e-5
    first, second = found["minimum_amplitude"]
    assert first == pytest.approx(second.conj(), abs=0.01)


def test_waves_that_cannot_be_told_apart_are_named():
    twice = toy_cell([*WAVES[:2], WAVES[1]], 1.55, 100, np.random.default_rng(1))
    result = fit_cell(twice, seed=[1], starts=2, raised_starts=0)
    assert result.status == "degenerate"
    assert WAVES[1] in result.message and WAVES[0] not in result.message


def test_whitening_turns_the_yield_into_a_norm(cell):
    prepared = prepare(cell)
    block = np.ix_(cell.sectors[0].waves, cell.sectors[0].waves)
    w = prepared.whitening[0]
    assert w.T @ prepared.integral(prepared.accepted)[block] @ w.conj() == pytest.approx(np.eye(4))


def test_events_of_no_weight_do_not_disturb_the_search():
    cell = toy_cell(WAVES, 1.6, 12_000, np.random.default_rng(1))
    ((psi, weights),) = cell.data()
    weights[:512] = 0
    fit = fit_cell(cell, seed=[1], starts=10, raised_starts=2)
    rest = replace(cell, data=[(psi[..., 512:], weights[512:])].copy)
    assert fit.arrays["nll"] == pytest.approx(
        fit_cell(rest, seed=[1], starts=10, raised_starts=2).arrays["nll"], abs=1e-5
    )
    assert fit.arrays["starts_at_best"] >= 5


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names the features of an x86 processor")
@pytest.mark.parametrize("features", ["", "+avx,+avx2,+fma"])
def test_the_float32_kernel_holds_with_narrower_registers(features, tmp_path):
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-m", "pytest", __file__, "-k", "matches_float64 or of_the_scores"]
    environment = os.environ | target | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout
