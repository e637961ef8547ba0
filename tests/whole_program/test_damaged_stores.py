"""A file of a store that is missing or damaged is named, never read, and made again on request."""

import json
import random
import shutil

import pytest
import xarray as xr
from support.commands import SERIAL, run
from support.make_stores import KINDS
from support.paths import STORES
from support.results import stored_group
from support.store_damage import Trials, cut, delete, store_files

import argand
from argand.datasets import store as store_module


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    """The report at the end of `run` would take most of the time."""
    monkeypatch.setattr("argand.reporting.results.write_page", lambda *_: None)


@pytest.fixture
def copy_of(made, tmp_path):
    return lambda kind: shutil.copytree(made(kind), tmp_path / kind) / "analysis.toml"


@pytest.fixture
def cells(copy_of):
    """The config and the store of a finished analysis of three cells."""
    config = copy_of("dalitz-bins")
    return config, config.with_name("results.zarr")


def stamps(folder, pattern="**/c.*"):
    return {path: path.stat().st_mtime_ns for path in folder.glob(pattern)}


def changed(before):
    return [path for path, stamp in before.items() if path.stat().st_mtime_ns != stamp]


def replacing_text(old, new):
    def spoil(path):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    return spoil


def refusal(store):
    with pytest.raises(argand.DataError, match="--overwrite") as error:
        argand.open(store)
    return str(error.value)


@pytest.mark.quick_cases(4)
@pytest.mark.parametrize("kind", KINDS)
def test_a_sample_of_the_sweep(copy_of, kind):
    config, rng = copy_of(kind), random.Random(kind)
    trials = Trials(config)
    trials.repair(trials.damage(rng.choice(store_files(config)), delete)[0])
    assert trials.damage(rng.choice(store_files(config)), cut)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("stage2/value/c.0", delete),
        ("stage2/value/c.0", lambda x: shutil.copy(x.parents[1] / "error" / "c.0", x)),
        ("stage2/value/zarr.json", replacing_text("float64", "int64")),
        ("stage2/zarr.json", replacing_text('"hessian"', '"resampling"')),
        ("stage2/error", shutil.rmtree),
        ("stage2", shutil.rmtree),
        ("stage1/nll/c.0.1", flip_a_bit),
        ("stage1/nll/c.0.1", lambda x: shutil.copy(x.with_name("c.0.2"), x)),
        ("stage1/message/c.0.1", delete),
        ("stage1/status/c.0.1", delete),
        ("stage1/status/checksums.0.1", lambda x: shutil.copy(x.with_name("checksums.0.2"), x)),
        ("stage1/status", shutil.rmtree),
        ("zarr.json", delete),
        ("zarr.json", replacing_text('"stage2"', '"moments"')),
        ("zarr.json", lambda x: x.write_text("[]")),
    ],
)
def test_every_kind_of_damage_is_named(cells, name, spoil):
    spoil(cells[1] / name)
    assert name in refusal(cells[1])


def test_a_whole_cell_of_another_run_is_not_read(cells):
    config, store = cells
    other = argand.load(config, {"seed": 5, "output": "other.zarr"})
    argand.fit_waves(other, cells="1")
    for path in other.output.glob("stage1/*/c*.0.1*"):
        shutil.copy(path, store / path.relative_to(other.output))
    assert "checksums.0.1" in refusal(store)


@pytest.mark.slow
def test_another_store_is_checked_as_the_input_of_stage_2(copy_of):
    config = copy_of("three-pion")
    analysis = argand.load(config, {"output": "new.zarr", "stage2.input": "results.zarr"})
    for name in ("stage1/covariance/c.0.0.0.0", "zarr.json"):
        (config.with_name("results.zarr") / name).unlink()
        with pytest.raises(argand.DataError, match=f"damaged: {name} is missing"):
            argand.fit_resonances(analysis, overwrite=True)


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize(
    ("name", "refitted"),
    [("status/c.0.1", {"c.0.1"}), ("zarr.json", set()), ("nll/zarr.json", set())],
)
def test_only_what_is_lost_is_refitted(cells, name, refitted):
    config, store = cells
    whole, before = stored_group(config, "stage1"), stamps(store / "stage1" / "nll")
    stage2 = stamps(store / "stage2")
    cut(store / "stage1" / name)
    assert run("stage1", config, *SERIAL)[0] == 2
    assert run("stage1", config, "--overwrite", *SERIAL)[0] == 0
    assert {path.name for path in changed(before)} == refitted and not changed(stage2)
    xr.testing.assert_equal(stored_group(config, "stage1"), whole)


def test_a_damaged_store_is_not_taken_for_an_absent_one(cells):
    config, store = cells
    fitted = stamps(store / "stage1" / "nll")
    (store / "stage1" / "zarr.json").unlink()
    other = "--set", "stage1.bins.mass.range=[0.8, 1.0]", *SERIAL
    code, text = run("stage1", config, *other)
    assert code == 2 and "stage1/zarr.json is missing" in text and not changed(fitted)
    assert run("stage1", config, "--overwrite", *other)[0] == 0
    assert stored_group(config, "stage1")["mass_low"][0] == 0.8
    assert len(changed(fitted)) == 3


@pytest.mark.slow
@pytest.mark.parametrize("last", ["status", "record"])
def test_a_run_that_is_killed_inside_a_cell_resumes(cells, monkeypatch, last):
    config, store = cells
    whole, analysis = stored_group(config, "stage1"), argand.load(config, {"output": "new.zarr"})
    replacing = store_module.replacing

    def kill(*_):
        raise KeyboardInterrupt

    def write_all_but_status(chunk):
        return kill() if chunk.parent.name == "status" else replacing(chunk)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        if last == "status":
            patch.setattr(store_module, "replacing", write_all_but_status)
        else:
            patch.setattr(store_module, "cell_record", kill)
        argand.fit_waves(analysis)
    statuses = argand.open(analysis.output)["stage1"]["status"]
    assert (statuses == "ok").sum() == {"status": 0, "record": 1}[last]
    xr.testing.assert_equal(argand.fit_waves(analysis), whole)
    records = [json.loads(x.read_text()) for x in analysis.output.glob("*/status/checksums.*")]
    assert len(records) == 3 and all("chunks" in record for record in records)


@pytest.mark.slow
def test_run_makes_damaged_studies_again_and_keeps_the_fits(copy_of):
    config = copy_of("dalitz")
    store, variants = config.with_name("results.zarr"), config.with_name("results-variants")
    names = "bootstrap", "systematics", "spin_scan"
    whole = {name: stored_group(config, name) for name in names}
    fits = stamps(store, "stage?/*/c*") | stamps(store, "model_building/*/c*")

    next(variants.glob("*/stage2/value/c.0")).unlink()
    code, text = run("variants", config, *SERIAL)
    assert code == 2 and '"argand run --overwrite"' in text
    shutil.rmtree(store / "bootstrap")
    cut(store / "spin_scan" / "zarr.json")
    replicas = sorted(config.parent.glob("results.cache/bootstrap/**/*.npy"))
    flip_a_bit(replicas[0])
    assert run("run", config, *SERIAL)[0] == 2

    code, text = run("run", config, "--overwrite", *SERIAL)
    assert code == 0 and f"{replicas[0]} is damaged" in text and not changed(fits)
    for name in names:
        xr.testing.assert_equal(stored_group(config, name), whole[name])
    assert (argand.export(argand.load(config)) / "csv" / "spin_scan.csv").exists()


def test_a_damaged_earlier_result_is_not_brought_back(copy_of):
    config = copy_of("fat")
    whole = stored_group(config, "stage2")
    argand.fit_resonances(argand.load(config, {"stage2.starts": 2}))
    (earlier,) = config.with_name("results.zarr").glob("stage2_*")
    (earlier / "value" / "c.0").unlink()
    assert earlier.name not in argand.open(earlier.parent)
    assert f"{earlier.name}/value/c.0 is missing" in run("status", config)[1]
    xr.testing.assert_equal(argand.fit_resonances(argand.load(config)), whole)


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize("name", ["three-pion", "eta-pi", "dalitz"])
def test_format_1_is_checked_against_its_layout(tmp_path, name):
    shutil.unpack_archive(STORES / "format-1.zip", tmp_path)
    config, rng = tmp_path / name / "analysis.toml", random.Random(name)
    store = config.with_name("results.zarr")
    for file in ["stage2/value/c.0", "stage2/chi2", *rng.sample(store_files(config), 4)]:
        (store / file).rename(tmp_path / "away")
        assert file in refusal(store)
        (tmp_path / "away").rename(store / file)
    replacing_text('"."', '"/"')(store / "stage2" / "value" / "zarr.json")
    assert "stage2/value/zarr.json" in refusal(store)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "refitted"), [("rho/c.0.0.0.0", True), ("mass/c.0", False)])
def test_format_1_is_repaired(tmp_path, name, refitted):
    shutil.unpack_archive(STORES / "format-1-corrections.zip", tmp_path)
    config = tmp_path / "weight" / "analysis.toml"
    group, whole = config.with_name("results.zarr") / "stage1", stored_group(config, "stage1")
    before = stamps(group / "nll")
    (group / name).unlink()
    assert run("stage1", config, *SERIAL)[0] == 2
    assert run("stage1", config, "--overwrite", *SERIAL)[0] == 0
    found = stored_group(config, "stage1")
    assert bool(changed(before)) == refitted and "revision" not in found.attrs
    xr.testing.assert_allclose(found["rho"][0, 0], whole["rho"][0, 0], rtol=1e-3, atol=0.01)
