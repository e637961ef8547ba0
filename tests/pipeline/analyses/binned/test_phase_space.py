"""Binned fits with no Monte Carlo of their own, and wave lists that mix files and names."""

import numpy as np
import pytest
from support.lab_events import (
    PHOTON,
    PION,
    analysis_of,
    eta_pi,
    intensities,
    pick,
    s_and_d_wave,
    three_pions,
)

import argand
from argand import observables
from argand.analyses.binned.settings import stage1_settings
from argand.stage1_massindep.likelihood32 import Evaluator

MARK = "not acceptance-corrected"
NO_MONTE_CARLO = {"events.data": "data.npz", "events.monte_carlo": "phase_space"}
THREE_PIONS = """
[reaction]
type = "diffractive"

[stage1]
mass = {edges = [0.9, 1.3]}
waves = ["1++ 0+ rho(770) pi S", "2-+ 0+ f2(1270) pi S", "flat"]
starts = 3
"""


def fit(folder, config, files, overrides=None):
    return argand.fit_waves(analysis_of(folder, config, files, NO_MONTE_CARLO | (overrides or {})))


@pytest.fixture(scope="module")
def photon_data():
    return s_and_d_wave(np.random.default_rng(1), 3000, (0.1, 0.7))


@pytest.mark.slow
@pytest.mark.parametrize("source", ["column", "beam vector", "pion"])
def test_two_pseudoscalars_come_out_as_they_were_made(tmp_path, photon_data, source):
    data = dict(photon_data)
    overrides = {"reaction.polarisation": {"degree": "P", "angle": 0.0}}
    config = PHOTON
    if source == "beam vector":
        data["beam"] = data["beam"] + np.outer(data["P"], [0, 1, 0, 0])
        overrides = {"reaction.polarisation": "beam"}
    elif source == "pion":
        data = s_and_d_wave(np.random.default_rng(2), 3000, beam_mass=PION)
        config = PHOTON.replace("polarisation", "# polarisation")
        overrides = {"reaction.beam": "pi-", "stage1.waves": ["S0-", "D0-"]}
    waves = fit(tmp_path, config, {"data": data}, overrides)
    values, errors = intensities(waves)
    assert (np.abs(values - [2250, 750]) < 3 * errors).all()
    assert (errors < 120).all()
    measured, _, model, _ = waves["histogram"].values[0, 0]
    assert model.sum(axis=1) == pytest.approx(measured.sum(axis=1), rel=1e-4)
    assert ((measured - model) ** 2 / model).mean() < 1.5


@pytest.mark.slow
@pytest.mark.parametrize("subtraction", ["background", "weights"])
def test_three_pion_phase_space_lies_at_the_masses_of_the_signal(tmp_path, subtraction):
    rng = np.random.default_rng(3)

    def signal(size):
        return rng.triangular(0.9, 0.95, 1.3, size)

    # The background sits at high masses, where the f2 wave is many times stronger.
    data = three_pions(rng, np.append(signal(6000), rng.uniform(1.2, 1.3, 1500)))
    sideband = three_pions(rng, rng.uniform(1.2, 1.3, 3000)) | {"weight": np.full(3000, 0.5)}
    files, overrides = {"data": data, "side": sideband}, {"events.background": "side.npz"}
    if subtraction == "weights":
        joined = {name: np.concatenate([data[name], sideband[name]]) for name in data}
        files = {"data": joined | {"weight": np.append(np.ones(7500), -sideband["weight"])}}
        overrides = {}
    drawn = fit(
        tmp_path / "drawn", THREE_PIONS, files, overrides | {"stage1.phase_space_factor": 4}
    )
    own = {"events": {"data": "data.npz", "accepted": "mc.npz", "generated": "mc.npz"}}
    files = {"data": three_pions(rng, signal(500)), "mc": three_pions(rng, signal(60_000))}
    given = fit(tmp_path / "given", THREE_PIONS, files, own)
    assert drawn["generated_events"].item() == 4 * 10_500
    assert drawn["normalisation"].values == pytest.approx(given["normalisation"].values, rel=0.06)


@pytest.mark.slow
def test_order_files_and_the_scale_of_weights_do_not_matter(tmp_path):
    rng = np.random.default_rng(4)
    data = three_pions(rng, rng.uniform(0.9, 1.3, 1500)) | {"weight": rng.uniform(-0.1, 1, 1500)}
    first = fit(tmp_path / "a", THREE_PIONS, {"data": data})
    shuffled = pick(data, rng.permutation(1500))
    shuffled["weight"] = 3 * shuffled["weight"]
    files = {"data1": pick(shuffled, slice(400)), "data2": pick(shuffled, slice(400, None))}
    second = fit(tmp_path / "b", THREE_PIONS, files, {"events.data": "data?.npz"})
    assert second["integral"].values == pytest.approx(first["integral"].values, abs=1e-12)
    assert intensities(second)[0] / 3 == pytest.approx(intensities(first)[0], abs=0.2)
    other_seed = fit(tmp_path / "c", THREE_PIONS, {"data": data}, {"seed": 2})
    assert not np.allclose(other_seed["integral"], first["integral"], atol=1e-5)


@pytest.mark.slow
def test_the_noise_of_the_phase_space_is_in_the_errors(tmp_path, photon_data):
    errors = {}
    for factor in (1, 10, 40):
        overrides = {"stage1.phase_space_factor": factor}
        waves = fit(tmp_path / str(factor), PHOTON, {"data": photon_data}, overrides)
        errors[factor] = observables.intensity(waves, "D0+", relative=True)["error"].item()
    assert 1.25 < errors[1] / errors[40] < 2
    assert errors[10] / errors[40] < 1.12


@pytest.mark.slow
def test_samples_share_their_yield_and_event_weights_give_it_back(tmp_path, photon_data):
    rng = np.random.default_rng(5)
    # The second sample has no event in the upper bin, but must still expect some there.
    files = {"a": photon_data, "b": s_and_d_wave(rng, 1000, 0.4, high=1.32)}
    samples = {name: {"data": f"{name}.npz", "monte_carlo": "phase_space"} for name in files}
    overrides = {"samples": samples, "stage1.mass": {"edges": [1.27, 1.32, 1.37]}}
    analysis = analysis_of(tmp_path, PHOTON, files, overrides)
    waves = argand.fit_waves(analysis)
    assert (waves["status"] == "ok").all()
    uniform = eta_pi(rng, 20_000)
    weights = argand.event_weights(analysis, waves, uniform["beam"], uniform["final"], sample="b")
    assert weights.sum() == pytest.approx(len(files["b"]["P"]), rel=0.03)

    known = {"samples.a.luminosity": 1.0, "samples.b.luminosity": 1.0, "output": "known.zarr"}
    waves = argand.fit_waves(argand.load(analysis.path, overrides | known))
    total = observables.intensity(waves)["value"].values
    assert total == pytest.approx(waves["data_events"].values, rel=1e-3)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"events.accepted": "data.npz"}, "events.monte_carlo: .* accepted is given"),
        ({"events": {"data": "data.npz"}}, 'events.accepted: .* monte_carlo = "phase_space"'),
        ({"stage1.monte_carlo_errors": "independent"}, "two separate samples"),
        ({"simulate": {"truth": "eta-pi", "events": 9, "generated": 9}}, r"\[simulate\] writes"),
        ({"reaction": {"type": "precomputed", "waves": ["S0+", "D0+"]}}, '"precomputed"'),
        ({"events.data": {"path": "data.npz", "constrain_mass": True}}, "constrain_mass: is for"),
        ({"events.data": {"path": "data.npz", "columns": {"parent_mass": "m"}}}, "parent_mass: is"),
        ({"stage1.waves": ["lst.txt", "flat"]}, "lst.txt does not exist"),
        ({"stage1.waves": ["list.txt", "flt"]}, '"flt" is no wave name'),
        ({"stage1.waves": ["compass88"]}, 'Did you mean "compass-88"'),
        ({"stage1.waves": ["list.txt", "S0+"]}, "listed twice"),
    ],
)
def test_refusals(tmp_path, photon_data, overrides, message):
    (tmp_path / "list.txt").write_text("S0+\nD0+\n")
    with pytest.raises(argand.ConfigError, match=message):
        fit(tmp_path, PHOTON, {"data": photon_data}, overrides)


def test_a_list_mixes_files_sets_and_names(tmp_path):
    (tmp_path / "wavelist").write_text("6-+ 2+ rho(770) pi H 1.7\n")
    given = ["6-+ 2+ f2(1270) pi G", "wavelist", "compass-88"]
    analysis = analysis_of(
        tmp_path, THREE_PIONS, {"data": {"beam": np.ones((1, 4))}}, NO_MONTE_CARLO
    )
    mixed = stage1_settings(argand.load(analysis.path, NO_MONTE_CARLO | {"stage1.waves": given}))
    plain = stage1_settings(argand.load(analysis.path, NO_MONTE_CARLO | {"stage1.waves": given[2]}))
    assert mixed["stage1"]["waves"] == [given[0], "6-+ 2+ rho(770) pi H", *plain["stage1"]["waves"]]
    assert mixed["stage1"]["thresholds"] == [0, 1.7, *plain["stage1"]["thresholds"]]


def test_a_rootpwa_list_with_no_flat_wave_or_in_mev_gets_a_warning(tmp_path, command):
    rng = np.random.default_rng(6)
    files = {"data": three_pions(rng, rng.uniform(0.9, 1.3, 300))}
    (tmp_path / "theirs.txt").write_text("1-1++0+rho770_01_pi-.amp\n1-2-+0+f21270_02_pi-.amp 1200")
    (tmp_path / "ours.txt").write_text("1++ 0+ rho(770) pi S\n2-+ 0+ f2(1270) pi S 1.2")
    waves = fit(tmp_path, THREE_PIONS, files, {"stage1.waves": "theirs.txt"})
    assert "no flat wave" in waves.attrs["warnings"][1]
    assert "not MeV" in waves.attrs["warnings"][2]
    options = "--workers=0", "--set=events.data=data.npz", "--set=events.monte_carlo=phase_space"
    for given, warned in (
        ("theirs.txt", True),
        ('["theirs.txt", "flat"]', False),
        ("ours.txt", False),
    ):
        code, text = command(
            "check", tmp_path / "analysis.toml", *options, f"--set=stage1.waves={given}"
        )
        assert code == 0
        assert ("no flat wave" in text) == warned


@pytest.mark.slow
def test_compass_events_are_fitted_from_their_file_and_wave_list(
    outside, tmp_path, command, monkeypatch
):
    (tmp_path / "analysis.toml").write_text(f"""
        [reaction]
        type = "diffractive"
        [events]
        monte_carlo = "phase_space"
        data.path = "{outside("compass2004_3pi.parquet")}"
        data.columns = {{beam = "beam", final = ["pim1", "pim2", "pip"]}}
        [stage1]
        mass = {{edges = [1.26, 1.30]}}
        tprime = {{edges = [0.1, 1.0]}}
        waves = ["{outside("rootpwa_wavelist_2004.txt")}", "flat"]
        rank = 2
    """)
    batches, evaluate = [], Evaluator.__call__

    def counting(evaluator, points):
        batches.append(len(points))
        return evaluate(evaluator, points)

    monkeypatch.setattr(Evaluator, "__call__", counting)
    code, text = command("run", tmp_path / "analysis.toml", "--workers", 0)
    assert code == 0
    assert MARK in text
    assert MARK in (tmp_path / "results-report" / "index.html").read_text()
    assert max(batches) == 30  # all starts descend together
    waves = argand.open(tmp_path / "results.zarr")["stage1"].to_dataset()
    assert waves["data_events"].item() == 27_456
    # From an earlier fit to 150 000 phase-space events of a separate generator, in per cent.
    # A second minimum, with 42 % of 1++, is as good, and wins for some other seeds.
    assert "another minimum lies" in text
    for start, share, error in (("1++", 47.0, 1.5), ("2++", 24.2, 0.8), ("flat", 9.3, 0.8)):
        names = [name for name in waves["wave"].values if name.startswith(start)]
        found = observables.intensity(waves, names, relative=True)
        assert 100 * found["value"].item() == pytest.approx(share, abs=error)
        assert 100 * found["error"].item() == pytest.approx(error, rel=0.3)
