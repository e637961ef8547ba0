"""Resonance fits to the knots of a binned wave."""

import csv

import numpy as np
import pytest

import argand


def wave_table(folder, s, amplitude):
    with (folder / "wave.csv").open("w", newline="") as file:
        rows = [
            (x, abs(z), np.angle(z, deg=True), 0.02, 1.0) for x, z in zip(s, amplitude, strict=True)
        ]
        csv.writer(file).writerows(
            [("s", "magnitude", "phase", "magnitude_error", "phase_error"), *rows]
        )
    (folder / "analysis.toml").write_text(
        'reaction = {type = "dalitz", parent = "D+", final_state = ["K-", "pi+", "pi+"]}\n'
        'stage2.input = "wave.csv"'
    )
    return folder / "analysis.toml"


def test_a_pole_has_one_sign_from_whichever_side_it_is_found(tmp_path):
    s = np.linspace(0.5, 2.5, 12)
    path = wave_table(tmp_path, s, 1 / ((0.7 - 0.3j) ** 2 - s))
    scatter = {"real": [-1.0, -0.4], "imag": [0.1, 0.5]}
    pole = {key: {"start": -np.mean(x), "scatter": x} for key, x in scatter.items()}
    settings = {"stage2.resonances.kappa": {"shape": "pole"} | pole, "stage2.starts": 3}
    result = argand.fit_resonances(argand.load(path, settings))
    assert result["status"] == "ok" and result["value"].values[:2] == pytest.approx(
        [0.7, -0.3], abs=1e-3
    )

    wave_table(tmp_path, s, 1 / ((0.7 + 0.3j) ** 2 - s))
    pole["real"]["scatter"] = [0.5, 0.9]
    settings["stage2.resonances.kappa"] = {"shape": "pole"} | pole
    result = argand.fit_resonances(argand.load(path, settings))
    assert (
        result["status"] == "flagged"
        and "kappa.imag has the unphysical" in result["message"].item()
    )


def test_a_knot_below_threshold_is_named(tmp_path):
    s = np.array([0.39, 0.6, 1.0, 1.5, 2.0, 2.5])
    path = wave_table(tmp_path, s, np.exp(1j * s))
    lass = {"shape": "lass", "mass": {"start": 1.4}, "width": 0.27, "a": 2.0, "r": 3.0}
    with pytest.raises(argand.ConfigError, match=r"knot at 0.39 GeV².*range = \[0.6, 2.5\]"):
        argand.fit_resonances(argand.load(path, {"stage2.resonances.K0": lass}))
    settings = {"stage2.resonances.K0": lass, "stage2.range": [0.6, 2.5], "stage2.starts": 2}
    assert np.isfinite(argand.fit_resonances(argand.load(path, settings))["chi2"])
