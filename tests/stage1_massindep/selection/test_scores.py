"""The scores of a selection against real fits, and the costs of runs against simulation."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import chi2
from support.toy_cells import WAVES, sectors_of, toy_cell

from argand.stage1_massindep.integrals import weighted_products
from argand.stage1_massindep.selection.pool import Choice, PoolCell, fit_set, switched
from argand.stage1_massindep.selection.runs import best_pattern, run_cost
from argand.stage1_massindep.selection.scores import for_two_degrees, in_sigmas, score_waves
from argand.stage1_massindep.selection.stepwise import threshold


@pytest.mark.parametrize("rank", [1, 2])
def test_scores_are_what_fits_gain_and_lose(rank):
    names = [name for name in WAVES if "+ " in name[4:]] + [
        "4++ 1+ rho(770) pi G",
        "2-+ 0+ rho(770) pi P",
    ]
    rng, ranks = np.random.default_rng(rank), {"positive": rank}
    cell = toy_cell(names, 1.5, 20_000, rng, generated=100_000, ranks=ranks, weakest=1e-3 * rank**2)
    ((psi, weights),), ((accepted, _),) = cell.data(), cell.accepted()
    integral = weighted_products(accepted, np.ones(accepted.shape[-1])) / accepted.shape[-1]
    sizes, size = np.sqrt(np.diag(integral).real), len(names)
    everywhere = np.ones(size, bool)
    pool = PoolCell(
        (psi / sizes[:, None, None]).astype(np.complex64),
        weights,
        weights,
        0.0,
        (integral / np.outer(sizes, sizes))[None],
        np.array([weights.sum()]),
        np.ones(1),
        False,
        0.0,
        np.zeros(size, int),
        np.full(size, sectors_of(names, ranks)[0].rank),
        everywhere,
        ~everywhere,
        np.ones(1, int),
        len(weights),
    )
    start = 40 * np.exp(2j * np.pi * rng.random((size, rank)))
    whole = fit_set(pool, Choice(everywhere, start, np.ones(1), np.inf))
    scores = score_waves(pool, whole)
    weakest = int(np.argmin(scores.q))
    without = fit_set(pool, switched(whole.choice, weakest, start[0]))
    exact = scores.of_change(weakest, without.choice.nll - whole.choice.nll)
    assert 5 < exact < 200 and scores.inflation == pytest.approx(1, abs=1e-4)
    assert scores.q[weakest] == pytest.approx(exact, rel=0.1)
    outside = score_waves(pool, without)
    assert outside.q[weakest] == pytest.approx(exact, rel=0.1)
    step = np.linalg.norm(outside.starts[weakest])
    assert step == pytest.approx(np.linalg.norm(whole.choice.amplitudes[weakest]), rel=0.15)


def test_probabilities_are_those_of_chi2():
    for q, freedom in product([0.5, 30, 1200], [1, 2, 3, 4]):
        assert for_two_degrees(q, freedom) == pytest.approx(-2 * chi2.logsf(q, freedom), abs=0.01)
    assert in_sigmas(np.array(28.744)) == pytest.approx(5, abs=1e-3)
    assert threshold(235, 0.05) == pytest.approx(16.9, abs=0.02)


def test_the_cost_of_a_run_gives_the_stated_rate():
    assert [run_cost(235, 0.05, n) for n in (1, 10, 100)] == pytest.approx(
        [13, 20.4, 26.6], abs=0.25
    )
    cost, rng = run_cost(10, 1.0, 12), np.random.default_rng(1)
    found = [best_pattern(rng.chisquare(2, 12) - 4, cost).any() for _ in range(10_000)]
    assert np.mean(found) == pytest.approx(0.1, abs=0.01)


def test_the_best_pattern_is_the_best_of_all():
    def total(pattern, gains):
        return gains[pattern].sum() - 3.0 * (np.diff(pattern * 1, prepend=0) > 0).sum()

    patterns = np.array(list(product([False, True], repeat=7)))
    for gains in np.random.default_rng(2).normal(0, 3, (30, 7)):
        gains[gains < -4] = -np.inf
        best = max(total(pattern, gains) for pattern in patterns)
        assert total(best_pattern(gains, 3.0), gains) == pytest.approx(best)
