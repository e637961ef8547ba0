"""The number of starts that "auto" takes, and the minimum that it finds. Events are simulated."""

import numpy as np
import pytest
from support.toy_cells import WAVES, toy_cell

from argand.datasets.wave_lists import WAVE_SETS, read_wave_list
from argand.stage1_massindep.cell import fit_cell
from argand.stage1_massindep.descent import Descender
from argand.stage1_massindep.likelihood32 import tile
from argand.stage1_massindep.preparation import prepare
from argand.stage1_massindep.raised_starts import without_stranded
from argand.stage1_massindep.search import search
from argand.stage1_massindep.start_count import MOST_STARTS


@pytest.fixture(scope="module")
def threshold_cell():
    """Sixty waves with almost real amplitudes, for 1000 events."""
    waves = [name for name, threshold in read_wave_list(WAVE_SETS["compass-88"]) if not threshold]
    waves = [*waves[:59], "flat"]
    return toy_cell(waves, 0.54, 1000, np.random.default_rng(3), weakest=0.3)


@pytest.fixture(scope="module")
def threshold_fit(threshold_cell):
    return fit_cell(threshold_cell, seed=[1], starts="auto", raised_starts=1)


def test_an_easy_cell_takes_six_starts_and_ends_where_thirty_do():
    cell = toy_cell(WAVES[:2] + WAVES[3:5], 1.55, 8000, np.random.default_rng(5), weakest=0.2)
    auto = fit_cell(cell, seed=[1], starts="auto", raised_starts=1).arrays
    many = fit_cell(cell, seed=[2], starts=30, raised_starts=5).arrays
    assert auto["start_count"] == auto["starts_at_best"] == 6
    assert many["start_count"] == 30
    assert auto["nll"] == pytest.approx(many["nll"], abs=1e-6)
    assert auto["intensity_error"] == pytest.approx(many["intensity_error"], rel=1e-4)


def test_a_cell_at_threshold_takes_many_starts_and_matches_200_plain_ones(
    threshold_cell, threshold_fit
):
    plain = search(prepare(threshold_cell).likelihood(), [7], 200, 0)
    assert (plain.start_nll < plain.best.value + 0.5).mean() < 0.1
    assert 30 < threshold_fit.arrays["start_count"] <= MOST_STARTS
    assert threshold_fit.arrays["nll"] < plain.best.value + 0.5


def test_the_record_of_a_search_with_hops_adds_up(threshold_fit):
    found = threshold_fit.arrays
    assert found["minimum_starts"].sum() == found["start_count"] == len(found["start_nll"])
    assert found["minimum_starts"][0] == found["starts_at_best"] >= 1
    assert found["start_nll"].min() == found["minimum_nll"][0] == found["nll"]
    assert (np.diff(found["minimum_nll"]) >= 0).all()


def test_amplitudes_have_the_nll_that_is_stored_with_them_if_only_hops_find_them(threshold_cell):
    prepared = prepare(threshold_cell)
    likelihood = prepared.likelihood()

    def nll(amplitude):
        parts = [amplitude[sector.waves, : sector.rank] for sector in threshold_cell.sectors]
        return likelihood(prepared.point(parts))[0]

    lone = 0
    for seed in range(6):
        found = fit_cell(threshold_cell, seed=[seed], starts=6, raised_starts=1).arrays
        lone += found["starts_at_best"] == 1
        assert nll(found["amplitude"]) == pytest.approx(found["nll"], abs=1e-6)
        minima = [nll(amplitude) for amplitude in found["minimum_amplitude"]]
        assert minima == pytest.approx(found["minimum_nll"][: len(minima)], abs=0.01)
    assert lone >= 3


def test_the_same_events_and_seed_give_the_same_search(threshold_cell, threshold_fit):
    again = fit_cell(threshold_cell, seed=[1], starts="auto", raised_starts=1)
    np.testing.assert_array_equal(again.arrays["start_nll"], threshold_fit.arrays["start_nll"])
    np.testing.assert_array_equal(again.arrays["rho"], threshold_fit.arrays["rho"])


@pytest.fixture(scope="module")
def crowded_cell():
    """The likelihood of 20 waves, with so many events that the first steps see a sixth of them."""
    waves = [name for name, threshold in read_wave_list(WAVE_SETS["compass-88"]) if not threshold]
    cell = toy_cell([*waves[:19], "flat"], 1.0, 15_000, np.random.default_rng(4), weakest=0.05)
    return prepare(cell).likelihood()


def test_only_stranded_starts_are_lifted_and_they_come_down(crowded_cell):
    descender = Descender(tile(crowded_cell), crowded_cell.shapes)
    near = descender.approach([descender.random_start([1, i]) for i in range(3)])
    far = [descender.random_start([2, i]) for i in range(3)]
    best = near[np.argmin(descender.values(near))]
    after = without_stranded(descender, np.array([best, *far]), seed=[1], first=0)
    np.testing.assert_array_equal(after[0], best)
    heights = descender.values(np.array(far)) - descender.values(best[None])
    assert (descender.values(after[1:]) - descender.values(best[None]) < heights / 10).all()


def test_a_crowded_cell_matches_60_plain_starts(crowded_cell):
    plain = search(crowded_cell, [7], 60, 0)
    assert search(crowded_cell, [1], "auto", 1, hop=True).best.value < plain.best.value + 1e-3
