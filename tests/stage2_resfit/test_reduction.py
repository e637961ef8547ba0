"""The slopes of the model's leading eigenvectors, and the phase space that a fit remembers."""

import numpy as np
import pytest

from argand.stage2_resfit.known_phase_space import KnownPhaseSpace
from argand.stage2_resfit.reduction import reduce_rank


@pytest.mark.parametrize("sectors", [([0, 1, 2, 3], [4, 5]), ([0, 2, 5, 3], [4, 1])])
def test_the_slopes_give_the_change_of_rho_in_each_sector(sectors):
    sectors = [np.array(waves) for waves in sectors]
    rng = np.random.default_rng(1)
    amplitudes, *slopes = rng.normal(size=(3, 5, 6, 4, 2)) @ [1, 1j]
    reduced, changes = reduce_rank(amplitudes, np.array(slopes), sectors, [2, 1])

    def rho(shift, waves):
        leading = reduce_rank(amplitudes + shift, None, sectors, [2, 1])[0][:, waves]
        return leading @ leading.conj().mT

    for waves in sectors:
        for slope, change in zip(slopes, changes, strict=True):
            half = change[:, waves] @ reduced[:, waves].conj().mT
            expected = (rho(1e-6 * slope, waves) - rho(-1e-6 * slope, waves)) / 2e-6
            assert half + half.conj().mT == pytest.approx(expected, abs=1e-6)


def test_a_remembered_phase_space_has_the_values_of_its_function():
    mass = np.array([1.0, 4.0])
    space = KnownPhaseSpace(np.sqrt, mass)
    space(mass)[:] = 0  # as a user's shape might
    assert [*space(mass), *space(4 * mass)] == [1, 2, 2, 4]
    assert [space(m) for m in (9.0, 9.0, 16.0, 9.0)] == [3, 3, 4, 3]
