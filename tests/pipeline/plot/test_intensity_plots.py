"""Plots of intensities: sums, selections, bin widths, curves and overlays."""

import numpy as np
import pytest
from support.known_waves import (
    EDGES,
    ERROR,
    NAMES,
    A,
    B,
    C,
    curves,
    known_fit,
    known_waves,
    legend,
    points,
    resonance,
)

from argand import ArgandError, plot


def panel(*arguments, **options):
    return plot.intensity(*arguments, **options).axes[0]


def test_a_sum_over_tprime_adds_errors_in_quadrature():
    ax = panel(known_waves(), A, sum_over="tprime")
    _, values, errors = points(ax)
    assert values == pytest.approx(100 + 400)
    assert errors == pytest.approx(np.hypot(2 * 10 * ERROR, 2 * 20 * ERROR))
    assert "Sum of 2 $t'$ bins" in ax.get_title() and "quadrature" in ax.get_title()
    assert ax.get_ylabel() == "Intensity / 20 MeV"


@pytest.mark.parametrize("select", [[A, B], [B, A, B], lambda name: name.startswith("1++")])
def test_a_coherent_sum_has_the_overlap_in_its_points_and_its_curve(select):
    waves = known_waves()
    ax = panel(waves, select, fit=known_fit(waves))
    _, values, errors = points(ax)
    assert values == pytest.approx(100 + 25 + 2 * (10 * (3 - 4j) * (0.3 + 0.1j)).real)
    slopes = 2 * abs(10 + (0.3 - 0.1j) * (3 + 4j)), 2 * abs(3 + 4j + (0.3 + 0.1j) * 10)
    assert errors == pytest.approx(ERROR * np.hypot(*slopes))
    assert curves(ax)[0][1] == pytest.approx(151)


def test_no_curve_is_drawn_for_a_part_of_a_sum():
    waves = known_waves()
    fit = known_fit(waves)
    assert not curves(panel(waves, [A, B], fit=fit.sel(wave=[A], wave_b=[A])))
    assert not curves(panel(waves, A, sum_over="tprime", fit=fit.isel(tprime=[0])))


def test_spin_totals_group_the_waves():
    waves = known_waves()
    everything, one, two = plot.spin_totals(waves, sum_over="tprime").axes
    assert one.get_title() == "$1^{++}$, 2 waves"
    assert points(one)[1] == pytest.approx(5 * 151)
    assert points(everything)[1] == pytest.approx(points(one)[1] + points(two)[1])
    assert len(plot.spin_totals(waves, by_projection=True).axes) == 4
    assert len(plot.spin_totals(known_waves(names=["S0+", "D0+", "D1+"])).axes) == 3


def test_a_failed_cell_leaves_a_marked_gap_and_no_lower_sum():
    waves = known_waves()
    waves["status"].values[1, 4] = "no"
    for select in (A, [A, B]):
        ax = panel(waves, select, sum_over="tprime")
        mass, values, _ = points(ax)
        assert mass == pytest.approx(np.delete(waves["mass"].values, 4))
        assert np.ptp(values) < 1e-9 and legend(ax) == ["a cell is missing"]


def test_a_wave_that_is_off_counts_as_zero_in_a_fit_and_as_missing_in_a_table():
    waves = known_waves()
    fit = known_fit(waves)
    waves["active"].values[1, 4, 0] = False
    fit["model_rho"].values[1, 4, 0, 0] = np.nan
    ax = panel(waves, A, sum_over="tprime", fit=fit)
    mass, values, _ = points(ax)
    assert values[4] == pytest.approx(100) == np.interp(mass[4], *curves(ax)[0])
    table = waves.assign_attrs(errors="uncorrelated")
    assert len(points(panel(table, A, sum_over="tprime"))[0]) == 29
    assert len(points(panel(table, A, sum_over="mass"))[0]) == 1


def test_shares_and_sums_over_mass():
    waves = known_waves()
    total = 151 + abs(resonance(waves["mass"].values)) ** 2
    assert points(panel(waves, A, relative=True))[1] == pytest.approx(100 / total)
    tprime, values, _ = points(panel(waves, A, sum_over="mass"))
    assert tprime == pytest.approx([0.15, 0.4])
    assert values == pytest.approx([30 * 100 / 0.1, 30 * 400 / 0.4])


def test_the_curve_is_the_model_between_the_bins_too():
    waves = known_waves()
    mass, values = curves(panel(waves, C, fit=known_fit(waves)))[0]
    assert len(mass) > 200
    assert values == pytest.approx(abs(resonance(mass)) ** 2, rel=0.005)


def test_bins_that_do_not_resolve_a_peak_give_a_histogram():
    edges = np.linspace(0.8, 2.4, 9)
    waves = known_waves(edges=edges)
    mass, values = curves(panel(waves, C, fit=known_fit(waves)))[0]
    assert mass == pytest.approx(np.repeat(edges, 2)[1:-1])
    assert values == pytest.approx(np.repeat(abs(resonance(waves["mass"].values)) ** 2, 2))


def test_a_curve_bridges_no_bin_that_was_not_fitted():
    waves = known_waves()
    fit = known_fit(waves)
    fit["model_rho"].values[0, [5, 28]] = np.nan
    mass, _ = curves(panel(waves, C, fit=fit))[0]
    assert np.isnan(mass).sum() == 2 and not ((mass > 1.1) & (mass < 1.12)).any()
    assert mass[-2:] == pytest.approx([1.58, 1.6])  # the last bin, which has no neighbour


def test_the_legend_lists_the_total_and_only_lines_that_can_be_seen():
    waves = known_waves()
    ax = panel(waves, C, fit=known_fit(waves))
    assert legend(ax) == ["fit", "$a_{1}(1260)$", "$a_{2}(1320)$"] and len(curves(ax)) == 3
    ax = panel(waves, C, fit=known_fit(waves, [1]))
    assert legend(ax) == ["fit: $a_{1}(1260)$"] and len(curves(ax)) == 1


def test_all_bins_of_a_panel_are_scaled_to_the_width_on_its_axis():
    ax = panel(known_waves(edges=np.delete(EDGES, 1)), A, label="fine")
    assert points(ax)[1][:2] == pytest.approx([50, 100])
    plot.intensity(known_waves(edges=EDGES[::2]), A, label="coarse", ax=ax)
    assert points(ax, 1)[1] == pytest.approx(50) and ax.get_ylabel() == "Intensity / 20 MeV"


def test_overlays_keep_every_result_in_view_and_in_the_legend():
    waves = known_waves()
    fit = known_fit(waves)
    ax = panel(waves, A, tprime=0.3, fit=fit, label="_high $", color="red")
    plot.intensity(waves, A, tprime=0.1, fit=fit, label="low", ax=ax)
    plot.intensity(waves, A, tprime=0.1, fit=fit, label="another fit", ax=ax)
    assert legend(ax) == [r" _high \$", "low", "another fit"]
    assert len(ax.containers) == 2 and len({line.get_color() for line in ax.lines}) == 3
    assert ax.get_ylim()[1] > 400 and "t'" not in ax.get_title()
    ax.clear()
    plot.intensity(waves, A, ax=ax)
    assert ax.get_ylim()[1] < 200 and ax.get_legend() is None


def test_a_page_loses_a_title_that_an_overlay_makes_wrong():
    waves = known_waves()
    figure = plot.intensities(waves, label="first")
    plot.intensities(waves, label="again", ax=figure.axes)
    assert "0.1 < t' < 0.2" in figure.get_suptitle() and len(figure.axes) == len(NAMES)
    plot.intensities(waves, tprime=0.3, label="second", ax=figure.axes)
    assert not figure.get_suptitle()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda x: plot.spin_totals(x.drop_vars("integral")), 'no "integral"'),
        (lambda x: plot.intensity(x.drop_vars("covariance"), [A, B]), 'no "covariance"'),
        (lambda _: plot.spin_totals(known_waves(names="xyz")), '"x" does not give the spin'),
        (lambda x: plot.intensity(x, "1++"), "There is no wave"),
        (lambda x: plot.intensity(x, lambda name: False), "holds no wave"),
        (lambda x: plot.intensity(x, A, sum_over="t"), "sum_over takes"),
        (lambda x: plot.intensity(x, A, sum_over=["tprime", "mass"]), "one number"),
        (lambda x: plot.intensity(x, A, tprime=0.3, sum_over="tprime"), "one of the two"),
        (lambda x: plot.intensity(x.isel(tprime=[0, 0]), A, sum_over="tprime"), "overlap"),
        (lambda x: plot.intensity(x, A, relative=True, fit=known_fit(x)), "Leave it out"),
        (lambda x: plot.intensity(x, A, color="rde"), "no colour"),
        (lambda x: plot.intensities(x, ax=[panel(x)]), "1 axes for 3 panels"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, message):
    with pytest.raises(ArgandError, match=message):
        draw(known_waves())
