import json

import numpy as np
import pytest
from test_dalitz_run import SERIAL

import argand
from argand.examples.catalogue import write_example
from argand.physics.fat import wilson_coefficients


def fractions(path, **settings):
    found = argand.predict(argand.load(path, settings))["branching_fraction"]
    return dict(zip(found["mode"].values, found.values, strict=True))


def test_branching_fractions_match_another_program(tmp_path, reference, command):
    expected = json.loads((reference / "lhcb_and_fat.json").read_text())["fat"]
    printed = json.loads(command("predict", write_example("fat", tmp_path), "--json")[1])
    ours = [100 * printed["branching_fractions"][name] for name in expected]
    assert ours == pytest.approx(list(expected.values()), rel=1e-3)
    assert "2013, approximate" in printed["unverified"]
    assert wilson_coefficients(1.0) == pytest.approx([-0.5109, 1.2697], abs=1e-4)


def test_a_narrow_resonance_gives_the_two_body_value(tmp_path):
    path, gaps = write_example("fat", tmp_path), []
    for width in (0.1, 0.01, 1e-3, 1e-4):
        found = fractions(path, **{"mesons.rho+.width": width})
        gaps.append(abs(found["D0 -> K- (rho+ -> pi+ pi0)"] / found["D0 -> K- rho+"] - 1))
    assert (np.diff(gaps) < 0).all() and gaps[-1] < 1e-3


def test_a_refit_finds_the_parameters_of_a_table(tmp_path, command):
    path, true = (
        write_example("fat", tmp_path),
        {"CP.chi": -0.46, "CP.phase": -40.0, "Es.chi": 0.33},
    )
    table = fractions(path, **{f"parameters.{name}": x for name, x in true.items()})
    rows = [f"{name};{100 * x};{2 * x}" for name, x in list(table.items())[:14]]
    (tmp_path / "measured.csv").write_text("\n".join(["Mode;Percent;Error", *rows]))
    unseen = "--set", "parameters.Es.phase={start=170}"
    code, text = command(
        "run", path, "--set", "stage2={input='measured.csv', starts=1}", *unseen, *SERIAL
    )
    assert code == 1 and "undetermined" in text
    held = {"Lambda": 0.44, "S_pi": -55.0039}
    settings = {f"parameters.{k}": x for k, x in held.items()} | {
        "stage2": {"input": "measured.csv", "starts": 1}
    }
    fit = argand.fit_resonances(argand.load(path, settings))
    assert fit["status"] == "ok" and fit["chi2"] < 1e-3
    assert fit["value"].sel(parameter=list(true)).values == pytest.approx(
        list(true.values()), rel=1e-3
    )
    # This mode alone measures |χ|², to 2 %.
    assert float(fit["error"].sel(parameter="Es.chi")) == pytest.approx(0.0033, rel=0.01)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("modes.D0 -> K- rho={TP=1}", 'Did you mean "rho'),
        ("modes.D0 -> K- rho+.P=D->k", "must name a form factor"),
        ("decays.rho0 -> K+ K-={branching_fraction=0.005}", "above its threshold"),
        ("parameters.Lambda=0.12", "Raise it"),
        ("mesons.rho+.width=149.1", "in GeV"),
    ],
)
def test_bad_config_is_named(tmp_path, command, setting, message):
    code, text = command("predict", write_example("fat", tmp_path), "--set", setting)
    assert code == 2 and message in text
