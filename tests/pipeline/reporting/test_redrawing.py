"""A report draws the figures whose content has changed, and no others."""

import shutil
import subprocess
import sys
from functools import partial

import matplotlib
import numpy as np
import pytest
from support.known_waves import known_fit, known_waves
from support.paths import STORES

import argand
from argand.plot import intensity
from argand.plot.pages import binned_figures
from argand.reporting import redrawing
from argand.reporting.redrawing import figure_keys

KINDS = ["three-pion", "eta-pi", "dalitz", "dalitz-bins"]


@pytest.fixture
def stores(tmp_path):
    shutil.unpack_archive(STORES / "format-2.zip", tmp_path)
    return tmp_path


@pytest.fixture
def report(monkeypatch):
    """Writes a report with stand-ins for its figures, and gives the names of those that it drew."""
    calls = []

    def draw(_theme, _draw):
        calls.append(f"picture {len(calls)}".encode())
        return {"png": calls[-1], "pdf": calls[-1]}

    def write(config, changes=None):
        before = len(calls)
        folder = argand.write_report(argand.load(config, changes or {}))
        return {path.stem for path in folder.rglob("*.png") if path.read_bytes() in calls[before:]}

    monkeypatch.setattr("argand.reporting.page._draw", draw)
    return write


@pytest.mark.parametrize("kind", KINDS)
def test_a_second_report_draws_nothing_and_has_the_same_files(kind, stores, report):
    config, folder = stores / kind / "analysis.toml", stores / kind / "results-report"
    assert report(config)
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert not report(config)
    assert files == {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_lost_or_damaged_picture_and_a_new_style_or_library_are_drawn(
    stores, report, monkeypatch
):
    config, folder = stores / "dalitz" / "analysis.toml", stores / "dalitz" / "results-report"
    everything = report(config)
    (folder / "projections.pdf").unlink()
    assert report(config) == {"projections"}
    (folder / "dalitz_plot.png").write_bytes(b"damaged")
    assert report(config) == {"dalitz_plot"}
    assert report(config, {"plot_style": "ggplot"}) == everything
    assert report(config) == everything
    with matplotlib.rc_context({"lines.linewidth": 5}):
        assert report(config) == everything
        monkeypatch.setattr(redrawing, "_software", lambda: ["another release"])
        assert report(config) == everything
        (argand.load(config).cache / "results-report.json").write_text("[")
        assert report(config) == everything


def test_a_new_stage_2_keeps_the_figures_of_stage_1(stores, report):
    config = stores / "three-pion" / "analysis.toml"
    everything = report(config)
    changes = {"stage2.bin_average": False, "stage2.starts": 1}
    argand.fit_resonances(argand.load(config, changes))
    assert everything - report(config, changes) == {"cell_status", "fit_quality"}


def key(draw):
    return figure_keys({"figure": draw}, "style")["figure"]


def test_every_number_label_and_option_is_in_the_key():
    waves = known_waves()
    nudged = waves.copy(deep=True)
    nudged["rho"].values[1, 20, 1, 1] *= 1 + 1e-15
    drawings = [
        partial(intensity, waves),
        partial(intensity, nudged),
        partial(intensity, waves, relative=True),
        partial(intensity, waves, label="1"),
        partial(intensity, waves, label=1),
        partial(intensity, waves, fit=known_fit(waves)),
        partial(intensity, waves.assign_attrs(blind="a phrase")),
        partial(intensity, waves.assign_coords(wave=["a", "b", "c"])),
        partial(intensity, waves.isel(tprime=[0])),
        partial(argand.plot.intensities, waves),
    ]
    assert len({None, *map(key, drawings)}) == len(drawings) + 1
    assert key(partial(intensity, known_waves())) == key(drawings[0])


@pytest.mark.parametrize("argument", [object(), lambda: 0, print, np.ma.masked_array([1.0])])
def test_what_cannot_be_compared_has_no_key(argument):
    assert key(partial(intensity, argument)) is None


def test_another_process_finds_the_same_keys():
    program = (
        f"import sys; sys.path.insert(0, {str(STORES.parent)!r})\n"
        "from support.known_waves import known_fit, known_waves\n"
        "from argand.plot.pages import binned_figures\n"
        "from argand.reporting.redrawing import figure_keys\n"
        "print(figure_keys(binned_figures(known_waves(), known_fit(known_waves())), ''))"
    )
    keys = figure_keys(binned_figures(known_waves(), known_fit(known_waves())), "")
    assert all(keys.values())
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == f"{keys}\n"


def test_the_source_of_every_layer_counts():
    sources = redrawing._sources(redrawing.Path(argand.__file__).parent)
    assert {"sketch.py", "typesetting.py", "overlay.py"} <= {path.name for path in sources}
