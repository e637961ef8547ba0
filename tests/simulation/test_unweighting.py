"""Drawing unweighted events from a density."""

import numpy as np
import pytest

from argand.simulation.unweighting import thin


def test_thinning_finds_a_peak_that_its_first_look_missed():
    rng = np.random.default_rng(4)

    def propose(size):
        x = rng.random(size)
        return x[:, None], np.where(x < 1e-4, 200.0, 1.0)

    events = thin(propose, 50_000, rng)
    assert (events < 1e-4).sum() == pytest.approx(1000, abs=110)
    assert len(events) == pytest.approx(51_000, abs=800)
