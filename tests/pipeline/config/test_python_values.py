"""A dict in place of the config's file, and arrays in place of event files."""

import re
import subprocess
import sys
import tomllib
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import rough_toy
from support.paths import REFERENCE, ROOT

import argand
from argand.config.variants import variant_analysis

ROLES = "data", "accepted", "generated"


def content_of(path):
    return tomllib.loads(path.read_text())


def squares(points, **columns):
    return {"m12_sq": points[0].copy(), "m13_sq": points[1].copy(), **columns}


def assert_same_numbers(result, other):
    names = [name for name in result if result[name].dtype.kind in "fc" and "seconds" not in name]
    assert names
    for name in names:
        np.testing.assert_array_equal(result[name], other[name], err_msg=name)


@pytest.fixture
def config(dalitz_toy, dalitz_points):
    """The dict of the Dalitz toy, with its events in memory."""
    return content_of(dalitz_toy) | {"events": {"data": squares(dalitz_points)}}


def test_python_values_give_the_config_of_the_file(tmp_path):
    path = REFERENCE / "small" / "analysis.toml"
    content = content_of(path) | {"seed": np.int64(3), "bootstrap": None}
    content["events"]["data"] = Path("data.npz")
    content["stage1"]["mass"] = {"range": (np.float64(1.12), 1.52), "bins": np.int32(10)}
    content["stage1"]["tprime"]["edges"] = np.array([0.1, 0.5])
    content["stage1"]["waves"] = np.array(content["stage1"]["waves"])
    before = repr(content)
    analysis = argand.load(content, {"stage1.mass.bins": np.int8(5)}, folder=tmp_path)
    assert analysis.config == argand.load(path, {"stage1.mass.bins": 5}).config
    assert repr(content) == before and not list(tmp_path.iterdir())


def test_the_folder_is_fixed_by_load(config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    here, below = argand.load(config), argand.load(config, folder="fits")
    monkeypatch.chdir(tmp_path.parent)
    assert here.output == tmp_path / "results.zarr"
    assert below.output == tmp_path / "fits" / "results.zarr"


def test_bad_arguments_and_keys_are_refused(config, dalitz_toy):
    with pytest.raises(argand.ConfigError, match="folder is for a dict"):
        argand.load(dalitz_toy, folder="fits")
    with pytest.raises(argand.ConfigError, match="a TOML file or a dict"):
        argand.load([config])
    with pytest.raises(argand.ConfigError, match="components.1: a key must be a string"):
        argand.load(config | {"components": {1: {}}})
    with pytest.raises(argand.ConfigError, match=r'\(dict\): events.dta: .*mean "data"'):
        argand.load(config | {"events": {"dta": pd.DataFrame(config["events"]["data"])}})
    with pytest.raises(argand.ConfigError, match="events.data.weight: give a column's name"):
        argand.load(config, {"events.data.weight": np.ones(2000)})


def test_tables_that_only_look_like_events_stay_tables(config):
    config["components"]["sample"] = config["components"].pop("f")
    config["samples"] = {"data": config.pop("events")}
    config["variants"] = {"sample": {"components.sample.pair": (1, 3)}}
    variant = variant_analysis(argand.load(config), "sample")
    assert variant.config.components["sample"].pair == [1, 3]


def test_errors_name_the_key(config, tmp_path):
    def refusal(changes, step=argand.fit_waves):
        with pytest.raises(argand.ArgandError) as error:
            step(argand.load(config, changes, folder=tmp_path))
        return str(error.value)

    data = config["events"]["data"]
    gap = data | {"m12_sq": np.r_[np.nan, data["m12_sq"][1:]]}
    assert refusal({"events.data.cut": "bdt > 0"}).startswith("events.data: there is no column")
    assert re.match(r"events.data\[1\]: .* row 0", refusal({"events.data": [data, gap]}))
    assert "events.data: has the same arrays twice" in refusal({"events.data": [data, data]})
    assert "same events as events.data" in refusal({"events.background": data})
    assert "events.data has no events" in refusal({"events.data": pd.DataFrame(data)[:0]})
    assert "events.data.friend: has fewer rows" in refusal({"events.data.friend": {"w": [1, 2]}})
    masked = data | {"cut": data["m12_sq"] > 1}
    assert 'events.data: "cut" would be taken for a column' in refusal({"events.data": masked})
    simulating = refusal({"simulate.events": 100}, argand.simulate)
    assert "events.data: a simulation writes a file, and these events are in memory" in simulating


def test_a_dalitz_fit_equals_that_of_the_files(config, dalitz_points, dalitz_toy, tmp_path):
    rng = np.random.default_rng(2)
    in_mev = squares(1e6 * dalitz_points, bdt=rng.random(2000))
    tables = {
        "data": pd.DataFrame(in_mev),
        "friend": {"w": rng.uniform(0.9, 1.1, 2000)},
        "accepted": squares(rough_toy.uniform(rng, 20_000)),
        "sideband": squares(rough_toy.uniform(rng, 2000)),
    }
    for name, table in tables.items():
        np.savez(tmp_path / f"{name}.npz", **table)

    def changes(events):
        data = {"path": events["data"], "units": "MeV", "cut": "bdt > 0.1", "weight": "w"}
        return {
            "events": {"data": data | {"friend": events["friend"]}, "accepted": events["accepted"]},
            "background": {"shape": "kernel", "sample": events["sideband"]},
            "background.signal_fraction": 0.99,
        }

    files = argand.load(dalitz_toy, changes({name: f"{name}.npz" for name in tables}))
    arrays = argand.load(config, changes(tables), folder=tmp_path / "memory")
    assert_same_numbers(argand.fit_waves(arrays), argand.fit_waves(files))


@pytest.mark.slow
def test_dalitz_mass_bins_equal_those_of_the_file(config, dalitz_toy, tmp_path, client):
    bins = {"stage1.bins": {"pair": [1, 2], "mass": {"edges": [0.7, 1, 3]}, "spins": [0, 1]}}
    waves = argand.fit_waves(argand.load(config, bins, folder=tmp_path / "memory"), client=client)
    assert_same_numbers(waves, argand.fit_waves(argand.load(dalitz_toy, bins)))


def test_a_binned_fit_equals_that_of_the_files_and_refuses_other_arrays(toy, tmp_path, client):
    events = {}
    for role in ROLES:
        with np.load(toy.parent / f"{role}.npz") as file:
            events[role] = dict(file)
    content = content_of(toy) | {"events": events}
    analysis = argand.load(content, folder=tmp_path / "memory")
    events["data"]["final"][:100] = events["data"]["final"][100:200]
    events["data"]["beam"][:100] = events["data"]["beam"][100:200]
    waves = argand.fit_waves(analysis, client=client)
    assert_same_numbers(waves, argand.open(toy.parent / "results.zarr")["stage1"].to_dataset())

    changed = argand.load(content, folder=tmp_path / "memory")
    with pytest.raises(argand.ArgandError, match="overwrite"):
        argand.fit_waves(changed)
    refitted = argand.fit_waves(changed, overwrite=True)
    assert (refitted["nll"] != waves["nll"]).any()


def test_arrays_changed_in_place_count_from_the_next_load(config, dalitz_toy, tmp_path):
    weight = config["events"]["data"]["weight"] = np.ones(2000)
    analysis = argand.load(config, folder=tmp_path / "memory")
    weight[:1000] = 0
    first = argand.fit_waves(analysis)
    assert first["nll"] == argand.fit_waves(argand.load(dalitz_toy))["nll"]
    second = argand.fit_waves(argand.load(config, folder=tmp_path / "memory"))
    assert second["nll"] != first["nll"]


@pytest.mark.slow
def test_the_same_arrays_resume_in_a_new_process(config, tmp_path):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in analysis.output.rglob("*")}

    analysis = argand.load(config, folder=tmp_path)
    argand.fit_waves(analysis)
    before = stamps()
    program = (
        "import argand, numpy, pandas\n"
        "frame = pandas.DataFrame(dict(numpy.load('data.npz')))\n"
        "argand.fit_waves(argand.load('analysis.toml', {'events.data': frame}))"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert stamps() == before


@pytest.mark.slow
def test_studies_report_and_export(config, dalitz_points, dalitz_toy, tmp_path, client, no_figures):
    half = squares(dalitz_points[:, :1000])
    np.savez(tmp_path / "half.npz", **half)
    studies = {"bootstrap.replicas": 2, "toys.count": 2}
    cut = {"events": {"data": {"cut": "m12_sq > 0"}}}
    config["variants"] = {"half": {"events.data": half}, "cut": cut}
    arrays = argand.load(config, studies, folder=tmp_path / "memory")
    variants = {"half": {"events.data": "half.npz"}, "cut": cut}
    files = argand.load(dalitz_toy, studies | {"variants": variants})
    for study in (argand.bootstrap, argand.fit_variants, argand.fit_toys):
        assert_same_numbers(study(arrays, client=client), study(files))
    assert "memory/(dict)" in (argand.write_report(arrays) / "index.html").read_text()
    assert list(argand.export(arrays).rglob("*.csv"))

    other = deepcopy(config)
    other["variants"]["half"]["events.data"] = squares(dalitz_points[:, 1000:])
    shifts = argand.fit_variants(arrays)["shift"].load()
    again = argand.fit_variants(argand.load(other, studies, folder=tmp_path / "memory"))
    assert not again["shift"].equals(shifts)


def test_the_example_of_the_manual(dalitz_points, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    section = (ROOT / "docs" / "api.md").read_text().split("## A dict in place of the file")[1]
    names = {"argand": argand, "s12": dalitz_points[0], "s13": dalitz_points[1]}
    exec(section.split("```python")[1].split("```")[0], names)
    assert argand.open("fits/results.zarr")["stage1"]["status"] == "ok"
