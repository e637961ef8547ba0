"""Stores and caches that release f593b1e wrote, of which later corrections affect some."""

import shutil

import numpy as np
import pytest
from support.commands import SERIAL
from support.paths import STORES

import argand

WARNING = "This result may be wrong"


@pytest.fixture
def released(tmp_path):
    """Gives the config of one of the analyses, beside its events, its store and its cache.

    "histogram" and "flat" are Dalitz fits with a bootstrap. The others are binned, and all but
    "ignored-weight-whole" lack their second cell.
    """
    shutil.unpack_archive(STORES / "format-1-corrections.zip", tmp_path)
    return lambda name: tmp_path / name / "analysis.toml"


def group(config, name="stage1"):
    return argand.open(config.with_name("results.zarr"))[name].to_dataset().load()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["histogram", "ignored-weight-whole"])
def test_an_affected_result_opens_with_a_warning_and_is_kept(released, command, caplog, name):
    config = released(name)
    before = group(config)
    for verb, *options in (["status"], ["stage1", *SERIAL], ["export"]):
        caplog.clear()
        code, text = command(verb, config, *options)
        flagged_scan = verb == "status" and name == "histogram"
        assert code == flagged_scan and WARNING in text + caplog.text
    assert WARNING in str(argand.describe(argand.fit_waves(argand.load(config))))
    assert WARNING in (argand.write_report(argand.load(config)) / "index.html").read_text()
    assert group(config).equals(before)
    tables = list(config.parent.glob("results-export/*/*.*"))
    assert tables and all("may be wrong" in path.read_text() for path in tables)


@pytest.mark.slow
def test_no_study_builds_on_an_inexact_fit_until_it_is_refitted(released, command, caplog):
    config = released("histogram")
    old, old_replicas = group(config), group(config, "bootstrap")["replica_value"]
    assert WARNING in caplog.text and WARNING in old.attrs["warnings"][0]
    assert WARNING in command("bootstrap", config, *SERIAL)[1]
    for verb, *more in (
        ["profile", "f.re"],
        ["build-model"],
        ["bootstrap", "--set", "bootstrap.replicas=4"],
        ["variants", "--set", "variants.wider.components.f.imag=-0.05"],
    ):
        code, text = command(verb, config, *more, *SERIAL)
        assert code == 2 and "--overwrite" in text

    caplog.clear()
    assert command("stage1", config, "--overwrite", *SERIAL)[0] == 0
    code, text = command("bootstrap", config, *SERIAL)
    assert code == 0 and WARNING not in text + caplog.text
    new = group(config)
    assert new["integration_error"] < 0.1 < 2 * abs(new["nll"] - old["nll"])
    assert not np.allclose(group(config, "bootstrap")["replica_value"], old_replicas, atol=1e-5)


@pytest.mark.slow
def test_an_inexact_spin_scan_is_made_again_and_kept(released, caplog):
    config = released("histogram")
    scan = argand.scan_spin(argand.load(config), "chi")
    assert "made again" in caplog.text and scan["integration_error"] < 0.1
    assert len(list(config.with_name("results.zarr").glob("spin_scan_outdated_*"))) == 1


def test_a_fit_that_is_not_affected_resumes_in_silence(released, command, caplog):
    config = released("flat")
    code, text = command("bootstrap", config, *SERIAL)
    assert code == 0 and "argand" not in text + caplog.text
    assert "revision" not in group(config).attrs | group(config, "bootstrap").attrs


def todays_moments(waves):
    """The moments of two cells, of which the first release fitted the first.

    It took these Ψ to have a mean square of 1, where now that is measured.
    """
    s, p = np.sqrt(waves["normalisation"].values[0, 0])
    return waves["moment_value"] * [[s * s, s * p, s * p, p * p], [1, 1, 1, 1]]


@pytest.mark.slow
def test_misread_cells_are_not_resumed_and_their_cache_is_not_reused(released, command):
    affected, sound = released("ignored-weight"), released("weight")
    code, text = command("stage1", affected, *SERIAL)
    assert code == 2 and "evtWeight" in text and "--overwrite" in text
    assert command("stage1", affected, "--overwrite", *SERIAL)[0] == 0

    stamps = {x: x.stat().st_mtime_ns for x in sound.parent.glob("results.cache/cells/*.f64")}
    code, text = command("stage1", sound, *SERIAL)
    assert code == 0 and WARNING not in text and "revision" not in group(sound).attrs
    assert stamps and all(x.stat().st_mtime_ns == stamp for x, stamp in stamps.items())
    # The two analyses differ only in the name of their weight column.
    assert group(affected)["moment_value"].values == pytest.approx(
        todays_moments(group(sound)).values, abs=1e-3 * group(sound)["moment_error"].max().item()
    )


def test_a_half_finished_store_is_completed_with_no_cell_refitted(released, command):
    config = released("weight")
    before = group(config)
    assert before["status"].values.tolist() == [["ok", "pending"]]
    chunks = config.parent.glob("results.zarr/stage1/*/c.0.0*")
    stamps = {path: path.stat().st_mtime_ns for path in chunks}
    assert {"rho", "covariance", "status"} <= {path.parent.name for path in stamps}

    assert command("stage1", config, *SERIAL)[0] == 0
    after = group(config)
    assert after["status"].values.tolist() == [["ok", "ok"]]
    assert [path for path, stamp in stamps.items() if path.stat().st_mtime_ns != stamp] == []
    assert after[list(before)].isel(mass=0).equals(before.isel(mass=0))
    at_once = argand.fit_waves(argand.load(config, {"output": "at_once.zarr"}))
    distance = abs(todays_moments(after) - at_once["moment_value"])
    assert (distance <= 0.01 * at_once["moment_error"] + 1e-9).all()


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize(
    ("name", "fault", "code"),
    [
        ("small-weights", "the scale of the weights", 0),
        ("degenerate", "no data can fix", 1),
        ("pole", "positive imaginary part", 0),
        ("bootstrap", "first variable alone", 0),
        ("swapped", "by their place", 0),
    ],
)
def test_each_wrong_number_is_announced_until_it_is_refitted(
    tmp_path, command, caplog, name, fault, code
):
    shutil.unpack_archive(STORES / "format-1-wrong-numbers.zip", tmp_path)
    config = tmp_path / name / "analysis.toml"
    assert fault in command("status", config)[1]
    verb = {"pole": "stage2", "bootstrap": "bootstrap", "swapped": "bootstrap"}.get(name, "stage1")
    overwrite = [] if verb == "bootstrap" else ["--overwrite"]
    assert command(verb, config, *overwrite, *SERIAL)[0] == code
    assert WARNING not in command("status", config)[1]
    if name == "bootstrap":
        assert "replicas of an earlier argand are not reused" in caplog.text
        assert 10 < group(config, "bootstrap")["intensity_error"].item() < 35
