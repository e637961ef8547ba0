"""Which cells a run fits, and what it does when memory, disk or the store are not to be had."""

import resource
import shutil

import pytest
import xarray as xr
from support.commands import SERIAL
from support.results import stored_group

import argand
from argand.execution.cells import parse_cells
from argand.execution.writing import writing


def test_cell_numbers():
    assert parse_cells("1/4, 2-3,8", 10) == {1, 5, 9, 2, 3, 8}
    assert parse_cells("15/20", 10) == set()  # a spare job of the array
    for text in ("10", "4/4", "5-2", "-1", "a", "0/0"):
        with pytest.raises(argand.ArgandError, match="from 0 to 9"):
            parse_cells(text, 10)


def test_a_second_run_on_a_store_is_refused(toy, command):
    with writing(argand.load(toy)):
        for more in ([], ["--cells", "0"]):
            code, text = command("stage1", toy, *SERIAL, *more)
            assert code == 2 and "another run is writing" in text


@pytest.mark.slow
def test_a_cell_too_large_for_memory_is_refused_with_an_estimate(fresh, command, monkeypatch):
    config, undisturbed = fresh
    with monkeypatch.context() as patch:
        patch.setattr("distributed.system.MEMORY_LIMIT", 10**8)
        code, text = command("stage1", config, *SERIAL)
    assert code == 1 and "too_large. The fit needs about 0.4 GB, and a worker has 0.1 GB" in text
    assert command("stage1", config, *SERIAL)[0] == 0
    xr.testing.assert_equal(stored_group(config), undisturbed)


@pytest.mark.slow
def test_a_failed_write_is_reported_and_the_rerun_goes_on(fresh, command):
    config, undisturbed = fresh
    shutil.rmtree(config.parent / "results.cache")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        code, text = command("stage1", config, *SERIAL)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 2 and "too large" in text and "rerun" in text
    assert command("stage1", config, *SERIAL)[0] == 0
    xr.testing.assert_equal(stored_group(config), undisturbed)
