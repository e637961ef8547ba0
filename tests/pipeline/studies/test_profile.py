"""Profiles and MINOS intervals."""

import pytest
from support.results import stored_group

import argand


def test_minos_finds_the_crossings_of_the_profile(toy):
    analysis = argand.load(toy)
    found = argand.profile(analysis, "a2(1320).width", points=5)
    assert [-float(found["lower"]), float(found["upper"])] == pytest.approx(
        [float(found["error"])] * 2, rel=0.1
    )
    fixed = {"stage2.resonances.a2(1320).width": float(found["value"] + found["upper"])}
    nominal = float(stored_group(toy, "stage2")["chi2"])
    assert float(argand.fit_resonances(argand.load(toy, fixed))["chi2"]) - nominal == pytest.approx(
        1, abs=0.02
    )
    with pytest.raises(argand.ConfigError, match="no interval"):
        argand.profile(
            argand.load(toy, {"stage2.chi2": "lambda", "stage2.resamples": 10}), "a2(1320).width"
        )


RANGES = """
[stage2.waves]
"1++ 0+ rho(770) pi S".range = [1.0, 2.0]
"2++ 1+ rho(770) pi D".range = [1.0, 2.0]
"2++ 1+ f2(1270) pi P".range = [1.0, 2.0]
"""


@pytest.mark.slow
def test_studies_take_stored_values_by_name_after_two_tables_are_swapped(toy):
    head, a1, a2 = toy.read_text().split("[stage2.resonances.")
    toy.write_text("[stage2.resonances.".join([head, a1, a2]) + RANGES)
    stored = argand.fit_resonances(argand.load(toy))
    toy.write_text("[stage2.resonances.".join([head, a2, a1]) + RANGES)
    analysis, error = argand.load(toy, {"bootstrap.replicas": 6}), stored["error"]
    scan = argand.profile(analysis, "a2(1320).mass", points=3)
    expected = float(error.sel(parameter="a2(1320).mass"))
    assert [-scan["lower"], scan["upper"]] == pytest.approx([expected] * 2, rel=0.03)
    ratios = (argand.bootstrap(analysis)["error"] / error).sel(parameter=error["parameter"][:4])
    assert ((ratios > 0.3) & (ratios < 2.2)).all()
