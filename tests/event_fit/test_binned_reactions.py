"""The refit of η π against laddu, and that of 3π with no Monte Carlo."""

import numpy as np
import pytest
from support.results import stored_group
from support.small_toy import TRUTH

import argand
from argand.analyses.binned.refit import event_fit, refit_cells
from argand.examples.catalogue import write_example
from argand.execution.executor import Executor


@pytest.mark.slow
def test_eta_pi_reaches_the_minimum_of_laddu(tmp_path):
    from support.laddu_refit import LadduRefit, event_columns

    settings = {
        "simulate.events": 4000,
        "simulate.generated": 12_000,
        "samples.parallel.luminosity": 1,
        "samples.diagonal.luminosity": 2,
        "stage1.mass.bins": 9,
        "stage1.monte_carlo_errors": False,
        "stage1.starts": 3,
        "stage2.starts": 4,
    }
    analysis = argand.load(write_example("eta-pi", tmp_path), settings)
    argand.simulate(analysis)
    waves = argand.fit_waves(analysis)
    stage2 = argand.fit_resonances(analysis)
    fit = event_fit(analysis, waves, stage2, Executor())
    best = fit.run_from(fit.start)
    errors = np.sqrt(np.diag(fit.conclude([best], Executor()).covariance))

    peer = LadduRefit(fit, event_columns(fit, "data"), event_columns(fit, "accepted"), errors)
    x, nll, result = peer.minimise(fit.start, errors=None)
    free = fit.parameters.free
    assert peer.nll(fit.start) > nll + 0.5
    assert best.value == pytest.approx(nll, abs=1e-3) and not best.flags
    assert (np.abs(best.x - x)[free] < 0.01 * errors[free]).all()
    assert errors[free] == pytest.approx(peer.errors(result), rel=0.01)


@pytest.mark.slow
def test_three_pions_agree_with_stage2_on_a_cluster(toy, client):
    waves = stored_group(toy)
    refit = argand.refit(argand.load(toy, {"refit.starts": 2}), client=client)
    assert refit["status"] == "ok" and refit["starts_at_best"] == 2
    free = refit.isel(parameter=refit["free"].values)
    assert (np.abs(free["value"] - free["stage2_value"]) < 0.6 * free["error"]).all()
    assert free["error"].values == pytest.approx(free["stage2_error"].values, rel=0.1)
    assert stored_group(toy).identical(waves)


@pytest.mark.slow
def test_phase_space_stands_in_for_a_perfect_detector(toy):
    analysis = argand.load(toy)
    waves, stage2 = argand.fit_waves(analysis), argand.fit_resonances(analysis)
    text = toy.read_text()
    before, after = text[: text.index("accepted =")], text[text.index("[stage1]") :]
    with np.load(toy.with_name("data.npz")) as data:
        mass = np.sqrt(data["final"].sum(axis=1) ** 2 @ [1, -1, -1, -1])
        kept = (np.arange(len(mass)) % 50 == 0) & (mass > 1.16)  # the first cell is empty
        np.savez(toy.with_name("data.npz"), **{name: x[kept] for name, x in data.items()})
    toy.write_text(f'{before}monte_carlo = "phase_space"\n\n{after}')
    settings = {"refit.starts": 1, "stage1.phase_space_factor": 1}
    refit = refit_cells(argand.load(toy, settings), waves, stage2, Executor())
    assert refit["status"] == "ok" and refit["observed_events"][0] == 0
    assert refit["expected_events"].sum() == pytest.approx(kept.sum(), rel=1e-3)
    a2 = refit.sel(parameter="a2(1320).mass")
    assert abs(a2["value"] - TRUTH["a2(1320).mass"]) < 3 * a2["error"]
