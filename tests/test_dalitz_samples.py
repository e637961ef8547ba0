"""Dalitz samples as experiments have them: sidebands, sWeights, candidates, and maps from ROOT."""

import shutil
import tomllib

import numpy as np
import pytest
import rough_toy as toy
import uproot
from lab_events import decay

import argand
from argand.analyses.dalitz.detector import make_detectors, read_sample
from argand.config.load import from_content
from argand.datasets import histograms
from argand.examples.catalogue import write_example

FLAT = {"values": [[1.0]]}
METRIC = [1, -1, -1, -1]
SERIAL = "--workers", 0


def fit(path, **settings):
    return argand.fit_waves(argand.load(path, settings))


def candidates(rng, masses):
    """K⁺, π⁻ and π⁺ (n, 3, 4) in the frame of parents with these masses."""
    pair = rng.uniform(toy.KAON + toy.PION, masses - toy.PION)
    isobar, bachelor = decay(rng, np.outer(masses, [1, 0, 0, 0]), pair, toy.PION)
    return np.stack([*decay(rng, isobar, toy.KAON, toy.PION), bachelor], axis=1)


def squares(final):
    pairs = {"m12_sq": (0, 1), "m13_sq": (0, 2), "m23_sq": (1, 2)}
    return {name: (final[:, a] + final[:, b]) ** 2 @ METRIC for name, (a, b) in pairs.items()}


def test_the_mass_constraint_undoes_a_scaling_of_the_momenta(tmp_path):
    rng = np.random.default_rng(1)
    true = candidates(rng, np.full(400, toy.B))
    momenta = true[..., 1:] * rng.uniform(0.9, 1.15, (400, 1, 1))
    energies = np.sqrt((momenta**2).sum(axis=2) + np.square([toy.KAON, toy.PION, toy.PION]))
    final, mass = np.dstack([energies, momenta]), energies.sum(axis=1)
    boosted = final.copy()
    boosted[..., [0, 3]] = final[..., [0, 3]] @ [[np.cosh(3), np.sinh(3)], [np.sinh(3), np.cosh(3)]]
    in_mev = {name: 1e6 * x for name, x in squares(final).items()} | {"M": 1e3 * mass}
    two = {"m23_sq": "m23_sq", "m13_sq": "m13_sq", "parent_mass": "M"}
    path = toy.write_analysis(tmp_path, np.empty((2, 0)))

    def read(arrays, **keys):
        np.savez(tmp_path / "data.npz", **arrays)
        source = {"path": "data.npz", "constrain_mass": True} | keys
        return read_sample(argand.load(path, {"events.data": source}), "data").points

    expected = np.array(list(squares(true).values())[:2])
    assert read({"final": boosted}) == pytest.approx(expected, rel=1e-8)
    assert read(squares(final)) == pytest.approx(expected, rel=1e-8)
    assert read(in_mev, units="MeV", columns=two) == pytest.approx(expected, rel=1e-8)
    for arrays, keys, message in (
        ({"final": boosted}, {"constrain_mass": False}, "Set constrain_mass = true"),
        (in_mev, {"columns": two}, "row 0 .* Check units"),
        (in_mev, {"columns": {"m12_sq": "m12_sq", "m13_sq": "m13_sq"}}, "columns.parent_mass"),
    ):
        with pytest.raises(argand.DataError, match=message):
            read(arrays, **keys)


def test_constrained_sidebands_describe_the_background(tmp_path):
    rng = np.random.default_rng(1)
    background = list(squares(candidates(rng, np.full(2000, toy.B))).values())[:2]
    path = toy.write_analysis(tmp_path, np.hstack([toy.signal(rng, 8000, FLAT, {}), background]))
    np.savez(tmp_path / "side.npz", final=candidates(rng, rng.choice([5.1, 5.45], 50_000)))
    table = {"shape": "kernel", "signal_fraction": 0.8}
    with pytest.raises(argand.DataError, match="masses from 5.1 to 5.45 .* constrain_mass"):
        fit(path, background=table | {"sample": "side.npz"})
    result = fit(path, background=table | {"sample": {"path": "side.npz", "constrain_mass": True}})
    assert np.abs(toy.pulls(result)).max() < 3 and result["chi2"] < 1.25 * result["ndf"]


def test_s_weights_give_the_truth_whatever_their_scale(tmp_path):
    points, chance = toy.mixed(np.random.default_rng(1), 2000, 12_000)
    path = toy.write_analysis(tmp_path, points, sw=toy.s_weights(chance))
    first, scaled = (
        fit(path, **{"events.data": {"path": "data.npz", "weight": weight}, "stage1.starts": 3})
        for weight in ("sw", "7 * sw")
    )
    assert first["status"] == "ok" and first["starts_at_best"] > 1
    assert first["intensity_floor"] > 0 and np.abs(toy.pulls(first)).max() < 3
    assert toy.pulls(scaled) == pytest.approx(toy.pulls(first), abs=0.02)
    assert "sw" in str(fit(path).attrs["warnings"])


def test_a_fraction_for_each_event_beats_their_mean(tmp_path):
    points, chance = toy.mixed(np.random.default_rng(1))
    path = toy.write_analysis(tmp_path, points, p=chance, mean=np.full(len(chance), 0.5))
    common, column, own = (
        fit(path, **{"background.signal_fraction": fraction}) for fraction in (0.5, "mean", "p")
    )
    assert column["nll"] == pytest.approx(float(common["nll"]), abs=1e-3)
    assert np.abs(toy.pulls(own)).max() < 3 and own["chi2"] < 1.25 * own["ndf"]
    assert (own["error"] <= 0.95 * common["error"]).all() and own["nll"] < common["nll"] - 500
    assert own["value"].sel(parameter="signal_fraction") == pytest.approx(chance.mean())
    with pytest.raises(argand.ConfigError, match="not between 0 and 1"):
        fit(path, **{"background.signal_fraction": "100 * p"})

    path.write_text(path.read_text().replace('[events]\ndata = "data.npz"\n', ""))
    halves = {"a": {"fraction": "(1 - p) / 4"}, "b": {"fraction": "3 * (1 - p) / 4"}}
    split = fit(path, samples={"all": {"data": "data.npz", "backgrounds": halves}})
    assert split["nll"] == pytest.approx(float(own["nll"]), abs=1e-3)


def test_each_event_twice_at_half_the_weight_changes_nothing(tmp_path):
    rng = np.random.default_rng(1)
    points, twice = toy.signal(rng, 4000, FLAT, {}), rng.permutation(np.arange(8000) // 2)
    settings = {"moments": {"pair": [1, 2], "mass": {"edges": [1, 2, 3]}}, "bootstrap.replicas": 3}
    results = []
    for rows, weight in (np.arange(4000), 1.0), (twice, 0.5):
        uneven = weight + 1e-9 * rows  # so that the errors are a sandwich in both
        path = toy.write_analysis(tmp_path, points[:, rows], event=rows, weight=uneven)
        source = {"path": "data.npz", "event_id": "event"}
        analysis = argand.load(path, settings | {"events.data": source})
        waves, moments = argand.fit_waves(analysis), argand.legendre_moments(analysis)
        replicas = argand.bootstrap(analysis)["replica_value"]
        bins = {"stage1.bins": settings["moments"] | {"spins": [0, 1]}, "output": f"{weight}.zarr"}
        cells = fit(path, **bins, **{"events.data": source})
        errors = moments["moment_error"], cells["moment_error"]
        results.append(
            [waves["error"], waves["chi2"], waves["projection_error"], replicas, *errors]
        )
    for once, doubled in zip(*results, strict=True):
        assert doubled.values == pytest.approx(once.values, rel=0.005, abs=1e-3)


def test_check_prints_the_cut_flow_and_warns_of_a_generation_density(tmp_path, command):
    rng = np.random.default_rng(1)
    points, (s, t) = toy.signal(rng, 1000, FLAT, {}), toy.uniform(rng, 10_000)
    path = toy.write_analysis(tmp_path, points, bdt=np.arange(1000))
    np.savez(tmp_path / "mc.npz", m12_sq=s, m13_sq=t, genPdf=1 + s)
    settings = (
        *("--set", 'events.data={path="data.npz", cut="bdt >= 200"}'),
        *("--set", "events.accepted=mc.npz"),
        *("--set", "vetoes.D0={pair=[1, 2], mass=[1.756, 1.931]}"),
    )
    code, text = command("check", path, *settings, *SERIAL)
    left = toy.kept(*points[:, 200:], {"D0": toy.VETOES["D0"]}).sum()
    rows = [" ".join(line.split()) for line in text.split("\n")]
    assert code == 0 and {"cut: bdt >= 200 800", f"veto D0 {left}"} <= set(rows)
    assert "1/genPdf" in text and "1/genPdf" in command("stage1", path, *settings, *SERIAL)[1]


@pytest.mark.parametrize(("name", "tolerance"), [("poly", 0.002), ("teff", 0.1), ("prof", 0.1)])
def test_a_flat_map_of_any_root_class_leaves_the_fit(reference, tmp_path, name, tolerance):
    folder = shutil.copytree(reference / "efficiency_classes", tmp_path / "fit")
    path = shutil.copy(reference / "vectors" / "analysis.toml", folder)
    table = {"shape": "histogram", "file": f"{name}.root"}
    result = fit(path, efficiency=table, **{"events.data": "data.npz"}).sel(
        parameter="NR.magnitude"
    )
    assert [result["value"], result["error"]] == pytest.approx([7.502, 0.429], abs=tolerance)
    first_bin = histograms.read_histogram(folder / f"{name}.root", None).values[0, 0]
    assert first_bin == pytest.approx({"poly": 0.5, "teff": 122 / 245, "prof": 0.470817}[name])


class RootObject:
    """Stands in for what uproot reads, since it cannot write a TH2Poly."""

    classname = "TGraph"

    def __init__(self, **members):
        self.member = members.__getitem__


def test_the_polygons_of_a_background_hold_events_whatever_their_shape(tmp_path, monkeypatch):
    shapes = [
        ([0, 0.3, 0.3, 0], [0, 0, 1, 1], 30.0),
        ([0.3, 1, 1], [0, 0, 1], 70.0),
        ([0.3, 1, 0.3], [0, 1, 1], 7.0),
    ]
    bins = [RootObject(fPoly=RootObject(fX=x, fY=y), fContent=events) for x, y, events in shapes]
    contents = histograms._polygons(RootObject(fBins=bins))
    monkeypatch.setattr("argand.analyses.dalitz.histograms.read_histogram", lambda *_: contents)
    path = toy.write_analysis(tmp_path, np.empty((2, 0)))
    (detector,) = make_detectors(
        argand.load(path, {"background": {"shape": "histogram", "file": "data.npz"}})
    )
    at = np.array([[0.1, 0.8, 0.5], [0.5, 0.2, 0.9]])
    slopes = [
        (toy.from_square_plot(*(at + h[:, None])) - toy.from_square_plot(*(at - h[:, None]))) / 2e-6
        for h in 1e-6 * np.eye(2)
    ]
    jacobian = np.abs(np.linalg.det(np.transpose(slopes)))
    density = detector.backgrounds["background"](toy.from_square_plot(*at)) * jacobian
    assert density == pytest.approx([30 / 0.3, 70 / 0.35, 7 / 0.35], rel=0.01)
    assert "slanted" in str(detector.remarks)


def test_nan_outside_the_plot_and_negative_bins_count_as_empty(tmp_path):
    rng = np.random.default_rng(1)
    path = toy.write_analysis(tmp_path, toy.signal(rng, 3000, FLAT, {}))
    edges = np.linspace(*toy.S_RANGE, 11)
    seen = np.histogram2d(*toy.uniform(rng, 400_000), [edges, edges])[0] > 0

    def result(outside, inside=1.0):
        values = np.where(seen, 1.0, outside)
        values[4, 3] = inside
        with uproot.recreate(tmp_path / "map.root") as file:
            file["eff"] = values, edges, edges
        table = {"shape": "histogram", "file": "map.root", "axes": ["m12_sq", "m13_sq"]}
        return fit(path, efficiency=table)

    assert result(np.nan)["nll"] == pytest.approx(float(fit(path)["nll"]), abs=0.05)
    clipped = result(np.nan, -0.1)
    assert "1 negative bins" in str(clipped.attrs["warnings"]) and clipped["outside_events"] > 0
    assert clipped["status"] == "ok" and np.abs(toy.pulls(clipped)).max() < 3
    with pytest.raises(argand.ConfigError, match="is NaN, and lies inside the plot"):
        result(0.0, np.nan)


def test_the_measured_lhcb_events_go_from_their_files_to_a_report(outside, tmp_path, client):
    for polarity in "up", "down":
        name = f"lhcb_b2kkk_{polarity}.root"
        (tmp_path / name).symlink_to(outside(name))
    path = write_example("lhcb-b2kkk", tmp_path)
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
