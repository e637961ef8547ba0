"""Sums over the rows of one event, and the multiplicities of a bootstrap."""

import numpy as np
import pytest

from argand.fitting.clusters import pair_products, sum_by_event
from argand.fitting.resampling import multiplicities, row_keys


def test_sums_by_event_do_not_depend_on_the_blocks():
    rng = np.random.default_rng(3)
    rows, ids = rng.normal(size=(60, 2)), np.sort(rng.integers(0, 8, 60))
    same = (ids[:, None] == ids) & ~np.eye(60, dtype=bool)
    blocks = np.split(rows, [1, 2, 2, 3, 30])
    assert pair_products(blocks, ids, 2) == pytest.approx(rows.T @ same @ rows)
    assert sum_by_event(np.array([1.0, 2, 4]), np.array([7, 3, 7], np.uint64)).tolist() == [2, 5]


def test_bootstrap_multiplicities_are_poisson_and_follow_the_event():
    rounded = np.random.default_rng(1).normal(size=(100_000, 1)).round(1)
    keys = row_keys(rounded, np.ones(100_000))
    assert set(keys) == set(row_keys(rounded[::-1] * (1 + 1e-13), np.ones(100_000)))
    counts = multiplicities(keys, [1, 2])
    assert (counts.mean(), counts.var()) == pytest.approx((1, 1), abs=0.02)
    assert (multiplicities(keys[::-3], [1, 2]) == counts[::-3]).all()
    assert abs(np.corrcoef(counts, multiplicities(keys, [1, 3]))[0, 1]) < 0.015
