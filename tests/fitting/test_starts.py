"""The seeds of a search, and when it goes on."""

import numpy as np
import pytest

from argand.execution.executor import Executor
from argand.fitting.fit import Attempt
from argand.fitting.starts import Starts, run_starts, search


class Landscape:
    """A fit whose lucky starts end at 0, and whose start i otherwise ends at 10 + i."""

    def __init__(self, lucky, flags=()):
        self.lucky = lucky
        self.flags = flags

    def run_start(self, seed):
        number = 0 if seed is None else seed[-1]
        value = 0.0 if number in self.lucky else 10.0 + number
        return Attempt(np.array([number]), value, self.flags)


def numbers(attempts):
    return [attempt.x[0] for attempt in attempts]


def test_a_seed_names_its_analysis_its_stage_and_its_start():
    starts = Starts(seed=7, stage=2, count=3)
    assert starts.seeds() == [(7, 2, 0), (7, 2, 1), (7, 2, 2)]
    assert starts.seeds(first=3) == [(7, 2, 3), (7, 2, 4), (7, 2, 5)]


def test_only_the_very_first_start_is_that_of_the_config():
    starts = Starts(seed=7, stage=1, count=2, first_from_config=True)
    assert starts.seeds() == [None, (7, 1, 1)]
    assert starts.seeds(first=2) == [(7, 1, 2), (7, 1, 3)]


def test_each_fit_gets_its_own_endings_in_the_order_of_the_seeds():
    fits = [Landscape(lucky={0}), Landscape(lucky={2})]
    endings = run_starts(fits, Starts(1, 1, 3).seeds(), Executor(), "Starts")
    values = [[attempt.value for attempt in attempts] for attempts in endings]
    assert values == [[0, 11, 12], [10, 11, 0]]


@pytest.mark.parametrize(
    ("lucky", "most", "expected"),
    [
        pytest.param({0, 2}, 12, 3, id="confirmed at once"),
        pytest.param({0, 7}, 12, 9, id="confirmed in the third round"),
        pytest.param({4, 10}, 15, 12, id="a later and lower minimum must be confirmed too"),
        pytest.param({0}, 12, 12, id="never confirmed"),
        pytest.param({0, 7}, 0, 3, id="no further rounds allowed"),
    ],
)
def test_a_search_goes_on_while_only_one_start_is_at_the_best(lucky, most, expected):
    attempts = search(Landscape(lucky), Starts(1, 1, count=3, most=most), Executor())
    assert numbers(attempts) == list(range(expected))


def test_a_search_in_which_every_start_is_flagged_is_not_prolonged():
    fit = Landscape(lucky={0}, flags=("not converged",))
    assert len(search(fit, Starts(1, 1, count=3, most=12), Executor())) == 3


class Creeping:
    """A fit whose starts end at these values. The last one pauses, and would go on to −1."""

    def __init__(self, *values):
        self.values = values

    def run_start(self, seed):
        is_last = seed[-1] == len(self.values) - 1
        flags = ("not converged",) if is_last else ()
        return Attempt(np.array([seed[-1]]), self.values[seed[-1]], flags, is_paused=is_last)

    def run_from(self, x):
        return Attempt(x, -1.0, ())


@pytest.mark.parametrize(
    ("values", "end"),
    [
        pytest.param((0, 0, 50), -1, id="within reach"),
        pytest.param((0, 7, 500), -1, id="the best is not confirmed"),
        pytest.param((500,), -1, id="alone"),
        pytest.param((0, 0, 500), 500, id="far above a confirmed minimum"),
    ],
)
def test_a_paused_start_is_finished_unless_it_is_out_of_reach(values, end):
    attempts = search(Creeping(*values), Starts(1, 2, len(values)), Executor())
    assert [attempt.value for attempt in attempts] == [*values[:-1], end]
    assert attempts[-1].flags == (("not converged",) if end > 0 else ())
