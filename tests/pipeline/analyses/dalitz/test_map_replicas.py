"""The bootstrap of maps, where counting gives the right error of an asymmetry."""

import numpy as np
import pytest
import uproot
from support import charged_toy as toy

import argand
from argand.analyses.dalitz.detector import make_detectors

REPLICAS = 60


def flat_analysis(rng, folder, efficiency, **tables):
    """One constant, whose asymmetry is that of the data less that of the efficiency."""
    content = toy.config(toy.uniform(rng, 4000), cp={"charge": "q", "components": ["NR"]}, **tables)
    content["components"] = {"NR": {"shape": "constant", "re": 1, "im": 0}}
    content["stage1"]["integration_order"] = 2
    return argand.load(content | {"efficiency": efficiency}, folder=folder)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [{"x1": {"start": 0.0}}, {"shape": "kernel"}])
def test_the_errors_include_the_noise_of_a_maps_sample(shape, tmp_path):
    rng = np.random.default_rng(1)
    sample = toy.uniform(rng, 600)
    efficiency = shape | {"sample": toy.columns(sample), "by_charge": True}
    analysis = flat_analysis(
        rng, tmp_path, efficiency, bootstrap={"replicas": REPLICAS, "maps": True}
    )
    waves = argand.fit_waves(analysis)
    result = argand.bootstrap(analysis)
    own = result.sel(parameter="overall_cp_asymmetry")
    of_data = 1 / np.sqrt(int(waves["data_events"]))
    assert own["fit_error"] == pytest.approx(of_data, rel=0.05)
    assert own["error"] == pytest.approx(np.hypot(of_data, 1 / np.sqrt(sample.shape[1])), rel=0.25)
    assert any("errors leave out" in line for line in waves.attrs["warnings"])
    assert not any("errors leave out" in line for line in result.attrs["warnings"])


@pytest.mark.parametrize("source", ["errors", "counts", "root"])
def test_a_histogram_varies_by_its_errors(source, tmp_path):
    values = np.array([[400.0, 25.0], [100.0, 0.0]])
    edges = np.linspace(0, 1, 3)
    errors = values / 10 if source == "errors" else np.sqrt(values)
    further = {"errors": errors} if source == "errors" else {}
    np.savez(tmp_path / "map.npz", values=values, x_edges=edges, y_edges=edges, **further)
    with uproot.recreate(tmp_path / "map.root") as file:
        file["map"] = values, edges, edges
    table = {"shape": "histogram", "file": "map.root" if source == "root" else "map.npz"}
    content = toy.config(toy.uniform(np.random.default_rng(2), 100), background=table)
    (detector,) = make_detectors(argand.load(content, folder=tmp_path))
    ((nominal, redraw),) = detector.noise.redraws.items()
    drawn = np.array([redraw((1, number)).values for number in range(1000)])
    filled = values > 0
    ratios = drawn[:, filled] / nominal.values[filled]
    assert ratios.mean(axis=0) == pytest.approx(1, abs=0.02) and not drawn[:, ~filled].any()
    assert ratios.std(axis=0) == pytest.approx(errors[filled] / values[filled], rel=0.1)


def test_a_histogram_with_no_errors_is_named(tmp_path):
    edges = np.linspace(0, 1, 2)
    np.savez(tmp_path / "map.npz", values=[[0.5]], x_edges=edges, y_edges=edges)
    table = {"shape": "histogram", "file": "map.npz"}
    tables = {"bootstrap": {"replicas": 2, "maps": True}}
    result = argand.bootstrap(flat_analysis(np.random.default_rng(3), tmp_path, table, **tables))
    assert any("efficiency has no errors" in line for line in result.attrs["warnings"])


def test_two_histograms_with_the_same_relative_errors_vary_apart(tmp_path):
    edges = np.linspace(0, 1, 2)
    for name, value in (("plus", 0.5), ("minus", 0.25)):
        np.savez(
            tmp_path / name, values=[[value]], errors=[[value / 8]], x_edges=edges, y_edges=edges
        )
    table = {"shape": "histogram", "file": "plus.npz", "negative": {"file": "minus.npz"}}
    (detector,) = make_detectors(flat_analysis(np.random.default_rng(4), tmp_path, table))
    (redraw,) = detector.noise.redraws.values()
    both = np.array([[1.5, 1.5], [1.0, 1.0], [-1, 1]])
    ratios = [np.divide(*redraw((1, number))(both)) for number in range(300)]
    assert np.std(np.log(ratios)) == pytest.approx(np.sqrt(2) / 8, rel=0.15)
