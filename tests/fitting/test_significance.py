"""Probabilities and significances."""

import numpy as np
import pytest
from scipy import stats

from argand.fitting.agreement import is_overconfident, is_shifted
from argand.fitting.significance import (
    is_far_worse,
    log_tail,
    sigmas,
    toy_probability,
    toy_threshold,
    wilks_threshold,
)


@pytest.mark.parametrize("delta", [0.3, 25.0, 1300.0, 1400.0, 1e6])
def test_one_degree_of_freedom_has_the_root_as_its_significance(delta):
    assert sigmas(log_tail(np.array(delta), np.array(1))) == pytest.approx(np.sqrt(delta))


def test_the_tail_of_four_degrees_of_freedom_has_its_closed_form_where_it_underflows():
    delta = np.array([2.0, 90.0, 5000.0])
    assert log_tail(delta, np.array(4)) == pytest.approx(-delta / 2 + np.log1p(delta / 2))


def test_no_further_parameter_gives_no_probability():
    assert np.isnan(log_tail(np.array(3.0), np.array(0))) and np.isnan(wilks_threshold(np.array(0)))
    assert wilks_threshold(np.array(2)) == pytest.approx(stats.chi2.ppf(0.95, 2))


def test_the_threshold_of_toys_is_where_their_probability_passes_five_per_cent():
    toys = np.append(np.random.default_rng(1).chisquare(3, 119), np.nan)
    threshold = toy_threshold(toys)
    assert toy_probability(np.array(threshold + 1e-9), toys) == pytest.approx(6 / 120)
    assert toy_probability(np.array(threshold), toys) == pytest.approx(7 / 120)
    assert toy_probability(np.array(1e9), toys) == 1 / 120
    assert np.isnan(toy_threshold(toys[:18]))


def test_a_chi2_is_far_worse_whatever_the_scale_of_the_errors():
    for scale in (0.1, 1, 10):
        assert is_far_worse(4286 * scale, 702, 754 * scale, 700)
        assert not is_far_worse(800 * scale, 702, 754 * scale, 700)


def test_a_shift_counts_only_beyond_what_lost_information_explains():
    shift, quick, better = np.array([[0.9, 1, 1], [1.1, 1, 1], [2.3, 1, 0.6], [2.5, 1, 0.6]]).T
    assert is_shifted(shift, quick, better).tolist() == [False, True, False, True]
    assert is_overconfident(np.ones(2), np.array([1.4, 1.6])).tolist() == [False, True]
