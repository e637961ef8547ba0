"""The errors of a cell with weights and with finite Monte Carlo."""

from dataclasses import replace

import numpy as np
import pytest
from support.baseline import from_cell, slopes
from support.toy_cells import WAVES, phase_space, toy_cell

from argand.stage1_massindep.cell import fit_cell


def fit(cell, **options):
    return fit_cell(cell, seed=[1], starts=6, raised_starts=1, **options)


def reweighted(sample, change):
    return lambda: [(psi, change(w)) for psi, w in sample()]


def with_background(cell, size, rng):
    extra = [phase_space(cell.waves, 1.55, size, rng)[0] for _ in range(2)]
    more = [(psi, np.full(size, sign)) for psi, sign in zip(extra, (1.0, -1.0), strict=True)]
    return replace(cell, data=lambda: [*cell.data(), *more])


@pytest.fixture(scope="module")
def cell():
    return toy_cell(
        [*WAVES[:2], WAVES[3], "flat"], 1.55, 3000, np.random.default_rng(1), weakest=0.3
    )


def test_the_scale_of_weights_acts_as_it_should(cell):
    plain = fit(cell, monte_carlo_errors=True).arrays
    tripled = {
        name: reweighted(getattr(cell, name), lambda w: 3 * w)
        for name in ("data", "accepted", "generated")
    }
    scaled = fit(replace(cell, **tripled), monte_carlo_errors=True).arrays
    assert scaled["rho"] == pytest.approx(3 * plain["rho"], abs=0.1)
    assert scaled["intensity_error"] == pytest.approx(3 * plain["intensity_error"], rel=1e-3)


def test_signed_weights_give_the_plain_minimum_and_its_sandwich(cell):
    mixed = with_background(cell, 500, np.random.default_rng(2))
    found, plain = fit(mixed), from_cell(mixed)
    start = plain.pack([found.arrays["amplitude"][s.waves] for s in cell.sectors])
    best = plain.minimise(start, 1e-15)
    assert found.status == "ok" and found.arrays["intensity_floor"] == 0
    assert found.arrays["nll"] == pytest.approx(best.fun, abs=1e-4)

    def logarithms(x):
        pairs = zip(plain.unpack(x), plain.sectors, strict=True)
        return np.log(sum(abs(t.T @ psi)[0] ** 2 for t, (psi, _, _) in pairs))

    shifts = plain.covariance(best.x) @ (slopes(logarithms, best.x) * plain.weights)
    jacobian = slopes(lambda x: abs(np.concatenate(plain.unpack(x))[:, 0]) ** 2, best.x)
    assert found.arrays["intensity_error"] == pytest.approx(
        np.linalg.norm(jacobian.T @ shifts, axis=1), rel=1e-3
    )


def test_negative_weights_never_end_in_a_spike():
    rng, floors = np.random.default_rng(3), []
    for _ in range(4):
        signal = toy_cell([*WAVES[:2], *WAVES[3:5]], 1.55, 2000, rng, weakest=0.3)
        clean, found = fit(signal), fit(with_background(signal, 700, rng))
        shifts = np.diag(found.arrays["rho"] - clean.arrays["rho"]).real
        assert found.status == "ok" and (abs(shifts) < 3 * found.arrays["intensity_error"]).all()
        assert (found.arrays["intensity_error"] > 0.9 * clean.arrays["intensity_error"]).all()
        floors.append(found.arrays["intensity_floor"])
    assert max(floors) > 0


@pytest.mark.slow
def test_monte_carlo_errors_match_the_spread_over_new_monte_carlo(cell):
    rng, results = np.random.default_rng(4), []
    for _ in range(120):
        psi, seen = phase_space(cell.waves, 1.55, 5000, rng)
        accepted, generated = ([(x, np.ones(x.shape[-1]))].copy for x in (psi[..., seen], psi))
        varied = replace(cell, accepted=accepted, generated=generated)
        results.append(
            np.diag(fit_cell(varied, seed=[1], starts=3, raised_starts=1).arrays["rho"]).real
        )
    on, off = (fit(varied, monte_carlo_errors=x).arrays["intensity_error"] for x in (True, False))
    assert np.sqrt(on**2 - off**2) == pytest.approx(np.std(results, axis=0), rel=0.2)


@pytest.mark.slow
def test_uneven_monte_carlo_weights_give_the_spread_of_a_bootstrap(cell):
    rng = np.random.default_rng(6)
    psi, seen = phase_space(cell.waves, 1.55, 30_000, rng)
    rare = abs(psi[0, 0]) > np.median(abs(psi[0, 0]))
    weights = np.where(rare, 10.0 * (rng.random(len(rare)) < 0.1), 1)

    def with_weights(w):
        accepted, generated = ([(psi[..., k], w[k])].copy for k in (seen & (w > 0), w > 0))
        return replace(cell, accepted=accepted, generated=generated)

    replicas = [with_weights(weights * rng.poisson(size=len(weights))) for _ in range(100)]
    rho = [fit_cell(x, seed=[1], starts=3, raised_starts=1).arrays["rho"] for x in replicas]
    on, off = (
        fit(with_weights(weights), monte_carlo_errors=x).arrays["intensity_error"]
        for x in (True, False)
    )
    assert np.sqrt(on**2 - off**2) == pytest.approx(np.diag(np.std(rho, axis=0)), rel=0.2)
