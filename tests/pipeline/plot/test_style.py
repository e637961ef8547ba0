"""Figures follow the user's style."""

import matplotlib.style
import mplhep
import pytest
from matplotlib import rcParams
from support.looks import look, look_with

import argand
from argand.execution.executor import Executor
from argand.plot.style import DATA
from argand.plot.themes import theme_of


def test_a_figure_and_its_points_grow_with_the_labels():
    assert look() == (10, 4.8, "in")
    with matplotlib.style.context(mplhep.style.CMS):
        assert look() == (26, pytest.approx(2.6 * 4.8), None)
        assert {**DATA}["markersize"] == pytest.approx(2.6 * 2)


def test_a_style_decides_the_ticks():
    with matplotlib.rc_context({"xtick.direction": "inout"}):
        assert look()[2] is None


@pytest.mark.slow
def test_the_style_of_a_config_or_of_a_notebook_reaches_the_workers(dalitz_toy, client):
    of_config = theme_of(argand.load(dalitz_toy, {"plot_style": "LHCb2"}))
    with matplotlib.style.context(mplhep.style.CMS):
        of_notebook = theme_of(argand.load(dalitz_toy))
    plain = theme_of(argand.load(dalitz_toy))
    for theme, size in ((of_config, 32), (of_notebook, 26), (plain, 10)):
        assert Executor(client).map("Drawing", look_with, theme, [0])[0][0] == size
    assert rcParams["font.size"] == 10


def test_an_unknown_style_is_refused_before_any_fit(dalitz_toy, command):
    code, text = command("run", dalitz_toy, "--set", 'plot_style="LHCB2"', "--workers", 0)
    assert code == 2 and "plot_style" in text and '"LHCb2"' in text
    assert not (dalitz_toy.parent / "results.zarr").exists()
