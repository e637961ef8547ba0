"""argand replaces only its own files, keeps other runs away, and says when it cannot write."""

import errno
import json
import os
import resource
import shutil
import subprocess
import sys

import numpy as np
import pytest
import zarr
from matplotlib.figure import Figure
from support.commands import SERIAL, run
from support.paths import STORES

import argand
from argand.datasets.files import fingerprint, sha256
from argand.datasets.locks import locked
from argand.datasets.output_folders import NOTE

REFIT = "--set", "parameters.S_pi=-50"


@pytest.fixture(scope="module")
def exported(made, tmp_path_factory):
    config = shutil.copytree(made("fat"), tmp_path_factory.mktemp("own") / "fat") / "analysis.toml"
    argand.export(argand.load(config))
    return config.parent


@pytest.fixture
def config(exported, tmp_path):
    """The config of a small fit, beside its store and its export."""
    return shutil.copytree(exported, tmp_path / "fat") / "analysis.toml"


@pytest.fixture
def one_figure(monkeypatch):
    def draw():
        figure = Figure((1, 1))
        figure.add_axes((0, 0, 1, 1)).plot([0, 1])
        return figure

    monkeypatch.setattr("argand.analyses.fat.kind.FatKind.figures", lambda *_: {"line": draw})


def edit(path):
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write("# mine\n")
    return path


def is_mine(path):
    return path.read_bytes().endswith(b"# mine\n")


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize("has_note", [True, False])
def test_an_export_keeps_the_users_files_and_edits(config, has_note):
    folder = config.with_name("results-export")
    names = "hepdata/submission.yaml", "hepdata/extra.yaml", "csv/extra.csv", "latex/extra.tex"
    mine = [edit(folder / name) for name in names]
    table = folder / "csv" / "stage2_parameters.csv"
    before = table.read_text()
    if not has_note:  # as the first release left it
        (folder / NOTE).unlink()
    code, text = run("stage2", config, *REFIT, *SERIAL)
    assert code == 0 and ("older than the stored results" in text) == has_note

    code, text = run("export", config, *REFIT)
    assert code == 0 and "submission.yaml was not rewritten" in text and all(map(is_mine, mine))
    assert "S_pi,-50.0," in table.read_text() and "S_pi,-50.0," not in before
    assert "Written by argand" in (folder / "unedited/hepdata/submission.yaml").read_text()
    assert has_note or (folder / "earlier/csv" / table.name).read_text() == before
    assert "older" not in run("status", config)[1]

    mine[0].unlink()
    assert "not rewritten" not in run("export", config, *REFIT)[1] and mine[0].exists()
    assert not list(folder.glob("unedited/*/*"))


def test_an_edited_table_of_the_first_release_stays_in_place(config):
    folder = config.with_name("results-export")
    (folder / NOTE).unlink()
    table = edit(folder / "latex" / "stage2_parameters.tex")
    assert "not rewritten" in run("export", config)[1] and is_mine(table)


def test_a_report_deletes_only_its_own_unchanged_figures(config, one_figure, monkeypatch):
    folder = argand.write_report(argand.load(config))
    mine = [edit(folder / name) for name in ("line.pdf", "index.html", "other.png")]
    monkeypatch.undo()
    argand.write_report(argand.load(config))
    assert all(map(is_mine, mine)) and not (folder / "line.png").exists()


def test_a_report_of_the_first_release_is_moved_aside(config, one_figure):
    folder = config.with_name("results-report")
    mine = [edit(folder / name) for name in ("line.pdf", "index.html", "other.png")]
    (folder / ".figures.json").write_text('["line"]')
    argand.write_report(argand.load(config))
    assert [is_mine(path) for path in mine] == [False, False, True]
    assert is_mine(folder / "earlier" / "line.pdf") and is_mine(folder / "earlier" / "index.html")


def test_the_users_files_in_a_store_survive_a_refit(config):
    store = config.with_name("results.zarr")
    names = "notes.txt", "stage2/notes.txt", "stage2/value/notes.txt", "stage2/plots/a.png"
    mine = [edit(store / name) for name in names]
    assert run("stage2", config, "--overwrite", *SERIAL)[0] == 0
    assert all(map(is_mine, mine)) and list(argand.open(store)) == ["stage2"]


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_the_users_arrays_in_a_store_are_kept_and_not_read(tmp_path, version):
    shutil.unpack_archive(STORES / f"format-{version}.zip", tmp_path)
    config = tmp_path / "three-pion" / "analysis.toml"
    store, mine = config.with_name("results.zarr"), np.arange(3.0)
    places = {"stage2/mine": ["parameter"], "stage2/bare": None, "top": None}
    for name, dimensions in places.items():
        zarr.create_array(str(store / name), data=mine, dimension_names=dimensions)
    assert run("stage2", config, "--overwrite", *SERIAL)[0] == 0
    assert "mine" not in argand.open(store)["stage2"]
    assert all((zarr.open_array(str(store / name))[:] == mine).all() for name in places)


def test_outputs_that_differ_after_a_dot_have_folders_of_their_own(config):
    folders = {}
    for output in ("fit.v1", "fit.v2", "results.zarr"):
        analysis = argand.load(config, {"output": output})
        argand.fit_resonances(analysis)
        folders[output] = analysis.cache.name, argand.export(analysis).name
    assert folders == {
        "fit.v1": ("fit.v1.cache", "fit.v1-export"),
        "fit.v2": ("fit.v2.cache", "fit.v2-export"),
        "results.zarr": ("results.cache", "results-export"),
    }
    twin = argand.load(config, {"output": "results"})
    argand.fit_resonances(twin)
    with pytest.raises(argand.DataError, match="belongs to results.zarr"):
        argand.export(twin)


def test_a_released_store_takes_over_the_cache_that_it_shared(tmp_path):
    shutil.unpack_archive(STORES / "format-1-corrections.zip", tmp_path)
    folder = tmp_path / "weight"
    (folder / "results.zarr").rename(folder / "results.v1")
    old = {x.name: x.stat().st_mtime_ns for x in folder.glob("results.cache/cells/*.f64")}
    argand.fit_waves(argand.load(folder / "analysis.toml", {"output": "results.v1"}))
    for cache in ("results.cache", "results.v1.cache"):
        assert {x.name: x.stat().st_mtime_ns for x in folder.glob(f"{cache}/cells/*.f64")} == old


def test_a_damaged_fingerprint_is_not_believed(config, tmp_path):
    fingerprint(config, tmp_path)
    (note,) = tmp_path.glob("fingerprints/*")
    note.write_text(json.dumps(json.loads(note.read_text()) | {"sha256": "0" * 64}))
    assert fingerprint(config, tmp_path) == sha256(config)


@pytest.mark.parametrize("verb", [("report", *SERIAL), ("export",)])
def test_a_full_disk_is_a_message_and_costs_no_file(config, one_figure, verb):
    run(verb[0], config, *verb[1:])
    before = {x: x.read_bytes() for x in config.parent.glob("results-*/**/*") if x.is_file()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (700, limits[1]))
    try:
        code, text = run(verb[0], config, *verb[1:])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 2 and f"results-{verb[0]}: cannot write here" in text
    assert {
        x: x.read_bytes() for x in config.parent.glob("results-*/**/*") if x.is_file()
    } == before


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("/", "no name for a store"),
        ("..", "no name for a store"),
        (".", "no argand store"),
        ("measured.csv", "no argand store"),
        ("measured.csv/fit.zarr", "cannot write here"),
        ("~nobody-of-this-name/fit.zarr", "unknown user"),
    ],
)
def test_an_impossible_output_is_refused(config, output, message):
    before = set(config.parents[1].rglob("*"))
    code, text = run("run", config, "--overwrite", "--set", f"output='{output}'", *SERIAL)
    assert code == 2 and message in text and set(config.parents[1].rglob("*")) == before


def test_shared_locks_exclude_only_an_exclusive_one(tmp_path):
    path = tmp_path / "lock"
    with (
        locked(path, tmp_path, shared=True),
        locked(path, tmp_path, shared=True),
        pytest.raises(argand.DataError, match="another run"),
        locked(path, tmp_path),
    ):
        pass


def test_a_lock_ends_with_its_process(config):
    program = (
        "import sys, pathlib; from argand.datasets.locks import locked\n"
        "with locked(pathlib.Path(sys.argv[1]), None): print(flush=True); input()"
    )
    words = [sys.executable, "-c", program, config.with_name("results.cache") / "lock"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert "another run is writing" in run("stage2", config, *SERIAL)[1]
        holder.kill()
    assert run("stage2", config, *SERIAL)[0] == 0


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_is_refused(config, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("portalocker.portalocker.LOCKER", flock)
    code, text = run("stage2", config, *REFIT, *SERIAL)
    assert code == 2 and "cannot lock files" in text and os.strerror(number) in text
    assert list(argand.open(config.with_name("results.zarr"))) == ["stage2"]
