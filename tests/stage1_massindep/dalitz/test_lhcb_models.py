"""The two LHCb models against another program, and the moments of the paper."""

import json

import numpy as np
import pytest
from support.examples import example

import argand
from argand.analyses.dalitz.build import make_model
from argand.examples.catalogue import write_example
from argand.stage1_massindep.dalitz.slices import legendre_matrix


@pytest.fixture(scope="module")
def computed(reference):
    return json.loads((reference / "lhcb_and_fat.json").read_text())


@pytest.mark.parametrize("name", ["lhcb-kskpi", "lhcb-b2dkpi"])
def test_fractions_match_another_program(tmp_path, computed, name):
    result = argand.predict(example(tmp_path, name))
    ours = 100 * result["fit_fraction"].sel(component=list(computed[name]))
    assert ours.values == pytest.approx(list(computed[name].values()), rel=0.003)
    for pair, value in computed.get(f"{name} interference", {}).items():
        a, b = pair.split(" & ")
        found = result["interference_fraction"].sel(component=a, component_b=b)
        assert 100 * float(found) == pytest.approx(value, rel=0.003)


def test_coherence_and_amplitudes_match_another_program(tmp_path, command):
    path = write_example("lhcb-kskpi", tmp_path)
    printed = json.loads(command("predict", path, "--json")[1])
    found = printed["coherence"]
    assert [found["R"], found["R_region"]] == pytest.approx([0.577, 0.833], abs=0.001)
    assert found["phase_minus_region"] == pytest.approx(0.9, abs=0.1)
    assert found["region_over_rate_ratio"] == pytest.approx(0.565, abs=0.002)
    assert found["cp_even_fraction"] == pytest.approx(0.777, abs=0.003) and printed["unverified"]
    model, x = make_model(argand.load(path))
    terms = model.exact(x, np.array([[model.decay.total - 2.0], [0.8]]))[:, 0]
    totals = [terms[:11].sum(), terms[11:].sum()]
    assert totals == pytest.approx([4.966046 - 4.363271j, 5.27806 - 11.790713j], rel=1e-5)


def test_the_moments_of_three_waves_follow_the_paper():
    h = np.array([1.0, 0.4 - 0.7j, -0.3 + 0.5j])
    r = np.outer(h, h.conj()).real
    expected = [
        np.trace(r),
        2 * r[0, 1] / 3**0.5 + 4 * r[1, 2] / 15**0.5,
        2 * r[0, 2] / 5**0.5 + 2 * r[1, 1] / 5 + 2 * r[2, 2] / 7,
        6 / 7 * 0.6**0.5 * r[1, 2],
        2 * r[2, 2] / 7,
    ]
    assert (legendre_matrix([0, 1, 2]) * r).sum(axis=(1, 2)) == pytest.approx(expected)
