"""A cell whose events cannot fix its rank. They are simulated here, with real amplitudes."""

import numpy as np
import pytest

import argand
from argand.physics.precomputed import Precomputed
from argand.reporting.results import stored_results
from argand.stage1_massindep import cell

WAVES = ["a", "b", "c", "d"]


@pytest.fixture(autouse=True)
def no_moments(monkeypatch):
    """As for three pions. A reaction that has moments keeps its rank."""
    monkeypatch.setattr(Precomputed, "moments", lambda self, waves: {})


def analysis_of(folder, truth, rank, imaginary=0.0, subtracted=0, **tables):
    rng = np.random.default_rng(1)
    for role in ("data", "generated"):
        psi = rng.uniform(-1, 1, (60_000, 4)) + 0j
        if imaginary:
            psi.imag = imaginary * rng.uniform(-1, 1, psi.shape)
        if role == "data":
            intensity = (np.abs(psi @ truth) ** 2).sum(axis=1)
            psi = psi[rng.uniform(0, intensity.max(), len(psi)) < intensity]
        weight = np.ones(len(psi))
        if role == "data" and subtracted:  # a flat background, and a sideband of its size
            psi = np.vstack([psi, rng.uniform(-1, 1, (2 * subtracted, 4))])
            weight = np.append(weight, np.repeat([1, -1], subtracted))
        mass = np.full(len(psi), 1.05)
        np.savez(folder / f"{role}.npz", mass=mass, amplitudes=psi, weight=weight)
    files = {role: folder / f"{role}.npz" for role in ("data", "generated")}
    return argand.load(
        {
            "output": folder / f"rank-{rank}.zarr",
            "reaction": {"type": "precomputed", "waves": [{"name": name} for name in WAVES]},
            "events": files | {"accepted": files["generated"]},
            "stage1": {"mass": {"edges": [1.0, 1.1]}, "waves": WAVES, "rank": rank, "starts": 6},
            "bootstrap": {"replicas": 3},
        }
        | tables
    )


def test_a_rank_that_the_events_cannot_fix_is_lowered(tmp_path):
    truth = np.array([[1, 0.6j, 0.5 - 0.4j, -0.3 + 0.5j]]).T
    analysis = analysis_of(tmp_path, truth, rank=3)
    lowered = argand.fit_waves(analysis)
    asked = argand.fit_waves(analysis_of(tmp_path, truth, rank=1))
    assert lowered["status"] == "ok"
    assert (lowered["fitted_rank"] == 1).all()
    assert not lowered["amplitude"].values[..., 1:].any()
    assert lowered["rho"].values.real == pytest.approx(asked["rho"].values.real, rel=1e-3)
    assert lowered["intensity_error"].values == pytest.approx(asked["intensity_error"], rel=1e-3)
    assert "In 1 cells, up to 1.05 GeV" in str(argand.describe(lowered.drop_vars("fitted_rank")))
    assert "whole rank" not in str(argand.describe(asked))
    replicas = argand.bootstrap(analysis)["replica_amplitude"].values
    assert replicas[..., 0].all() and not replicas[..., 1:].any()


def test_a_rank_that_the_events_need_is_not_lowered(tmp_path):
    waves = argand.fit_waves(analysis_of(tmp_path, np.diag([1, 0.8, 0.7, 0.6]), rank=2))
    assert waves["status"] == "flat_direction"
    assert (waves["fitted_rank"] == 2).all()
    assert "a lower rank is worse" in waves["message"].item()


@pytest.mark.parametrize(("imaginary", "is_loose"), [(0.01, True), (1.0, False)])
def test_loose_phases_are_stored_and_warned_of(tmp_path, imaginary, is_loose):
    truth = np.array([[1, 0.6j, 0.5 - 0.4j, -0.3 + 0.5j], [0, 0.7, 0.5j, 0.4]]).T
    analysis = analysis_of(tmp_path, truth, rank=2, imaginary=imaginary)
    waves = argand.fit_waves(analysis)
    assert waves["status"] == "ok"
    assert (waves["loose_phases"] == is_loose).all()
    assert ("hardly fix the sign" in str(argand.describe(waves))) == is_loose
    _, warnings = stored_results(analysis)
    assert ("hardly fix the sign" in " ".join(warnings)) == is_loose


def test_a_rank_is_lowered_although_only_the_flat_fit_keeps_its_cushion(tmp_path, monkeypatch):
    monkeypatch.setattr(cell, "_MOST_LEVERAGE", np.inf)
    truth = np.array([[1, 0.6j, 0.5 - 0.4j, -0.3 + 0.5j]]).T
    waves = argand.fit_waves(analysis_of(tmp_path, truth, rank=3, subtracted=5))
    assert waves["status"] == "ok" and waves["intensity_floor"] == 0
    assert (waves["fitted_rank"] < 3).all()


def test_a_hypothesis_counts_the_parameters_of_the_lowered_rank(tmp_path):
    truth = np.array([[1, 0.6j, 0.5 - 0.4j, 0.02]]).T
    hypotheses = {"fewer": {"stage1": {"waves": WAVES[:3]}}}
    lowered, asked = (
        argand.compare(analysis_of(tmp_path, truth, rank, hypotheses=hypotheses)).isel(hypothesis=0)
        for rank in (2, 1)
    )
    assert lowered["delta_ndf"] == asked["delta_ndf"] == 2
    assert lowered["p_value"] == pytest.approx(float(asked["p_value"]), rel=1e-3)
