"""The bootstrap of both stages."""

import numpy as np
import pytest
from scipy.special import eval_legendre
from support.dalitz_fits import fit
from support.results import stored_group
from support.small_toy import TRUTH

import argand


@pytest.mark.slow
def test_the_bootstrap_confirms_the_errors_and_resumes(toy, client):
    analysis = argand.load(toy, {"bootstrap.replicas": 20})
    first = argand.bootstrap(analysis, client=client)
    stamps = {path: path.stat().st_mtime_ns for path in analysis.cache.glob("bootstrap/**/*.npy")}
    more = argand.bootstrap(argand.load(toy, {"bootstrap.replicas": 60}), client=client)
    assert len(stamps) == 40 and all(path.stat().st_mtime_ns == x for path, x in stamps.items())
    assert (more["replica_value"][:20] == first["replica_value"]).all() and more["status"] == "ok"
    shapes = more.sel(parameter=list(TRUTH))
    assert shapes["error"].values == pytest.approx(shapes["fit_error"].values, rel=0.3)
    ratio = (more["intensity_error"] / stored_group(toy)["intensity_error"]).values[..., :2]
    assert ratio.mean() == pytest.approx(1, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("decimals", [12, 1])
def test_the_bootstrap_tells_events_apart_that_share_variables(tmp_path, decimals):
    """The first amplitude is constant, and with one decimal many events agree in all."""
    rng = np.random.default_rng(2)
    for name, size in (("data", 3000), ("uniform", 9000)):
        cosine = rng.uniform(-1, 1, size).round(decimals)
        if name == "data":
            cosine = cosine[rng.uniform(0, 2.2, size) < np.abs(1 + (0.3 + 0.5j) * cosine) ** 2]
        amplitudes = eval_legendre(np.arange(2), cosine[:, None])
        np.savez(tmp_path / name, mass=rng.uniform(0.8, 1, len(cosine)), amplitudes=amplitudes)
    path = tmp_path / "analysis.toml"
    path.write_text(
        'reaction = {type = "precomputed", waves = ["S", "P"]}\n'
        'events = {data = "data.npz", accepted = "uniform.npz", generated = "uniform.npz"}\n'
        'stage1 = {mass = {edges = [0.8, 0.9, 1.0]}, waves = ["S", "P"], starts = 3}\n'
        "bootstrap.replicas = 60"
    )
    replicas = argand.bootstrap(argand.load(path))
    assert replicas["intensity_error"].values == pytest.approx(
        fit(path)["intensity_error"].values, rel=0.3
    )
    yields = (np.abs(replicas["replica_amplitude"].values) ** 2).sum(axis=(1, 3, 4))
    assert abs(np.corrcoef(yields.T)[0, 1]) < 0.4


@pytest.mark.slow
def test_the_replicas_of_a_phase_may_lie_on_both_sides_of_its_cut(dalitz_toy):
    """A phase is stored within 180° of its start, and this start is opposite to the result."""
    polar = {"shape": "constant", "magnitude": {"start": 0.6}, "phase": {"start": -30}}
    best = fit(dalitz_toy, **{"components.NR": polar}).sel(parameter="NR.phase")
    polar |= {"magnitude": {"start": -0.6}, "phase": {"start": best["value"].item() + 180}}
    analysis = argand.load(dalitz_toy, {"components.NR": polar, "bootstrap.replicas": 8})
    replicas = argand.bootstrap(analysis).sel(parameter="NR.phase")
    assert np.ptp(replicas["replica_value"].values) > 300
    assert 0.4 < replicas["error"] / best["error"] < 2


@pytest.mark.slow
def test_the_bootstrap_varies_the_constraints_of_both_stages(dalitz_toy, toy):
    held = {"components.f.re": {"start": 0.5, "constraint": [0.5, 0.002]}, "bootstrap.replicas": 16}
    replicas = argand.bootstrap(argand.load(dalitz_toy, held))
    assert replicas["error"].sel(parameter="f.re") == pytest.approx(0.002, rel=0.5)
    held = {"stage2.resonances.a2(1320).mass": {"start": 1.318, "constraint": [1.318, 1e-4]}}
    result = argand.fit_resonances(
        argand.load(toy, held | {"stage2.chi2": "lambda", "stage2.resamples": 20})
    )
    assert result["error"].sel(parameter="a2(1320).mass") == pytest.approx(1e-4, rel=0.5)
