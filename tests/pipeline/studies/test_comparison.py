"""Tests of hypotheses, in each stage."""

import numpy as np
import pytest
from scipy import stats
from support import rough_toy
from support.commands import SERIAL
from support.results import stored_group
from support.wave_tables import write_wave_table

import argand
from argand.stage1_massindep import cell
from argand.stage1_massindep.dalitz import search
from argand.studies.contrast import of_stage1

S = np.linspace(0.5, 2.5, 21)
SIGMA = 0.0005  # so small that magnitude and phase are linear in Re and Im
KAPPA = 1 / ((0.7 - 0.3j) ** 2 - S)
BUMP = 1 / ((1.2 - 0.05j) ** 2 - S)
F2_WAVE = "2++ 1+ f2(1270) pi P"


@pytest.fixture
def knots(tmp_path):
    """The config of two fixed poles on a table that has the first alone, and the table's values."""
    values = KAPPA + SIGMA * np.random.default_rng(2).normal(size=(len(S), 2)) @ [1, 1j]
    write_wave_table(tmp_path / "wave.csv", S, values, SIGMA)
    (tmp_path / "analysis.toml").write_text("""
reaction = {type = "dalitz", parent = "D+", final_state = ["K-", "pi+", "pi+"]}
[stage2]
input = "wave.csv"
starts = 3
resonances.kappa = {shape = "pole", real = 0.7, imag = -0.3}
resonances.bump = {shape = "pole", real = 1.2, imag = -0.05}
[hypotheses.no-bump]
remove = ["stage2.resonances.bump"]
""")
    return tmp_path / "analysis.toml", values


def least_squares(values, *shapes):
    return np.linalg.lstsq(np.transpose(shapes), values)[1][0] / SIGMA**2


def test_a_linear_model_has_the_difference_of_least_squares_and_its_toys_follow_wilks(knots):
    path, values = knots
    delta = least_squares(values, KAPPA) - least_squares(values, KAPPA, BUMP)
    test = argand.compare(argand.load(path)).sel(hypothesis="no-bump")
    assert test["delta"] == pytest.approx(delta, abs=0.01) and test["delta_ndf"] == 2
    assert test["p_value"] == pytest.approx(np.exp(-delta / 2), rel=0.01)
    assert test["significance"] == pytest.approx(stats.norm.isf(np.exp(-delta / 2) / 2), rel=0.01)
    assert test["method"] == "wilks" and test["status"] == "ok"

    settings = {"compare.toys": 80, "stage2.starts": 1}
    test = argand.compare(argand.load(path, settings)).sel(hypothesis="no-bump")
    assert test["method"] == "toys" and stats.kstest(test["toy_gain"], "chi2", (2,)).pvalue > 0.01


def test_it_does_not_matter_which_of_two_models_is_the_hypothesis(knots):
    path, _ = knots
    first = argand.compare(argand.load(path)).isel(hypothesis=0)
    text = path.read_text().split("resonances.bump")[0]
    bump = 'stage2.resonances.bump = {shape = "pole", real = 1.2, imag = -0.05}'
    path.write_text(f"{text}[hypotheses.with-bump]\n{bump}")
    second = argand.compare(argand.load(path)).isel(hypothesis=0)
    assert [first["tested"], second["tested"]] == ["hypothesis", "nominal"]
    assert second["delta"] == pytest.approx(-float(first["delta"])) and second["delta_ndf"] == -2
    assert second["significance"] == pytest.approx(float(first["significance"]))


def test_wilks_is_said_to_fail_for_a_floating_mass_and_for_models_that_are_not_nested(
    knots, command
):
    path, _ = knots
    settings = {
        "stage2.resonances.bump.real": {"start": 1.2, "limits": [0.8, 1.5]},
        "hypotheses.known-mass": {"stage2.resonances.bump.real": 1.25},
        "hypotheses.at-the-limit": {"stage2.resonances.bump.real": 1.5},
        "hypotheses.wider": {"stage2.resonances.bump.imag": -0.1},
        "stage2.starts": 12,
    }
    study = argand.compare(argand.load(path, settings))
    assert study["method"].values.tolist() == ["wilks, which fails", "wilks", "none", "none"]
    assert study["delta_ndf"].values.tolist() == [3, 1, 1, 0]
    assert np.isfinite(study["significance"]).values.tolist() == [True, True, False, False]
    assert "gives no meaning to bump.real" in " ".join(study.attrs["warnings"])
    assert "wilks, which fails" in command("status", path)[1]


def test_other_data_are_no_hypothesis(knots, command):
    path, _ = knots
    code, text = command("compare", path, "--set", "hypotheses.part.stage2.range=[0.5, 2]", *SERIAL)
    assert code == 1 and "part: it fits other numbers" in text and "no-bump" in text
    code, text = command("check", path, "--set", "hypotheses.typo.stage2.start=5")
    assert code == 2 and "hypotheses.typo: stage2.start: unknown key" in text


def test_a_variant_that_the_data_reject_shows_its_chi2_and_a_warning(knots, command):
    path, _ = knots
    variants = """
[variants.wide-kappa]
stage2.resonances.kappa.imag = -0.31
[variants.plain]
remove = ["stage2.resonances.bump"]
"""
    path.write_text(path.read_text().replace("real = 0.7", "real = {start = 0.7}") + variants)
    code, text = command("variants", path, *SERIAL)
    study = stored_group(path, "systematics")
    (rejected,) = [line for line in study.attrs["warnings"] if "The data reject it" in line]
    assert code == 0 and rejected.startswith("wide-kappa: ") and rejected in " ".join(text.split())
    assert study["nominal_chi2"] == stored_group(path, "stage2")["chi2"]
    assert study["variant_chi2"][0] > 1000 and study["variant_ndf"].values.tolist() == [37, 39]
    assert f"{study['variant_chi2'].values[0]:.1f}" in text


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize("weight", [1.0, 1e-4])
def test_a_dalitz_term_is_worth_the_difference_of_two_fits(dalitz_toy, weight):
    without = argand.fit_waves(argand.load(dalitz_toy, {"output": "plain.zarr"}))
    larger = {"components.absent": rough_toy.ABSENT}
    with_term = argand.fit_waves(argand.load(dalitz_toy, larger | {"output": "larger.zarr"}))
    hypotheses = {
        "hypotheses.plain": {"remove": ["components.absent"]},
        "hypotheses.vetoed": {"vetoes.D0": rough_toy.VETOES["D0"]},
        "events.data": {"path": "data.npz", "weight": weight},
    }
    study = argand.compare(argand.load(dalitz_toy, larger | hypotheses))
    test = study.sel(hypothesis="plain")
    assert test["delta"] == pytest.approx(2 * float(without["nll"] - with_term["nll"]), abs=0.02)
    assert (test["stage"], test["delta_ndf"], test["method"]) == (1, 2, "wilks")
    assert study["status"] == "failed" and "vetoed: it fits other events" in study["message"].item()


def test_wave_sets_are_compared_by_cell_and_summed(toy, command):
    waves = stored_group(toy)
    names = waves["wave"].values.tolist()
    toy.write_text(f"""{toy.read_text()}
[hypotheses.further-wave]
stage1.waves = {[*names, "2-+ 1+ rho(770) pi P"]}
[hypotheses.no-f2]
stage1.thresholds."{F2_WAVE}" = 1.4
""")
    code, text = command("compare", toy, *SERIAL)
    study = stored_group(toy, "comparison")
    absent, needed = study.isel(hypothesis=0), study.isel(hypothesis=1)
    assert code == 0 and "further-wave, by cell" in text and (study["method"] == "wilks").all()
    assert (absent["cell_delta_ndf"] == -2).all() and absent["delta_ndf"] == -20
    assert absent["delta"] == pytest.approx(float(absent["cell_delta"].sum()))
    assert (absent["cell_delta"] < 1e-3).all() and 0.005 < absent["p_value"] < 0.995

    changed = (waves["mass"] > 1.2) & (waves["mass"] < 1.4)
    assert (needed["cell_delta_ndf"] == 2 * changed).all() and needed["significance"] > 5
    assert (np.isfinite(needed["cell_significance"]) == changed).all()
    assert "comparison_cells.csv" in {x.name for x in argand.export(argand.load(toy)).glob("csv/*")}


def with_and_without_cushion(path, settings, module, monkeypatch):
    """Two fits of one model, of which only the first keeps the cushion against negative weights."""
    fits = []
    for leverage in (0, np.inf):
        monkeypatch.setattr(module, "_MOST_LEVERAGE", leverage)
        analysis = argand.load(path, settings | {"output": f"{leverage}.zarr"})
        fits.append(argand.fit_waves(analysis))
    kept, dropped = fits
    assert (kept["intensity_floor"] > 0).all() and (dropped["intensity_floor"] == 0).any()
    assert abs(kept["nll"] - dropped["nll"]).max() > 10
    return kept, dropped


def test_a_cushion_that_one_fit_of_cells_keeps_is_no_gain(toy, monkeypatch):
    settings = {"events.background": {"path": "accepted.npz", "weight": 0.002}}
    kept, dropped = with_and_without_cushion(toy, settings, cell, monkeypatch)
    assert of_stage1(kept, dropped).cells.delta == pytest.approx(0, abs=1e-4)


@pytest.mark.slow
def test_a_cushion_that_one_dalitz_fit_keeps_is_no_gain(tmp_path, monkeypatch):
    points, chance = rough_toy.mixed(np.random.default_rng(1), 4000, 200)
    path = rough_toy.write_analysis(tmp_path, points, sw=rough_toy.s_weights(chance))
    settings = {"events.data": {"path": "data.npz", "weight": "7 * sw"}, "stage1.starts": 2}
    kept, dropped = with_and_without_cushion(path, settings, search, monkeypatch)
    assert of_stage1(kept, dropped).delta == pytest.approx(0, abs=0.01)
    with_no_minimum = kept.isel(minimum=[])
    assert of_stage1(with_no_minimum, dropped).delta == pytest.approx(0, abs=0.1)


def test_a_hypothesis_that_lists_the_waves_in_another_order_fits_the_same_numbers(toy):
    a2 = {
        "mass": {"start": 1.3},
        "width": {"start": 0.12},
        "waves": ["2++ 1+ rho(770) pi D", F2_WAVE],
    }
    smooth = {"stage2.waves.'2++ 1+ rho(770) pi D'.nonresonant": {"shape": "simple", "c0": 2.0}}
    settings = {"stage2.resonances.a2(1320)": a2, "hypotheses.smooth": smooth}
    test = argand.compare(argand.load(toy, settings)).isel(hypothesis=0)
    assert test["status"] == "ok" and (test["delta_ndf"], test["method"]) == (-2, "wilks")
    assert -12 < test["delta"] <= 0


@pytest.mark.slow
def test_toys_of_events_calibrate_a_dalitz_term_and_wave_sets(dalitz_toy, toy):
    settings = {"hypotheses.further": {"components.absent": rough_toy.ABSENT}, "compare.toys": 6}
    test = argand.compare(argand.load(dalitz_toy, settings)).isel(hypothesis=0)
    gains = test["toy_gain"].values
    assert test["status"] == "ok" and len(set(gains)) == 6 and (gains > -0.05).all()
    assert stats.chi2.ppf(0.001, 12) < gains.sum() < stats.chi2.ppf(0.999, 12)

    settings = {"hypotheses.no-f2": {f"stage1.thresholds.'{F2_WAVE}'": 1.4}, "compare.toys": 2}
    test = argand.compare(argand.load(toy, settings)).isel(hypothesis=0)
    assert test["delta_ndf"] == 10 and test["p_value"] == pytest.approx(1 / 3)
    assert stats.chi2.ppf(0.001, 20) < test["toy_gain"].sum() < stats.chi2.ppf(0.999, 20)
    assert "the significance is a lower limit" in test.attrs["warnings"][-1]
