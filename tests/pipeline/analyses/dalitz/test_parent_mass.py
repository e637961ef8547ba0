"""Candidates whose daughters do not add up to the parent of the config."""

import numpy as np
import pytest
from support.lab_events import PION, analysis_of, decay

import argand
from argand.analyses.dalitz import samples as dalitz

SIZE = 1500


D_PLUS, D_S, KAON = 1.86966, 1.96835, 0.493677
D_CONFIG = """
[reaction]
type = "dalitz"
parent = "D+"
final_state = ["K-", "pi+", "pi+"]

[components.NR]
shape = "constant"
magnitude = 1
phase = 0
"""


def candidates(masses, form, daughters=(KAON, PION, PION)):
    """Decays of fast parents with these masses, as the arrays of an npz file."""
    rng, (a, b, c) = np.random.default_rng(5), daughters
    parents = np.column_stack([np.hypot(masses, 20), 0 * masses, 0 * masses, 20 + 0 * masses])
    isobar, bachelor = decay(rng, parents, rng.uniform(a + b + 0.1, masses - c - 0.1), c)
    final = np.stack([*decay(rng, isobar, a, b), bachelor], axis=1)
    if form == "vectors":
        return {"final": final}
    if form == "momenta":
        return {f"t{i}_p{x}": final[:, i, j + 1] for i in range(3) for j, x in enumerate("xyz")}
    pairs = (0, 1), (0, 2), (1, 2)
    squares = [(final[:, i] + final[:, j]) ** 2 @ [1, -1, -1, -1] for i, j in pairs]
    return dict(zip(["m12_sq", "m13_sq", "m23_sq"], squares, strict=True))


def dalitz_analysis(folder, data, **source):
    return analysis_of(
        folder, D_CONFIG, {"data": data}, {"events.data": {"path": "data.npz"} | source}
    )


def peak(mass, width, background=0):
    rng = np.random.default_rng(6)
    return np.append(rng.normal(mass, width, SIZE), rng.uniform(1.8, 2.05, background))


@pytest.mark.quick_cases(0, 5, 7, 10)
@pytest.mark.parametrize("form", ["vectors", "squares"])
@pytest.mark.parametrize("constrain", [False, True])
@pytest.mark.parametrize("masses", [peak(D_S, 0), peak(D_S, 0.008), peak(D_S, 0.008, 3000)])
def test_another_parent_is_named(tmp_path, form, constrain, masses):
    analysis = dalitz_analysis(tmp_path, candidates(masses, form), constrain_mass=constrain)
    with pytest.raises(
        argand.DataError, match=r"1\.96.* D\(s\)\+, but the parent's mass is 1.8697"
    ):
        dalitz.read_samples(analysis)
    assert "another mass" in dalitz.misreadings(analysis)[0]


def test_a_third_square_may_have_gaps(tmp_path):
    data = candidates(peak(D_PLUS, 0), "squares")
    data["m23_sq"][::2] = np.nan
    (events,) = dalitz.read_samples(dalitz_analysis(tmp_path, data))[1]
    assert events.points[1] == pytest.approx(data["m13_sq"]) and not events.remarks


def test_a_peak_at_no_known_mass_gets_a_warning(tmp_path):
    data = candidates(peak(D_PLUS + 0.03, 0.005), "vectors")
    (events,) = dalitz.read_samples(dalitz_analysis(tmp_path, data, constrain_mass=True))[1]
    assert "add up to a mass of 1.899" in events.remarks[0]


@pytest.mark.parametrize("form", ["momenta", "squares"])
@pytest.mark.parametrize("constrain", [False, True])
def test_a_wrong_daughter_is_named(tmp_path, form, constrain):
    data = candidates(peak(D_PLUS, 0.005), form, (KAON, KAON, PION))
    columns = {"columns": {"final": ["t0", "t1", "t2"]}} if form == "momenta" else {}
    with pytest.raises(argand.DataError, match=r"They would fit it as K-, (K, pi\+|pi\+, K)\."):
        dalitz.read_samples(dalitz_analysis(tmp_path, data, constrain_mass=constrain, **columns))


@pytest.mark.parametrize(
    ("masses", "constrain"),
    [
        (peak(D_PLUS + 0.002, 0.006), False),
        (peak(D_PLUS + 0.002, 0.008, 3000), True),
        (np.append(peak(D_PLUS, 0.008)[:500], peak(D_S, 0.008)), True),
        (np.linspace(1.94, 2.0, SIZE), True),
        (np.append(np.linspace(1.8, 1.83, SIZE), np.linspace(1.91, 1.93, SIZE)), True),
    ],
)
def test_resolution_and_sidebands_stay_usable(tmp_path, masses, constrain):
    analysis = dalitz_analysis(tmp_path, candidates(masses, "vectors"), constrain_mass=constrain)
    (sample,), (events,) = dalitz.read_samples(analysis)
    assert len(sample.weights) > 0.98 * len(masses) and dalitz.misreadings(analysis) == []
    assert not any("add up to" in remark for remark in events.remarks)
