"""The measures by which generated events are judged to be uniform."""

import numpy as np
import pytest

from argand.physics.trees.phase_space import mass_quantiles
from argand.physics.uniformity import strongest_ripple


def test_pair_mass_quantiles_are_areas_of_the_dalitz_plot():
    pion = 0.13956755
    for mass in (0.5, 1.3, 2.5):
        s12, s13 = np.meshgrid(*[np.linspace(4 * pion**2, (mass - pion) ** 2, 1000)] * 2)
        s23 = mass**2 + 3 * pion**2 - s12 - s13
        inside = np.sqrt(s12[s12 * s13 * s23 > pion**2 * (mass**2 - pion**2) ** 2])
        shares = np.linspace(0.05, 0.95, 7)
        found = mass_quantiles(np.full(7, mass), np.quantile(inside, shares), (pion,) * 3)
        assert found == pytest.approx(shares, abs=1.5e-3)


@pytest.mark.parametrize(("ripple", "fires"), [(0.005, False), (0.03, True)])
def test_a_huge_sample_may_have_the_ripple_of_rounding(ripple, fires):
    means = np.outer(np.ones(8), 1 + ripple * np.cos(np.arange(36))) * 1e8 / 288
    counts = np.random.default_rng(5).poisson(means).astype(float)
    assert bool(strongest_ripple({"x": np.array([counts, counts])})) == fires
