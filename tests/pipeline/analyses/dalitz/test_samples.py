"""Dalitz samples as experiments have them: sidebands, sWeights and candidates."""

import numpy as np
import pytest
from support import rough_toy
from support.commands import SERIAL
from support.dalitz_fits import FLAT, fit
from support.lab_events import decay

import argand
from argand.analyses.dalitz.detector import read_sample


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("key", ["0 * n", "n % 3", "min(n, 700)"])
def test_an_id_that_names_no_event_is_refused(tmp_path, key):
    points = rough_toy.signal(np.random.default_rng(1), 1000, FLAT, {})
    path = rough_toy.write_analysis(tmp_path, points, n=np.arange(1000))
    with pytest.raises(argand.DataError, match="event_id: .* one and the same id"):
        fit(path, **{"events.data.event_id": key})


METRIC = [1, -1, -1, -1]


def candidates(rng, masses):
    """K⁺, π⁻ and π⁺ (n, 3, 4) in the frame of parents with these masses."""
    pair = rng.uniform(rough_toy.KAON + rough_toy.PION, masses - rough_toy.PION)
    isobar, bachelor = decay(rng, np.outer(masses, [1, 0, 0, 0]), pair, rough_toy.PION)
    return np.stack([*decay(rng, isobar, rough_toy.KAON, rough_toy.PION), bachelor], axis=1)


def squares(final):
    pairs = {"m12_sq": (0, 1), "m13_sq": (0, 2), "m23_sq": (1, 2)}
    return {name: (final[:, a] + final[:, b]) ** 2 @ METRIC for name, (a, b) in pairs.items()}


def test_the_mass_constraint_undoes_a_scaling_of_the_momenta(tmp_path):
    rng = np.random.default_rng(1)
    true = candidates(rng, np.full(400, rough_toy.B))
    momenta = true[..., 1:] * rng.uniform(0.9, 1.15, (400, 1, 1))
    energies = np.sqrt(
        (momenta**2).sum(axis=2) + np.square([rough_toy.KAON, rough_toy.PION, rough_toy.PION])
    )
    final, mass = np.dstack([energies, momenta]), energies.sum(axis=1)
    boosted = final.copy()
    boosted[..., [0, 3]] = final[..., [0, 3]] @ [[np.cosh(3), np.sinh(3)], [np.sinh(3), np.cosh(3)]]
    in_mev = {name: 1e6 * x for name, x in squares(final).items()} | {"M": 1e3 * mass}
    two = {"m23_sq": "m23_sq", "m13_sq": "m13_sq", "parent_mass": "M"}
    path = rough_toy.write_analysis(tmp_path, np.empty((2, 0)))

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


@pytest.mark.slow
def test_constrained_sidebands_describe_the_background(tmp_path):
    rng = np.random.default_rng(1)
    background = list(squares(candidates(rng, np.full(2000, rough_toy.B))).values())[:2]
    path = rough_toy.write_analysis(
        tmp_path, np.hstack([rough_toy.signal(rng, 8000, FLAT, {}), background])
    )
    np.savez(tmp_path / "side.npz", final=candidates(rng, rng.choice([5.1, 5.45], 50_000)))
    table = {"shape": "kernel", "signal_fraction": 0.8}
    with pytest.raises(argand.DataError, match="masses from 5.1 to 5.45 .* constrain_mass"):
        fit(path, background=table | {"sample": "side.npz"})
    result = fit(path, background=table | {"sample": {"path": "side.npz", "constrain_mass": True}})
    assert np.abs(rough_toy.pulls(result)).max() < 3 and result["chi2"] < 1.25 * result["ndf"]


@pytest.mark.slow
def test_s_weights_give_the_truth_whatever_their_scale(tmp_path):
    points, chance = rough_toy.mixed(np.random.default_rng(1), 2000, 12_000)
    path = rough_toy.write_analysis(tmp_path, points, sw=rough_toy.s_weights(chance))
    first, scaled = (
        fit(path, **{"events.data": {"path": "data.npz", "weight": weight}, "stage1.starts": 3})
        for weight in ("sw", "7 * sw")
    )
    assert first["status"] == "ok" and first["starts_at_best"] > 1
    assert first["intensity_floor"] > 0 and np.abs(rough_toy.pulls(first)).max() < 3
    assert rough_toy.pulls(scaled) == pytest.approx(rough_toy.pulls(first), abs=0.02)
    assert "sw" in str(fit(path).attrs["warnings"])


@pytest.mark.slow
def test_a_fraction_for_each_event_beats_their_mean(tmp_path):
    points, chance = rough_toy.mixed(np.random.default_rng(1))
    path = rough_toy.write_analysis(tmp_path, points, p=chance, mean=np.full(len(chance), 0.5))
    common, column, own = (
        fit(path, **{"background.signal_fraction": fraction}) for fraction in (0.5, "mean", "p")
    )
    assert column["nll"] == pytest.approx(float(common["nll"]), abs=1e-3)
    assert np.abs(rough_toy.pulls(own)).max() < 3 and own["chi2"] < 1.25 * own["ndf"]
    assert (own["error"] <= 0.95 * common["error"]).all() and own["nll"] < common["nll"] - 500
    assert own["value"].sel(parameter="signal_fraction") == pytest.approx(chance.mean())
    with pytest.raises(argand.ConfigError, match="not between 0 and 1"):
        fit(path, **{"background.signal_fraction": "100 * p"})

    path.write_text(path.read_text().replace('[events]\ndata = "data.npz"\n', ""))
    halves = {"a": {"fraction": "(1 - p) / 4"}, "b": {"fraction": "3 * (1 - p) / 4"}}
    split = fit(path, samples={"all": {"data": "data.npz", "backgrounds": halves}})
    assert split["nll"] == pytest.approx(float(own["nll"]), abs=1e-3)


@pytest.mark.slow
def test_each_event_twice_at_half_the_weight_changes_nothing(tmp_path):
    rng = np.random.default_rng(1)
    points, twice = rough_toy.signal(rng, 4000, FLAT, {}), rng.permutation(np.arange(8000) // 2)
    settings = {"moments": {"pair": [1, 2], "mass": {"edges": [1, 2, 3]}}, "bootstrap.replicas": 3}
    results = []
    for rows, weight in (np.arange(4000), 1.0), (twice, 0.5):
        uneven = weight + 1e-9 * rows  # so that the errors are a sandwich in both
        path = rough_toy.write_analysis(tmp_path, points[:, rows], event=rows, weight=uneven)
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


@pytest.mark.slow
def test_check_prints_the_cut_flow_and_warns_of_a_generation_density(tmp_path, command):
    rng = np.random.default_rng(1)
    points, (s, t) = rough_toy.signal(rng, 1000, FLAT, {}), rough_toy.uniform(rng, 10_000)
    path = rough_toy.write_analysis(tmp_path, points, bdt=np.arange(1000))
    np.savez(tmp_path / "mc.npz", m12_sq=s, m13_sq=t, genPdf=1 + s)
    settings = (
        *("--set", 'events.data={path="data.npz", cut="bdt >= 200"}'),
        *("--set", "events.accepted=mc.npz"),
        *("--set", "vetoes.D0={pair=[1, 2], mass=[1.756, 1.931]}"),
    )
    code, text = command("check", path, *settings, *SERIAL)
    left = rough_toy.kept(*points[:, 200:], {"D0": rough_toy.VETOES["D0"]}).sum()
    rows = [" ".join(line.split()) for line in text.split("\n")]
    assert code == 0 and {"cut: bdt >= 200 800", f"veto D0 {left}"} <= set(rows)
    assert "1/genPdf" in text and "1/genPdf" in command("stage1", path, *settings, *SERIAL)[1]


@pytest.mark.slow
@pytest.mark.parametrize("weight", [0.1, 1e-6, 1e12])
def test_equal_weights_are_no_weights(dalitz_toy, weight):
    constraint = {"components.f.re": {"start": 0.5, "constraint": [0.3, 0.03]}}
    plain = fit(dalitz_toy, **constraint)
    weighted = fit(dalitz_toy, **constraint, **{"events.data.weight": weight})
    for name in ("value", "error", "chi2", "ndf", "fit_fraction_error"):
        assert weighted[name].values == pytest.approx(plain[name].values, rel=1e-4)
    assert weighted["nll"] / weight == pytest.approx(plain["nll"].item(), abs=1e-3)
