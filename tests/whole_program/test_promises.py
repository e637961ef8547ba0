"""What every later release must keep: the public names, and stores of each format."""

import re
import shutil

import numpy as np
import pytest
import xarray as xr
from support.paths import ROOT, STORES

import argand

# By format and store: a parameter of stage 2, and its value and error when the store was written.
WRITTEN = {
    (1, "three-pion"): ("a2(1320).mass", 1.316851, 0.001333994),
    (1, "eta-pi"): ("a2(1320).mass", 1.318257, 0.0008285477),
    (1, "dalitz"): ("kappa.real", 0.7235671, 0.04129896),
    (2, "three-pion"): ("a2(1320).mass", 1.320463, 0.003681275),
    (2, "eta-pi"): ("a2(1320).mass", 1.312574, 0.00396205),
    (2, "dalitz"): ("kappa.real", 1.0719, 0.02170272),
    (2, "dalitz-bins"): ("K*.mass", 0.8914084, 0.001635888),
    (2, "fat"): ("Lambda", 0.44, 0.02284922),
}


def test_the_manual_lists_exactly_the_public_names():
    tables = re.split(r"\n\| `(argand\S*)\.` \|", (ROOT / "docs" / "api.md").read_text())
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


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize(("version", "name"), WRITTEN)
def test_a_store_of_each_format_opens_whole(tmp_path, command, version, name):
    shutil.unpack_archive(STORES / f"format-{version}.zip", tmp_path)
    (parameter, *expected), store = WRITTEN[version, name], tmp_path / name / "results.zarr"
    results = argand.open(store).load()
    found = results["stage2"].to_dataset().sel(parameter=parameter)
    assert [found["value"], found["error"]] == pytest.approx(expected, rel=1e-5)
    assert results.attrs["argand_format"] == version and "stage2" in results.children
    for group, result in results.children.items():
        assert np.all(result["status"] == "ok")
        assert xr.open_zarr(store, group=group, consolidated=False).equals(result.to_dataset())
    for verb in ("status", "export"):
        assert command(verb, store.with_name("analysis.toml"))[0] == 0
