"""Weights, finite Monte Carlo, and the observables of a stage-1 result."""

from dataclasses import replace

import numpy as np
import pytest
from baseline import from_cell
from test_stage1_cell import WAVES, slopes
from toy_cells import phase_space, toy_cell

import argand
from argand import observables
from argand.analyses.binned.stage2 import make_problem
from argand.fitting.resampling import multiplicities, row_keys
from argand.stage1_massindep.cell import fit_cell


def fit(cell, **options):
    return fit_cell(cell, seed=[1], starts=6, raised_starts=1, **options)


def reweighted(sample, change):
    return lambda: [(psi, change(w)) for psi, w in sample()]


def with_background(cell, size, rng):
    extra = [phase_space(cell.waves, 1.55, size, rng)[0] for _ in range(2)]
    more = [(psi, np.full(size, sign)) for psi, sign in zip(extra, (1.0, -1.0), strict=True)]
    return replace(cell, data=lambda: [*cell.data(), *more])


@pytest.fixture(scope="module")
def cell():
    return toy_cell(
        [*WAVES[:2], WAVES[3], "flat"], 1.55, 3000, np.random.default_rng(1), weakest=0.3
    )


def test_the_scale_of_weights_acts_as_it_should(cell):
    plain = fit(cell, monte_carlo_errors=True).arrays
    tripled = {
        name: reweighted(getattr(cell, name), lambda w: 3 * w)
        for name in ("data", "accepted", "generated")
    }
    scaled = fit(replace(cell, **tripled), monte_carlo_errors=True).arrays
    assert scaled["rho"] == pytest.approx(3 * plain["rho"], abs=0.1)
    assert scaled["intensity_error"] == pytest.approx(3 * plain["intensity_error"], rel=1e-3)


def test_signed_weights_give_the_plain_minimum_and_its_sandwich(cell):
    mixed = with_background(cell, 500, np.random.default_rng(2))
    found, plain = fit(mixed), from_cell(mixed)
    start = plain.pack([found.arrays["amplitude"][s.waves] for s in cell.sectors])
    best = plain.minimise(start, 1e-15)
    assert found.status == "ok" and found.arrays["intensity_floor"] == 0
    assert found.arrays["nll"] == pytest.approx(best.fun, abs=1e-4)

    def logarithms(x):
        pairs = zip(plain.unpack(x), plain.sectors, strict=True)
        return np.log(sum(abs(t.T @ psi)[0] ** 2 for t, (psi, _, _) in pairs))

    shifts = plain.covariance(best.x) @ (slopes(logarithms, best.x) * plain.weights)
    jacobian = slopes(lambda x: abs(np.concatenate(plain.unpack(x))[:, 0]) ** 2, best.x)
    assert found.arrays["intensity_error"] == pytest.approx(
        np.linalg.norm(jacobian.T @ shifts, axis=1), rel=1e-3
    )


def test_negative_weights_never_end_in_a_spike():
    rng, floors = np.random.default_rng(3), []
    for _ in range(4):
        signal = toy_cell([*WAVES[:2], *WAVES[3:5]], 1.55, 2000, rng, weakest=0.3)
        clean, found = fit(signal), fit(with_background(signal, 700, rng))
        shifts = np.diag(found.arrays["rho"] - clean.arrays["rho"]).real
        assert found.status == "ok" and (abs(shifts) < 3 * found.arrays["intensity_error"]).all()
        assert (found.arrays["intensity_error"] > 0.9 * clean.arrays["intensity_error"]).all()
        floors.append(found.arrays["intensity_floor"])
    assert max(floors) > 0


def test_monte_carlo_errors_match_the_spread_over_new_monte_carlo(cell):
    rng, results = np.random.default_rng(4), []
    for _ in range(120):
        psi, seen = phase_space(cell.waves, 1.55, 5000, rng)
        accepted, generated = ([(x, np.ones(x.shape[-1]))].copy for x in (psi[..., seen], psi))
        varied = replace(cell, accepted=accepted, generated=generated)
        results.append(
            np.diag(fit_cell(varied, seed=[1], starts=3, raised_starts=1).arrays["rho"]).real
        )
    on, off = (fit(varied, monte_carlo_errors=x).arrays["intensity_error"] for x in (True, False))
    assert np.sqrt(on**2 - off**2) == pytest.approx(np.std(results, axis=0), rel=0.2)


def test_uneven_monte_carlo_weights_give_the_spread_of_a_bootstrap(cell):
    rng = np.random.default_rng(6)
    psi, seen = phase_space(cell.waves, 1.55, 30_000, rng)
    rare = abs(psi[0, 0]) > np.median(abs(psi[0, 0]))
    weights = np.where(rare, 10.0 * (rng.random(len(rare)) < 0.1), 1)

    def with_weights(w):
        accepted, generated = ([(psi[..., k], w[k])].copy for k in (seen & (w > 0), w > 0))
        return replace(cell, accepted=accepted, generated=generated)

    replicas = [with_weights(weights * rng.poisson(size=len(weights))) for _ in range(100)]
    rho = [fit_cell(x, seed=[1], starts=3, raised_starts=1).arrays["rho"] for x in replicas]
    on, off = (
        fit(with_weights(weights), monte_carlo_errors=x).arrays["intensity_error"]
        for x in (True, False)
    )
    assert np.sqrt(on**2 - off**2) == pytest.approx(np.diag(np.std(rho, axis=0)), rel=0.2)


@pytest.fixture(scope="module")
def rank_two(finished_toy, tmp_path_factory):
    settings = {
        "stage1.rank": 2,
        "stage1.monte_carlo_errors": False,
        "output": tmp_path_factory.mktemp("rank") / "two.zarr",
    }
    analysis = argand.load(finished_toy / "analysis.toml", settings)
    return analysis, argand.fit_waves(analysis)


def test_observables_match_their_definitions_and_numerical_errors(rank_two):
    waves = rank_two[1].isel(mass=[5])
    a, b, flat, c = waves["wave"].values
    integral, covariance = waves["integral"].values[0, 0], waves["covariance"].values[0, 0]
    present = np.array([[1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 1, 1]], bool)

    def definitions(x):
        parts = np.zeros((4, 4))
        parts[present] = x
        rho = parts.view(complex) @ parts.view(complex).conj().T
        terms = (rho * integral).real
        both = terms[np.ix_([1, 3], [1, 3])].sum()
        coherence = abs(rho[0, 1]) / np.sqrt(terms[0, 0] * terms[1, 1])
        return np.array(
            [both, both / terms.sum(), np.angle(rho[1, 0], deg=True), coherence, 2 * terms[1, 3]]
        )

    ours = [
        observables.intensity(waves, [b, c]),
        observables.intensity(waves, lambda name: name.startswith("2++"), relative=True),
        observables.phase(waves, b, a),
        observables.coherence(waves, a, b),
        observables.overlap(waves, b, c),
    ]
    x = waves["amplitude"].values[0, 0].view(float)[present]
    jacobian = slopes(definitions, x)
    assert [o["value"].item() for o in ours] == pytest.approx(definitions(x))
    assert [o["error"].item() for o in ours] == pytest.approx(
        np.sqrt(np.diag(jacobian.T @ covariance @ jacobian)), rel=1e-4, abs=1e-8
    )
    assert np.isnan(observables.phase(waves, flat, a)["value"]).all()


def test_sums_over_cells(rank_two):
    waves = rank_two[1]
    name = waves["wave"].values[0]
    total = observables.intensity(waves, name, sum_over=["tprime", "mass"])
    assert total["error"] == pytest.approx(np.linalg.norm(waves["intensity_error"][..., 0]))
    whole = observables.intensity(waves, sum_over="mass", relative=True)
    assert whole["value"].item() == pytest.approx(1) and whole["error"].item() < 1e-9


def test_a_result_of_rank_two_gives_the_resonances_of_rank_one(rank_two):
    analysis, waves = rank_two
    names = ["a1(1260).mass", "a1(1260).width", "a2(1320).mass", "a2(1320).width"]
    two = argand.fit_resonances(analysis, waves)
    other = argand.load(
        analysis.path,
        {"stage1.monte_carlo_errors": False, "output": analysis.output.with_name("one.zarr")},
    )
    one = argand.fit_resonances(other, argand.fit_waves(other)).sel(parameter=names)
    assert two.attrs["chi2_form"] == "covariance" and "model rank 1" in str(two.attrs["warnings"])
    assert (abs(two["value"] - one["value"]) < 0.5 * one["error"]).all()
    assert two["error"].sel(parameter=names).values == pytest.approx(one["error"].values, rel=0.15)


def test_amplitudes_of_true_rank_two_get_a_model_of_rank_two(rank_two):
    analysis, waves = rank_two
    problem, rng = make_problem(analysis, waves, rank=2).problem, np.random.default_rng(5)
    parameters = problem.model.parameters
    truth = np.where(parameters.free, rng.normal(0, 100, len(parameters.names)), 0)
    truth[:6] = 1.25, 0.3, 1.318, 0.107, 2.0, 1.0
    amplitude = np.zeros(waves["amplitude"].shape, complex)
    amplitude[:, :, [0, 1, 3]] = (
        problem.prediction(truth) @ np.linalg.qr(rng.normal(size=(10, 2, 2, 2)) @ [1, 1j])[0]
    )
    amplitude += rng.normal(0, 0.5, (*amplitude.shape, 2)) @ [1, 1j]
    covariance = np.broadcast_to(0.25 * np.eye(waves.sizes["parameter"]), waves["covariance"].shape)
    noisy = waves.assign(
        amplitude=waves["amplitude"].copy(data=amplitude),
        covariance=waves["covariance"].copy(data=covariance),
    )
    fit = argand.fit_resonances(analysis, noisy)
    assert fit["status"] == "ok" and "rank 2, like stage 1" in str(fit.attrs["warnings"])
    assert (abs(fit["value"][:4] - truth[:4]) < 3.5 * fit["error"][:4]).all()
    assert 0.6 < fit["chi2"] / fit["ndf"] < 1.5

    problem, x = make_problem(analysis, noisy).problem, truth * 1.02
    assert 2 * problem.linearise(x).gradient == pytest.approx(
        slopes(problem.chi2, x, 1e-5), rel=1e-4, abs=1e-4
    )


def test_bootstrap_multiplicities_are_poisson_and_follow_the_event():
    rounded = np.random.default_rng(1).normal(size=(100_000, 1)).round(1)
    keys = row_keys(rounded, np.ones(100_000))
    assert set(keys) == set(row_keys(rounded[::-1] * (1 + 1e-13), np.ones(100_000)))
    counts = multiplicities(keys, [1, 2])
    assert (counts.mean(), counts.var()) == pytest.approx((1, 1), abs=0.02)
    assert (multiplicities(keys[::-3], [1, 2]) == counts[::-3]).all()
    assert abs(np.corrcoef(counts, multiplicities(keys, [1, 3]))[0, 1]) < 0.015
