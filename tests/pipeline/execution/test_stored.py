"""What a rerun reuses, what it fits again, and what it refuses to mix."""

import numpy as np
import pytest
import xarray as xr
from support.commands import SERIAL
from support.dalitz_fits import fit
from support.results import stored_group
from support.small_toy import edit_events, without_masses

import argand
from argand.datasets.store import write_cell


def test_a_rerun_fits_only_the_missing_cell_and_gets_the_same(toy, command):
    before, store = stored_group(toy), toy.parent / "results.zarr"
    write_cell(store, "stage1", (0, 4), {"status": "pending", "rho": np.zeros((4, 4))})
    assert "9 ok, 1 pending" in command("status", toy)[1]
    assert "not fitted yet" in command("stage2", toy, *SERIAL)[1]
    stamps = {path: path.stat().st_mtime_ns for path in (store / "stage1" / "rho").glob("c.*")}
    assert command("stage1", toy, *SERIAL)[0] == 0
    assert [p.name for p, stamp in stamps.items() if p.stat().st_mtime_ns != stamp] == ["c.0.4.0.0"]
    xr.testing.assert_equal(stored_group(toy), before)


def test_changed_inputs_never_mix_with_stored_cells(toy, command):
    before = stored_group(toy)
    code, text = command("stage1", toy, "--set", "stage1.rank=2", *SERIAL)
    assert code == 2 and "stage1.rank" in text and "--overwrite" in text
    edit_events(toy.parent / "data.npz", without_masses(1.3, 1.31))
    for step in ("stage1", "stage2"):
        code, text = command(step, toy, *SERIAL)
        assert code == 2 and "events.data" in text
    assert "will not replace" in command("simulate", toy, "--overwrite", *SERIAL)[1]
    xr.testing.assert_equal(stored_group(toy), before)


@pytest.mark.slow
def test_a_changed_model_keeps_stage1_and_the_earlier_fit(toy, command):
    before = stored_group(toy, "stage2")
    assert (
        command("stage2", toy, "--set", 'stage2.resonances."a1(1260)".width=0.3', *SERIAL)[0] == 0
    )
    assert stored_group(toy, "stage2")["error"].sel(parameter="a1(1260).width") == 0
    assert len(argand.open(toy.parent / "results.zarr").children) == 3
    xr.testing.assert_equal(argand.fit_resonances(argand.load(toy)), before)


@pytest.mark.slow
def test_a_damaged_chunk_is_noticed_and_refitted(toy, command):
    before, chunk = (
        stored_group(toy),
        toy.parent / "results.zarr" / "stage1" / "amplitude" / "c.0.3.0.0",
    )
    chunk.write_bytes(chunk.read_bytes()[:-1] + b"?")
    assert "damaged" in command("stage2", toy, *SERIAL)[1]
    assert command("stage1", toy, "--overwrite", *SERIAL)[0] == 0
    xr.testing.assert_equal(stored_group(toy), before)


def test_luminosities_belong_to_the_names_of_their_samples(tmp_path):
    rng = np.random.default_rng(1)
    for name in ("a", "b", "uniform"):
        np.savez(tmp_path / name, mass=rng.uniform(0.8, 1, 300), amplitudes=np.ones((300, 1)))
    path = tmp_path / "analysis.toml"
    path.write_text(
        'reaction = {type = "precomputed", waves = ["S"]}\n'
        'stage1 = {mass = {edges = [0.8, 1.0]}, waves = ["S"], starts = 2}'
    )

    def samples(**luminosities):
        files = {"accepted": "uniform.npz", "generated": "uniform.npz"}
        return {x: files | {"data": f"{x}.npz", "luminosity": y} for x, y in luminosities.items()}

    first = fit(path, samples=samples(a=1.0, b=3.0))
    assert fit(path, samples=samples(b=3.0, a=1.0)).equals(first)
    with pytest.raises(argand.DataError, match="another luminosities"):
        fit(path, samples=samples(b=1.0, a=3.0))
