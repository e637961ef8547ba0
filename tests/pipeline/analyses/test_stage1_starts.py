"""A stored stage 1 as one more start of another."""

import shutil

import numpy as np
import pytest

import argand
from argand.analyses.kind import kind
from argand.errors import ConfigError


def test_a_dalitz_fit_finds_the_stored_minimum_from_bad_start_values(dalitz_toy):
    nominal = argand.fit_waves(argand.load(dalitz_toy))
    assert "start_from" not in nominal.attrs["settings"]
    settings = {"output": "new.zarr", "components.NR.re": {"start": -40}}
    analysis = argand.load(dalitz_toy, settings | {"stage1.start_from": "results.zarr"})
    fit = argand.fit_waves(analysis)
    assert fit.sizes["start"] == 2
    assert fit["start_nll"].values[-1] == pytest.approx(float(nominal["nll"]), abs=1e-3)

    shutil.move(dalitz_toy.parent / "results.zarr", dalitz_toy.parent / "moved.zarr")
    moved = argand.load(dalitz_toy, settings | {"stage1.start_from": "moved.zarr"})
    assert kind(moved).stage1_settings() == fit.attrs["settings"]
    assert kind(analysis).stage1_settings(may_be_gone=True) == fit.attrs["settings"]
    argand.fit_waves(moved)
    assert not list(moved.output.glob("stage1_*"))


@pytest.mark.slow
def test_cells_start_from_waves_of_the_same_name(toy):
    nominal = argand.fit_waves(argand.load(toy)).isel(mass=[4, 5])
    settings = {
        "output": "new.zarr",
        "stage1.start_from": "results.zarr",
        "stage1.waves": nominal["wave"].values[::-1].tolist(),
        "stage1.mass": {"range": [1.28, 1.36], "bins": 2},
        "stage1.starts": 1,
    }
    waves = argand.fit_waves(argand.load(toy, settings))
    assert waves["nll"].values == pytest.approx(nominal["nll"].values, abs=1e-3)
    assert np.max(waves["starts_at_best"].values) == 2
    elsewhere = {"output": "other.zarr", "stage1.mass": {"range": [1.6, 1.7], "bins": 1}}
    with pytest.raises(ConfigError, match=r"stage1\.start_from: has none of this fit's waves"):
        argand.fit_waves(argand.load(toy, settings | elsewhere))
    with pytest.raises(ConfigError, match=r"stage1\.start_from: is this analysis's own store"):
        argand.fit_waves(argand.load(toy, {"stage1.start_from": "results.zarr"}))
