"""Dalitz fits under rough maps and vetoes, on events from a generator of their own."""

import numpy as np
import pytest
import rough_toy as toy
from scipy.integrate import quad

import argand
from argand.analyses.dalitz.detector import make_detectors
from argand.analyses.dalitz.stage1 import prepare
from argand.config.variants import variant_analysis
from argand.physics.dalitz.decay import Decay
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.region import NO_EDGES, Region, Veto

DECAY = Decay(toy.B, (toy.KAON, toy.PION, toy.PION), ("K+", "pi-", "pi+"))
FLAT = {"values": [[1.0]]}
MAPS = {
    "square": (10, {}, 1.0),
    "interpolated, with an edge cut": (20, {"interpolate": True}, 0.95),
    "plain": (20, {"axes": ["m12_sq", "m23_sq"]}, 1.0),
}


def fit(path, **settings):
    return argand.fit_waves(argand.load(path, settings))


def veto_histogram(folder):
    """The toy's vetoes as zeros of an efficiency."""
    x = np.r_[0, np.square(toy.VETOES["D0"]["mass"]), 27]
    y = np.r_[0, np.square(toy.VETOES["J/psi"]["mass"] + toy.VETOES["psi(2S)"]["mass"]), 24]
    np.savez(folder / "veto.npz", values=np.outer([1, 0, 1], [1, 0, 1, 0, 1]), x_edges=x, y_edges=y)
    return {"shape": "histogram", "file": "veto.npz", "axes": ["m12_sq", "m23_sq"]}


def test_two_crossing_vetoes_leave_the_area_of_a_plain_integral():
    def length(s):
        """Of the allowed m23² at m12² = s, less its overlap with 9 to 10 GeV²."""
        at_0, at_1 = (toy.cosine(s, t, toy.KAON, toy.PION, toy.PION) for t in (0, 1))
        low, high = sorted(toy.TOTAL - s - (cos - at_0) / (at_1 - at_0) for cos in (-1, 1))
        return high - low - max(min(high, 10) - max(low, 9), 0)

    ranges = (toy.S_RANGE[0], 3), (4, toy.S_RANGE[1])
    area = sum(quad(length, *ends, limit=500, epsabs=1e-9, epsrel=1e-11)[0] for ends in ranges)
    vetoes = {"a": Veto((1, 0), 3**0.5, 2), "b": Veto((1, 2), 3, 10**0.5)}
    for outer in (0, 1), (0, 2), (1, 2):
        areas = Region(DECAY, vetoes=vetoes).nodes(NO_EDGES, 6, outer=outer)[1]
        assert areas.sum() == pytest.approx(area, rel=1e-7)


@pytest.mark.parametrize("outer", [None, (0, 2)])
def test_a_background_of_the_square_plot_integrates_to_its_events(outer):
    events = np.random.default_rng(1).uniform(0, 9, (7, 12))
    edges = [np.linspace(0, 1, 8), np.linspace(0, 1, 13) ** 2]
    counted = Histogram(DECAY, [(0, 1)], edges, events)
    density = counted.per_area(counted.bin_areas(Region(DECAY)))
    points, areas = Region(DECAY).nodes(NO_EDGES, 9, density, outer=outer)
    assert areas @ density(points) == pytest.approx(events.sum(), rel=2e-3 if outer else 1e-7)


def test_the_edge_cut_leaves_the_same_area_whichever_pair_is_outermost():
    region, pairs = Region(DECAY, 0.8), [(0, 1), (0, 2), (1, 2)]
    areas = [region.nodes(NO_EDGES, 6, outer=pair)[1].sum() for pair in pairs]
    assert areas == pytest.approx([areas[0]] * 3, rel=1e-6)
    points = toy.uniform(np.random.default_rng(1), 2_000_000)
    counted = toy.kept(*points, {}, 0.8).sum() / 2_000_000 * np.ptp(toy.S_RANGE) ** 2
    assert areas[0] == pytest.approx(counted, rel=0.004)


@pytest.mark.parametrize("kind", MAPS)
def test_an_absent_resonance_gains_nothing_under_a_rough_map(tmp_path, kind):
    rng, (bins, keys, edge_cut) = np.random.default_rng(1), MAPS[kind]
    efficiency = toy.rough_map(rng, bins, **keys)
    path = toy.write_analysis(tmp_path, toy.signal(rng, 100_000, efficiency, toy.VETOES, edge_cut))
    settings = {"efficiency": efficiency, "vetoes": toy.VETOES, "stage1.edge_cut": edge_cut}
    true = fit(path, **settings)
    assert true["status"] == "ok" and np.abs(toy.pulls(true)).max() < 3.5
    assert true["integration_error"] < 0.1 and true["chi2"] < 1.25 * true["ndf"]
    more = fit(path, **settings, **{"components.absent": toy.ABSENT})
    assert -0.2 < 2 * (true["nll"] - more["nll"]) < 12
    fine = fit(path, **settings, **{"stage1.integration_order": 10})
    assert 2 * abs(fine["nll"] - true["nll"]) < 0.2


def test_a_coarse_order_is_kept_and_flagged_with_its_true_error(tmp_path, command):
    rng = np.random.default_rng(1)
    path = toy.write_analysis(tmp_path, toy.signal(rng, 50_000, FLAT, toy.VETOES))
    exact = fit(path, vetoes=toy.VETOES)
    coarse = fit(path, vetoes=toy.VETOES, **{"stage1.integration_order": 2})
    assert coarse["status"] == "flagged" and "integration_order" in coarse["message"].item()
    moved = 2 * abs(float(coarse["nll"] - exact["nll"]))
    assert moved > 0.3 and coarse["integration_error"] == pytest.approx(moved, rel=0.2, abs=0.1)


def test_fits_that_are_compared_share_an_integration_that_follows_moved_peaks(tmp_path):
    rng = np.random.default_rng(2)
    efficiency = toy.rough_map(rng, 10)
    path = toy.write_analysis(tmp_path, toy.signal(rng, 30_000, efficiency, toy.VETOES))
    settings = {"efficiency": efficiency, "vetoes": toy.VETOES, "components.absent": toy.ABSENT}
    settings["components.chi.real"] = {"start": 3.42}
    built = argand.build_model(argand.load(path, settings | {"model_building.starts": 1}))
    assert list(built["component"][~built["kept"]].values) == ["absent"]
    assert built["integration_error"] < 0.1 and 0 <= built["gain"].sel(component="absent") < 12
    assert built["value"].sel(parameter="chi.real") == pytest.approx(3.41, abs=0.002)
    scan = argand.scan_spin(argand.load(path, settings), "absent")
    assert scan["status"] == "ok" and scan["integration_error"] < 0.1
    assert scan["delta"].sel(hypothesis=["0", "absent"]).max() < 14


def test_vetoes_and_a_histogram_of_them_agree_beside_a_kernel_background(tmp_path):
    rng = np.random.default_rng(1)

    def background(size):
        s, t = points = toy.uniform(rng, 10 * size)
        return points[:, (rng.random(len(s)) < np.exp(-s / 8)) & toy.kept(s, t, toy.VETOES)][
            :, :size
        ]

    points = np.hstack([toy.signal(rng, 12_000, FLAT, toy.VETOES), background(11_000)])
    path = toy.write_analysis(tmp_path, points)
    np.savez(
        tmp_path / "side.npz", **dict(zip(("m12_sq", "m13_sq"), background(10**5), strict=True))
    )
    kernel = {"shape": "kernel", "sample": "side.npz", "signal_fraction": {"start": 0.5}}
    listed = fit(path, background=kernel, vetoes=toy.VETOES)
    fraction = listed.sel(parameter="signal_fraction")
    assert abs(fraction["value"] - 12 / 23) < 2.5 * fraction["error"] < 0.03
    assert listed["chi2"] < 1.25 * listed["ndf"] and np.abs(toy.pulls(listed)).max() < 3.5
    zeros = fit(path, background=kernel, efficiency=veto_histogram(tmp_path))
    assert zeros["nll"] == pytest.approx(float(listed["nll"]), abs=0.1)
    assert "backgrounds are left out there" in str(zeros.attrs["warnings"])

    toy.write_analysis(tmp_path, np.hstack([points, [[3.4], [10.0]]]))
    with pytest.raises(argand.ConfigError, match=r"only 1 events .* list them in \[vetoes\]"):
        fit(path, background=kernel, efficiency=veto_histogram(tmp_path))


@pytest.mark.parametrize(("bins", "key"), [(5, True), (50, None)])
def test_a_background_histogram_may_be_filled_before_or_after_the_vetoes(tmp_path, bins, key):
    rng = np.random.default_rng(1)
    path, points = toy.write_analysis(tmp_path, np.empty((2, 0))), toy.uniform(rng, 4_000_000)
    axes = np.array([points[0], toy.TOTAL - points.sum(axis=0)])
    table = {"shape": "histogram", "file": "map.npz", "axes": ["m12_sq", "m23_sq"]}
    beside = np.array([[4.0, 8.0], [toy.TOTAL - 4 - 5, toy.TOTAL - 8 - 8.9]])

    def background(rows, **keys):
        values, x, y = np.histogram2d(*axes[:, rows], bins, [toy.S_RANGE, toy.U_RANGE])
        np.savez(tmp_path / "map.npz", values=values, x_edges=x, y_edges=y)
        analysis = argand.load(path, {"vetoes": toy.VETOES, "background": table | keys})
        (detector,) = make_detectors(analysis)
        return detector.backgrounds["background"](beside), str(detector.remarks)

    density, tolerance = 4_000_000 / np.ptp(toy.S_RANGE) ** 2, 0.002 * bins
    before, remarks = background(slice(None))
    assert before == pytest.approx(density, rel=tolerance) and "Set vetoed" in remarks
    passed = toy.kept(*points, toy.VETOES)
    assert background(passed, vetoed=key)[0] == pytest.approx(density, rel=tolerance)
    assert background(passed, vetoed=False)[0].min() < 0.9 * density

    def in_variant(name, mass):
        settings = {"vetoes": toy.VETOES, "background": table | {"vetoed": True}}
        settings[f"variants.other.vetoes.{name}.mass"] = mass
        (detector,) = make_detectors(variant_analysis(argand.load(path, settings), "other"))
        return detector.backgrounds["background"](beside)

    assert in_variant("D0", [1.6, 1.99]) == pytest.approx(density, rel=tolerance)
    if bins == 50:
        with pytest.raises(argand.ConfigError, match="a histogram of its own"):
            in_variant("J/psi", [3.09, 3.1])
        with pytest.raises(argand.ConfigError, match="wholly in the vetoes are filled"):
            background(slice(None), vetoed=True)


def test_a_veto_that_is_written_as_a_cut_is_named(tmp_path):
    rng = np.random.default_rng(1)
    path = toy.write_analysis(tmp_path, toy.signal(rng, 1000, FLAT, {}), x=rng.random(1000))
    s, t = toy.uniform(rng, 20_000)
    np.savez(tmp_path / "mc.npz", m12_sq=s, m13_sq=t)
    data = {"events.data": {"path": "data.npz", "cut": "x > 0.1 && m12_sq < 20 && m13_sq > 0"}}
    warnings = [line for line in fit(path, **data).attrs["warnings"] if "[vetoes]" in line]
    assert len(warnings) == 1 and '"m12_sq < 20"' in warnings[0]
    accepted = {"events.accepted": {"path": "mc.npz", "cut": "m12_sq < 20"}}
    assert "[vetoes]" not in str(fit(path, **data, **accepted).attrs["warnings"])


@pytest.mark.parametrize("key", ["0 * n", "n % 3", "min(n, 700)"])
def test_an_id_that_names_no_event_is_refused(tmp_path, key):
    points = toy.signal(np.random.default_rng(1), 1000, FLAT, {})
    path = toy.write_analysis(tmp_path, points, n=np.arange(1000))
    with pytest.raises(argand.DataError, match="event_id: .* one and the same id"):
        fit(path, **{"events.data.event_id": key})


def test_vetoes_cut_data_and_monte_carlo_whatever_their_names_and_order(tmp_path):
    rng = np.random.default_rng(1)
    points, generated = toy.signal(rng, 5000, FLAT, {}), toy.uniform(rng, 200_000)

    def result(keep, vetoes):
        s, t = generated[:, keep(generated)]
        np.savez(tmp_path / "mc.npz", m12_sq=s, m13_sq=t)
        path = toy.write_analysis(tmp_path, points[:, keep(points)])
        return fit(path, vetoes=vetoes, **{"events.accepted": "mc.npz"})

    renamed = {
        f"[{i}]": veto | {"pair": veto["pair"][::-1]}
        for i, veto in enumerate(reversed(toy.VETOES.values()))
    }
    whole = result(lambda x: slice(None), renamed)
    cut = result(lambda x: toy.kept(*x, toy.VETOES), toy.VETOES)
    assert whole["outside_events"] == 5000 - cut["data_events"] > 300
    for name in "value", "error", "chi2":
        assert whole[name].values == pytest.approx(cut[name].values, rel=1e-4)
    inside = whole["dalitz_model"].sel(m12_sq=3.4, method="nearest")
    assert not inside.any() and whole["dalitz_model"].sum() == pytest.approx(
        int(cut["data_events"])
    )


def test_a_toy_has_its_vetoes_in_both_pairs_of_identical_daughters(tmp_path, reference):
    (path := tmp_path / "a.toml").write_text((reference / "vectors" / "analysis.toml").read_text())
    settings = {
        "events.data": "toy.npz",
        "simulate.events": 4000,
        "background.signal_fraction": 0.7,
    }
    settings["vetoes.a"] = {"pair": [1, 3], "mass": [1.1, 1.2]}
    (written,) = argand.simulate(analysis := argand.load(path, settings))
    with np.load(written) as file:
        distances = np.abs(np.sqrt([file["m12_sq"], file["m13_sq"]]) - 1.15)
    assert distances.shape == (2, 4000) and distances.min() > 0.05
    assert (distances.min(axis=1) < 0.052).all()
    result = argand.fit_waves(analysis)
    assert result["outside_events"] == 0 and result["chi2"] < 1.4 * result["ndf"]


@pytest.mark.parametrize("mass", [[1834, 1894], [0.1, 9]])
def test_a_veto_that_misses_the_plot_or_covers_it_is_refused(tmp_path, mass):
    path = toy.write_analysis(tmp_path, np.full((2, 50), 10.0))
    with pytest.raises(argand.ConfigError, match="vetoes.D0.mass: .* in GeV"):
        fit(path, vetoes={"D0": {"pair": [1, 2], "mass": mass}})


def test_mass_bins_and_moments_know_the_vetoes_and_the_steps(tmp_path, command):
    rng = np.random.default_rng(1)
    efficiency, points = toy.rough_map(rng, 10), toy.uniform(rng, 2_000_000)
    seen = rng.uniform(0, 1.3, points.shape[1]) < toy.look_up(efficiency, *points)
    path = toy.write_analysis(tmp_path, points[:, seen])
    bins = {"pair": [1, 2], "mass": {"edges": [1.5, 1.7, 1.8, 1.9, 2.1]}}
    settings = {"efficiency": efficiency, "vetoes": toy.VETOES, "moments": bins}
    waves = fit(path, **settings, **{"stage1.bins": bins | {"spins": [0, 1]}, "stage1.starts": 4})
    assert waves["status"].values[0, 2] == "vetoed" and "Failed" not in str(argand.describe(waves))
    assert waves["integration_error"].max() < 0.1
    # The events are uniform: corrected, they have no angular moments, and a known density.
    fitted = waves.isel(tprime=0, mass=[0, 1, 3])
    assert np.abs(fitted["moment_value"] / fitted["moment_error"])[:, 1:].max() < 3.5
    density = 2_000_000 / np.ptp(toy.S_RANGE) ** 2 / 1.3
    moments = argand.legendre_moments(argand.load(path, settings | {"output": "other.zarr"}))
    left = toy.kept(*points, toy.VETOES).sum() / 1.3
    assert abs(moments["corrected_yield"] - left) < 3.5 * moments["corrected_yield_error"]
    area = Region(DECAY, vetoes={"a": Veto((0, 1), 0, 1.5), "b": Veto((0, 1), 1.7, 9)})
    first = fitted.isel(mass=0, moment=0)
    expected = density * area.nodes(NO_EDGES, 4)[1].sum()
    assert abs(first["moment_value"] - expected) < 3.5 * first["moment_error"]


def test_the_gradient_holds_with_a_cushion_and_with_yields(tmp_path):
    rng = np.random.default_rng(1)
    points = toy.signal(rng, 2000, FLAT, {})
    path = toy.write_analysis(tmp_path, points, weight=rng.choice([1.1, 1.1, -0.4], 2000))
    sample = {"data": "data.npz", "signal_events": {"start": 1000}}
    sample["backgrounds"] = {"other": toy.rough_map(rng, 3, events={"start": 200})}
    path.write_text(path.read_text().replace('[events]\ndata = "data.npz"\n', ""))
    likelihood = prepare(argand.load(path, {"samples.all": sample}))[0]
    x, free = likelihood.parameters.start, np.flatnonzero(likelihood.parameters.free)
    steps = 1e-4 * np.eye(len(x))[free]
    slopes = [(likelihood(x + h)[0] - likelihood(x - h)[0]) / 2e-4 for h in steps]
    assert likelihood.cushions[0] > 0.4
    assert likelihood(x)[1][free] == pytest.approx(slopes, rel=1e-4, abs=1e-5)
