"""Pole positions, against continuations that are written out here in s or in q."""

import numpy as np
import pytest
from scipy.interpolate import AAA
from scipy.optimize import fsolve

from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.pole_positions import has_pole, pole_position
from argand.physics.lineshapes.registry import SHAPES

PION, KAON, ETA = 0.1396, 0.4937, 0.5479


@pytest.mark.parametrize("width", [0.004, 0.11, 0.5])
def test_a_running_width_has_its_pole_on_the_second_sheet(width):
    def rate(s, sheet):
        q = np.sqrt((s - (ETA + PION) ** 2) * (s - (ETA - PION) ** 2) / (4 * s) + 0j)
        q *= sheet * np.sign(q.imag) or 1  # the second sheet has Im q < 0
        z = (5 * q) ** 2
        return q / np.sqrt(s) * z**2 / (z**2 + 3 * z + 9)

    def denominator(parts):
        s = complex(*parts)
        value = 1.32**2 - s - 1.32j * width * rate(s, -1) / rate(1.32**2, 1)
        return value.real, value.imag

    expected = np.sqrt(complex(*fsolve(denominator, [1.32**2, -1.32 * width], xtol=1e-10)))
    channel = Channel((ETA, PION), 2, 5.0)
    found = pole_position(SHAPES["breit_wigner"], channel, {"mass": 1.32, "width": width})
    assert found == pytest.approx(expected, abs=1e-9)


def test_a_constant_width_has_the_textbook_pole():
    channel = Channel((0.77, PION), 0, 5.0, running_width=False, unit_peak=True)
    for mass in np.arange(0.8, 2.0, 0.05):
        for width in (1e-4, 0.01, 0.3, 0.4):
            found = pole_position(SHAPES["breit_wigner"], channel, {"mass": mass, "width": width})
            assert found == pytest.approx(np.sqrt(mass**2 - 1j * mass * width), abs=1e-12)


@pytest.mark.parametrize(
    ("name", "L", "values", "masses"),
    [
        ("gounaris_sakurai", 1, {"mass": 0.775, "width": 0.15}, (0.5, 1.1)),
        ("a2_two_channel", 2, {"mass": 1.32, "width": 0.107}, (1.1, 1.6)),
        ("lass", 0, {"mass": 1.43, "width": 0.27, "a": 2.0, "r": 3.0}, (1.0, 1.9)),
        ("flatte", 0, {"mass": 0.93, "g": 0.3, "g2": 0.4, "m2a": KAON, "m2b": KAON}, (0.7, 0.98)),
    ],
)
def test_the_pole_is_that_of_a_rational_fit_on_the_real_axis(name, L, values, masses):
    channel = Channel((PION, PION), L, 5.0)
    m = np.linspace(*masses, 300)
    poles = AAA(m, SHAPES[name](m, channel, **values), rtol=1e-12).poles()
    assert abs(poles - pole_position(SHAPES[name], channel, values)).min() < 1e-5


def test_a_shape_with_a_tabulated_phase_space_has_no_pole():
    assert not has_pole(SHAPES["bowler"])


def test_a_flatte_pole_may_lie_above_the_threshold_of_its_closed_decay():
    values = {"mass": 0.9957, "g": 0.313, "g2": 0.755, "m2a": KAON, "m2b": KAON}
    s = pole_position(SHAPES["flatte"], Channel((PION, PION), 0, 5.0), values) ** 2
    of_pions = np.sqrt(1 - 4 * PION**2 / s)
    of_kaons = 1j * np.sqrt(4 * KAON**2 / s - 1)
    assert s.real > 4 * KAON**2 and s.imag < 0
    assert abs(0.9957**2 - s - 1j * (0.313**2 * of_pions + 0.755**2 * of_kaons)) < 1e-10
