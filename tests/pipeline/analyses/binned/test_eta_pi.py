"""The η π example: several polarised samples, moments and branches."""

import shutil

import numpy as np
import pytest
from support.commands import SERIAL
from support.results import pulls

import argand
from argand.analyses.binned.reactions import extra_sources, make_reaction
from argand.cli import execute
from argand.config.sources import event_files
from argand.datasets.events import read_events
from argand.datasets.formats.request import Particles
from argand.examples.catalogue import write_example

TRUTH = {
    "a0(980).mass": 0.98,
    "a0(980).width": 0.075,
    "a2(1320).mass": 1.318,
    "a2(1320).width": 0.107,
}


@pytest.fixture(scope="module")
def finished_eta_pi(once, on_cluster):
    def fill(folder):
        assert execute(["run", str(write_example("eta-pi", folder)), *on_cluster]) == 0

    return once("eta-pi-example", fill)


@pytest.fixture
def eta_pi(finished_eta_pi, tmp_path):
    return shutil.copytree(finished_eta_pi, tmp_path / "fit") / "analysis.toml"


@pytest.mark.slow
def test_eta_pi_recovers_both_resonances(eta_pi):
    results = argand.open(eta_pi.with_name("results.zarr"))
    waves, fit = results["stage1"].to_dataset(), results["stage2"].to_dataset()
    assert fit.attrs["chi2_form"] == "moments" and np.abs(pulls(fit, TRUTH)).max() < 3
    assert 0.85 < fit["chi2"] / fit["ndf"] < 1.15 and set(waves["solutions"].values.ravel()) == {
        2,
        4,
    }
    assert float(waves["luminosity"].sel(sample="parallel").mean()) == pytest.approx(0.5, abs=0.01)
    with (
        np.load(eta_pi.with_name("accepted-45.npz")) as file,
        np.load(eta_pi.with_name("data-45.npz")) as data,
    ):
        everywhere = waves.assign(status=waves["status"].where(False, "ok"))
        weights = argand.event_weights(
            argand.load(eta_pi), everywhere, file["beam"], file["final"], sample="diagonal"
        )
        assert weights.sum() == pytest.approx(len(data["beam"]), rel=1e-3)


@pytest.mark.slow
def test_ambiguous_amplitudes_reach_stage_2_only_on_request(eta_pi, command):
    code, text = command("stage2", eta_pi, "--set", "stage2.chi2=covariance", *SERIAL)
    assert code == 2 and "several equal solutions" in text
    results = argand.open(eta_pi.with_name("results.zarr"))
    waves = results["stage1"].to_dataset()
    nearest = argand.select_branch(waves, fit=results["stage2"])
    branches = [argand.select_branch(waves, conjugate=x) for x in ([], ["positive"])]
    pair, peak = {"wave": "D2+", "wave_b": "D1+"}, {"mass": slice(1.2, 1.45)}
    signs = [np.sign(x["rho"].sel(pair | peak).values.imag).mean() for x in (nearest, *branches)]
    assert abs(signs[0]) == 1 and sorted(signs[1:]) == [-1, 1]
    settings = {"stage2.branch": "continuous", "stage2.starts": 2}
    fit = argand.fit_resonances(argand.load(eta_pi, settings))
    assert fit.attrs["chi2_form"] == "covariance" and "one branch" in " ".join(
        fit.attrs["warnings"]
    )


def test_every_form_of_polarisation_gives_the_same_decays(outside, tmp_path):
    columns = {"degree": "pol_magnitude", "radians": "pol_angle"}
    decays = []
    for name, polarisation in (("data_f64.root", columns), ("data_amptools_pol.root", "beam")):
        data = {"path": str(outside(f"laddu_{name}"))} | (
            {"columns": {"final": ["kshort1", "kshort2"]}} if polarisation == columns else {}
        )
        settings = {
            "samples": {},
            "events.data": data,
            "reaction.polarisation": polarisation,
            "reaction.final_state": ["K(S)0"] * 2,
        }
        analysis = argand.load(write_example("eta-pi", tmp_path), settings)
        reaction, (file,) = (
            make_reaction(analysis),
            event_files(analysis, "data", extra_sources(analysis, "")),
        )
        events = next(read_events(file, Particles(reaction.names, reaction.masses, 0.0)))
        decays.append(reaction.reduce(events.beam, events.final, events.extra).decay)
    assert decays[0] == pytest.approx(decays[1], abs=1e-5) and decays[0][:, 3].min() > 0.3
