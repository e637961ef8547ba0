"""Replicas that descend together, against a whole fit of each by itself. Events are simulated."""

from dataclasses import replace

import numpy as np
import pytest
from support.toy_cells import WAVES, toy_cell

from argand.stage1_massindep.cell import fit_cell
from argand.stage1_massindep.joint_replicas import Counts, refit_together
from argand.stage1_massindep.preparation import prepare

ROLES = "data", "accepted", "generated"
SEEDS = [(1, 0), (1, 1), (1, 2)]


@pytest.fixture(scope="module")
def weighted():
    """A cell with uneven weights, its nominal T, and the counts of three replicas."""
    rng = np.random.default_rng(5)
    cell = toy_cell(WAVES, 1.55, 5000, rng, weakest=0.3)
    chunks = {role: getattr(cell, role)()[0][0] for role in ROLES}
    weights = {role: rng.uniform(0.5, 1.5, psi.shape[-1]) for role, psi in chunks.items()}
    cell = replace(cell, **{role: [(chunks[role], weights[role])].copy for role in ROLES})
    nominal = fit_cell(cell, seed=[1], starts=6, raised_starts=1).arrays["amplitude"]
    return cell, nominal, Counts(*(rng.poisson(1, (3, len(weights[role]))) for role in ROLES))


@pytest.mark.parametrize("roles", [ROLES, ROLES[:1]])
def test_each_replica_ends_where_its_own_fit_does(weighted, roles):
    cell, nominal, counts = weighted
    counts = counts._replace(**dict.fromkeys(set(ROLES) - set(roles)))
    for i, amplitude in enumerate(refit_together(prepare(cell), counts, nominal, SEEDS)):
        resampled = {}
        for role in roles:
            ((psi, weights),) = getattr(cell, role)()
            resampled[role] = [(psi, weights * getattr(counts, role)[i])].copy
        alone = fit_cell(replace(cell, **resampled), seed=[2], starts=6, raised_starts=1).arrays
        for sector in cell.sectors:
            own = amplitude[sector.waves]
            gaps = np.abs(own @ own.conj().T - alone["rho"][np.ix_(sector.waves, sector.waves)])
            assert gaps.max() < 0.01 * alone["intensity_error"].max()
            overlap = own.conj().T @ nominal[sector.waves]  # Hermitian in the nominal's phases
            assert overlap == pytest.approx(overlap.conj().T, abs=1e-6)


def test_a_replica_does_not_depend_on_the_others_of_its_batch(weighted):
    cell, nominal, counts = weighted
    together = refit_together(prepare(cell), counts, nominal, SEEDS)
    last = refit_together(prepare(cell), Counts(*(x[2:] for x in counts)), nominal, SEEDS[2:])
    assert last[0] == pytest.approx(together[2], abs=1e-3)


def test_a_replica_with_no_events_fails_alone(weighted):
    cell, nominal, counts = weighted
    counts = counts._replace(data=counts.data * [[1], [0], [1]])
    amplitudes = refit_together(prepare(cell), counts, nominal, SEEDS)
    assert np.isnan(amplitudes).all(axis=(1, 2)).tolist() == [False, True, False]
    assert np.isfinite(amplitudes[[0, 2]]).all()
