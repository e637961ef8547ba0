"""The recoil's mass, the frame and the units of the polarisation."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.event_files import kin, write_trees
from support.lab_events import (
    DATA_ALONE,
    ETA,
    PHOTON,
    PI0,
    PION,
    PROTON,
    THREE_PIONS,
    analysis_of,
    boosted,
    helicity_cosine,
    sorted_events,
    warnings_of,
    with_recoil,
)

import argand
from argand.analyses.binned.events import misreadings
from argand.datasets.cells import read_cell

EDGES = [0, 0.05, 0.1, 0.3, 0.7]
BINS = DATA_ALONE | {"stage1.tprime.edges": EDGES}
PAIR = {"reaction.final_state": ["eta", "pi0"]}
SIZE = 1500


def photon_events(recoil=PROTON):
    masses = np.broadcast_to(recoil, SIZE)
    return with_recoil(np.random.default_rng(1), masses, (ETA, PI0), 0.0, 8.5)


def pion_events(recoil=PROTON):
    masses = np.broadcast_to(recoil, SIZE)
    return with_recoil(np.random.default_rng(1), masses, [PION] * 3, PION, 190.0)


def without_recoil(events):
    return events | {"final": events["final"][:, :-1]}


def counts(analysis):
    (file,) = sorted_events(analysis)["data"]
    return file.counts.reshape(len(EDGES) - 1, -1).sum(axis=1).tolist()


def decays(analysis):
    (file,) = sorted_events(analysis)["data"]
    return next(read_cell([file.slices(0)]))[0]


BROAD = 1.232 + 0.0585 * np.tan(np.random.default_rng(2).uniform(-1.15, 1.35, SIZE))
MIXED = np.where(np.arange(SIZE) % 3, PROTON, BROAD)


@pytest.mark.quick_cases(1, 6, 11, 12)
@pytest.mark.parametrize(
    ("name", "recoil"),
    [("Delta(1232)++", 1.232), ("Delta(1232)++", BROAD), ("Lambda", 1.115683), ("n", 0.9395654)],
)
@pytest.mark.parametrize("form", ["named", "momenta alone", "dropped", "kin tree"])
def test_tprime_and_the_helicity_frame_take_the_recoils_own_mass(tmp_path, name, recoil, form):
    events, tprime = photon_events(recoil)
    keys = {"reaction.final_state": ["eta", "pi0", name]}
    files = {"data": events}
    if form == "momenta alone":
        vectors = dict(zip("abc", events["final"].swapaxes(0, 1), strict=True))
        columns = {
            f"{x}_p{a}": p[:, i + 1] for x, p in vectors.items() for i, a in enumerate("xyz")
        }
        files = {"data": columns | {"beam": events["beam"]}}
        keys["events.data.columns.final"] = list("abc")
    elif form == "dropped":
        files, keys = {"data": without_recoil(events)}, PAIR
    elif form == "kin tree":
        write_trees(tmp_path / "data.root", kin=kin(events["final"][:, [2, 0, 1]], events["beam"]))
        keys = PAIR | {"events.data.path": "data.root"}
    analysis = analysis_of(tmp_path, PHOTON, files, BINS | keys)
    assert counts(analysis) == np.histogram(tprime, EDGES)[0].tolist()
    assert decays(analysis)[:, 0] == pytest.approx(helicity_cosine(events)[tprime < 0.05], abs=1e-4)
    assert "t′ was computed with the proton's mass" in misreadings(analysis)[0]
    assert not warnings_of(analysis)


@pytest.mark.parametrize("recoil", [1.232, BROAD, MIXED])
def test_three_pions_take_the_missing_mass(tmp_path, recoil):
    events, tprime = pion_events(recoil)
    analysis = analysis_of(tmp_path, THREE_PIONS, {"data": without_recoil(events)}, BINS)
    assert counts(analysis) == np.histogram(tprime, EDGES)[0].tolist()


@pytest.mark.parametrize(
    ("offset", "spread", "resolution"), [(0, 0, 0), (0, 0, 0.005), (-1, 0, 0), (2, 1, 0), (0, 2, 0)]
)
def test_a_proton_stays_one_with_resolution_and_a_nominal_beam(
    tmp_path, offset, spread, resolution
):
    rng, events = np.random.default_rng(3), without_recoil(pion_events()[0])
    # The same as a beam that varies, written with its nominal momentum.
    scale = 1 + rng.normal(-offset, spread, (SIZE, 1, 1)) / 190
    momenta = events["final"][..., 1:] * scale * rng.normal(1, resolution, (SIZE, 3, 1))
    final = np.dstack([np.sqrt((momenta**2).sum(axis=2) + PION**2), momenta])
    data = {"beam": events["beam"].astype("f4"), "final": final.astype("f4")}
    analysis = analysis_of(tmp_path, THREE_PIONS, {"data": data}, BINS)
    assert sorted_events(analysis)["data"][0].flow.recoil == "fixed"
    assert misreadings(analysis) == [] and not warnings_of(analysis)


def test_a_recoil_that_changes_no_result_is_no_misreading(tmp_path):
    keys = DATA_ALONE | {"reaction.final_state": ["eta", "pi0", "Delta(1232)++"]}
    sharp = analysis_of(tmp_path / "a", PHOTON, {"data": photon_events(1.232)[0]}, keys)
    broad = analysis_of(tmp_path / "b", PHOTON, {"data": photon_events(BROAD)[0]}, keys)
    assert misreadings(sharp) == [] and "helicity frame" in misreadings(broad)[0]


def test_files_that_disagree_about_the_recoil_get_a_warning(tmp_path):
    files = {f"data{i}": without_recoil(photon_events(x)[0]) for i, x in enumerate([PROTON, 1.2])}
    keys = BINS | PAIR | {"events.data.path": "data?.npz"}
    assert "not a proton in" in warnings_of(analysis_of(tmp_path, PHOTON, files, keys))


def moving(momentum):
    return lambda events: np.tile([np.sqrt(1 + np.dot(momentum, momentum)), *momentum], (SIZE, 1))


FRAMES = {
    "centre-of-mass": lambda events: events["final"].sum(axis=1),
    "rest frame of the resonance": lambda events: events["final"][:, :-1].sum(axis=1),
    "forward": moving([0, 0, 0.3]),
    "backward": moving([0, 0, -0.5]),
    "sideways": moving([0.1, 0, 0]),
    "recoil": lambda events: events["final"][:, -1],
}


@pytest.mark.quick_cases(0, 4, 8, 9, 13, 17)
@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("reaction", ["photon", "photon and recoil", "pions"])
def test_another_frame_is_refused_whatever_the_beam_momentum(tmp_path, frame, reaction):
    events = pion_events()[0] if reaction == "pions" else photon_events()[0]
    events = {name: boosted(x, FRAMES[frame](events)).astype("f4") for name, x in events.items()}
    config, keys = THREE_PIONS if reaction == "pions" else PHOTON, dict(DATA_ALONE)
    if reaction != "photon and recoil":
        events = without_recoil(events)
    if reaction == "photon":
        keys |= PAIR
    named = frame if " " in frame or "-" in frame else "lab frame"
    own = float(np.median(np.linalg.norm(events["beam"][:, 1:], axis=1)))
    for more in ({}, {"reaction.beam_momentum": own}):
        analysis = analysis_of(tmp_path, config, {"data": events}, keys | more)
        with pytest.raises(argand.DataError, match=named):
            sorted_events(analysis)
    assert "another frame" in misreadings(analysis)[0]


@pytest.mark.parametrize("events", [photon_events, pion_events])
def test_the_centre_of_mass_is_recognised_with_resolution(tmp_path, events):
    config, keys = (PHOTON, PAIR) if events is photon_events else (THREE_PIONS, {})
    events = events()[0]
    total, events = events["final"].sum(axis=1), without_recoil(events)
    events["final"] *= np.random.default_rng(4).normal(1, 0.01, (*events["final"].shape[:2], 1))
    events = {name: boosted(x, total) for name, x in events.items()}
    with pytest.raises(argand.DataError, match="centre-of-mass"):
        sorted_events(analysis_of(tmp_path, config, {"data": events}, DATA_ALONE | keys))


def turned(events, vector):
    matrix = Rotation.from_rotvec(vector, degrees=True).as_matrix()
    return {
        name: np.concatenate([x[..., :1], x[..., 1:] @ matrix.T], axis=-1)
        for name, x in events.items()
    }


def test_a_rotation_changes_nothing_unless_it_hides_the_polarisation(tmp_path):
    events = photon_events()[0]

    def read(name, data, keys):
        return decays(analysis_of(tmp_path / name, PHOTON, {"data": data}, DATA_ALONE | keys))

    lab, angle = read("lab", events, {}), {"reaction.polarisation.angle": 73}
    assert read("z", turned(events, [0, 0, 73]), angle) == pytest.approx(lab, abs=1e-9)
    along_x = {name: x[..., [0, 3, 1, 2]] for name, x in events.items()}
    for i, data in enumerate([along_x, turned(events, [20, 30, 0]), turned(events, [180, 0, 0])]):
        plain = read(f"plain{i}", data, {"reaction.polarisation": 0})
        assert plain[:, :2] == pytest.approx(lab[:, :2], abs=1e-9)
        with pytest.raises(argand.DataError, match="off the z axis"):
            read(f"polarised{i}", data, {})


def with_angles(folder, values, key="angle", degree=0.4):
    data = photon_events()[0] | {"column": np.resize(values, SIZE), "P": np.full(SIZE, degree)}
    source = "column" if np.ndim(values) else values
    keys = {"reaction.polarisation": {"degree": "P", key: source}}
    return analysis_of(folder, PHOTON, {"data": data}, DATA_ALONE | keys)


GLUEX = [1.77, 47.85, 94.5, 138.43]


@pytest.mark.parametrize(
    "values",
    [
        0.785,
        1.57,
        [np.pi / 2],
        np.radians([0, 90]),
        np.radians(GLUEX),
        np.linspace(-3.14, 3.14, 99),
    ],
)
def test_radians_given_as_degrees_are_refused(tmp_path, values):
    analysis = with_angles(tmp_path, values)
    with pytest.raises(argand.DataError, match="looks like radians"):
        sorted_events(analysis)
    assert "radians" in misreadings(analysis)[0]
    assert not warnings_of(with_angles(tmp_path, values, "radians"))


@pytest.mark.parametrize("values", [0.835, [0.3, 1.1, 2.0]])
def test_angles_that_may_be_radians_get_a_warning(tmp_path, values):
    assert "looks like radians" in warnings_of(with_angles(tmp_path, values))


@pytest.mark.parametrize(
    "values", [1.8, [1.77], [0.0], [0, 45, 90, 135], GLUEX, np.linspace(1.5, 2.1, 99), 180.785]
)
def test_angles_in_degrees_pass(tmp_path, values):
    analysis = with_angles(tmp_path, values)
    assert not warnings_of(analysis) and misreadings(analysis) == []


def test_degrees_as_radians_and_per_cent_are_refused(tmp_path):
    with pytest.raises(argand.DataError, match="look like degrees"):
        sorted_events(with_angles(tmp_path, GLUEX, "radians"))
    with pytest.raises(argand.DataError, match="per cent"):
        sorted_events(with_angles(tmp_path, GLUEX, degree=35))
