"""The search where false waves can mimic the true ones: harmonics of two angles, in envelopes."""

import numpy as np
import pytest

from argand.stage1_massindep.selection.neighbours import try_neighbours
from argand.stage1_massindep.selection.pool import PoolCell
from argand.stage1_massindep.selection.stepwise import (
    first_fits,
    search_from,
    search_waves,
    threshold,
)

HARMONICS = np.array([(a, b) for a in range(4) for b in range(4)])
SIZE = len(HARMONICS)
TRUTH = {0: 1, 2: 0.8j, 5: -0.6}
LEAST = threshold(SIZE, 0.05)


def harmonics(angles):
    """Ψ (wave, event). A shift of all harmonics changes I only through the envelopes."""
    numbers = np.arange(SIZE)[:, None]
    envelopes = 1 + 0.5 * np.exp(1j * (angles[0] + numbers)) + 0.4 * np.cos(angles[1] + 2 * numbers)
    return envelopes * np.exp(1j * HARMONICS @ angles)


def cell(seed, events=500):
    """A cell of the true waves. A regular grid gives their integrals exactly."""
    steps = np.arange(16) * np.pi / 8
    grid = harmonics(np.reshape(np.meshgrid(steps, steps), (2, -1)))
    rng = np.random.default_rng(seed)
    psi = harmonics(rng.uniform(0, 2 * np.pi, (2, 40 * events)))
    intensity = np.abs(sum(value * psi[wave] for wave, value in TRUTH.items())) ** 2
    drawn = rng.choice(len(intensity), events, p=intensity / intensity.sum())
    return PoolCell(
        psi=psi[:, None, drawn].astype(np.complex64),
        weights=np.ones(events),
        variances=np.ones(events),
        floor=0.0,
        integrals=(grid @ grid.conj().T / grid.shape[1])[None],
        counts=np.array([float(events)]),
        shares=np.ones(1),
        fitted=False,
        monte_carlo_weight=0.0,
        sectors=np.zeros(SIZE, int),
        ranks=np.ones(SIZE, int),
        allowed=np.ones(SIZE, bool),
        kept=np.zeros(SIZE, bool),
        seed=np.array([seed]),
        effective_events=events,
    )


def stepwise(pool):
    return search_from(pool, next(first_fits(pool)), LEAST)


def waves_of(result):
    choice, _ = result
    return np.flatnonzero(choice.on).tolist()


@pytest.mark.parametrize("seed", [3, 4, 7])
def test_a_false_first_wave_does_not_decide_a_cell(seed):
    pool = cell(seed)
    assert waves_of(stepwise(pool)) != list(TRUTH)
    assert waves_of(search_waves(pool, LEAST)) == list(TRUTH)


@pytest.mark.parametrize("seeds", [(0, 3, 4, 7), (7, 4, 3, 0)])
def test_one_right_bin_mends_the_others_from_either_side(seeds):
    numbers = 0, 1, 3, 4  # one bin between them has no fit
    pools = dict(zip(numbers, map(cell, seeds), strict=True))
    bins = {number: stepwise(pool) for number, pool in pools.items()}
    assert sum(waves_of(own) == list(TRUTH) for own in bins.values()) == 1
    try_neighbours(pools.get, bins, LEAST)
    assert [waves_of(own) for own in bins.values()] == [list(TRUTH)] * 4
