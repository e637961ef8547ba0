"""The observables of a stage-1 result of rank two, and its resonances."""

import numpy as np
import pytest
from support.baseline import slopes

import argand
from argand import observables
from argand.analyses.binned.stage2 import make_problem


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


@pytest.mark.slow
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


@pytest.fixture
def with_lowered_cell(rank_two):
    """The same result, as if the events of its sixth cell had fixed one column only."""
    waves = rank_two[1].load().copy(deep=True)
    waves["amplitude"].values[0, 5, :, 1] = 0
    waves["solutions"].values[0, 5] = 2
    return waves


def test_stage_2_leaves_out_a_cell_of_lowered_rank(rank_two, with_lowered_cell):
    analysis, waves = rank_two
    whole = make_problem(analysis, waves)
    cut = make_problem(analysis, with_lowered_cell)
    expected = whole.form.measurement.used.copy()
    assert expected[0, 5].any()
    expected[0, 5] = False
    np.testing.assert_array_equal(cut.form.measurement.used, expected)
    assert any("1 cells of stage 1 have a lowered rank" in line for line in cut.warnings)
    assert not any("lowered" in line for line in whole.warnings)


def test_a_model_of_rank_one_takes_a_lowered_cell_unless_it_is_ambiguous(
    finished_toy, with_lowered_cell
):
    analysis = argand.load(finished_toy / "analysis.toml", {"stage2.rank": 1})
    mass = float(with_lowered_cell["mass"][5])
    with pytest.raises(argand.ConfigError, match=f"keep {mass:g} to {mass:g} GeV out"):
        make_problem(analysis, with_lowered_cell)
    with_lowered_cell["solutions"].values[:] = 1
    assert make_problem(analysis, with_lowered_cell).form.measurement.used[0, 5].any()
