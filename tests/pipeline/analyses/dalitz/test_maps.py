"""Efficiency and background maps: ROOT's histograms and kernel estimates."""

import shutil

import numpy as np
import pytest
import uproot
from support import rough_toy
from support.dalitz_fits import FLAT, fit
from support.examples import example

import argand
from argand.analyses.dalitz.build import make_decay
from argand.analyses.dalitz.detector import make_detectors
from argand.datasets import histograms
from argand.physics.dalitz.quadrature import quadrature
from argand.physics.dalitz.square import from_square
from argand.stage1_massindep.dalitz.goodness import pixel_edges
from argand.stage1_massindep.dalitz.maps import smooth
from argand.stage1_massindep.dalitz.region import Region


@pytest.mark.quick_cases(0)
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
    path = rough_toy.write_analysis(tmp_path, np.empty((2, 0)))
    (detector,) = make_detectors(
        argand.load(path, {"background": {"shape": "histogram", "file": "data.npz"}})
    )
    at = np.array([[0.1, 0.8, 0.5], [0.5, 0.2, 0.9]])
    slopes = [
        (
            rough_toy.from_square_plot(*(at + h[:, None]))
            - rough_toy.from_square_plot(*(at - h[:, None]))
        )
        / 2e-6
        for h in 1e-6 * np.eye(2)
    ]
    jacobian = np.abs(np.linalg.det(np.transpose(slopes)))
    density = detector.backgrounds["background"](rough_toy.from_square_plot(*at)) * jacobian
    assert density == pytest.approx([30 / 0.3, 70 / 0.35, 7 / 0.35], rel=0.01)
    assert "slanted" in str(detector.remarks)


@pytest.mark.slow
def test_nan_outside_the_plot_and_negative_bins_count_as_empty(tmp_path):
    rng = np.random.default_rng(1)
    path = rough_toy.write_analysis(tmp_path, rough_toy.signal(rng, 3000, FLAT, {}))
    edges = np.linspace(*rough_toy.S_RANGE, 11)
    seen = np.histogram2d(*rough_toy.uniform(rng, 400_000), [edges, edges])[0] > 0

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
    assert clipped["status"] == "ok" and np.abs(rough_toy.pulls(clipped)).max() < 3
    with pytest.raises(argand.ConfigError, match="is NaN, and lies inside the plot"):
        result(0.0, np.nan)


def test_a_kernel_estimate_keeps_a_slope_up_to_the_boundary(tmp_path):
    decay = make_decay(example(tmp_path, "lhcb-kskpi"))
    points, area = quadrature(decay, pixel_edges(decay), 3)
    true = points[0] - 0.6 + points[1] / 2
    ratio = smooth(Region(decay), points, area * true)(points) / true
    assert np.abs(ratio / np.median(ratio) - 1).max() < 0.01


def test_a_root_histogram_is_read_with_its_axes(tmp_path, command):
    analysis = example(tmp_path, "lhcb-b2dkpi")
    decay, values = make_decay(analysis), np.array([[1.0, 2, 3], [4, 5, 6]])
    with uproot.recreate(tmp_path / "maps.root") as file:
        file["square"] = values, np.linspace(0, 1, 3), np.linspace(0, 1, 4)
        file["plain"] = values, np.array([4.0, 10, 23]), np.array([0.0, 3, 6, 12])
    table = {"shape": "histogram", "file": "maps.root"}

    def efficiency(**more):
        changed = argand.load(analysis.path, {"samples.TOS.efficiency": table | more})
        return make_detectors(changed)[0].efficiency

    points = from_square(decay, (0, 1), np.array([[0.2, 0.7], [0.9, 0.5]]))[0]
    assert efficiency(name="square")(points) == pytest.approx([3, 5])
    plain = efficiency(name="plain", axes=["m12_sq", "m23_sq"])
    assert plain(np.array([[12.0], [decay.total - 16]])) == pytest.approx([5])
    for more, message in (({}, "name one TH2"), ({"name": "plain"}, "square plot")):
        with pytest.raises(argand.ArgandError, match=message):
            efficiency(**more)
