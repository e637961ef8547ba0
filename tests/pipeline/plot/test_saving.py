"""The quick ways to a report's files must give the pictures that Matplotlib's own way does."""

from io import BytesIO

import matplotlib
import numpy as np
import pytest
from matplotlib.image import imread
from matplotlib.mathtext import MathTextParser
from support.known_waves import known_fit, known_waves, steady

from argand.plot import saving
from argand.plot.pages import binned_figures
from argand.plot.sketch import sketching
from argand.plot.style import screen_resolution

# A theme gives the sizes of text in points.
PLAIN = {"xtick.labelsize": 10.0, "ytick.labelsize": 10.0}
STYLED = PLAIN | {"axes.grid": True, "xtick.minor.visible": True, "xtick.top": True}


def with_failed_cell():
    waves = known_waves()
    waves["status"].values[0, 4] = "no"
    return waves


def with_two_sectors():
    return known_waves().assign_coords(sector=("wave", ["positive", "positive", "negative"]))


INPUTS = {
    "plain": known_waves,
    "huge": lambda: known_waves(lambda mass: 1e4 * steady(mass)),  # the ticks have a factor
    "narrow": lambda: known_waves(edges=np.linspace(3.096, 3.0961, 5)),  # and here a term
    "empty": lambda: known_waves(lambda mass: steady(mass) * [1, 0, 1]),
    "failed": with_failed_cell,
    "sectors": with_two_sectors,
}


def pixels(png):
    return imread(BytesIO(png))[..., :3]


def plainly_saved(figure):
    buffer = BytesIO()
    with saving._formulas_remembered():  # which moves formulas by parts of a pixel
        figure.savefig(buffer, format="png", dpi=screen_resolution())
    return pixels(buffer.getvalue())


@pytest.mark.parametrize("name", ["overview", "spin_density_t1"])
@pytest.mark.parametrize("case", INPUTS)
def test_a_sketch_looks_like_axes(case, name):
    waves = INPUTS[case]()
    draw = binned_figures(waves, None if case == "empty" else known_fit(waves))[name]
    with matplotlib.rc_context(PLAIN):
        with sketching():
            assert not draw().axes
        files = saving.figure_files(draw)
        expected = plainly_saved(draw())
    assert np.abs(pixels(files["png"]) - expected).max() < 0.5
    assert files["pdf"].startswith(b"%PDF")


@pytest.mark.parametrize("name", ["spin_density_t1", "argand_t1"])
def test_a_style_gets_real_axes_with_the_same_ticks_and_error_bars(name):
    waves = INPUTS["huge"]()
    draw = binned_figures(waves, known_fit(waves))[name]
    with matplotlib.rc_context(STYLED):
        with sketching():
            assert draw().axes
        found = pixels(saving.figure_files(draw)["png"])
        assert np.abs(found - plainly_saved(draw())).max() < 0.2


def test_a_remembered_formula_has_its_size_and_follows_the_font():
    parse = MathTextParser.parse
    formula = r"$\frac{a_{1}(1260)}{\pi^{+}}$"
    expected = MathTextParser("path").parse(formula, 144)
    with saving._formulas_remembered():
        found = MathTextParser("path").parse(formula, 144)
    assert found[:3] == pytest.approx(expected[:3], abs=3)
    assert found.rects[0] == pytest.approx(expected.rects[0], abs=2)
    with matplotlib.rc_context({"mathtext.default": "bf"}), saving._formulas_remembered():
        assert MathTextParser("path").parse(formula, 144).width > found.width
    assert MathTextParser.parse is parse
