"""The χ² of the COMPASS resonance model, its derivatives and its flags."""

from dataclasses import replace

import numpy as np
import pytest

import argand
from argand.analyses.binned.stage2 import make_problem, stage2_input
from argand.examples.catalogue import write_example
from argand.fitting.fit import Attempt, choose
from argand.fitting.levenberg import Solution
from argand.stage2_resfit.search import judge
from argand.stage2_resfit.seeding import seed_couplings

# COMPASS, Phys. Rev. D 98 (2018) 092003: mass, and its error up and down, in MeV.
PUBLISHED = {
    "a1(1260)": (1299, 12, 28),
    "a1(1420)": (1411, 4, 5),
    "a1(1640)": (1700, 35, 130),
    "a2(1320)": (1314.5, 4.0, 3.3),
    "a2(1700)": (1681, 22, 35),
    "a4(2040)": (1935, 11, 13),
    "pi(1800)": (1804, 6, 9),
    "pi1(1600)": (1600, 110, 60),
    "pi2(1670)": (1642, 12, 1),
    "pi2(1880)": (1847, 20, 3),
    "pi2(2005)": (1962, 17, 29),
}


def paper_model(folder, table, **stage2):
    stage2 = {"input": table, "assumed_error": 2} | stage2
    path = write_example("compass-resonances", folder)
    return argand.load(path, {f"stage2.{key}": value for key, value in stage2.items()})


@pytest.fixture(scope="module")
def random_problem(tmp_path_factory):
    """The paper's model against a table of random amplitudes."""
    folder, rng = tmp_path_factory.mktemp("random"), np.random.default_rng(1)
    waves = argand.load(write_example("compass-resonances", folder)).config.stage2.waves
    rows = [
        f"{m},{m - 0.02},{m + 0.02},{t},{t + 0.1},{wave},{rng.normal(0, 30)},{rng.normal(0, 30)}"
        for m in np.arange(1.05, 2.3, 0.1)
        for t in (0.1, 0.4)
        for wave in waves
    ]
    header = "mass,mass_lo,mass_hi,tprime_lo,tprime_hi,wave,re,im"
    (folder / "table.csv").write_text("\n".join([header, *rows]))

    def make(**stage2):
        analysis = paper_model(folder, folder / "table.csv", **stage2)
        problem = make_problem(analysis, stage2_input(analysis))[0]
        return problem, seed_couplings(
            problem, problem.model.parameters.start, np.random.default_rng(1)
        )

    return make


@pytest.mark.slow
def test_measured_amplitudes_give_the_published_masses(tmp_path, outside, client):
    analysis = paper_model(tmp_path, outside("compass3pi_14waves_excerpt.csv"), resamples=10)
    fit = argand.fit_resonances(analysis, client=client)
    assert (fit.sizes["start"], fit["points"], fit["free"].sum()) == (20, 10_167, 250)
    assert fit["status"] == "ok" and fit["chi2"] < 20_500
    assert any("assumed" in warning for warning in fit.attrs["warnings"])
    for name, (mass, up, down) in PUBLISHED.items():
        assert mass - down < 1000 * fit["value"].sel(parameter=f"{name}.mass") < mass + up


@pytest.mark.quick_cases(1, 2, 5)
@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("form", ["lambda", "2x2", "covariance"])
def test_normal_equations_match_finite_differences(random_problem, form, average):
    problem, x = random_problem(chi2=form, bin_average=average)
    linear = problem.linearise(x)
    assert linear.chi2 == pytest.approx(problem.chi2(x))
    scale = 1 / np.sqrt(np.diag(linear.normal))
    for direction in np.random.default_rng(2).normal(size=(4, len(x))) * scale:
        step = 1e-5 * direction
        slope = (problem.residuals(x + step) - problem.residuals(x - step)).ravel() / 2e-5
        assert linear.gradient @ direction == pytest.approx(
            slope @ problem.residuals(x).ravel(), rel=1e-5
        )
        assert direction @ linear.normal @ direction == pytest.approx(slope @ slope, rel=1e-5)


def test_lambda_chi2_follows_its_definition(random_problem):
    problem, x = random_problem()
    data, model = problem.observation.measurement.amplitudes, problem.prediction(x)
    delta = data @ data.conj().mT - model @ model.conj().mT
    variance = 4 * (abs(data) ** 2 + abs(data.mT) ** 2 + 8) * (1 + np.eye(14))
    both = (
        problem.observation.measurement.used[..., None]
        & problem.observation.measurement.used[..., None, :]
    )
    expected = (np.where(np.tri(14), delta.real, delta.imag) ** 2 / variance)[both].sum()
    assert problem.chi2(x) == pytest.approx(expected)


@pytest.mark.parametrize("form", ["lambda", "covariance"])
def test_the_phase_of_a_cell_does_not_matter(random_problem, form):
    problem, x = random_problem(chi2=form)
    turned = replace(
        problem.points, factor=problem.points.factor * np.exp(1j * problem.points.mass[:, None])
    )
    assert replace(problem, points=turned).chi2(x) == pytest.approx(problem.chi2(x))


def test_flagged_solutions_lose_to_worse_physical_ones(random_problem):
    problem, x = random_problem()

    def flags(**changes):
        y = x.copy()
        for name, value in changes.items():
            y[problem.model.parameters.names.index(name)] = value
        return judge(problem.model, Solution(y, 1.0, 0.0, True, 1)).flags

    assert flags() == ()
    assert flags(**{"a2(1320).width": 0.3}) == ("a2(1320).width is at a limit",)
    assert flags(**{"pi2(1880).mass": 2.0}) == ("pi2(1880) and pi2(2005) are swapped",)
    assert flags(**{"pi(1800).mass": 1.99}) == ()  # it shares no wave with those that it passed
    assert choose([Attempt(x, 1, ("swapped",)), Attempt(x, 9, ()), Attempt(x, 5, ())]).value == 5
