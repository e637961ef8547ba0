"""The cache of sorted events: its reuse, its checksums and its repair."""

import numpy as np
import pytest
from support.commands import SERIAL
from support.lab_events import DATA_ALONE, PHOTON, analysis_of, pick, sorted_events

import argand
from argand.datasets import cells


@pytest.mark.slow
def test_another_wave_set_reuses_the_sorted_events(fresh, command):
    config, shared = fresh[0], ("--set", "cache=sorted", *SERIAL)
    assert "Sorting events" in command("check", config, *shared)[1]
    other = "--set", "output=other.zarr", "--set", "stage1.thresholds={}"
    code, text = command("stage1", config, "--cells", "5", *other, *shared)
    assert code == 0 and "1 ok" in text and "Sorting events" not in text


@pytest.fixture
def cached(tmp_path, photons):
    """An analysis whose events are sorted, and a function that reads its cell."""
    data = pick(photons, slice(5000)) | {"event": np.arange(5000)}
    keys = DATA_ALONE | {"events.data.event_id": "event"}
    analysis = analysis_of(tmp_path, PHOTON, {"data": data}, keys)

    def read():
        (file,) = sorted_events(analysis)["data"]
        part = file.slices(0)
        decay, weights = next(cells.read_cell([part]))
        return (
            decay.tobytes(),
            weights.sum(),
            cells.read_ids(part).tobytes(),
            part.weight,
            file.flow,
        )

    return analysis, read


def spoil(path, how):
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    if how == "zeros":
        content[middle : middle + 65536] = bytes(len(content[middle : middle + 65536]))
    elif how == "bit":
        content[middle] ^= 1
    path.write_bytes(content[:middle] if how == "cut" else content)
    if how == "deleted":
        path.unlink()


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("how", ["zeros", "bit", "cut", "deleted"])
def test_any_damage_to_the_cache_is_sorted_again(cached, caplog, how):
    analysis, read = cached
    expected = read()
    paths = sorted((analysis.event_cache / "cells").iterdir())
    assert len(paths) == 7
    for path in paths:
        caplog.clear()
        spoil(path, how)
        assert read() == expected
        assert ("data.npz is sorted again" in caplog.text) == (path.suffix != ".seen")


def test_damage_that_leaves_no_trace_in_the_times_is_found_by_the_cell(cached, monkeypatch):
    analysis, read = cached
    monkeypatch.setattr(cells, "_stamps", lambda *_: {"files": "unchanged"})
    expected = read()
    for suffix in ("f64", "ids"):
        spoil(next((analysis.event_cache / "cells").glob(f"*.{suffix}")), "bit")
        with pytest.raises(argand.DataError, match="damaged. Rerun"):
            read()
        assert read() == expected


def test_a_whole_cache_is_not_read_through_again(cached, monkeypatch):
    expected = cached[1]()
    monkeypatch.delattr(cells, "_slice_checksums")
    assert cached[1]() == expected


def test_a_damaged_cache_with_no_checksums_is_sorted_again(cached, caplog):
    analysis, read = cached
    expected = read()
    for path in list((analysis.event_cache / "cells").iterdir()):
        if path.suffix != ".npy":
            spoil(path, "zeros" if path.suffix == ".f64" else "deleted")
    assert read() == expected and "was damaged" in caplog.text


def test_only_argands_own_files_are_deleted(cached):
    analysis, read = cached
    read()
    folder = analysis.event_cache / "cells"
    stale = list(folder.iterdir())
    names = ["notes.txt", "mine.f64", "0123456789abcdef.f64", f"{stale[0].stem}.txt", "plots/a.png"]
    (folder / "plots").mkdir()
    for name in names:
        (folder / name).write_text("mine")
    sorted_events(argand.load(analysis.path, DATA_ALONE))
    assert all((folder / name).exists() for name in names)
    assert not any(path.exists() for path in stale)
