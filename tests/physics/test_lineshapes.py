"""Unitarity, phases and special cases of the line shapes."""

import numpy as np
import pytest

from argand.physics.kinematics import breakup
from argand.physics.lineshapes.breit_wigner import breit_wigner
from argand.physics.lineshapes.channel import Channel
from argand.physics.lineshapes.flatte import flatte
from argand.physics.lineshapes.lass import glass, lass


def test_a_flatte_is_unitary_below_its_second_threshold():
    m, channel = np.linspace(0.7, 1.4, 9), Channel((0.494, 0.140), 0, 1.5)
    amplitude = flatte(m, channel, mass=1.47, g=0.55, g2=0.23, m2a=0.494, m2b=0.958)
    rho = np.sqrt((1 - (0.634 / m) ** 2) * (1 - (0.354 / m) ** 2))
    assert np.abs(1 + 2j * 0.55**2 * rho * amplitude) == pytest.approx(1)


def test_lass_is_unitary_and_contains_its_special_cases():
    m, channel = np.linspace(0.7, 1.36, 7), Channel((0.494, 0.140), 0, 1.5, mass_range=(0.7, 1.36))
    shape, q = {"mass": 1.435, "width": 0.279, "a": 1.95, "r": 1.76}, breakup(m, 0.494, 0.140)
    plain = lass(m, channel, **shape)
    assert np.abs(1 + 2j * q / m * plain) == pytest.approx(1)
    assert glass(m, channel, **shape) == pytest.approx(plain)
    ratio = lass(m, channel, **shape | {"a": 0.0}) / breit_wigner(
        m, channel, mass=1.435, width=0.279
    )
    assert ratio == pytest.approx(ratio[0].real)
    factor = lass(m, channel, **shape, b1=2.0, b2=-1.0, b3=0.5) / plain
    x = m / 1.435
    exponent = 2 * x - x**2 + x**3 / 2
    assert np.log(factor) == pytest.approx(exponent - exponent[3])


def test_a_breit_wigner_turns_anticlockwise_through_90_degrees():
    channel = Channel((0.77, 0.14), 2, 5.0, running_width=False, unit_peak=True)
    values = breit_wigner(np.sqrt(1.69 + np.array([-0.13, 0, 0.13])), channel, mass=1.3, width=0.1)
    assert values == pytest.approx([0.5 + 0.5j, 1j, -0.5 + 0.5j])
