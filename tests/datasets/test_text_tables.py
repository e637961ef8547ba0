"""Text as people and spreadsheets save it."""

import numpy as np
import pytest
from support.event_files import D_DECAY, read

import argand
from argand.datasets.amplitude_table import former_table_misreadings, read_amplitude_table
from argand.datasets.formats import delimited
from argand.datasets.formats.former import former_misreadings
from argand.datasets.formats.request import EventFile
from argand.datasets.tables import read_table
from argand.datasets.wave_lists import read_wave_list
from argand.datasets.wave_table import read_matrix
from argand.physics.three_pion.wave_names import standard_name

NUMBERS = np.column_stack([1.481 + np.arange(30) / 4, np.arange(30) / 8, np.arange(30) - 9.5])
PLAIN = "m12_sq,m13_sq,weight\n" + "".join(f"{a:g},{b:g},{c:g}\n" for a, b, c in NUMBERS)
FORMS = {
    "plain": PLAIN,
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": PLAIN.replace(",", "\t").replace(".", ","),
    "bars": PLAIN.replace(",", " | "),
    "blanks": "# " + PLAIN.replace(",", "   ").replace("\n", "\n  "),
    "quotes": '"' + PLAIN.replace(",", '", "').replace(".", ",").replace("\n", '"\n"')[:-1],
    "title": "Größen m12_sq and m13_sq, run 3\n2008\n\n" + PLAIN.upper(),
    "comments": PLAIN.replace("\n", "\n# GeV,GeV,none\n\n,,\n"),
    "commented row": PLAIN + "#1,2,3\n",
    "trailing separators": PLAIN.replace("5\n", "5,\n", 7),
    "Windows": PLAIN.replace("\n", "\r\n").replace("-", "–") + "\x1a",
    "old Mac": PLAIN.replace("\n", "\r"),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 100)


def as_events(path):
    found = read(path)
    return np.column_stack([found[name] for name in ("m12_sq", "m13_sq", "weight")])


def as_table(path):
    table = read_table(path, ["m12_sq", "m13_sq", "weight"])
    return np.column_stack([table.numbers(name) for name in ("m12_sq", "m13_sq", "weight")])


@pytest.mark.quick_cases(1, 2, 5, 9, 12, 15, 18, 21)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("reader", [as_events, as_table])
def test_the_form_of_a_table_does_not_matter(tmp_path, reader, form):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        text = FORMS[form] if encoding == "cp1252" else FORMS[form].replace("-", "−")
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        assert reader(tmp_path / "a.csv") == pytest.approx(NUMBERS)


@pytest.mark.parametrize("reader", [as_events, as_table])
@pytest.mark.parametrize("row", ["1,2", "1,2,3,4", "1,x,3", "1,,3", "1,#DIV/0!,3", "1,inf,3"])
def test_a_bad_row_is_refused_with_its_line(tmp_path, reader, row):
    (tmp_path / "a.csv").write_text("title\n" + PLAIN + "\n# more\n" + row + "\n1,2,3\n")
    with pytest.raises(argand.DataError, match=r"line 35\b"):
        reader(tmp_path / "a.csv")


@pytest.mark.parametrize("reader", [as_events, as_table])
@pytest.mark.parametrize(
    ("separator", "rows", "value"),
    [
        ("\t", "1 2 3\n1 2 1,481", None),
        ("\t", "1.5 2 3\n1 2 1,481", None),
        (";", "1.5 2 3\n1 2 1,481", None),
        (";", "0,5 2 3\n1 2 1.481", None),
        ("\t", "0,5 2 3\n1 2 1,481", 1.481),
        (";", "1 2 3\n1 2 1,481", 1.481),
        (";", "1 2 3\n1 2 1.481", 1.481),
    ],
)
def test_a_mark_that_may_separate_thousands_is_refused(tmp_path, reader, separator, rows, value):
    path = tmp_path / "a.csv"
    path.write_text(f"m12_sq m13_sq weight\n{rows}\n".replace(" ", separator))
    assert bool(former_misreadings(EventFile(path), D_DECAY)) == (value is None)
    if value:
        assert reader(path)[1, 2] == value
    else:
        with pytest.raises(argand.DataError, match='line 3: weight is "1.481", which is ambiguous'):
            reader(path)


def test_files_without_a_header_follow_the_same_rules(tmp_path):
    path = tmp_path / "a.txt"
    for text in ("a;b\n2;0,5\n0,5;1,481", "2,0.5\n0.5,1.481", "2 0,5\n0,5 1,481"):
        path.write_text(text)
        assert read_matrix(path, 2).tolist() == [[2, 0.5], [0.5, 1.481]]
    path.write_text("2\t0.5\n0.5\t1,481")
    with pytest.raises(argand.DataError, match="line 2: .* ambiguous"):
        read_matrix(path, 2)
    path.write_text("flat 0,5\n1++ 0+ rho(770) pi S 1,481")
    assert [threshold for _, threshold in read_wave_list(path)] == [0.5, 1.481]
    path.write_text("flat 0.5\n1++ 0+ rho(770) pi S 1,481")
    with pytest.raises(argand.DataError, match="line 2: .* ambiguous"):
        read_wave_list(path)


@pytest.mark.parametrize("edges", ["mass_lo,mass_hi", "mass_low,mass_high"])
def test_a_table_of_amplitudes_keeps_its_bins(tmp_path, edges):
    path = tmp_path / "a.csv"
    path.write_text(f"mass,{edges},tprime_low,tprime_high,wave,re,im\n1.1,1,1.2,0.1,1,flat,3,0\n")
    result = read_amplitude_table(path, lambda wave: "flat", 1.0)
    assert [result["mass_low"].item(), result["mass_high"].item()] == [1, 1.2]
    assert bool(former_table_misreadings(path)) == ("mass_low" in edges)


@pytest.mark.parametrize("shape", ["f0980FlatteBesII", "f0980BreitWigner"])
def test_rootpwa_names_with_a_line_shape(shape):
    name = f"[1-,0-,0+]=[{shape}[f0_980_0]=[pi-[0,0]pi+][0,0]pi-]"
    assert standard_name(name) == "0-+ 0+ f0(980) pi S"
