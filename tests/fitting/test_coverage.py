"""The statistics of pulls, against their scatter over many repeated studies."""

import numpy as np
import pytest

from argand.fitting.coverage import pooled_statistics, pull_statistics, shift_statistics


@pytest.mark.parametrize("name", ["pull_mean", "pull_width", "coverage"])
@pytest.mark.parametrize("tails", ["normal", "laplace"])
def test_an_error_is_the_scatter_between_studies(name, tails):
    found = pull_statistics(getattr(np.random.default_rng(1), tails)(size=(200, 2000)))
    assert found[f"{name}_error"].mean() == pytest.approx(found[name].std(), rel=0.1)


def test_toys_with_no_pull_do_not_count():
    found = pull_statistics(
        np.array([[0.5, np.nan], [np.nan, np.nan], [-1.5, np.nan], [7, np.nan]])
    )
    assert list(found["pull_count"]) == [3, 0]
    assert list(found["outliers"]) == [1, 0]
    assert found["pull_mean"] == pytest.approx([2, np.nan], nan_ok=True)
    assert found["coverage"] == pytest.approx([1 / 3, np.nan], nan_ok=True)
    assert found["coverage_2sigma"][0] == pytest.approx(2 / 3)
    assert shift_statistics(np.array([[1.0], [3.0]]), np.ones((2, 1)))["bias_error"] == [1]


def test_copies_of_one_pull_do_not_shrink_a_pooled_error():
    pulls = np.random.default_rng(2).normal(size=(100, 1))
    pooled = pooled_statistics(np.repeat(pulls, 30, axis=1))
    assert pooled["pull_mean"] == pytest.approx(pulls.mean())
    assert pooled["pull_mean_error"] == pytest.approx(pulls.std(ddof=1) / 10)
