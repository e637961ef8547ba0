"""Fits of both charges, on events from a generator that shares nothing with argand."""

from functools import partial

import numpy as np
import pytest
from support import charged_toy as toy
from support.charged_toy import CP, DIFFERENCES

import argand
from argand.analyses.dalitz.detector import make_detectors
from argand.analyses.dalitz.stage1 import prepare
from argand.errors import ArgandError

TRUE = partial(toy.intensity, differences=DIFFERENCES)


@pytest.fixture(scope="module")
def points():
    return toy.draw(np.random.default_rng(1), 20_000, TRUE)


@pytest.fixture(scope="module")
def fitted(points, tmp_path_factory):
    analysis = argand.load(toy.config(points, cp=CP), folder=tmp_path_factory.mktemp("cp"))
    return analysis, argand.fit_waves(analysis)


def fit(folder, content, **settings):
    return argand.fit_waves(argand.load(content, settings, folder=folder), overwrite=True)


def value(result, name, variable="value"):
    return float(result[variable].sel(parameter=name))


def test_asymmetries_and_differences_come_back(fitted, points):
    _, result = fitted
    assert result["status"] == "ok" and result["chi2"] < 1.2 * result["ndf"]
    assert np.abs(toy.pulls(result, DIFFERENCES)).max() < 3
    for name, delta in DIFFERENCES.items():
        for key, true in ((f"{name}.delta_re", delta.real), (f"{name}.delta_im", delta.imag)):
            assert abs(value(result, key) - true) < 3 * value(result, key, "error") < 0.03
    coupling = value(result, "K.re") + 1j * value(result, "K.im")
    delta = value(result, "K.delta_re") + 1j * value(result, "K.delta_im")
    negative, positive = abs(coupling - delta) ** 2, abs(coupling + delta) ** 2
    found = result["cp_asymmetry"].sel(component=["K", "NR"]).values
    assert found == pytest.approx([(negative - positive) / (negative + positive), 0], abs=1e-9)
    assert result["cp_asymmetry"].sel(component="K") > 0.1


def test_with_all_components_free_the_overall_asymmetry_is_the_counted_one(points, tmp_path):
    result = fit(tmp_path, toy.config(points, cp=CP | {"components": ["V", "K", "NR"]}))
    counted = -points[2].mean()
    assert result["status"] == "ok" and value(result, "V.delta_im", "error") == 0
    assert result["overall_cp_asymmetry"] == pytest.approx(counted, abs=1e-4)
    binomial = np.sqrt((1 - counted**2) / points.shape[1])
    assert result["overall_cp_asymmetry_error"] == pytest.approx(binomial, rel=0.01)


def test_with_no_differences_the_charges_change_nothing(points, tmp_path):
    plain = fit(tmp_path, toy.config(points))
    both = fit(tmp_path, toy.config(points, cp={"charge": "q"}))
    for name in "value", "error", "fit_fraction", "projection_model":
        assert both[name].values == pytest.approx(plain[name].values, rel=1e-4)


def test_order_weights_and_the_sign_of_the_column_do_not_matter(fitted, points, tmp_path):
    _, nominal = fitted
    content = toy.config(points[:, ::-1], cp={"charge": "-411 * q", "components": ["K", "V"]})
    content["components"] = dict(reversed(content["components"].items()))
    content["events"]["data"]["weight"] = np.full(points.shape[1], 7.0)
    result = fit(tmp_path, content).sel(component=nominal["component"])
    for name, sign in (("cp_asymmetry", -1), ("cp_asymmetry_error", 1), ("fit_fraction", 1)):
        assert sign * result[name].values == pytest.approx(nominal[name].values, abs=2e-4)


def seen(points):
    """An efficiency that differs between the charges, in its size and in its shape."""
    low = points[0] < (toy.LOW**2 + toy.HIGH**2) / 2
    return np.where(points[2] < 0, np.where(low, 0.5, 0.8), np.where(low, 0.9, 0.7))


def histogram(*values):
    return {"shape": "histogram", "axes": ["m12_sq", "m13_sq"], "values": [[x] for x in values]}


@pytest.mark.parametrize("source", ["maps", "events"])
def test_efficiency_background_and_production_may_differ_by_charge(source, tmp_path):
    rng = np.random.default_rng(2)

    def background(points):
        return (1 - 0.3 * points[2]) * (1 + 0 * points[0])

    signal = toy.draw(rng, 15_000, lambda x: TRUE(x) * seen(x) * (1 + 0.2 * x[2]))
    points = np.hstack([signal, toy.draw(rng, 5000, background)])
    content = toy.config(points, cp=CP | {"production_asymmetry": -0.2})
    if source == "maps":
        content["efficiency"] = histogram(0.9, 0.7) | {"negative": histogram(0.5, 0.8)}
        content["background"] = {"asymmetry": 0.3}
    else:
        content["events"]["accepted"] = toy.columns(toy.draw(rng, 100_000, seen))
        content["efficiency"] = {"shape": "monte_carlo", "by_charge": True}
        sideband = toy.columns(toy.draw(rng, 50_000, background))
        content["background"] = {"shape": "kernel", "sample": sideband, "by_charge": True}
    content["background"]["signal_fraction"] = 0.75
    result = fit(tmp_path, content)
    assert result["status"] == "ok" and result["chi2"] < 1.25 * result["ndf"]
    assert np.abs(toy.pulls(result, DIFFERENCES)).max() < 3
    by_charge = result["charge_model"].sum("bin").isel(pair=0).values
    counted = [(points[2] == charge).sum() for charge in (-1, 1)]
    assert by_charge == pytest.approx(counted, abs=250)


def test_monte_carlo_with_no_charges_serves_both_and_counts_once(points, tmp_path):
    accepted = toy.columns(toy.uniform(np.random.default_rng(3), 40_000))
    del accepted["q"]
    results = []
    for tables in ({}, {"cp": {"charge": "q"}}):
        content = toy.config(points, **tables)
        content["events"]["accepted"] = accepted
        results.append(fit(tmp_path, content))
    for name in "value", "error":
        assert results[1][name].values == pytest.approx(results[0][name].values, rel=1e-3)


def test_the_gradient_is_that_of_the_likelihood(points, tmp_path):
    content = toy.config(points[:, :2000], cp=CP | {"components": ["V", "K", "S"]})
    content["reaction"] |= {"normalisation": "unit", "spin_factor": "on_shell"}
    shape = {"mass": {"start": 1.25}, "width": {"start": 0.02}}
    content["components"]["V"] = {"pair": [1, 2], "spin": 1, "re": 1, "im": 0, **shape}
    content["components"]["K"] |= {"coherent": False, "im": 0, "real": {"start": 0.95}}
    content["components"]["S"] = {"shape": "binned", "pair": [1, 2], "knots": [1.0, 2.0, 2.9]}
    content["resolution"] = {"V": {"start": 0.01}, "K": 0.005}
    likelihood, _ = prepare(argand.load(content, folder=tmp_path))
    parameters = likelihood.parameters
    scale = np.where(parameters.start == 0, 0.2, np.abs(parameters.start))
    x = (
        parameters.start
        + 0.1 * scale * np.random.default_rng(4).random(len(scale)) * parameters.free
    )
    _, gradient = likelihood(x)
    assert -likelihood.scores(x).sum(axis=0) == pytest.approx(gradient, rel=1e-6, abs=1e-6)
    for i in np.flatnonzero(parameters.free):
        step = 1e-5 * scale[i] * np.eye(len(x))[i]
        slope = (likelihood(x + step)[0] - likelihood(x - step)[0]) / (2 * step[i])
        assert gradient[i] == pytest.approx(slope, rel=2e-3, abs=1e-3), parameters.names[i]


def test_studies_follow_the_asymmetries(points, tmp_path):
    tables = {"bootstrap": {"replicas": 3}, "toys": {"count": 2}}
    tables["variants"] = {"made": {"cp": {"production_asymmetry": 0.05}}}
    cp = CP | {"components": ["V", "K", "NR"]}
    analysis = argand.load(toy.config(points[:, :3000], cp=cp, **tables), folder=tmp_path)
    name = "overall_cp_asymmetry"
    nominal = float(argand.fit_waves(analysis)[name])
    replicas = argand.bootstrap(analysis).sel(parameter=name)["replica_value"]
    assert 0 < np.abs(replicas - nominal).max() < 4 / np.sqrt(3000)
    shift = argand.fit_variants(analysis).sel(parameter=name)["shift"].item()
    assert nominal + shift == pytest.approx((nominal - 0.05) / (1 - 0.05 * nominal), abs=1e-3)
    toys = argand.fit_toys(analysis).sel(parameter=name)["toy_value"]
    assert 0 < np.abs(toys - nominal).max() < 4 / np.sqrt(3000)


def test_a_simulation_has_the_differences_of_the_config(points, tmp_path):
    given = {
        name: {"re": {"start": x.real}, "im": {"start": x.imag}} for name, x in DIFFERENCES.items()
    }
    content = toy.config(points, cp=CP | {"differences": given}, simulate={"events": 20_000})
    content["events"]["data"] = "toy.npz"
    (path,) = argand.simulate(argand.load(content, folder=tmp_path))
    with np.load(path) as simulated:
        for charge in -1, 1:
            ours = np.histogram(simulated["m13_sq"][simulated["q"] == charge], 10, (0.4, 1.9))[0]
            theirs = np.histogram(points[1, points[2] == charge], 10, (0.4, 1.9))[0]
            assert ((ours - theirs) ** 2 / (ours + theirs)).sum() < 30


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize("reference", ["isobar", "knot"])
def test_a_binned_wave_differs_knot_by_knot_and_in_the_refit(reference, points, tmp_path):
    content = toy.config(points, cp=CP, refit={"starts": 1})
    del content["components"]["NR"]
    knots = np.linspace(0.64, 1.37, 13) ** 2
    true = toy.CONSTANT + toy.POLES["K"][3] / (toy.POLES["K"][2] ** 2 - knots)
    start = np.column_stack([np.abs(true), np.angle(true, deg=True)])
    wave = {"knots": knots, "interpolation": "spline", "start": start}
    content["components"]["K"] = {"shape": "binned", "pair": [1, 3], **wave}
    pole = {"shape": "pole", "real": 0.95, "imag": -0.06}
    content["stage2"] = {"nonresonant": "constant", "resonances": {"K0": pole}, "starts": 1}
    content["cp"] = CP | {"differences": {"V": {"im": DIFFERENCES["V"].imag}}}
    if reference == "knot":
        content["cp"] = CP
        content["components"]["K"]["fixed_knots"] = [0]
        content["components"]["V"] |= {"re": {"start": 0.2}, "im": {"start": 0.0}}
    analysis = argand.load(content, folder=tmp_path)
    refit = argand.refit(analysis)
    waves = argand.fit_waves(analysis)
    truth = toy.asymmetries(DIFFERENCES)
    for result in waves, refit:
        assert result["status"] == "ok"
        assert result["overall_cp_asymmetry"] == pytest.approx(truth["overall"], abs=0.02)
    own = refit.sel(component="K0")
    assert abs(own["cp_asymmetry"] - truth["K"]) < 3 * own["cp_asymmetry_error"] < 0.2
    histogram = argand.project(analysis, refit, "m13_sq")
    assert histogram["model"].values == pytest.approx(refit["projection_model"][1].values, rel=0.01)


def test_blinding_hides_the_asymmetries_in_every_output(fitted, points, tmp_path):
    _, seen_result = fitted
    blind = CP | {"blind": ["K"], "blinding_key": "some words"}
    analysis = argand.load(toy.config(points, cp=blind, bootstrap={"replicas": 2}), folder=tmp_path)
    result = argand.fit_waves(analysis)
    for name in "error", "cp_asymmetry_error", "overall_cp_asymmetry_error", "fit_fraction":
        assert result[name].values == pytest.approx(seen_result[name].values, rel=2e-3)
    offsets = result["cp_asymmetry"] - seen_result["cp_asymmetry"]
    assert offsets.sel(component="V") == pytest.approx(0, abs=1e-4)
    assert offsets.sel(component="K") > 100 and result["overall_cp_asymmetry"] > 99
    assert (result["start_value"].sel(parameter=["K.delta_re", "K.delta_im"]) > 99).all()
    assert not [name for name in result.variables if str(name).startswith("charge")]
    replicas = argand.bootstrap(analysis)["replica_value"]
    assert (replicas.sel(parameter=["K.cp_asymmetry", "overall_cp_asymmetry"]) > 99).all()
    assert np.abs(argand.predict(analysis)["cp_asymmetry"]).max() < 1e-12

    table = (argand.export(analysis) / "csv" / "cp_asymmetries.csv").read_text()
    page = (argand.write_report(analysis) / "index.html").read_text()
    true = 100 * float(seen_result["cp_asymmetry"].sel(component="K"))
    for text in table, page, repr(argand.describe(result)):
        assert "blinded" in text and f"{true:.1f} ±" not in text
    with pytest.raises(ArgandError, match="blinded"):
        argand.project(analysis, result, "m12", by_charge=True)
    with pytest.raises(ArgandError, match="blinded"):
        argand.dalitz_amplitudes(analysis, result, 1.5, 1.0, charge=1)


def test_studies_of_a_blinded_fit_show_no_asymmetry_and_still_test_it(points, tmp_path):
    tables = {
        "variants": {
            "known": {"cp": {"differences": {"K": {"re": 0, "im": 0}}}},
            "half": {"cp": {"differences": {"K": {"im": 0}}}},
        },
        "hypotheses": {"none": {"cp": {"components": []}}, "one": {"cp": {"components": ["V"]}}},
    }
    cp = CP | {"blind": ["K"], "blinding_key": "some words"}
    analysis = argand.load(toy.config(points[:, :3000], cp=cp, **tables), folder=tmp_path)
    shifts = argand.fit_variants(analysis)["shift"]
    assert np.isnan(shifts.sel(variant="known", parameter="K.cp_asymmetry"))
    assert np.isnan(shifts.sel(variant="half", parameter="K.delta_im"))
    assert np.isfinite(shifts.sel(variant="half", parameter="K.cp_asymmetry"))
    assert np.abs(shifts).max() < 1
    tests = argand.compare(analysis).sel(hypothesis=["none", "one"])
    assert (tests["method"] == "wilks").all() and tests["delta_ndf"].values.tolist() == [4, 2]
    stores = list(tmp_path.glob("*-variants/*.zarr"))
    assert len(stores) == 4 and not [x for x in stores if "charge_data" in argand.open(x)["stage1"]]


def test_the_negative_map_is_read_like_the_positive_one(points, tmp_path):
    efficiency = histogram(0.9, 0.3) | {"interpolate": True, "negative": {"values": [[0.9], [0.3]]}}
    content = toy.config(points[:, :100], cp=CP, efficiency=efficiency)
    (detector,) = make_detectors(argand.load(content, folder=tmp_path))
    assert detector.efficiency(points) == pytest.approx(
        detector.efficiency(points * [[1], [1], [-1]])
    )


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"cp": CP | {"components": ["k"]}}, 'cp.components: there is no component "k"'),
        ({"cp": CP | {"differences": {"NR": {"re": 0.1}}}}, "Add it to cp.components"),
        ({"cp": CP | {"blind": True}}, "needs a blinding_key"),
        ({"cp": CP | {"charge": "q > 0"}}, "cp.charge is 0 in"),
        ({"cp": CP | {"charge": "abs(q)"}}, "no events in which cp.charge is negative"),
        ({"cp": CP | {"charge": "Q2"}}, "Q2.* cp.charge"),
        ({"cp": CP | {"blinding_key": "words"}}, "hides nothing by itself"),
        ({"cp": CP | {"production_asymmetry": 2}}, "production_asymmetry"),
        ({"efficiency": {"asymmetry": 0.1}}, r"efficiency.asymmetry: .* Add \[cp\]"),
        ({"cp": CP, "efficiency": {"by_charge": True}}, "for a map from events"),
    ],
)
def test_a_slip_is_refused_by_name(tables, message, points, tmp_path):
    with pytest.raises(ArgandError, match=message):
        fit(tmp_path, toy.config(points[:, :500], **tables))
