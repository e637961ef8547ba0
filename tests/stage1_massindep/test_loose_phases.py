"""Two waves at rank 2, whose decay amplitudes are almost real. The events are simulated here."""

import numpy as np
import pytest

from argand.stage1_massindep.cell import fit_cell
from argand.stage1_massindep.integrals import Sector
from argand.stage1_massindep.preparation import Cell

TRUTH = np.array([[1, 0], [0.6 * np.exp(0.2j), 0.7]])
TRUE_PHASE = np.angle((TRUTH @ TRUTH.conj().T)[0, 1], deg=True)


def fitted(seed, imaginary, *, turns=(0, 0), common=0.0, weight=1.0):
    """The pull of the phase, and whether it is loose. `turns` and `common` are phases of Ψ."""
    rng = np.random.default_rng(seed)
    generated, data = (
        rng.uniform(-1, 1, (2, n)) + 1j * imaginary * rng.uniform(-1, 1, (2, n))
        for n in (40_000, 15_000)
    )
    intensity = (np.abs(TRUTH.T @ data) ** 2).sum(axis=0)
    data = data[:, rng.uniform(0, intensity.max(), len(intensity)) < intensity]

    def chunks(psi, weight=1.0):
        phases = np.array(turns)[:, None] + common * psi[0].real
        return [((psi * np.exp(1j * phases))[:, None], np.full(psi.shape[1], weight))].copy

    samples = chunks(data, weight), chunks(generated), chunks(generated)
    cell = Cell(["a", "b"], [Sector(np.arange(2), 2)], *samples)
    fit = fit_cell(cell, seed=(seed,), starts=6, raised_starts=1, unit=weight)
    assert fit.status == "ok"
    phase = np.angle(fit.arrays["rho"][0, 1] * np.exp(1j * (turns[0] - turns[1])), deg=True)
    return (phase - TRUE_PHASE) / fit.arrays["phase_error"][0, 1], fit.arrays["loose_phases"].all()


@pytest.mark.parametrize(
    "rewriting", [{}, {"turns": (0.4, 1.5)}, {"common": 2.0}, {"weight": 1e-3}], ids=str
)
def test_just_those_phases_are_loose_that_are_far_off(rewriting):
    pulls, loose = zip(*(fitted(seed, 0.015, **rewriting) for seed in range(12)), strict=True)
    wrong = np.abs(pulls) > 5
    assert 0 < wrong.sum() < len(wrong)
    assert list(loose) == list(wrong)


def test_phases_that_the_events_see_are_not_loose():
    pulls, loose = zip(*(fitted(seed, 1.0) for seed in range(12)), strict=True)
    assert np.abs(pulls).max() < 3.5
    assert not any(loose)
