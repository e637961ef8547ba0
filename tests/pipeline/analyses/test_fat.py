"""Predictions and refits of branching fractions in the FAT approach."""

import json
import re
import tomllib

import numpy as np
import pytest
from support.commands import SERIAL

import argand
from argand.analyses.fat.parameters import make_parameters
from argand.config.load import from_content
from argand.examples.catalogue import example_text, write_example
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
        ("parameters.C_emitted_V={chi=1, phase=0}", "CP and C_emitted_V are the same topology"),
        ("modes.D0 -> K- rho+.T_emitted_V=1", "TP and T_emitted_V are the same topology"),
        ("modes.D0 -> K- rho+={T_emitted_P=1, P='D->K'}", "V must name a form factor"),
    ],
)
def test_bad_config_is_named(tmp_path, command, setting, message):
    code, text = command("predict", write_example("fat", tmp_path), "--set", setting)
    assert code == 2 and message in text


def example_content():
    """The example with few decays, and with Λ and S_π held, so that its modes fix the rest."""
    content = tomllib.loads(example_text("fat"))
    content["parameters"] |= {"Lambda": 0.44, "S_pi": -55.0039}
    kept = ("rho+ -> pi+ pi0", "phi -> K+ K-", "rho+ -> K+ K0bar")
    content["decays"] = {name: content["decays"][name] for name in kept}
    return content


def predicted(folder, content):
    found = argand.predict(from_content(content, folder / "analysis.toml"))["branching_fraction"]
    return dict(zip(found["mode"].values.tolist(), found.values, strict=True))


def with_table(folder, content, measured):
    """An analysis that refits these (mode, fraction) pairs, which have errors of 2 %."""
    folder.mkdir(exist_ok=True)
    rows = [f"{name};{100 * x};{2 * x}" for name, x in measured]
    (folder / "measured.csv").write_text("\n".join(["mode;percent;error", *rows]))
    stage2 = {"input": "measured.csv", "starts": 2}
    return from_content(content | {"stage2": stage2}, folder / "analysis.toml")


def test_chi_t_enters_the_colour_favoured_amplitude_alone(tmp_path):
    path = write_example("fat", tmp_path)
    plain, shifted = fractions(path), fractions(path, **{"parameters.chi_T": -0.3})
    c1, c2 = wilson_coefficients(0.44 * 1.96835 * (1 - (0.13957 / 1.96835) ** 2))
    ratio = ((c2 + c1 * (1 / 3 - 0.3)) / (c2 + c1 / 3)) ** 2
    for mode in ("Ds+ -> pi+ phi", "Ds+ -> pi+ (phi -> K+ K-)"):  # T alone
        assert shifted[mode] / plain[mode] == pytest.approx(ratio, rel=1e-12)
    assert ratio > 1.2 and shifted["D0 -> K0bar rho0"] == plain["D0 -> K0bar rho0"]
    assert fractions(path, **{"parameters.chi_T": 0}) == plain


def test_chi_t_is_fitted_and_marked_as_unverified(tmp_path):
    content = example_content()
    del content["unverified"]
    assert "unverified" not in argand.predict(from_content(content, tmp_path / "a.toml")).attrs
    content["parameters"]["chi_T"] = -0.1
    measured = list(predicted(tmp_path, content).items())[:12]
    content["parameters"]["chi_T"] = {"start": 0.0}
    analysis = with_table(tmp_path, content, measured)
    fit = argand.fit_resonances(analysis)
    assert float(fit["value"].sel(parameter="chi_T")) == pytest.approx(-0.1, abs=1e-4)
    exported = (argand.export(analysis) / "hepdata" / "submission.yaml").read_text()
    for text in (argand.predict(analysis).attrs["unverified"], fit.attrs["warnings"][0], exported):
        assert re.search(r"chi_T\s+enters.*unverified", text, re.DOTALL)


def test_the_released_keys_keep_their_stored_settings(tmp_path):
    content = example_content()
    fit = argand.fit_resonances(with_table(tmp_path, content, predicted(tmp_path, content).items()))
    settings = fit.attrs["settings"]
    assert settings["modes"] == content["modes"]
    assert settings["parameters"].keys() == content["parameters"].keys()
    assert "chi_T" not in fit["parameter"]


def test_the_emitted_keys_name_the_emitted_meson(tmp_path):
    released = predicted(tmp_path, example_content())
    text = example_text("fat")
    for old, new in (("CP", "C_emitted_V"), ("CV", "C_emitted_P"), ("TP", "T_emitted_V")):
        text = text.replace(f"{old} =", f"{new} =")
    content = tomllib.loads(text.replace("TV =", "T_emitted_P ="))
    assert released.items() <= predicted(tmp_path, content).items()
    # An amplitude is proportional to the decay constant of the emitted meson alone.
    content["modes"] = {"D0 -> pi0 K*0bar": {"C_emitted_V": 1, "P": "D->pi"}}
    before = predicted(tmp_path, content)["D0 -> pi0 K*0bar"]
    content["mesons"]["K*0bar"]["decay_constant"] *= 2
    content["mesons"]["pi0"]["decay_constant"] *= 3
    content["parameters"]["C_emitted_P"]["chi"] = 5.0
    assert predicted(tmp_path, content)["D0 -> pi0 K*0bar"] == pytest.approx(4 * before)
    parameters = make_parameters(from_content(content, tmp_path / "analysis.toml"))
    angles = {p.name for p in parameters.members if p.angle}
    phases = {f"{key}.phase" for key in ("C_emitted_V", "C_emitted_P", "Eq", "Es", "Aq", "As")}
    assert angles == {"S_pi", *phases}


@pytest.mark.parametrize("name", ["check", "predict"])
def test_the_papers_names_are_printed_beside_ours(tmp_path, command, name):
    code, text = command(name, write_example("fat", tmp_path))
    assert code == 0 and "ρ–ω mixing is left out" in text
    assert "CP (or C_emitted_V) has the vector emitted: it is χ^C_V" in text
    assert "CV (or C_emitted_P) has the pseudoscalar emitted: it is χ^C_P" in text


def test_too_few_modes_are_named_before_the_fit(tmp_path, caplog, monkeypatch):
    content = example_content()
    measured = list(predicted(tmp_path, content).items())[:7]
    content["parameters"]["Eq"]["chi"]["constraint"] = [0.25, 0.01]
    analysis = with_table(tmp_path, content, [*measured, measured[0], measured[1]])
    monkeypatch.setattr(
        "argand.stage2_resfit.branching_fractions.BranchingFit.run_start", lambda *_: 1 / 0
    )
    with pytest.raises(ZeroDivisionError):
        argand.fit_resonances(analysis)
    assert "7 modes, too few to determine 9 free parameters" in caplog.text
    assert "fix or constrain at least 2 of CP.chi" in caplog.text


def shuffled(value, rng):
    """A config with every table in another order."""
    if not isinstance(value, dict):
        return value
    return {str(key): shuffled(value[key], rng) for key in rng.permutation(list(value))}


def renamed(content, rng):
    """A config with misleading names of mesons and form factors, and what renames its modes."""
    odd = ["a", "A", "aa", "S_pi", "x.phase", "x.chi", "pi", "PI", "CP", "T", "rho[1]", "(b)", "ω"]
    odd += ["D0", "K-", "phi", "V"]
    mesons = dict(zip(content["mesons"], rng.permutation(odd).tolist(), strict=True))
    factors = dict(zip(content["form_factors"], rng.permutation(odd).tolist(), strict=False))

    def rename(text):
        return re.sub(r"[^ ()]+", lambda word: mesons.get(word[0], word[0]), text)

    modes = {
        rename(name): table | {key: factors[table[key]] for key in table.keys() & {"P", "V"}}
        for name, table in content["modes"].items()
    }
    decays = {
        rename(name): table | {key: rename(table[key]) for key in table.keys() & {"like"}}
        for name, table in content["decays"].items()
    }
    return content | {
        "mesons": {mesons[name]: x for name, x in content["mesons"].items()},
        "form_factors": {factors[name]: x for name, x in content["form_factors"].items()},
        "modes": modes,
        "decays": decays,
    }, rename


def outcome(analysis, modes):
    """The numbers of a refit and a profile, with those of `modes` in that order."""
    fit = argand.fit_resonances(analysis).sel(mode=modes).sortby("parameter")
    scan = argand.profile(analysis, "CP.chi", points=3)
    names = "value", "error", "chi2", "branching_fraction", "branching_fraction_error"
    numbers = [fit[name] for name in names] + [scan[x] for x in ("lower", "upper", "delta_chi2")]
    return np.concatenate([np.ravel(x) for x in numbers])


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize("seed", [1, 2])
def test_results_depend_on_no_order_and_no_name(tmp_path, seed):
    rng, content = np.random.default_rng(seed), example_content()
    prediction = predicted(tmp_path, content)
    measured = [(name, x * rng.normal(1, 0.02)) for name, x in list(prediction.items())[:13]]
    expected = outcome(with_table(tmp_path / "first", content, measured), list(prediction))
    assert np.isfinite(expected).all()

    reordered = with_table(tmp_path / "first", shuffled(content, rng), measured)
    assert outcome(reordered, list(prediction)) == pytest.approx(expected, rel=1e-9)  # as stored

    other, rename = renamed(content, rng)
    other = shuffled(other, rng)
    assert predicted(tmp_path, other) == {rename(name): x for name, x in prediction.items()}
    rows = [(rename(measured[i][0]), measured[i][1]) for i in rng.permutation(len(measured))]
    found = outcome(with_table(tmp_path / "second", other, rows), list(map(rename, prediction)))
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_modes_that_differ_only_in_case_are_kept_apart(tmp_path):
    content = example_content()
    content["mesons"]["d0"] = content["mesons"]["D0"] | {"lifetime": 8e-13}
    content["modes"]["d0 -> K- rho+"] = content["modes"]["D0 -> K- rho+"]
    measured = predicted(tmp_path, content).items()
    assert argand.fit_resonances(with_table(tmp_path, content, measured))["chi2"] < 1e-6
    with pytest.raises(argand.DataError, match='may be "D0 -> K- rho.+" or "d0 -> K- rho'):
        argand.fit_resonances(with_table(tmp_path, content, [("D0 → k- rho+", 0.1)]))
