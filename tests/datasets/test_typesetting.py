"""Names as LaTeX, as HTML and for Matplotlib."""

import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.text import Text
from particle import Particle

from argand.datasets.exports import write_latex
from argand.datasets.markup import html, html_number, latex
from argand.datasets.result_table import Labels, Numbers, Table
from argand.datasets.typesetting import pieces
from argand.physics.trees.presets import PRESETS
from argand.plot.style import new_figure, typeset

OWN_NAMES = [
    "S",
    "D",
    "p",
    "n",
    "K",
    "background",
    "NR P",
    "H0",
    "D2",
    "C12",
    "as",
    "bg.mass",
    "a/b",
]
FRAGMENTS = ["pi+", "a1(1260)", "1++ 0+ ", " pi S", ".mass", "\\frac", "<b>", *"$\\%_^{}[]/ &é"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pi+", r"$\pi^{+}$"),
        ("D0", "$D^{0}$"),
        ("rho0", r"$\rho^{0}$"),
        ("f0(980)", "$f_{0}(980)$"),
        ("f2'(1525)", r"$f_{2}^{\prime}(1525)$"),
        ("chi_c0", r"$\chi_{c0}$"),
        ("K*(892)0", "$K^{*}(892)^{0}$"),
        ("K0*(700)", "$K_{0}^{*}(700)$"),
        ("N(1535)0", "$N(1535)^{0}$"),
        ("K- p", "$K^{-} p$"),
        ("D0 -> K0bar omega", r"$D^{0} \to \overline{K}^{0} \omega$"),
        ("1++ 0+ rho(770) pi S", r"$1^{++}\,0^{+}\,\rho(770)\,\pi\,S$"),
        ("0-+ 0+ [pipi]S pi S", r"$0^{-+}\,0^{+}\,[\pi \pi]_{S}\,\pi\,S$"),
        ("1+ -1+ my_R K S2", r"$1^{+}\,{-1}^{+}\,$ my\_R $K\,S_{2}$"),
        ("1++ 0+ [1--] pi S (0.6 to 0.7)", r"$1^{++}\,0^{+}\,[1^{--}]\,\pi\,S$ (0.6 to 0.7)"),
        ("D-1+", "$D_{-1}^{+}$"),
        ("a2(1320).mass", "$a_{2}(1320)$ mass"),
        ("a2[D1+].coupling[0].re", "$a_{2}${[}$D_{1}^{+}${]} coupling{[}0{]}.re"),
        ("50%/J/psi.width", r"50\%/$J/\psi$ width"),
        ("é--χ² 共", r"\'{e}-{}-$\chi$$^{2}$ {[}U+5171{]}"),
    ],
)
def test_names_are_typeset_as_papers_print_them(name, expected):
    assert latex(name) == expected


def test_html_has_greek_letters_and_indices():
    assert html("chi_c0") == "<i>χ</i><sub><i>c</i>0</sub>"
    assert html("<b>/K-") == "&lt;b&gt;/<i>K</i><sup>−</sup>"
    assert html_number("-8.7e-05") == "−8.7 × 10<sup>−5</sup>"
    assert html_number("-0.00 ± 0.12") == "0.00 ± 0.12"
    assert html_number("-0.01") == "−0.01"


@pytest.mark.parametrize("name", OWN_NAMES)
def test_a_users_own_name_is_no_particle(name):
    assert latex(name) == html(name) == typeset(name) == name


def test_every_preset_and_every_meson_is_maths():
    mesons = [x.name for x in Particle.all() if x.pdgid.is_meson]
    assert all(pieces(name)[0].is_maths for name in PRESETS)
    assert not [name for name in mesons if "\\" in html(name) or "{" in html(name)]


@settings(max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join))
def test_any_text_can_be_drawn_and_stays_text(name):
    text = Text(text=typeset(name))
    text.set_figure(new_figure(1, 1))
    text.get_window_extent()  # which raises if Matplotlib cannot read it
    page = BeautifulSoup(f"<p>{html(name)}</p>", "html.parser").p
    assert {tag.name for tag in page.find_all()} <= {"i", "sub", "sup"}
    assert all(page.text.count(x) == name.count(x) for x in ("$", "\\frac", "<b>", "%", "&"))


def test_a_latex_table_has_powers_of_ten_and_no_empty_rows(tmp_path):
    names = Labels("parameter_b", ["small", "zero", "unknown", "count"])
    values = Numbers("value", [8.752e-05, -1e-7, float("nan"), 123456], [None, 0.002, 1, None])
    write_latex(tmp_path / "table.tex", Table("Title", [names, values]))
    assert (tmp_path / "table.tex").read_text().splitlines()[1:-1] == [
        "% Rows with no value, which are left out: 1.",
        r"\begin{tabular}{lr}",
        r"parameter b & value \\ \hline",
        r"small & $8.752 \times 10^{-5}$ \\",
        r"zero & $0.0000 \pm 0.0020$ \\",
        r"count & $123456$ \\",
    ]
