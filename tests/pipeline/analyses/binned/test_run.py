"""A small three-pion analysis through both stages."""

import re

import numpy as np
import pytest
from support.commands import SERIAL
from support.results import stored_group
from support.small_toy import TRUTH, edit_events, without_masses

import argand


@pytest.mark.usefixtures("no_figures")
def test_both_stages_recover_the_truth(toy, command):
    fit = stored_group(toy, "stage2").sel(parameter=list(TRUTH))
    assert (abs(fit["value"] - list(TRUTH.values())) < 3.5 * fit["error"]).all()
    assert (fit["error"] < 0.02).all() and fit["chi2"] < 2 * fit["ndf"]
    figure = toy.parent / "results-report" / "spin_density_t1.png"
    assert figure.stat().st_size > 10_000
    code, text = command("run", toy, *SERIAL)
    assert code == 0 and re.search(r"a2\(1320\).mass +1.31\d+ +0.00\d+ +1.318", text)


def test_the_store_opens_without_argand(toy):
    waves = stored_group(toy)
    assert waves["rho"].dims == ("tprime", "mass", "wave", "wave_b")
    assert waves["rho"].encoding["chunks"] == (1, 1, 4, 4)
    assert np.einsum("tmaa->tma", waves["integral"]) == pytest.approx(1)
    expected = (waves["rho"] * waves["accepted_integral"]).sum(["wave", "wave_b"])
    assert expected.values == pytest.approx(waves["data_events"].values, rel=1e-4)
    off = waves.sel(wave="2++ 1+ f2(1270) pi P", mass=1.18)
    assert not off["active"] and not off["rho"].any()
    assert waves.attrs["config"]["seed"] == 3 and waves.attrs["versions"]["zarr"]


@pytest.mark.slow
def test_bad_cells_are_named_and_do_not_stop_the_others(toy, command):
    edit_events(toy.parent / "accepted.npz", without_masses(1.12, 1.16))
    edit_events(toy.parent / "data.npz", without_masses(1.48, 1.52, spare=3))
    for step in (["check"], ["stage1", "--overwrite"]):
        code, text = command(*step, toy, *SERIAL)
        assert code == 1
        assert re.search("m = 1.14 GeV.*no_monte_carlo", text) and re.search(
            "m = 1.5 GeV.*3 events", text
        )
    waves = stored_group(toy)
    assert (waves["status"] == "ok").sum() == 8 and waves["rho"].isel(mass=0).isnull().all()
    code, text = command("stage2", toy, *SERIAL)
    assert code == 0 and "2 cells of stage 1 failed" in text


@pytest.mark.slow
def test_lost_generated_events_fail_their_cell_and_retire_the_old_fit(toy, command):
    edit_events(toy.parent / "generated.npz", without_masses(1.12, 1.16, spare=500))
    code, text = command("stage1", toy, "--overwrite", *SERIAL)
    assert code == 1 and "acceptance_above_one" in text
    assert "Stage 2: nothing is stored" in command("status", toy)[1]


def test_weighted_monte_carlo_describes_the_data(toy):
    waves = stored_group(toy)
    with np.load(toy.parent / "accepted.npz") as file:
        weights = argand.event_weights(argand.load(toy), waves, file["beam"], file["final"])
    assert weights.sum() == pytest.approx(waves["data_events"].values.sum(), rel=1e-4)
    data, data_variance, model, model_variance = waves["histogram"].sum(["tprime", "mass"]).values
    assert model.sum(axis=1) == pytest.approx(2 * weights.sum())
    assert 0.5 < np.mean((data - model) ** 2 / (data_variance + model_variance + 1e-9)) < 1.4


@pytest.mark.slow
def test_a_background_sample_is_subtracted(toy):
    with np.load(toy.parent / "data.npz") as data, np.load(toy.parent / "accepted.npz") as mc:
        np.savez(
            toy.parent / "mixed.npz", **{k: np.concatenate([data[k], mc[k][::40]]) for k in data}
        )
        np.savez(
            toy.parent / "sidebands.npz",
            **{k: np.concatenate([mc[k][::40]] * 2) for k in data},
            weight=np.full(2 * len(mc["beam"][::40]), 0.5),
        )
    settings = {
        "output": "mixed.zarr",
        "events.data": "mixed.npz",
        "events.background": "sidebands.npz",
    }
    waves, plain = argand.fit_waves(argand.load(toy, settings)), stored_group(toy)
    shifts = np.einsum("tmaa->tma", (waves["rho"] - plain["rho"]).values).real
    assert (waves["status"] == "ok").all() and (
        abs(shifts) <= waves["intensity_error"] + 0.01
    ).all()
