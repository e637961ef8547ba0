"""Plots of moments."""

import numpy as np
import pytest
from support.known_waves import known_waves, legend, points

from argand import ArgandError, plot


def test_moments_are_selected_by_a_test_of_names_and_overlaid():
    values = np.ones((2, 30, 3)) * [1, 2, 3]
    dims = "tprime", "mass", "moment"
    waves = known_waves().assign(moment_value=(dims, values), moment_error=(dims, values / 10))
    waves = waves.assign_coords(moment=["H0(0,0)", "H1(0,0)", "H0(2,0)"])
    figure = plot.moments(waves, select=lambda name: name.startswith("H0"), label="one")
    doubled = waves.assign(moment_value=2 * waves["moment_value"])
    plot.moments(doubled, select=["H0(0,0)", "H0(2,0)"], label="two", ax=figure.axes)
    first, second = figure.axes
    assert legend(first) == ["one", "two"] and second.get_ylabel() == "$H_{0}(2,0)$ / 20 MeV"
    assert points(second)[1] == pytest.approx(3) and points(second, 1)[1] == pytest.approx(6)
    assert len(plot.moments(waves, select="H1(0,0)").axes) == 1
    with pytest.raises(ArgandError, match="holds no moment"):
        plot.moments(waves, select=lambda name: False)
