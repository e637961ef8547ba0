"""Resonance fits to the cells of a small three-pion analysis."""

import numpy as np
import pytest
from support.commands import SERIAL
from support.results import stored_group
from support.small_toy import TRUTH

import argand


def test_another_store_must_have_the_same_isobars(toy):
    settings = {"output": "new.zarr", "stage2.input": "results.zarr"}
    assert (
        argand.fit_resonances(argand.load(toy, settings))["chi2"]
        == stored_group(toy, "stage2")["chi2"]
    )
    with pytest.raises(argand.ConfigError, match="reaction.isobars"):
        argand.fit_resonances(argand.load(toy, settings | {"reaction.isobars": "rootpwa"}))


def test_a_fit_at_a_limit_is_a_stored_failure(toy, command):
    limit = "stage2.resonances.a2(1320).mass={start=1.2, limits=[1.1, 1.29]}"
    code, text = command("stage2", toy, "--set", limit, *SERIAL)
    assert code == 1 and "a2(1320).mass is at a limit" in text
    assert stored_group(toy, "stage2")["status"] == "flagged"


@pytest.mark.slow
def test_yields_include_the_bins_of_failed_cells(toy):
    waves, whole = stored_group(toy), stored_group(toy, "stage2")
    waves["status"].values[0, 4] = "not_converged"
    fit = argand.fit_resonances(argand.load(toy), waves)
    assert fit["term_yield"].values == pytest.approx(whole["term_yield"].values, rel=0.08)


@pytest.mark.slow
def test_lambda_errors_are_resampled_and_cover_the_truth(toy):
    fit = argand.fit_resonances(argand.load(toy, {"stage2.chi2": "lambda"})).sel(
        parameter=list(TRUTH)
    )
    assert fit.attrs["error_method"] == "resampling"
    assert (abs(fit["value"] - list(TRUTH.values())) < 3.5 * fit["error"]).all()


@pytest.mark.slow
def test_three_terms_in_tprime_need_three_bins_and_that_is_said_first(toy, command):
    full = "--set", 'stage2.waves."1++ 0+ rho(770) pi S".nonresonant=full'
    code, text = command("check", toy, *full, *SERIAL)
    assert code == 1 and "number of t′ bins is 1" in text and 'Use "simple"' in text
    assert (
        command("check", toy, *full, "--set", "stage1.tprime.edges=[0.1, 0.2, 0.3, 0.5]", *SERIAL)[
            0
        ]
        == 0
    )
    code, text = command("stage2", toy, *full, *SERIAL)
    assert code == 1 and "undetermined" in text and 'Use "simple"' in text


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("real", [1.33, -1.33])
def test_a_pole_of_cells_has_one_sign_whatever_its_start(toy, real):
    """An intensity alone is the same for the pole and for its complex conjugate."""
    pole = {"shape": "pole", "real": {"start": real, "scatter": [real - 0.01, real + 0.01]}}
    pole |= {"imag": {"start": 0.05}, "waves": ["2++ 1+ rho(770) pi D"]}
    result = argand.fit_resonances(argand.load(toy, {"stage2.resonances": {"a2": pole}}))
    if real > 0:
        assert "a2.imag has the unphysical sign" in result["message"].item()
    else:
        assert result["status"] == "ok"
        assert result["value"].values[:2] == pytest.approx([1.318, -0.054], abs=0.01)


@pytest.mark.slow
def test_stage_2_repeats_a_warning_about_the_events(toy):
    with np.load(toy.with_name("data.npz")) as events:
        np.savez(toy.with_name("half.npz"), **{key: x[::2] for key, x in events.items()})
    analysis = argand.load(toy, {"events.data": ["data.npz", "half.npz"], "output": "twice.zarr"})
    (warning,) = argand.fit_waves(analysis).attrs["warnings"]
    assert "half.npz" in warning and warning in argand.fit_resonances(analysis).attrs["warnings"]


def test_starts_that_pause_end_at_the_same_minimum(toy, monkeypatch):
    analysis = argand.load(toy)
    plain = argand.fit_resonances(analysis)
    monkeypatch.setattr("argand.stage2_resfit.search._CREEPING", 1)
    monkeypatch.setattr("argand.stage2_resfit.search._ITERATIONS_BEFORE_PAUSE", 1)
    paused = argand.fit_resonances(analysis, overwrite=True)
    assert paused["status"] == "ok"
    assert float(paused["chi2"]) == pytest.approx(float(plain["chi2"]), abs=1e-3)
