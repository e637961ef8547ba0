"""The search for the best minimum of a Dalitz fit."""

import shutil
from dataclasses import replace

import pytest
from support.dalitz_fits import WAVE, fit

import argand
from argand.analyses.dalitz import stage1
from argand.stage1_massindep.dalitz import fit as plot_fit
from argand.stage1_massindep.dalitz.search import judge


@pytest.mark.slow
def test_the_default_search_finds_the_best_minimum_of_a_binned_wave(tmp_path, reference):
    """Simulated Ds⁺ → π⁻π⁺π⁺ with 30 knots. The other minima lie 18 to 4000 higher."""
    shutil.copytree(reference / "binned_wave_search", tmp_path, dirs_exist_ok=True)
    result = fit(tmp_path / "analysis.toml")
    assert result["status"] == "ok" and result["nll"] < 17979.9 + 0.5
    assert result["fit_fraction"].sel(component="rho1450") == pytest.approx(0.045, abs=0.003)


def test_a_phase_that_outruns_the_quadrature_is_no_minimum(dalitz_toy):
    wave = WAVE | {"start": [[0.1, 0]] * 4, "fixed_knots": [0]}
    likelihood = stage1.prepare(argand.load(dalitz_toy, {"components.S": wave}))[0]
    x = likelihood.parameters.start.copy()
    assert not judge(likelihood, x, 0.0, converged=True).flags
    x[likelihood.parameters.names.index("S.phase[2]")] = 1e5
    assert judge(likelihood, x, 0.0, converged=True).flags == ("runaway of the phase of S",)


@pytest.mark.slow
def test_a_lonely_minimum_makes_the_search_go_on_unless_starts_are_given(dalitz_toy, monkeypatch):
    run_start = plot_fit.run_start

    def mostly_lost(likelihood, seed):
        """Only the config's values and start 19 find the minimum."""
        found = run_start(likelihood, None)
        lucky = seed is None or seed[-1] == 19
        return found if lucky else replace(found, value=found.value + 50, flags=("not converged",))

    monkeypatch.setattr(plot_fit, "run_start", mostly_lost)
    given = fit(dalitz_toy, **{"stage1.starts": 8})
    assert given.sizes["start"] == 8 and "Only one start" in str(given.attrs["warnings"])
    dalitz_toy.write_text(dalitz_toy.read_text().replace("starts = 1\n", ""))
    default = fit(dalitz_toy)
    assert default.sizes["start"] == 24 and default["starts_at_best"] == 2
    assert fit(dalitz_toy, **{"stage1.starts": 8}).sizes["start"] == 8
