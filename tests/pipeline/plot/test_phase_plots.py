"""Phases are drawn with no jumps of a whole turn."""

import numpy as np
import pytest
from support.known_waves import A, B, curves, known_fit, known_waves, points

from argand import plot


def with_phases(degrees, sizes=10):
    """Waves in which B has these phases against A."""
    turning = sizes * np.exp(1j * np.radians(degrees))
    return known_waves(lambda mass: np.column_stack([10 + 0 * mass, turning, 1 + 0 * mass]))


@pytest.mark.parametrize("fitted", [None, slice(0, 30), slice(12, 16)])
def test_a_phase_goes_on_through_two_turns(fitted):
    waves = with_phases(25 * np.arange(30))
    fit = fitted and known_fit(waves).isel(mass=fitted)
    ax = plot.phase(waves, B, A, fit=fit).axes[0]
    mass, degrees, _ = points(ax)
    assert np.diff(degrees) == pytest.approx(25)
    if fitted:
        x, y = curves(ax)[0]
        assert y == pytest.approx(np.interp(x, mass, degrees))


def test_points_of_no_precision_do_not_wind_the_others_up():
    degrees, sizes = np.zeros(30), np.full(30, 10.0)
    degrees[10:12], sizes[10:12] = (120, 240), 0.1
    drawn = points(plot.phase(with_phases(degrees, sizes), B, A).axes[0])[1]
    assert np.delete(drawn, [10, 11]) == pytest.approx(0)


def test_changes_of_sign_climb_no_staircase():
    drawn = points(
        plot.phase(with_phases(179 * np.arange(30) % 358 + np.arange(30) // 2 * 0.1), B, A).axes[0]
    )[1]
    assert np.ptp(drawn) < 200


def test_an_overlay_takes_the_turn_of_the_first_result():
    ax = plot.phase(with_phases(np.full(30, 175)), B, A, label="one").axes[0]
    other = with_phases(np.full(30, -175))
    plot.phase(other, B, A, fit=known_fit(other), label="two", ax=ax)
    assert points(ax, 1)[1] == pytest.approx(185) and curves(ax)[0][1] == pytest.approx(185)


def test_waves_that_are_never_on_together_say_so():
    waves = known_waves()
    is_low = waves["mass"].values < 1.3
    active = waves["active"].values.copy()
    active[..., 0], active[..., 1] = is_low, ~is_low
    ax = plot.spin_density(waves.assign(active=(waves["active"].dims, active)), select=[A, B]).axes[
        1
    ]
    assert "never on together" in [text.get_text() for text in ax.texts]
    assert not len(ax.get_yticks())
