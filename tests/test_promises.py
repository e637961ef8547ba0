"""What every later release must keep: the public names, and stores of each format."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import argand
from argand.examples.catalogue import list_examples, write_example

HERE = Path(__file__).parent
# By store: a group, a parameter, and its value and error when the store was written.
WRITTEN = {
    "three-pion": ("stage2", "a2(1320).mass", 1.316851, 0.001333994),
    "eta-pi": ("stage2", "a2(1320).mass", 1.318257, 0.0008285477),
    "dalitz": ("stage2", "kappa.real", 0.7235671, 0.04129896),
}


def test_the_manual_lists_exactly_the_public_names():
    tables = re.split(r"\n\| `(argand\S*)\.` \|", (HERE.parent / "docs" / "api.md").read_text())
    modules = {
        "argand": argand,
        "argand.observables": argand.observables,
        "argand.plot": argand.plot,
    }
    for name, table in zip(tables[1::2], tables[2::2], strict=True):
        listed = {
            x
            for row in re.findall(r"^\| (`.*?) \|", table, re.M)
            for x in re.findall(r"`(\w+)", row)
        }
        public = set(modules[name].__all__) - {"observables", "plot", "Analysis"}
        assert listed == public and all(hasattr(modules[name], x) for x in public)
    assert tables[1::2] == list(modules)


@pytest.mark.parametrize("name", list_examples())
def test_every_example_loads(tmp_path, name):
    assert argand.load(write_example(name, tmp_path)).output == tmp_path / "results.zarr"


@pytest.mark.parametrize("name", WRITTEN)
def test_a_store_of_format_1_opens_whole(tmp_path, command, name):
    shutil.unpack_archive(HERE / "stores" / "format-1.zip", tmp_path)
    (group, parameter, *expected), store = WRITTEN[name], tmp_path / name / "results.zarr"
    results = argand.open(store).load()
    found = results[group].to_dataset().sel(parameter=parameter)
    assert [found["value"], found["error"]] == pytest.approx(expected, rel=1e-5)
    assert results.attrs["argand_format"] == 1 and np.all(results["stage1"]["status"] == "ok")
    assert xr.open_zarr(store, group="stage1", consolidated=False).equals(
        results["stage1"].to_dataset()
    )
    for verb in ("status", "export"):
        assert command(verb, store.with_name("analysis.toml"))[0] == 0
