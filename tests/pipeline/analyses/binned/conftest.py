"""Events that several tests of binned analyses share."""

import numpy as np
import pytest
from support.lab_events import eta_pi


@pytest.fixture(scope="module")
def photons():
    return eta_pi(np.random.default_rng(2), 20_000)
