"""Vetoes act alike on data, Monte Carlo, backgrounds, toys and mass bins."""

import numpy as np
import pytest
from support import rough_toy
from support.dalitz_fits import FLAT, fit

import argand
from argand.analyses.dalitz.detector import make_detectors
from argand.config.variants import variant_analysis
from argand.physics.dalitz.decay import Decay
from argand.stage1_massindep.dalitz.region import NO_EDGES, Region, Veto

DECAY = Decay(rough_toy.B, (rough_toy.KAON, rough_toy.PION, rough_toy.PION), ("K+", "pi-", "pi+"))


def veto_histogram(folder):
    """The toy's vetoes as zeros of an efficiency."""
    x = np.r_[0, np.square(rough_toy.VETOES["D0"]["mass"]), 27]
    y = np.r_[
        0, np.square(rough_toy.VETOES["J/psi"]["mass"] + rough_toy.VETOES["psi(2S)"]["mass"]), 24
    ]
    np.savez(folder / "veto.npz", values=np.outer([1, 0, 1], [1, 0, 1, 0, 1]), x_edges=x, y_edges=y)
    return {"shape": "histogram", "file": "veto.npz", "axes": ["m12_sq", "m23_sq"]}


@pytest.mark.slow
def test_vetoes_and_a_histogram_of_them_agree_beside_a_kernel_background(tmp_path):
    rng = np.random.default_rng(1)

    def background(size):
        s, t = points = rough_toy.uniform(rng, 10 * size)
        return points[
            :, (rng.random(len(s)) < np.exp(-s / 8)) & rough_toy.kept(s, t, rough_toy.VETOES)
        ][:, :size]

    points = np.hstack([rough_toy.signal(rng, 12_000, FLAT, rough_toy.VETOES), background(11_000)])
    path = rough_toy.write_analysis(tmp_path, points)
    np.savez(
        tmp_path / "side.npz", **dict(zip(("m12_sq", "m13_sq"), background(10**5), strict=True))
    )
    kernel = {"shape": "kernel", "sample": "side.npz", "signal_fraction": {"start": 0.5}}
    listed = fit(path, background=kernel, vetoes=rough_toy.VETOES)
    fraction = listed.sel(parameter="signal_fraction")
    assert abs(fraction["value"] - 12 / 23) < 2.5 * fraction["error"] < 0.03
    assert listed["chi2"] < 1.25 * listed["ndf"] and np.abs(rough_toy.pulls(listed)).max() < 3.5
    zeros = fit(path, background=kernel, efficiency=veto_histogram(tmp_path))
    assert zeros["nll"] == pytest.approx(float(listed["nll"]), abs=0.1)
    assert "backgrounds are left out there" in str(zeros.attrs["warnings"])

    rough_toy.write_analysis(tmp_path, np.hstack([points, [[3.4], [10.0]]]))
    with pytest.raises(argand.ConfigError, match=r"only 1 events .* list them in \[vetoes\]"):
        fit(path, background=kernel, efficiency=veto_histogram(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize(("bins", "key"), [(5, True), (50, None)])
def test_a_background_histogram_may_be_filled_before_or_after_the_vetoes(tmp_path, bins, key):
    rng = np.random.default_rng(1)
    path, points = (
        rough_toy.write_analysis(tmp_path, np.empty((2, 0))),
        rough_toy.uniform(rng, 4_000_000),
    )
    axes = np.array([points[0], rough_toy.TOTAL - points.sum(axis=0)])
    table = {"shape": "histogram", "file": "map.npz", "axes": ["m12_sq", "m23_sq"]}
    beside = np.array([[4.0, 8.0], [rough_toy.TOTAL - 4 - 5, rough_toy.TOTAL - 8 - 8.9]])

    def background(rows, **keys):
        values, x, y = np.histogram2d(*axes[:, rows], bins, [rough_toy.S_RANGE, rough_toy.U_RANGE])
        np.savez(tmp_path / "map.npz", values=values, x_edges=x, y_edges=y)
        analysis = argand.load(path, {"vetoes": rough_toy.VETOES, "background": table | keys})
        (detector,) = make_detectors(analysis)
        return detector.backgrounds["background"](beside), str(detector.remarks)

    density, tolerance = 4_000_000 / np.ptp(rough_toy.S_RANGE) ** 2, 0.002 * bins
    before, remarks = background(slice(None))
    assert before == pytest.approx(density, rel=tolerance) and "Set vetoed" in remarks
    passed = rough_toy.kept(*points, rough_toy.VETOES)
    assert background(passed, vetoed=key)[0] == pytest.approx(density, rel=tolerance)
    assert background(passed, vetoed=False)[0].min() < 0.9 * density

    def in_variant(name, mass):
        settings = {"vetoes": rough_toy.VETOES, "background": table | {"vetoed": True}}
        settings[f"variants.other.vetoes.{name}.mass"] = mass
        (detector,) = make_detectors(variant_analysis(argand.load(path, settings), "other"))
        return detector.backgrounds["background"](beside)

    assert in_variant("D0", [1.6, 1.99]) == pytest.approx(density, rel=tolerance)
    if bins == 50:
        with pytest.raises(argand.ConfigError, match="a histogram of its own"):
            in_variant("J/psi", [3.09, 3.1])
        with pytest.raises(argand.ConfigError, match="wholly in the vetoes are filled"):
            background(slice(None), vetoed=True)


@pytest.mark.slow
def test_a_veto_that_is_written_as_a_cut_is_named(tmp_path):
    rng = np.random.default_rng(1)
    path = rough_toy.write_analysis(
        tmp_path, rough_toy.signal(rng, 1000, FLAT, {}), x=rng.random(1000)
    )
    s, t = rough_toy.uniform(rng, 20_000)
    np.savez(tmp_path / "mc.npz", m12_sq=s, m13_sq=t)
    data = {"events.data": {"path": "data.npz", "cut": "x > 0.1 && m12_sq < 20 && m13_sq > 0"}}
    warnings = [line for line in fit(path, **data).attrs["warnings"] if "[vetoes]" in line]
    assert len(warnings) == 1 and '"m12_sq < 20"' in warnings[0]
    accepted = {"events.accepted": {"path": "mc.npz", "cut": "m12_sq < 20"}}
    assert "[vetoes]" not in str(fit(path, **data, **accepted).attrs["warnings"])


@pytest.mark.slow
def test_vetoes_cut_data_and_monte_carlo_whatever_their_names_and_order(tmp_path):
    rng = np.random.default_rng(1)
    points, generated = rough_toy.signal(rng, 5000, FLAT, {}), rough_toy.uniform(rng, 200_000)

    def result(keep, vetoes):
        s, t = generated[:, keep(generated)]
        np.savez(tmp_path / "mc.npz", m12_sq=s, m13_sq=t)
        path = rough_toy.write_analysis(tmp_path, points[:, keep(points)])
        return fit(path, vetoes=vetoes, **{"events.accepted": "mc.npz"})

    renamed = {
        f"[{i}]": veto | {"pair": veto["pair"][::-1]}
        for i, veto in enumerate(reversed(rough_toy.VETOES.values()))
    }
    whole = result(lambda x: slice(None), renamed)
    cut = result(lambda x: rough_toy.kept(*x, rough_toy.VETOES), rough_toy.VETOES)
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
    path = rough_toy.write_analysis(tmp_path, np.full((2, 50), 10.0))
    with pytest.raises(argand.ConfigError, match="vetoes.D0.mass: .* in GeV"):
        fit(path, vetoes={"D0": {"pair": [1, 2], "mass": mass}})


@pytest.mark.slow
def test_mass_bins_and_moments_know_the_vetoes_and_the_steps(tmp_path, command):
    rng = np.random.default_rng(1)
    efficiency, points = rough_toy.rough_map(rng, 10), rough_toy.uniform(rng, 2_000_000)
    seen = rng.uniform(0, 1.3, points.shape[1]) < rough_toy.look_up(efficiency, *points)
    path = rough_toy.write_analysis(tmp_path, points[:, seen])
    bins = {"pair": [1, 2], "mass": {"edges": [1.5, 1.7, 1.8, 1.9, 2.1]}}
    settings = {"efficiency": efficiency, "vetoes": rough_toy.VETOES, "moments": bins}
    waves = fit(path, **settings, **{"stage1.bins": bins | {"spins": [0, 1]}, "stage1.starts": 4})
    assert waves["status"].values[0, 2] == "vetoed" and "Failed" not in str(argand.describe(waves))
    assert waves["integration_error"].max() < 0.1
    # The events are uniform: corrected, they have no angular moments, and a known density.
    fitted = waves.isel(tprime=0, mass=[0, 1, 3])
    assert np.abs(fitted["moment_value"] / fitted["moment_error"]).values[:, 1:].max() < 3.5
    density = 2_000_000 / np.ptp(rough_toy.S_RANGE) ** 2 / 1.3
    moments = argand.legendre_moments(argand.load(path, settings | {"output": "other.zarr"}))
    left = rough_toy.kept(*points, rough_toy.VETOES).sum() / 1.3
    assert abs(moments["corrected_yield"] - left) < 3.5 * moments["corrected_yield_error"]
    area = Region(DECAY, vetoes={"a": Veto((0, 1), 0, 1.5), "b": Veto((0, 1), 1.7, 9)})
    first = fitted.isel(mass=0, moment=0)
    expected = density * area.nodes(NO_EDGES, 4)[1].sum()
    assert abs(first["moment_value"] - expected) < 3.5 * first["moment_error"]
