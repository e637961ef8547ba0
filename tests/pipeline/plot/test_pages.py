"""The figures of a binned report."""

import pickle

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from support.known_waves import known_fit, known_waves

from argand.plot.pages import binned_figures
from argand.plot.style import typeset
from argand.plot.variable_labels import moment_labels, variable_label


def many_waves(count):
    names = [f"{J}++ 0+ rho(770) pi S" for J in range(count)]
    sizes = np.arange(1, count + 1)
    return known_waves(lambda mass: np.outer(mass, sizes), np.linspace(1, 1.2, 5), names)


def test_every_wave_has_one_panel():
    waves = many_waves(17)
    figures = binned_figures(waves, None)
    pages = [draw() for name, draw in figures.items() if name.startswith("intensities_")]
    titles = [ax.get_title() for page in pages for ax in page.axes]
    assert len(pages) == 2 and titles == [typeset(name) for name in waves["wave"].values]
    assert [ax.get_title() for ax in figures["overview"]().axes] == titles[:-7:-1]


def test_the_blocks_hold_each_element_of_the_matrix_once():
    waves = many_waves(7).isel(tprime=[0])
    figures = binned_figures(waves, known_fit(waves))
    blocks = [figures[f"spin_density_t1{page}"]() for page in ("", "_2", "_3")]
    assert [len(block.axes) for block in blocks] == [10, 6, 12]
    assert all(pickle.dumps(draw) for draw in figures.values())  # for the workers


def test_an_input_with_no_integrals_has_no_spin_totals():
    figures = binned_figures(known_waves().drop_vars("integral"), None)
    assert "spin_totals" not in figures and "overview" in figures


@pytest.mark.parametrize("name", ["overview", "spin_density_t1", "argand_t1"])
def test_a_large_font_pushes_no_label_off_the_page(name):
    waves = known_waves()
    with matplotlib.rc_context({"font.size": 26, "xaxis.labellocation": "right"}):
        figure = binned_figures(waves, known_fit(waves))[name]()
        drawn = figure.get_tightbbox()
    assert (drawn.min >= 0).all() and (drawn.max <= figure.get_size_inches()).all()
    assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) > 17


def test_variables_and_moments_are_typeset_and_other_names_stay_text():
    assert variable_label("cos θ_n(π⁺π⁰₂)") == r"$\cos \theta _{n}(\pi ^{+}\pi ^{0}_{2})$"
    assert variable_label("φ_GJ [deg]") == r"$\phi _\mathrm{GJ}$ [deg]"
    assert variable_label("my $x_1") == r"my \$x_1"
    assert moment_labels("H0(2,1)") == ("$H_{0}(2,1)$", "")
    assert moment_labels("Im rho[S0+, x]") == (r"Im $\rho_{ab}$", "$a$: $S_{0}^{+}$\n$b$: x")
