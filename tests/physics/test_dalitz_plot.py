"""The area, the symmetries and the quadrature of a Dalitz plot, and waves between knots."""

from dataclasses import replace

import numpy as np
import pytest
from support.examples import cleo

from argand.analyses.dalitz.build import make_decay
from argand.physics.dalitz.decay import Decay
from argand.physics.dalitz.knots import Knots
from argand.physics.dalitz.quadrature import quadrature, resonance_edges


def test_a_narrow_peak_has_the_same_integral_in_every_pair():
    decay = Decay(5.279, (0.494,) * 3, ("a", "b", "c"))
    edges = resonance_edges(1.02, 0.004, 22.0)
    points, area = quadrature(decay, [edges] * 3)
    peaks = [
        area @ (1 / ((decay.square(points, pair) - 1.02**2) ** 2 + 0.004**2))
        for pair in ((0, 1), (0, 2), (1, 2))
    ]
    assert peaks == pytest.approx([peaks[0]] * 3, rel=5e-4)


def test_the_plot_has_its_known_area_and_symmetries(tmp_path):
    decay = make_decay(cleo(tmp_path, "C"))
    assert quadrature(decay, [np.empty(0)] * 3)[1].sum() == pytest.approx(3.19895, abs=1e-5)
    assert decay.combinations((0, 1)) == [(0, 1), (0, 2)] and decay.combinations((1, 2)) == [(1, 2)]
    assert len(replace(decay, names=("pi0",) * 3).combinations((0, 1))) == 3


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("real_imag", [-0.5, 0.75, 2.5]),
        ("steps", [0, 1, 4]),
        ("spline", [-0.25, 0.5859375, 2.3125]),
    ],
)
def test_interpolation_rules(rule, expected):
    knots = Knots(np.array([1.0, 2.0, 3.0]), rule)
    at = np.array([0.5, 1.75, 2.5 + 1e-12])
    assert knots.weights(at) @ [0, 1, 4] == pytest.approx(expected)
