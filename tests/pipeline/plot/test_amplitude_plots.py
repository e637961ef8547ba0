"""An Argand diagram shows measured phases, or says that it does not."""

import numpy as np
import pytest
from support.known_waves import ERROR, A, B, C, curves, known_fit, known_waves, resonance, steady

from argand import ArgandError, plot


def dots(ax):
    return np.asarray(ax.collections[-1].get_offsets()) @ [1, 1j]


def test_real_amplitudes_trace_a_circle_only_under_a_label():
    waves = known_waves(lambda mass: abs(resonance(mass))[:, None] * [1, 2, 3])
    fit = known_fit(known_waves(lambda mass: resonance(mass)[:, None] * [1, 2, 3]))
    ax = plot.argand_diagram(waves, C, fit=fit).axes[0]
    assert dots(ax).imag == pytest.approx(0) and curves(ax)[0][1] == pytest.approx(0)
    assert "Phase against $1^{++}" in ax.get_title()
    ax = plot.argand_diagram(waves, C, fit=fit, phase_from_fit=True).axes[0]
    assert dots(ax) == pytest.approx(3 * resonance(waves["mass"].values))
    assert "taken from the fit, not measured" in ax.get_title()


def test_the_reference_gives_its_phase_and_its_error():
    ax = plot.argand_diagram(known_waves(), A, reference=B).axes[0]
    assert dots(ax) == pytest.approx(6 - 8j)
    x_bars, y_bars = (bars.get_segments()[0] for bars in ax.containers[0][2])
    turn = ERROR / 5  # the error of the reference's phase, which moves the point along 8 + 6i
    assert np.ptp(x_bars[:, 0]) / 2 == pytest.approx(np.hypot(ERROR, 8 * turn))
    assert np.ptp(y_bars[:, 1]) / 2 == pytest.approx(np.hypot(ERROR, 6 * turn))


def test_the_overall_phase_of_a_bin_does_not_matter():
    waves = known_waves(lambda mass: steady(mass) * np.exp(40j * mass)[:, None])
    ax = plot.argand_diagram(waves, C).axes[0]
    assert dots(ax) == pytest.approx(resonance(waves["mass"].values))


def test_the_reference_is_one_wave_at_all_masses():
    waves = known_waves(
        lambda mass: steady(mass) * np.column_stack([mass > 1.2, mass > 0, mass > 0])
    )
    ax = plot.argand_diagram(waves.drop_vars("phase_error"), C).axes[0]
    assert dots(ax) == pytest.approx(resonance(waves["mass"].values) * (3 - 4j) / 5)


def test_origins_of_the_phase_are_not_mixed():
    waves = known_waves()
    ax = plot.argand_diagram(waves, C, label="one").axes[0]
    with pytest.raises(ArgandError, match="another origin"):
        plot.argand_diagram(waves, C, reference=B, ax=ax)
    with pytest.raises(ArgandError, match="not both"):
        plot.argand_diagram(waves, C, reference=B, phase_from_fit=True, fit=known_fit(waves))
    with pytest.raises(ArgandError, match="needs a fit"):
        plot.argand_diagram(waves, C, phase_from_fit=True)
    with pytest.raises(ArgandError, match="do not interfere"):
        plot.argand_diagram(waves.assign_coords(sector=("wave", list("aab"))), C, reference=A)
