"""Binned fits of files with several rows for each event, and what is kept of each file."""

import logging

import numpy as np
import pytest
import uproot
from support.lab_events import (
    ETA,
    PHOTON,
    PI0,
    PROTON,
    analysis_of,
    eta_pi,
    intensities,
    pick,
    s_and_d_wave,
)

import argand
from argand.analyses.binned import events as sorting
from argand.datasets import cells
from argand.physics.reaction import Reduced
from argand.physics.two_pseudoscalars import TwoPseudoscalars

FILES = {f"events.{role}.path": f"{role}.npz" for role in ("data", "accepted", "generated")}
IDS = {"events.data.event_id": "event"}


@pytest.fixture(scope="module")
def events():
    """Uneven weights, so that the errors are a sandwich with or without ids."""
    rng = np.random.default_rng(1)
    files = {"data": s_and_d_wave(rng, 3000, 0.4), "generated": eta_pi(rng, 6000)}
    files["accepted"] = pick(files["generated"], files["generated"]["final"][:, 1, 0] > 1.5)
    for arrays in files.values():
        arrays["weight"] = np.ones(len(arrays["beam"]))
        arrays["event"] = np.arange(len(arrays["beam"]))
    files["data"]["weight"] = rng.uniform(0.5, 1.5, len(files["data"]["beam"]))
    return files


def as_candidates(arrays):
    """Each event 1 to 6 times, in random order, with rows that share its weight."""
    rng = np.random.default_rng(2)
    copies = rng.integers(1, 7, len(arrays["beam"]))
    rows = rng.permutation(np.repeat(np.arange(len(copies)), copies))
    return pick(arrays | {"weight": arrays["weight"] / copies}, rows)


def fit(folder, files, overrides):
    return argand.fit_waves(analysis_of(folder, PHOTON, files, overrides))


def assert_same_errors(waves, expected, tolerance=2e-3):
    assert intensities(waves)[0] == pytest.approx(intensities(expected)[0], rel=1e-3)
    for name in ("intensity_error", "moment_error"):
        assert waves[name].values == pytest.approx(expected[name].values, rel=tolerance)
    free, wanted = (np.diag(x["free_moment_information"].values[0, 0]) for x in (waves, expected))
    assert free == pytest.approx(wanted, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("generated_weights", ["even", "uneven", "repeated"])
def test_candidates_have_the_errors_of_their_events(tmp_path, events, generated_weights):
    once = dict(events)
    if generated_weights == "uneven":
        for role in ("accepted", "generated"):
            once[role] = events[role] | {"weight": 1.0 + events[role]["final"][:, 0, 0] % 0.01 * 99}
    expected = fit(tmp_path / "once", once, FILES)
    roles = ["data", "accepted", "generated"][: 3 if generated_weights == "repeated" else 2]
    files = once | {role: as_candidates(once[role]) for role in roles}
    ids = {f"events.{role}.event_id": "event" for role in roles}
    waves = fit(tmp_path / "rows", files, FILES | ids)
    assert_same_errors(waves, expected)
    assert waves["histogram"].values == pytest.approx(expected["histogram"].values, rel=2e-3)
    unaware = fit(tmp_path / "unaware", files, FILES)
    assert (intensities(unaware)[1] < 0.8 * intensities(expected)[1]).all()


def test_an_id_that_names_no_event_is_refused(tmp_path, events):
    with pytest.raises(argand.ConfigError, match="data.event_id: .* one and the same id"):
        fit(tmp_path, events, FILES | {"events.data.event_id": "event % 2"})


@pytest.mark.slow
def test_a_tree_with_each_event_twice(tmp_path, reference):
    """The angles are a separate generator's. Each event once gives 175.8, 94.0 and 125.5."""
    stored = np.load(reference / "photon_angles.npz")
    angles = {role: stored[role] * [1, np.pi, np.pi] / 32767 for role in ("data", "generated")}
    angles["accepted"] = angles["generated"][stored["is_accepted"]]
    angles["data"] = np.repeat(angles["data"], 2, axis=0)
    reaction = TwoPseudoscalars(("eta", "pi0"), (ETA, PI0), 0.0, 8.5, helicity=True)
    for role, values in angles.items():
        size = len(values)
        reduced = Reduced(np.full(size, 1.3), np.full(size, 0.3), np.pad(values, ((0, 0), (0, 1))))
        beam, final = reaction.to_lab(reduced, np.random.default_rng(0), {})
        recoil = beam + [PROTON, 0, 0, 0] - final.sum(axis=1)
        final = np.concatenate([recoil[:, None], final], axis=1)
        branches = {"Weight": np.full(size, 0.5), "event": np.arange(size) // 2}
        for i, name in enumerate(("E", "Px", "Py", "Pz")):
            branches |= {f"{name}_Beam": beam[:, i], f"{name}_FinalState": final[:, :, i]}
        with uproot.recreate(tmp_path / f"{role}.root") as file:
            file.mktree("kin", {k: np.dtype((x.dtype, x.shape[1:])) for k, x in branches.items()})
            file["kin"].extend(branches)
    keys = {f"events.{role}.path": f"{role}.root" for role in angles} | IDS
    keys |= {"reaction.final_state": ["eta", "pi0"], "reaction.polarisation.degree": 0.35}
    keys |= {"stage1.waves": ["S0+", "D2+", "D0+"], "stage1.monte_carlo_errors": False}
    values, errors = intensities(fit(tmp_path, {}, keys))
    assert values == pytest.approx([2747, 3859, 1429], abs=1)
    # Those are from the Hessian, which a sandwich matches within its own noise.
    assert errors == pytest.approx([175.8, 94.0, 125.5], rel=0.03)


@pytest.mark.slow
def test_an_event_may_lie_in_several_files_and_in_the_background(tmp_path, events):
    data = events["data"]
    expected = fit(tmp_path / "once", events, FILES)
    more = data | {"weight": 0.6 * data["weight"]}
    files = events | {"data1": more, "data2": pick(more, slice(None, None, -1))}
    files["side"] = data | {"weight": 0.2 * data["weight"]}
    keys = {
        "events.data.path": "data[12].npz",
        "events.background": {"path": "side.npz", "event_id": "event"},
    }
    waves = fit(tmp_path / "spread", files, FILES | IDS | keys)
    assert_same_errors(waves, expected)
    assert "If the numbers restart" in waves.attrs["warnings"][0]
    assert expected.attrs["warnings"] == []


@pytest.mark.slow
def test_fitted_luminosities_count_events_and_samples_share_none(tmp_path, events):
    first, second = (pick(events["data"], part) for part in (slice(1500), slice(1500, 2900)))
    second["event"] = np.arange(1400)
    # The second sample's own acceptance makes the luminosities matter.
    seen = events["generated"]["final"][:, 0, 0] > 4.5
    files = events | {"a": first, "b": pick(second, second["final"][:, 0, 0] > 4.5)}
    files["accepted_a"], files["accepted_b"] = events["generated"], pick(events["generated"], seen)
    keys = {}
    for name in "ab":
        keys[f"samples.{name}.data.path"] = f"{name}.npz"
        keys[f"samples.{name}.accepted"] = f"accepted_{name}.npz"
        keys[f"samples.{name}.generated"] = "generated.npz"
    expected = fit(tmp_path / "once", files, keys)
    for named in ("a", "ab"):
        rows = files | {name: as_candidates(files[name]) for name in named}
        ids = {f"samples.{name}.data.event_id": "event" for name in named}
        assert_same_errors(fit(tmp_path / named, rows, keys | ids), expected)


@pytest.mark.slow
def test_the_cushion_weighs_an_event_and_not_its_rows(tmp_path, events):
    data = pick(events["data"], slice(300))
    data["weight"] = np.append(-12.0, data["weight"][1:])
    expected = fit(tmp_path / "once", events | {"data": data}, FILES)
    rows = pick(data | {"weight": data["weight"] / 40}, np.tile(np.arange(300), 40))
    waves = fit(tmp_path / "rows", events | {"data": rows}, FILES | IDS)
    assert expected["intensity_floor"].item() > 0
    assert waves["intensity_floor"].item() == pytest.approx(expected["intensity_floor"].item())
    assert intensities(waves)[1] == pytest.approx(intensities(expected)[1], rel=5e-3)


@pytest.mark.slow
def test_the_bootstrap_draws_once_for_each_event(tmp_path, events):
    rows = as_candidates(events["data"])
    # Candidates differ a little, so that only the id can tell what belongs together.
    rows["final"] = rows["final"] * np.random.default_rng(4).normal(1, 1e-9, rows["final"].shape)
    keys = FILES | IDS | {"bootstrap.replicas": 5, "stage1.monte_carlo_errors": False}
    spreads = [
        argand.bootstrap(analysis_of(tmp_path / name, PHOTON, events | {"data": data}, keys))
        for name, data in (("once", events["data"]), ("rows", rows))
    ]
    once, repeated = (x["intensity_error"].values for x in spreads)
    assert (once > 10).all()
    assert repeated == pytest.approx(once, rel=5e-3)


def test_check_prints_the_cut_flow_and_reads_no_file_twice(tmp_path, events, command, monkeypatch):
    data = {name: events["data"][name] for name in ("beam", "final", "event")}
    data["sWeight"] = events["data"]["weight"]
    files = events | {"job1": data, "job2": pick(data, slice(0))}
    config = f"""{PHOTON.replace("1.37", "1.32")}
        [events]
        data = {{path = "job?.npz", cut = "event < 2000"}}
        accepted = "accepted.npz"
        generated = "generated.npz"
    """
    analysis = analysis_of(tmp_path, config, files, {})
    code, text = command("check", analysis.path, "--workers", 0)
    assert code == 0
    squares = data["final"][:2000, :2].sum(axis=1) ** 2 @ [1, -1, -1, -1]
    lines = [" ".join(line.split()) for line in text.split("\n")]
    assert any("event < 2000" in line and line.endswith(" 2000") for line in lines)
    assert f"inside the cells {(squares < 1.32**2).sum()}" in lines

    monkeypatch.delattr(cells, "reduced_events")
    assert command("check", analysis.path, "--workers", 0)[1] in text
    warnings = " ".join(argand.fit_waves(analysis).attrs["warnings"])
    for word in ("sWeight", "job2.npz"):
        assert word in warnings


@pytest.mark.slow
@pytest.mark.parametrize(("column", "misread"), [("weight", False), ("Weight", True)])
def test_events_with_no_checksums_are_reused_unless_they_were_misread(
    tmp_path, events, caplog, column, misread
):
    """Release 0.1.0 kept no record, and overlooked an array of weights with a capital W."""
    data = {name: events["data"][name] for name in ("beam", "final")}
    data[column] = events["data"]["weight"]
    analysis = analysis_of(tmp_path, PHOTON, events | {"data": data}, FILES)
    expected = argand.fit_waves(analysis)
    folder = tmp_path / "results.cache" / "cells"
    for path in list(folder.iterdir()):
        if path.suffix not in (".f64", ".npy"):
            path.unlink()
        elif path.suffix == ".f64" and misread:
            rows = np.fromfile(path).reshape(-1, 5)
            rows[:, 0] = 1
            rows.tofile(path)
    before = {path: path.stat().st_ino for path in folder.glob("*.f64")}
    again = argand.load(analysis.path, FILES | {"output": "again.zarr", "cache": "results.cache"})
    with caplog.at_level(logging.WARNING, "argand"):
        waves = argand.fit_waves(again)
    np.testing.assert_array_equal(waves["covariance"].values, expected["covariance"].values)
    assert sum(path.stat().st_ino != inode for path, inode in before.items()) == misread
    assert ("data.npz is sorted again, because an earlier release" in caplog.text) == misread
    (tmp_path / "accepted.npz").unlink()
    fault = f'{tmp_path / "data.npz"}: the weights in the column "Weight" were ignored'
    assert sorting.misreadings(analysis) == ([fault] if misread else [])


@pytest.mark.slow
def test_lost_ids_are_sorted_again(tmp_path, events):
    files = events | {"data": as_candidates(events["data"])}
    analysis = analysis_of(tmp_path, PHOTON, files, FILES | IDS)
    expected = argand.fit_waves(analysis)
    for suffix in ("ids", "json"):
        for path in (tmp_path / "results.cache" / "cells").glob(f"*.{suffix}"):
            path.write_bytes(b"")
        keys = {"output": f"{suffix}.zarr", "cache": "results.cache"}
        waves = argand.fit_waves(argand.load(analysis.path, FILES | IDS | keys))
        np.testing.assert_array_equal(waves["covariance"].values, expected["covariance"].values)
