"""Dalitz fits that must not end with a wrong number and the status ok."""

import numpy as np
import pytest
from support import rough_toy
from support.commands import SERIAL
from support.dalitz_fits import FLAT, WAVE, fit


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize("interpolation", ["real_imag", "magnitude_phase"])
@pytest.mark.parametrize("coupling", [("re", "im"), ("magnitude", "phase")])
def test_a_constant_beside_a_binned_s_wave_is_undetermined(
    dalitz_toy, caplog, interpolation, coupling
):
    constant = {"shape": "constant"} | {key: {"start": 0.4} for key in coupling}
    wave = WAVE | {"interpolation": interpolation, "start": [[0.1, 0]] * 4}
    result = fit(dalitz_toy, **{"components.NR": constant, "components.S": wave})
    assert result["status"] == "undetermined" and f"NR.{coupling[0]}" in result["message"].item()
    assert "f.re" not in result["message"].item() and "Remove a component" in caplog.text
    assert np.isnan(result["error"].sel(parameter=f"NR.{coupling[0]}"))


@pytest.mark.slow
def test_a_constraint_or_a_fixed_knot_lifts_that_degeneracy(dalitz_toy):
    wave = WAVE | {"interpolation": "real_imag", "start": [[0.01, 0]] * 4}
    assert fit(dalitz_toy, **{"components.S": wave | {"fixed_knots": [2]}})["status"] == "ok"
    held = {key: {"start": x, "constraint": [x, 0.05]} for key, x in (("re", 0.5), ("im", -0.3))}
    result = fit(
        dalitz_toy, **{"components.S": wave, "components.NR": {"shape": "constant"} | held}
    )
    assert result["status"] == "ok"
    assert result["error"].sel(parameter="NR.re") == pytest.approx(0.05, rel=0.02)


@pytest.mark.slow
def test_a_pole_of_a_dalitz_fit_has_one_sign(dalitz_toy):
    real = {"start": 3.0, "scatter": [-0.99, -0.97]}
    imag = {"start": -0.04, "scatter": [0.03, 0.05]}
    result = fit(
        dalitz_toy, **{"components.f.real": real, "components.f.imag": imag, "stage1.starts": 4}
    )
    found = result.sel(parameter=["f.real", "f.imag"])
    assert (np.abs(found["value"] - [0.98, -0.04]) < 3 * found["error"]).all()


@pytest.mark.slow
def test_two_backgrounds_of_one_shape_are_named(dalitz_toy, command):
    text = dalitz_toy.read_text().replace("[events]", "[samples.a]")
    shares = "".join(f"backgrounds.{x}.fraction = {{start = 0.05}}\n" for x in "bc")
    dalitz_toy.write_text(text.replace("[stage1]", f"{shares}[stage1]"))
    for verb in ("check", "stage1"):
        code, text = command(verb, dalitz_toy, *SERIAL)
        assert code == 1 and "fix all of a/b.fraction, a/c.fraction:" in text


@pytest.mark.slow
def test_a_small_sample_has_no_chi2_and_its_failure_names_the_cause(tmp_path, command):
    points = rough_toy.signal(np.random.default_rng(1), 100, FLAT, {})
    path = rough_toy.write_analysis(tmp_path, points)
    code, text = command("run", path, *SERIAL)
    assert code == 0 and "too few events for a χ²" in text and "χ² =" not in text
    assert np.isnan(fit(path)["chi2"])
    narrow = {"start": -0.006, "limits": [-0.00601, -0.00599]}
    failed = fit(path, **{"components.chi.imag": narrow})
    assert failed["status"] != "ok" and "Too few events" in failed["message"].item()
