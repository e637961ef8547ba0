"""Inputs that once gave a wrong number with the status ok. All events here are simulated."""

import csv
import shutil
import tomllib
from dataclasses import replace

import numpy as np
import pytest
import rough_toy
from scipy.special import eval_legendre

import argand
from argand.analyses.dalitz import stage1
from argand.config.load import from_content
from argand.stage1_massindep.dalitz import fit as plot_fit
from argand.stage1_massindep.dalitz.search import judge

SERIAL = "--workers", 0
FLAT = {"values": [[1.0]]}
RANGES = """
[stage2.waves]
"1++ 0+ rho(770) pi S".range = [1.0, 2.0]
"2++ 1+ rho(770) pi D".range = [1.0, 2.0]
"2++ 1+ f2(1270) pi P".range = [1.0, 2.0]
"""
WAVE = {"shape": "binned", "pair": [1, 2], "knots": [0.5, 2.0, 9.0, 25.0]}


def fit(path, **settings):
    return argand.fit_waves(argand.load(path, settings))


@pytest.fixture
def plot(tmp_path):
    """The config of the true model of 2000 events on a Dalitz plot."""
    points = rough_toy.signal(np.random.default_rng(1), 2000, FLAT, {})
    return rough_toy.write_analysis(tmp_path, points)


def test_studies_take_stored_values_by_name_after_two_tables_are_swapped(toy):
    head, a1, a2 = toy.read_text().split("[stage2.resonances.")
    toy.write_text("[stage2.resonances.".join([head, a1, a2]) + RANGES)
    stored = argand.fit_resonances(argand.load(toy))
    toy.write_text("[stage2.resonances.".join([head, a2, a1]) + RANGES)
    analysis, error = argand.load(toy, {"bootstrap.replicas": 6}), stored["error"]
    scan = argand.profile(analysis, "a2(1320).mass", points=3)
    expected = float(error.sel(parameter="a2(1320).mass"))
    assert [-scan["lower"], scan["upper"]] == pytest.approx([expected] * 2, rel=0.03)
    ratios = (argand.bootstrap(analysis)["error"] / error).sel(parameter=error["parameter"][:4])
    assert ratios.min() > 0.3 and ratios.max() < 2.2


def test_luminosities_belong_to_the_names_of_their_samples(tmp_path):
    rng = np.random.default_rng(1)
    for name in ("a", "b", "uniform"):
        np.savez(tmp_path / name, mass=rng.uniform(0.8, 1, 300), amplitudes=np.ones((300, 1)))
    path = tmp_path / "analysis.toml"
    path.write_text(
        'reaction = {type = "precomputed", waves = ["S"]}\n'
        'stage1 = {mass = {edges = [0.8, 1.0]}, waves = ["S"], starts = 2}'
    )

    def samples(**luminosities):
        files = {"accepted": "uniform.npz", "generated": "uniform.npz"}
        return {x: files | {"data": f"{x}.npz", "luminosity": y} for x, y in luminosities.items()}

    first = fit(path, samples=samples(a=1.0, b=3.0))
    assert fit(path, samples=samples(b=3.0, a=1.0)).equals(first)
    with pytest.raises(argand.DataError, match="another luminosities"):
        fit(path, samples=samples(b=1.0, a=3.0))


@pytest.mark.parametrize("decimals", [12, 1])
def test_the_bootstrap_tells_events_apart_that_share_variables(tmp_path, decimals):
    """The first amplitude is constant, and with one decimal many events agree in all."""
    rng = np.random.default_rng(2)
    for name, size in (("data", 3000), ("uniform", 9000)):
        cosine = rng.uniform(-1, 1, size).round(decimals)
        if name == "data":
            cosine = cosine[rng.uniform(0, 2.2, size) < np.abs(1 + (0.3 + 0.5j) * cosine) ** 2]
        amplitudes = eval_legendre(np.arange(2), cosine[:, None])
        np.savez(tmp_path / name, mass=rng.uniform(0.8, 1, len(cosine)), amplitudes=amplitudes)
    path = tmp_path / "analysis.toml"
    path.write_text(
        'reaction = {type = "precomputed", waves = ["S", "P"]}\n'
        'events = {data = "data.npz", accepted = "uniform.npz", generated = "uniform.npz"}\n'
        'stage1 = {mass = {edges = [0.8, 0.9, 1.0]}, waves = ["S", "P"], starts = 3}\n'
        "bootstrap.replicas = 60"
    )
    replicas = argand.bootstrap(argand.load(path))
    assert replicas["intensity_error"].values == pytest.approx(
        fit(path)["intensity_error"].values, rel=0.3
    )
    yields = (np.abs(replicas["replica_amplitude"].values) ** 2).sum(axis=(1, 3, 4))
    assert abs(np.corrcoef(yields.T)[0, 1]) < 0.4


def test_a_coherence_phase_that_crosses_180_degrees_moves_by_little(tmp_path):
    """A fixed phase is set so that the modes are 179° apart, and a variant adds 2°."""
    rng = np.random.default_rng(1)
    path = rough_toy.write_analysis(tmp_path, np.empty((2, 0)))
    content, modes = tomllib.loads(path.read_text()), {}
    for name, turn in (("a", 0), ("b", 179)):
        s, t = rough_toy.signal(rng, 300, FLAT, {})
        np.savez(tmp_path / name, m12_sq=s, m13_sq=t)
        modes[name] = {"K": {"magnitude": 1, "phase": turn}}
    del content["events"], content["components"]["K"]["re"], content["components"]["K"]["im"]
    content["components"] = {"K": content["components"]["K"] | {"real": {"start": 0.9}}}
    content["components"]["NR"] = {"shape": "constant"}
    modes["a"]["NR"] = {"magnitude": {"start": 0.5}, "phase": {"start": -30}}
    modes["b"]["NR"] = {"magnitude": 1e-3, "phase": 0}
    content |= {"modes": modes, "samples": {x: {"data": f"{x}.npz", "mode": x} for x in modes}}
    content["coherence"] = {"modes": ["a", "b"]}
    start = argand.fit_waves(from_content(content, path))["coherence"].sel(quantity="model_phase")
    modes["b"]["K"]["phase"] = turn = 179 + (179 - start.item())
    content["variants"] = {"v": {"modes": {"b": {"K": {"phase": turn + 2}}}}}
    shifts = argand.fit_variants(from_content(content, path)).sel(parameter="coherence.model_phase")
    assert shifts["value"] == pytest.approx(179, abs=0.5)
    assert shifts["shift"].item() == pytest.approx(2, abs=0.1)


def test_the_replicas_of_a_phase_may_lie_on_both_sides_of_its_cut(plot):
    """A phase is stored within 180° of its start, and this start is opposite to the result."""
    polar = {"shape": "constant", "magnitude": {"start": 0.6}, "phase": {"start": -30}}
    best = fit(plot, **{"components.NR": polar}).sel(parameter="NR.phase")
    polar |= {"magnitude": {"start": -0.6}, "phase": {"start": best["value"].item() + 180}}
    analysis = argand.load(plot, {"components.NR": polar, "bootstrap.replicas": 8})
    replicas = argand.bootstrap(analysis).sel(parameter="NR.phase")
    assert np.ptp(replicas["replica_value"].values) > 300
    assert 0.4 < replicas["error"] / best["error"] < 2


def test_a_variant_is_not_compared_at_knots_that_it_moves(plot):
    wave = WAVE | {"interpolation": "real_imag", "start": [[0.1, 0]] * 4}
    settings = {"components.NR": wave, "variants.a.components.NR.knots": [0.5, 3.0, 9.0, 25.0]}
    shifts = argand.fit_variants(argand.load(plot, settings))
    known = np.isfinite(shifts["shift"].sel(parameter=[f"NR.im[{i}]" for i in range(4)]))
    assert known.values.tolist() == [[True, False, True, True]]
    assert "Knots that have moved" in str(shifts.attrs["warnings"])


@pytest.mark.parametrize("interpolation", ["real_imag", "magnitude_phase"])
@pytest.mark.parametrize("coupling", [("re", "im"), ("magnitude", "phase")])
def test_a_constant_beside_a_binned_s_wave_is_undetermined(plot, caplog, interpolation, coupling):
    constant = {"shape": "constant"} | {key: {"start": 0.4} for key in coupling}
    wave = WAVE | {"interpolation": interpolation, "start": [[0.1, 0]] * 4}
    result = fit(plot, **{"components.NR": constant, "components.S": wave})
    assert result["status"] == "undetermined" and f"NR.{coupling[0]}" in result["message"].item()
    assert "f.re" not in result["message"].item() and "Remove a component" in caplog.text
    assert np.isnan(result["error"].sel(parameter=f"NR.{coupling[0]}"))


def test_a_constraint_or_a_fixed_knot_lifts_that_degeneracy(plot):
    wave = WAVE | {"interpolation": "real_imag", "start": [[0.01, 0]] * 4}
    assert fit(plot, **{"components.S": wave | {"fixed_knots": [2]}})["status"] == "ok"
    held = {key: {"start": x, "constraint": [x, 0.05]} for key, x in (("re", 0.5), ("im", -0.3))}
    result = fit(plot, **{"components.S": wave, "components.NR": {"shape": "constant"} | held})
    assert result["status"] == "ok"
    assert result["error"].sel(parameter="NR.re") == pytest.approx(0.05, rel=0.02)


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


def test_a_pole_of_a_dalitz_fit_has_one_sign(plot):
    real = {"start": 3.0, "scatter": [-0.99, -0.97]}
    imag = {"start": -0.04, "scatter": [0.03, 0.05]}
    result = fit(plot, **{"components.f.real": real, "components.f.imag": imag, "stage1.starts": 4})
    found = result.sel(parameter=["f.real", "f.imag"])
    assert (np.abs(found["value"] - [0.98, -0.04]) < 3 * found["error"]).all()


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


def test_the_bootstrap_varies_the_constraints_of_both_stages(plot, toy):
    held = {"components.f.re": {"start": 0.5, "constraint": [0.5, 0.002]}, "bootstrap.replicas": 16}
    replicas = argand.bootstrap(argand.load(plot, held))
    assert replicas["error"].sel(parameter="f.re") == pytest.approx(0.002, rel=0.5)
    held = {"stage2.resonances.a2(1320).mass": {"start": 1.318, "constraint": [1.318, 1e-4]}}
    result = argand.fit_resonances(
        argand.load(toy, held | {"stage2.chi2": "lambda", "stage2.resamples": 20})
    )
    assert result["error"].sel(parameter="a2(1320).mass") == pytest.approx(1e-4, rel=0.5)


def test_two_backgrounds_of_one_shape_are_named(plot, command):
    text = plot.read_text().replace("[events]", "[samples.a]")
    shares = "".join(f"backgrounds.{x}.fraction = {{start = 0.05}}\n" for x in "bc")
    plot.write_text(text.replace("[stage1]", f"{shares}[stage1]"))
    for verb in ("check", "stage1"):
        code, text = command(verb, plot, *SERIAL)
        assert code == 1 and "fix all of a/b.fraction, a/c.fraction:" in text


def test_a_knot_below_threshold_is_named(tmp_path):
    s = np.array([0.39, 0.6, 1.0, 1.5, 2.0, 2.5])
    path = wave_table(tmp_path, s, np.exp(1j * s))
    lass = {"shape": "lass", "mass": {"start": 1.4}, "width": 0.27, "a": 2.0, "r": 3.0}
    with pytest.raises(argand.ConfigError, match=r"knot at 0.39 GeV².*range = \[0.6, 2.5\]"):
        argand.fit_resonances(argand.load(path, {"stage2.resonances.K0": lass}))
    settings = {"stage2.resonances.K0": lass, "stage2.range": [0.6, 2.5], "stage2.starts": 2}
    assert np.isfinite(argand.fit_resonances(argand.load(path, settings))["chi2"])


def test_a_small_sample_has_no_chi2_and_its_failure_names_the_cause(tmp_path, command):
    points = rough_toy.signal(np.random.default_rng(1), 100, FLAT, {})
    path = rough_toy.write_analysis(tmp_path, points)
    code, text = command("run", path, *SERIAL)
    assert code == 0 and "too few events for a χ²" in text and "χ² =" not in text
    assert np.isnan(fit(path)["chi2"])
    narrow = {"start": -0.006, "limits": [-0.00601, -0.00599]}
    failed = fit(path, **{"components.chi.imag": narrow})
    assert failed["status"] != "ok" and "Too few events" in failed["message"].item()


def test_the_exported_interference_fractions_are_a_triangle(plot):
    result = fit(plot)
    with (argand.export(argand.load(plot)) / "csv" / "interference_fractions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 6 and all(float(row["interference_fraction_error"]) > 0 for row in rows)
    total = sum(float(row["interference_fraction"]) for row in rows) + result["fit_fraction"].sum()
    assert total == pytest.approx(1)


@pytest.mark.parametrize("weight", [0.1, 1e-6, 1e12])
def test_equal_weights_are_no_weights(plot, weight):
    constraint = {"components.f.re": {"start": 0.5, "constraint": [0.3, 0.03]}}
    plain = fit(plot, **constraint)
    weighted = fit(plot, **constraint, **{"events.data.weight": weight})
    for name in ("value", "error", "chi2", "ndf", "fit_fraction_error"):
        assert weighted[name].values == pytest.approx(plain[name].values, rel=1e-4)
    assert weighted["nll"] / weight == pytest.approx(plain["nll"].item(), abs=1e-3)


def test_the_default_search_finds_the_best_minimum_of_a_binned_wave(tmp_path, reference):
    """Simulated Ds⁺ → π⁻π⁺π⁺ with 30 knots. The other minima lie 18 to 4000 higher."""
    shutil.copytree(reference / "binned_wave_search", tmp_path, dirs_exist_ok=True)
    result = fit(tmp_path / "analysis.toml")
    assert result["status"] == "ok" and result["nll"] < 17979.9 + 0.5
    assert result["fit_fraction"].sel(component="rho1450") == pytest.approx(0.045, abs=0.003)


def test_a_phase_that_outruns_the_quadrature_is_no_minimum(plot):
    wave = WAVE | {"start": [[0.1, 0]] * 4, "fixed_knots": [0]}
    likelihood = stage1.prepare(argand.load(plot, {"components.S": wave}))[0]
    x = likelihood.parameters.start.copy()
    assert not judge(likelihood, x, 0.0, converged=True).flags
    x[likelihood.parameters.names.index("S.phase[2]")] = 1e5
    assert judge(likelihood, x, 0.0, converged=True).flags == ("runaway of the phase of S",)


def test_stage_2_repeats_a_warning_about_the_events(toy):
    with np.load(toy.with_name("data.npz")) as events:
        np.savez(toy.with_name("half.npz"), **{key: x[::2] for key, x in events.items()})
    analysis = argand.load(toy, {"events.data": ["data.npz", "half.npz"], "output": "twice.zarr"})
    (warning,) = argand.fit_waves(analysis).attrs["warnings"]
    assert "half.npz" in warning and warning in argand.fit_resonances(analysis).attrs["warnings"]


def test_a_lonely_minimum_makes_the_search_go_on_unless_starts_are_given(plot, monkeypatch):
    run_start = plot_fit.run_start

    def mostly_lost(likelihood, seed):
        """Only the config's values and start 19 find the minimum."""
        found = run_start(likelihood, None)
        lucky = seed is None or seed[-1] == 19
        return found if lucky else replace(found, value=found.value + 50, flags=("not converged",))

    monkeypatch.setattr(plot_fit, "run_start", mostly_lost)
    given = fit(plot, **{"stage1.starts": 8})
    assert given.sizes["start"] == 8 and "Only one start" in str(given.attrs["warnings"])
    plot.write_text(plot.read_text().replace("starts = 1\n", ""))
    default = fit(plot)
    assert default.sizes["start"] == 24 and default["starts_at_best"] == 2
    assert fit(plot, **{"stage1.starts": 8}).sizes["start"] == 8
