"""Dalitz fits under rough maps and vetoes, on events from a generator of their own."""

import numpy as np
import pytest
from support import rough_toy
from support.dalitz_fits import FLAT, fit

import argand

MAPS = {
    "square": (10, {}, 1.0),
    "interpolated, with an edge cut": (20, {"interpolate": True}, 0.95),
    "plain": (20, {"axes": ["m12_sq", "m23_sq"]}, 1.0),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", MAPS)
def test_an_absent_resonance_gains_nothing_under_a_rough_map(tmp_path, kind):
    rng, (bins, keys, edge_cut) = np.random.default_rng(1), MAPS[kind]
    efficiency = rough_toy.rough_map(rng, bins, **keys)
    path = rough_toy.write_analysis(
        tmp_path, rough_toy.signal(rng, 100_000, efficiency, rough_toy.VETOES, edge_cut)
    )
    settings = {"efficiency": efficiency, "vetoes": rough_toy.VETOES, "stage1.edge_cut": edge_cut}
    true = fit(path, **settings)
    assert true["status"] == "ok" and np.abs(rough_toy.pulls(true)).max() < 3.5
    assert true["integration_error"] < 0.1 and true["chi2"] < 1.25 * true["ndf"]
    more = fit(path, **settings, **{"components.absent": rough_toy.ABSENT})
    assert -0.2 < 2 * (true["nll"] - more["nll"]) < 12
    fine = fit(path, **settings, **{"stage1.integration_order": 10})
    assert 2 * abs(fine["nll"] - true["nll"]) < 0.2


@pytest.mark.slow
def test_a_coarse_order_is_kept_and_flagged_with_its_true_error(tmp_path, command):
    rng = np.random.default_rng(1)
    path = rough_toy.write_analysis(tmp_path, rough_toy.signal(rng, 50_000, FLAT, rough_toy.VETOES))
    exact = fit(path, vetoes=rough_toy.VETOES)
    coarse = fit(path, vetoes=rough_toy.VETOES, **{"stage1.integration_order": 2})
    assert coarse["status"] == "flagged" and "integration_order" in coarse["message"].item()
    moved = 2 * abs(float(coarse["nll"] - exact["nll"]))
    assert moved > 0.3 and coarse["integration_error"] == pytest.approx(moved, rel=0.2, abs=0.1)


@pytest.mark.slow
def test_fits_that_are_compared_share_an_integration_that_follows_moved_peaks(tmp_path):
    rng = np.random.default_rng(2)
    efficiency = rough_toy.rough_map(rng, 10)
    path = rough_toy.write_analysis(
        tmp_path, rough_toy.signal(rng, 30_000, efficiency, rough_toy.VETOES)
    )
    settings = {
        "efficiency": efficiency,
        "vetoes": rough_toy.VETOES,
        "components.absent": rough_toy.ABSENT,
    }
    settings["components.chi.real"] = {"start": 3.42}
    built = argand.build_model(argand.load(path, settings | {"model_building.starts": 1}))
    assert list(built["component"][~built["kept"]].values) == ["absent"]
    assert built["integration_error"] < 0.1 and 0 <= built["gain"].sel(component="absent") < 12
    assert built["value"].sel(parameter="chi.real") == pytest.approx(3.41, abs=0.002)
    scan = argand.scan_spin(argand.load(path, settings), "absent")
    assert scan["status"] == "ok" and scan["integration_error"] < 0.1
    assert scan["delta"].sel(hypothesis=["0", "absent"]).max() < 14
