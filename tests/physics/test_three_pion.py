"""Three-pion amplitudes and phase space, against another implementation and identities."""

import csv
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from argand.errors import ConfigError
from argand.physics.barrier import barrier_polynomial
from argand.physics.frames import chain_angles
from argand.physics.kinematics import PION, PROTON, breakup
from argand.physics.reaction import Reduced
from argand.physics.spin import clebsch_gordan
from argand.physics.three_pion.diffractive import Diffractive
from argand.physics.three_pion.isobars import ISOBAR_SETS
from argand.physics.trees.integrals import phase_space_integrals
from argand.physics.trees.terms import own_channel, placements
from argand.physics.trees.waves import parse_wave

COMPASS = Diffractive(190.0, ISOBAR_SETS["compass"])


@pytest.fixture(scope="module")
def check(reference):
    return json.loads((reference / "compass_amplitudes.json").read_text())


@pytest.fixture(scope="module")
def events(check):
    names = "pi_minus_1", "pi_minus_2", "pi_plus"
    final = [[event[name] for name in names] for event in check["events"]]
    return np.array([event["beam"] for event in check["events"]]), np.array(final)


def amplitudes(beam, final, waves):
    return COMPASS.amplitudes(COMPASS.reduce(beam, final, {}).decay, waves)[:, 0]


def test_all_87_amplitudes_match_the_reference(check, events):
    expected = (np.array([event["amplitudes"] for event in check["events"]]) @ [1, 1j]).T
    assert len(expected) == 87
    for ours, theirs in zip(amplitudes(*events, check["waves"]), expected, strict=True):
        factor = np.vdot(theirs, ours) / np.vdot(theirs, theirs)
        assert factor == pytest.approx(1, abs=1e-7)
        assert np.abs(ours - factor * theirs).max() < 1e-7 * np.abs(theirs).max()


def test_mass_and_tprime_match_the_reference(check, events):
    reduced = COMPASS.reduce(*events, {})
    assert reduced.mass == pytest.approx([e["m3pi"] for e in check["events"]], abs=1e-9)
    assert reduced.tprime == pytest.approx([e["tprime"] for e in check["events"]], abs=1e-8)


def test_isobars_match_the_reference(check):
    for name, value in check["lineshapes_at_s_1p1"].items():
        isobar, particles = COMPASS.model.states[name], COMPASS.model.particles
        channel = own_channel(placements(isobar, particles)[0], particles)
        ours = isobar.shape(np.sqrt([1.1]), channel)
        assert ours == pytest.approx([complex(*value)], rel=1e-10)


def test_swapping_the_negative_pions_changes_nothing(check, events):
    beam, final = events
    swapped = amplitudes(beam, final[:, [1, 0, 2]], check["waves"])
    assert swapped == pytest.approx(amplitudes(beam, final, check["waves"]), abs=1e-8)


def test_a_mirror_gives_the_reflectivity(check, events):
    signs = np.array([[parse_wave(COMPASS.model, x).reflectivity] for x in check["waves"]])
    mirrored = amplitudes(*(x * [1, 1, -1, 1] for x in events), check["waves"])
    assert mirrored == pytest.approx(signs * amplitudes(*events, check["waves"]), abs=1e-9)


def test_phase_space_integrals_match_the_reference(check):
    states = [parse_wave(COMPASS.model, name).state for name in check["I_aa_m1550"]]
    ours = [phase_space_integrals(COMPASS.model, [state])(1.55)[0] for state in states]
    assert ours == pytest.approx(list(check["I_aa_m1550"].values()), rel=1e-3)


def test_phase_space_matches_the_published_rows(outside):
    rows = list(csv.DictReader(outside("phase_space_published_rows.csv").read_text().splitlines()))
    names = sorted({row["wave"] for row in rows})
    channels = Diffractive(190.0, ISOBAR_SETS["compass-table"]).channels(names, 2.5)
    assert len(rows) == 56
    for row in rows:
        curve = channels[names.index(row["wave"])].phase_space
        ours = curve(float(row["m3pi"])) / curve(2.5)
        assert ours == pytest.approx(float(row["I_over_I2500"]), rel=0.0023, abs=0)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("m", [0.45, 1.55, 5.0])
def test_generated_decays_fill_the_dalitz_plot_evenly(m):
    decay = COMPASS.generate(np.full(200_000, m), np.random.default_rng(1), {}).reshape(-1, 2, 3)
    edges = np.linspace(2 * PION, m - PION, 11)
    fine = np.linspace(2 * PION, m - PION, 20_001)[:-1]
    density = (breakup(m, fine, PION) * breakup(fine, PION, PION)).reshape(10, -1).sum(axis=1)
    expected = density / density.sum() * len(decay)
    for chain in (0, 1):
        angles = chain_angles(decay[:, chain], decay[:, 1 - chain], PION)
        counts = np.histogram(angles[1], edges)[0]
        assert ((counts - expected) ** 2 / expected).sum() < 30


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.floats(0.45, 3), st.floats(0.01, 2), st.permutations(range(3)))
def test_lab_events_conserve_momentum_and_reduce_to_their_origin(m, tprime, order):
    reaction, rng = Diffractive(190.0, COMPASS.constants, tuple(order)), np.random.default_rng(2)
    origin = Reduced(np.full(5, m), np.full(5, tprime), reaction.generate(np.full(5, m), rng, {}))
    beam, final = reaction.to_lab(origin, rng, {})
    recoil = beam + [PROTON, 0, 0, 0] - final.sum(axis=1)
    assert recoil**2 @ [1, -1, -1, -1] == pytest.approx(PROTON**2, abs=1e-8)
    for ours, theirs in zip(reaction.reduce(beam, final, {}), origin, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-7)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("2++ 1+ rho(770) pi S", "cannot add"),
        ("1-+ 1+ rho(770) pi S", "parity"),
        ("1+- 0+ rho(770) pi S", "C = +"),
        ("1++ 2+ rho(770) pi S", "M exceeds"),
        ("2++ 0+ rho(770) pi D", "reflectivity"),
        ("1++ 0+ rho(775) pi S", 'mean "rho.770."'),
        ("1++0+rho", "no wave name"),
    ],
)
def test_impossible_waves_are_refused_by_name(name, reason):
    with pytest.raises(ConfigError, match=reason) as error:
        COMPASS.sector(name)
    assert name in str(error.value)


def test_textbook_values():
    assert barrier_polynomial(1.0, 6) == 1 + 21 + 630 + 18900 + 496125 + 9823275 + 108056025
    assert clebsch_gordan(1, 0, 1, 1, 1) == pytest.approx(-np.sqrt(1 / 2))
    assert clebsch_gordan(2, 0, 1, 0, 1) == pytest.approx(-np.sqrt(2 / 5))
