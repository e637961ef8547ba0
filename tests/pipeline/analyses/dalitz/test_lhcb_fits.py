"""Fits of the LHCb examples, and of events from an independent generator."""

import tomllib

import numpy as np
import pytest
from particle import Particle
from support.commands import SERIAL
from support.examples import example
from support.results import pulls

import argand
from argand.analyses.dalitz.build import make_model
from argand.analyses.dalitz.detector import make_detectors
from argand.analyses.dalitz.stage1 import fitted_likelihood
from argand.config.load import from_content
from argand.examples.catalogue import write_example
from argand.execution.toy_files import simulated_truth


@pytest.fixture
def measured(outside, tmp_path):
    for polarity in "up", "down":
        name = f"lhcb_b2kkk_{polarity}.root"
        (tmp_path / name).symlink_to(outside(name))
    return write_example("lhcb-b2kkk", tmp_path)


@pytest.mark.slow
def test_the_measured_lhcb_events_have_their_raw_asymmetry_and_the_known_widths(measured):
    settings = {
        "cp": {
            "charge": "Bcharge",
            "components": ["phi(1020)", "f2'(1525)", "chi_c0", "NR P", "S"],
        },
        "resolution": {"phi(1020)": {"start": 0.001}, "chi_c0": {"start": 0.005}},
        "components.chi_c0.magnitude": {"start": 0.5},
        "background.by_charge": True,
        "stage1.starts": 1,
    }
    waves = argand.fit_waves(argand.load(measured, settings))
    assert waves["status"] == "ok"
    assert waves["overall_cp_asymmetry"] == pytest.approx(-0.047, abs=0.01)
    widths = waves.sel(parameter=["phi(1020).width", "chi_c0.width"])
    known = [Particle.from_name(name).width / 1000 for name in ("phi(1020)", "chi(c0)(1P)")]
    assert (np.abs(widths["value"] - known) < 3 * widths["error"]).all()
    assert {"phi(1020)", "chi_c0"} <= set(waves["peak"].values)


@pytest.mark.slow
def test_the_measured_lhcb_events_go_from_their_files_to_a_report(measured, outside, client):
    path = measured
    analysis = argand.load(path, {"stage1.starts": 1})
    waves = argand.fit_waves(analysis)
    assert waves["status"] == "ok" and waves["data_events"] == 14_908
    assert argand.fit_resonances(analysis, client=client)["status"] == "ok"
    assert (argand.write_report(analysis) / "index.html").exists()

    content = tomllib.loads(path.read_text())
    del content["background"]
    source = {"path": str(outside("lhcb_b2kkk_sweighted.csv")), "weight": "sw"}
    weighted = argand.fit_waves(
        from_content(content, path, {"events.data": source, "stage1.starts": 1})
    )
    assert weighted["status"] == "ok"
    first, second = (x.sel(component=["phi(1020)", "chi_c0"]) for x in (waves, weighted))
    # The fractions that the notes on these files give, from a fit with inexact integrals.
    assert first["fit_fraction"].values == pytest.approx([0.123, 0.032], abs=0.002)
    gap = np.abs(first["fit_fraction"] - second["fit_fraction"])
    assert (gap < 3 * first["fit_fraction_error"]).all()


LAURA = """
[reaction]
type = "dalitz"
parent = "B+"
final_state = ["K+", "K+", "K-"]
masses = {"B+" = 5.27934, "K+" = 0.493677, "K-" = 0.493677}
frame = "covariant"
spin_factor = "covariant"
normalisation = "unit"
resonance_radius = 4

[components]
phi = {pair = [3, 1], spin = 1, mass = 1.01946, width = 0.004247, re = 1.1, im = 0}
f2 = {pair = [3, 1], spin = 2, mass = 1.5174, width = 0.086, re = {start = 0}, im = {start = 1}}
NR = {shape = "constant", re = {start = 1}, im = {start = 0}}
"""


def fitted_pulls(analysis, fit):
    free = set(fit["parameter"].values[fit["free"].values])
    return pulls(fit, {name: x for name, x in simulated_truth(analysis).items() if name in free})


@pytest.mark.slow
def test_the_fit_of_a_laura_toy_gives_the_reference_result(tmp_path, outside):
    (path := tmp_path / "analysis.toml").write_text(LAURA)
    analysis = argand.load(path, {"events.data": outside("laura_B2KKK_toy.csv")})
    assert argand.predict(analysis)["fit_fraction"].values == pytest.approx(
        [0.378, 0.312, 0.312], abs=1e-3
    )
    fit = argand.fit_waves(analysis)
    found = fit.sel(parameter=["f2.re", "f2.im", "NR.re", "NR.im"])
    assert found["value"].values == pytest.approx([0.056, 0.976, 0.966, -0.070], abs=0.002)
    assert found["error"].values == pytest.approx([0.087, 0.018, 0.019, 0.089], abs=0.001)
    likelihood = fitted_likelihood(analysis, fit)
    assert 2 * (likelihood(likelihood.parameters.start)[0] - fit["nll"]) == pytest.approx(
        4.35, abs=0.05
    )
    assert 2 * float(fit["minimum_nll"][1] - fit["nll"]) == pytest.approx(1114, abs=2)


@pytest.mark.slow
def test_both_modes_of_a_toy_are_recovered(tmp_path):
    settings = {"simulate.events": 40_000, "simulate.map_events": 600_000, "stage1.starts": 1}
    argand.simulate(analysis := example(tmp_path, "lhcb-kskpi", **settings))
    fit = argand.fit_waves(analysis)
    assert fit["status"] == "ok" and np.abs(fitted_pulls(analysis, fit)).max() < 3
    found = fit.sel(quantity=["R", "R_region"])
    assert (np.abs(found["coherence"] - [0.577, 0.833]) < 3 * found["coherence_error"]).all()
    assert found["coherence_error"].values.min() > 0.003 and fit["chi2"] < 1.2 * fit["ndf"]


@pytest.mark.slow
def test_a_toy_of_two_categories_gives_its_truth_moments_and_spin(tmp_path, client):
    settings = {"stage1.starts": 2, "samples.TIS.signal_events": {"start": 8490}}
    argand.simulate(analysis := example(tmp_path, "lhcb-b2dkpi", **settings))
    fit = argand.fit_waves(analysis, client=client)
    assert fit["status"] == "ok" and np.abs(fitted_pulls(analysis, fit)).max() < 3
    assert float(fit["error"].sel(parameter="TIS/signal_events")) == pytest.approx(95, rel=0.03)
    moments = argand.legendre_moments(analysis)
    scaled = (moments["moment_value"] - moments["model_moment"]) / moments["moment_error"]
    assert 0.9 < float(scaled.isel(mass=slice(3, None)).std()) < 1.1
    model, x = make_model(analysis)
    rate = np.abs(model.exact(x, model.grid[0]).sum(axis=0)) ** 2 * model.grid[1]
    seen = np.array(
        [d.efficiency(model.grid[0]) @ rate / rate.sum() for d in make_detectors(analysis)]
    )
    assert (
        np.abs(moments["corrected_yield"] - [10_600, 8490] / seen)
        < 3 * moments["corrected_yield_error"]
    ).all()
    scan = argand.scan_spin(analysis, "D1*(2760)", client=client)
    assert (
        scan["delta"].sel(hypothesis="1") == 0 and scan["delta"].drop_sel(hypothesis="1").min() > 25
    )


@pytest.mark.slow
def test_model_building_drops_what_was_not_generated(tmp_path, client):
    (path := tmp_path / "analysis.toml").write_text(LAURA)
    settings = {"events.data": "data.npz", "simulate.events": 4000, "stage1.starts": 2}
    argand.simulate(argand.load(path, settings))
    spare = {"pair": [3, 1], "mass": 1.72, "width": 0.135, "re": {"start": 0.2}, "im": {"start": 0}}
    built = argand.build_model(
        argand.load(path, settings | {"components.f0": spare}), client=client
    )
    assert built["status"] == "ok" and list(built["kept"].values) == [True, True, True, False]
    assert 0 <= built["gain"][3] < 16 and built["gain"][1:3].min() > 1000
    # The f2 and the φ overlap where their bands cross, so the two alone still interfere.
    strict = {"model_building": {"interference_limit": 1e-9, "keep": ["f2"]}}
    built = argand.build_model(argand.load(path, settings | strict))
    assert not built["kept"].sel(component="NR") and "interference stays" in built["message"].item()


@pytest.mark.slow
def test_independent_bins_recover_the_tensor_through_its_moments(tmp_path, on_cluster, command):
    path = write_example("lhcb-b2dkpi-bins", tmp_path)
    code, text = command("run", path, *on_cluster)
    assert code == 0 and "solutions of equal likelihood" in text and "Unverified" in text
    fit = argand.open(tmp_path / "results.zarr")["stage2"].to_dataset()
    assert np.abs(fitted_pulls(argand.load(path), fit)).max() < 3 and fit["chi2"] < 1.3 * fit["ndf"]
    assert fit["error"].sel(parameter="D2*(2460).mass") < 3e-4
    assert command("export", path)[0] == 0


@pytest.mark.parametrize(
    ("name", "setting", "message"),
    [
        ("lhcb-kskpi", "samples.favoured.mode=KS", "must name one of [modes]"),
        ("lhcb-kskpi", "samples.favoured.mistag.fraction=0.99", "leaves no signal"),
        ("lhcb-kskpi", "components.(Kpi)S.share.mass=S", 'there is no "S"'),
        ("lhcb-kskpi", "components.a2(1320).spin=3", "ends at spin 2"),
        ("lhcb-kskpi", "coherence.region.mass=[793, 993]", "this pair covers"),
        ("lhcb-b2dkpi", "samples.TOS.backgrounds.combinatorial.fraction=0.1", "give each"),
        ("lhcb-b2dkpi", "reaction.virtual_poles=modulus", "effective_mass"),
        ("lhcb-b2dkpi", "components.D0*(2400).width=0", "needs a width"),
        ("lhcb-b2dkpi-bins", "stage2.resonances.NR P.spin=3", "0 or 1 or 2"),
    ],
)
def test_bad_config_is_named(tmp_path, command, name, setting, message):
    code, text = command("check", write_example(name, tmp_path), "--set", setting, *SERIAL)
    assert code == 2 and message in text


@pytest.mark.slow
def test_yields_and_maps_that_do_not_suit_the_events_are_refused(tmp_path):
    argand.simulate(analysis := example(tmp_path, "lhcb-b2dkpi"))
    for key, value, message in (
        ("signal_events", 40_000, "fixed yields of 40790"),
        ("efficiency.values", [[0.01, 0]], "where the efficiency is zero"),
    ):
        with pytest.raises(argand.ArgandError, match=message):
            argand.legendre_moments(argand.load(analysis.path, {f"samples.TOS.{key}": value}))
