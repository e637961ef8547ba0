"""Particles as files hold them: in objects, arrays and lists, in pieces, and in any order."""

import awkward as ak
import numpy as np
import pytest
from support.event_files import (
    D_DECAY,
    ETA,
    ETA_PI,
    ETA_PRIME,
    FORMATS,
    KAON,
    PI0,
    PION,
    PROTON,
    kin,
    named,
    on_shell,
    read,
    write,
)

import argand
from argand.datasets.events import read_events
from argand.datasets.formats.former import former_misreadings
from argand.datasets.formats.request import BEAM_VECTOR, EventFile, Particles
from argand.datasets.formats.root import dotted_name, open_tree

NAMES = ["K", "pi1", "pi2"]
FINAL = on_shell(D_DECAY.masses)


def final(path, particles=D_DECAY, names=NAMES, **options):
    return read(path, particles, columns={"final": names}, **options)["final"]


@pytest.mark.parametrize("name", ["tlv", "leaflist", "fixed"])
def test_branches_of_whole_vectors_as_root_writes_them(reference, name):
    found = final(reference / "vectors" / f"{name}.root")
    assert found.shape == (500, 3, 4)
    assert found[0, 0] == pytest.approx([4.69735029, 0.58209098, -0.09241084, 4.63400616])
    assert found.sum(axis=1) ** 2 @ [1, -1, -1, -1] == pytest.approx(1.86966**2)


def test_the_members_of_a_vector_serve_in_a_cut(reference):
    path = reference / "vectors" / "tlv.root"
    whole = final(path)
    kept = (whole[:, 0, 1] > 0) & (whole[:, 1, 0] < 8)
    assert (final(path, cut="K.fX > 0 && pi1.fE < 8") == whole[kept]).all()


def test_split_vectors(tmp_path):
    for key in ("K/fP/fP.fX", "K./K.fP/K.fP.fX", "K/fP.fX", "K./K.fP.fX"):
        assert dotted_name(key) == ["K", "fP", "fX"]
    columns = named(FINAL, NAMES, ("fE", "fP.fX", "fP.fY", "fP.fZ"))
    path = write(tmp_path / "a.root", {name.replace("_", "."): x for name, x in columns.items()})
    assert final(path) == pytest.approx(FINAL)


@pytest.mark.parametrize("name", ["tree.root", "rntuple.root", "table.parquet", "arrays.npz"])
def test_an_array_of_four_has_its_energy_at_either_end(tmp_path, name):
    def written(order):
        return write(tmp_path / name, {x: FINAL[:, i, order].copy() for i, x in enumerate(NAMES)})

    for order in ([0, 1, 2, 3], [1, 2, 3, 0]):
        assert final(written(order)) == pytest.approx(FINAL)
    with pytest.raises(argand.DataError, match="K is neither"):
        final(written([1, 0, 2, 3]))
    components = [[f"{x}[{i}]" for i in (1, 0, 2, 3)] for x in NAMES]
    assert final(tmp_path / name, names=components) == pytest.approx(FINAL)


@pytest.mark.parametrize("name", ["rntuple.root", "table.parquet"])
def test_records_of_components(tmp_path, name):
    fields = ["e", "px", "py", "pz"]
    records = {
        x: ak.zip(dict(zip(fields, FINAL[:, i].T.copy(), strict=True))) for i, x in enumerate(NAMES)
    }
    if name == "table.parquet":
        ak.to_parquet(ak.Array(records), tmp_path / name, extensionarray=False)
    else:
        write(tmp_path / name, records)
    assert final(tmp_path / name) == pytest.approx(FINAL)


@pytest.mark.parametrize("fourth", ["E", "M", ""])
def test_pt_eta_and_phi_in_mev(tmp_path, fourth):
    energy, px, py, pz = np.moveaxis(1000 * FINAL, 2, 0)
    first = energy if fourth == "E" else 1000 * np.tile(D_DECAY.masses, (40, 1))
    pt = np.hypot(px, py)
    numbers = np.dstack([first, pt, np.arcsinh(pz / pt), np.arctan2(py, px)])
    path = write(tmp_path / "a.csv", named(numbers, NAMES, (fourth, "PT", "ETA", "PHI")))
    assert final(path, units="MeV") == pytest.approx(1000 * FINAL)


def test_the_first_entry_of_a_refit_counts(tmp_path):
    columns = named(FINAL, NAMES, ("PE", "PX", "PY", "PZ"))
    single = {name: x[:, None] for name, x in columns.items()}
    several = {
        name: ak.Array([[value] + [-1.0] * (i % 3) for i, value in enumerate(x)])
        for name, x in columns.items()
    }
    for arrays in (single, several):
        assert final(write(tmp_path / "a.root", arrays)) == pytest.approx(FINAL)


def test_particles_of_one_array_and_of_odd_names(tmp_path):
    arrays = {f"track_{x}": FINAL[..., i].copy() for i, x in enumerate(["px", "py", "pz"], 1)}
    entries = ["track[0]", "track[1]", "track[2]"]
    assert final(write(tmp_path / "a.root", arrays), names=entries) == pytest.approx(FINAL)
    for names in (["_1_K~", "_2_pi#", "_3_pi#"], ["P", "p", "pi+"]):
        path = write(tmp_path / "a.root", named(FINAL, names))
        assert final(path, names=names) == pytest.approx(FINAL)
    assert former_misreadings(EventFile(path, columns={"final": names}), D_DECAY)


def test_four_vectors_in_numpy_files(tmp_path):
    np.savez(tmp_path / "named.npz", final=FINAL)
    np.savez(tmp_path / "tfpwa.npz", FINAL.reshape(-1, 4))
    np.save(tmp_path / "tfpwa.npy", FINAL.reshape(-1, 4))
    np.save(tmp_path / "events.npy", np.asfortranarray(FINAL))
    for path in tmp_path.iterdir():
        assert (read(path)["final"] == FINAL).all()
        assert (final(path, names=[1, 3, 2]) == FINAL[:, [0, 2, 1]]).all()
    np.save(tmp_path / "tfpwa.npy", FINAL.reshape(-1, 4)[1:])
    with pytest.raises(argand.DataError, match=r"the shape \(119, 4\)"):
        read(tmp_path / "tfpwa.npy")


def test_photons_add_up_to_their_mesons(tmp_path):
    listed = on_shell([PROTON, 0, 0, 0, 0])
    mesons = listed[:, [1, 3]] + listed[:, [2, 4]]
    path = write(tmp_path / "kin.root", kin(listed))
    for places in (["2 + 3", "4+5"], [[2, 3], [4, 5]]):
        assert final(path, ETA_PI, places) == pytest.approx(mesons)
    for places, message in ((None, r'"2 \+ 3"'), (["2+3", "3+5"], "twice"), ([2, 6], "1 to 5")):
        with pytest.raises(argand.DataError, match=message):
            final(path, ETA_PI, places)
    path = write(tmp_path / "flat.csv", named(listed, ["beam", "g1", "g2", "g3", "g~4"]))
    assert final(path, ETA_PI, ["g1 + g2", "g3 + `g~4`"]) == pytest.approx(mesons)


@pytest.mark.parametrize(
    ("masses", "places", "was_wrong"),
    [
        ([PROTON, ETA_PRIME, PI0], [1, 2], False),
        ([ETA_PRIME, PI0, PROTON], [0, 1], False),
        ([PROTON, PI0, ETA_PRIME], [2, 1], True),
        ([ETA_PRIME, 1.232, PI0], [0, 2], False),
        ([PROTON, 0.0, ETA_PRIME, PI0], [2, 3], False),
    ],
)
def test_any_recoil_in_a_kin_tree_is_known_by_its_mass(tmp_path, masses, places, was_wrong):
    particles, listed = Particles(["eta'(958)", "pi0"], [ETA_PRIME, PI0], 0.0), on_shell(masses)
    path = write(tmp_path / "kin.root", kin(listed))
    assert read(path, particles)["final"] == pytest.approx(listed[:, places])
    assert bool(former_misreadings(EventFile(path), particles)) == was_wrong


def test_a_kin_tree_of_several_final_states_needs_a_cut(tmp_path):
    listed = on_shell([PROTON, ETA, PI0, PI0])
    columns = kin(listed)
    for name in [name for name in columns if name.endswith("FinalState")]:
        columns[name] = ak.Array([x[: 3 + i % 2] for i, x in enumerate(columns[name].tolist())])
    path = write(tmp_path / "kin.root", columns)
    assert read(path, ETA_PI, cut="len(E_FinalState) == 3")["final"] == pytest.approx(
        listed[::2, 1:3]
    )
    for cut, message in (
        (None, "Select one final state"),
        ("len(E_FinalState) == 4", "single out"),
    ):
        with pytest.raises(argand.DataError, match=message):
            read(path, ETA_PI, cut=cut)


@pytest.mark.parametrize(("eta_prime", "recoil"), [(61, 14), (35, 82), (61, 18)])
def test_any_recoil_in_an_evt_file_is_known_by_its_id(tmp_path, eta_prime, recoil):
    particles, listed = (
        Particles(["eta'(958)", "pi-"], [ETA_PRIME, PION], 0.0),
        on_shell([1] * 4, 3),
    )

    def written(ids):
        lines = []
        for event in listed:
            lines.append("4")
            lines += [f"{i} 0 {x} {y} {z} {e}" for i, (e, x, y, z) in zip(ids, event, strict=True)]
        (tmp_path / "a.evt").write_text("\n".join(lines) + "\n")
        return tmp_path / "a.evt"

    assert (read(written([1, recoil, 9, eta_prime]), particles)["final"] == listed[:, [3, 2]]).all()
    with pytest.raises(argand.DataError, match="more than the final state"):
        read(written([1, 7, 9, eta_prime]), particles)


def test_the_polarisation_in_a_beam_does_not_depend_on_pz(tmp_path):
    beam = np.tile([8.5, 0.0, 0.35, 8.5], (40, 1))
    beam[:4, 3] = [0, 8.499999, np.sqrt(8.5**2 - 0.35**2), 1]
    path = write(tmp_path / "kin.root", kin(on_shell([PROTON, ETA, PI0]), beam))
    file = EventFile(path, extra=dict(zip(["degree", "radians"], BEAM_VECTOR, strict=True)))
    events = next(read_events(file, ETA_PI))
    assert events.extra["degree"] == pytest.approx(0.35)
    assert events.extra["radians"] == pytest.approx(np.pi / 2)
    assert (events.beam == [8.5, 0, 0, 8.5]).all() and former_misreadings(file, ETA_PI)
    unpolarised = next(read_events(EventFile(path), ETA_PI)).beam
    assert unpolarised[:3, 2].tolist() == [0, 0, 0.35]  # the third photon is really tilted


def shuffled_tracks(path):
    """Decays of both charges, as tracks without energies. The pions keep their order."""
    rng = np.random.default_rng(2)
    order = np.array([[0, 1, 2], [1, 0, 2], [1, 2, 0]])[rng.integers(3, size=40)]
    charges = np.array([-1, 1, 1])[order] * rng.choice([-1, 1], (40, 1))
    tracks = np.take_along_axis(FINAL, order[..., None], axis=1)
    columns = named(tracks, ["H1", "H2", "H3"], ("", "PX", "PY", "PZ"))
    return write(path, columns | {f"H{i + 1}_Charge": charges[:, i].copy() for i in range(3)})


TRACKS = {"final": ["H1", "H2", "H3"], "charge": ["H1_Charge", "H2_Charge", "H3_Charge"]}


@pytest.mark.parametrize("name", FORMATS)
def test_tracks_get_their_order_and_then_their_masses_from_the_charges(tmp_path, name):
    path = shuffled_tracks(tmp_path / name)
    assert read(path, columns=TRACKS)["final"] == pytest.approx(FINAL)
    unsorted = EventFile(path, columns={"final": TRACKS["final"]})
    with pytest.raises(argand.DataError, match=r'Sort them with columns.charge = \["H1_Charge"'):
        read(unsorted)
    assert former_misreadings(unsorted, D_DECAY) == ["the tracks were not sorted by their charge"]
    for cut, warnings in (("H2_Charge == H3_Charge", 0), ("H1_Charge == H2_Charge", 1)):
        found = read(path, columns=unsorted.columns, cut=cut)
        assert len(found["row"]) > 5 and len(found["flow"].warnings) == warnings


@pytest.mark.parametrize(
    ("names", "masses", "message"),
    [
        (["K+", "pi+", "pi-"], [KAON, PION, PION], r"K\+ and pi\+ have the same charge"),
        (["K-", "pi+", "pi0"], [KAON, PION, PI0], "the parent is neutral"),
        (["K(S)0", "pi+", "pi-"], [KAON, PION, PION], "do not fit .* in row 0 "),
    ],
)
def test_charges_that_settle_no_order_are_refused(tmp_path, names, masses, message):
    with pytest.raises(argand.DataError, match=message):
        read(
            shuffled_tracks(tmp_path / "a.npz"),
            Particles(names, masses, dalitz=True),
            columns=TRACKS,
        )


def test_an_unsplit_tree_is_unsupported_and_not_corrupt(outside):
    path = outside("compass2004_3pi_unsplit.root")
    with pytest.raises(argand.DataError, match="layout is unsupported"):
        read(path, Particles(["pi-", "pi-", "pi+"], [PION] * 3, PION))
    momenta = open_tree(path, None).chunks(["decayKinMomenta"], 10)
    with pytest.raises(argand.DataError, match="unsupported: .* holds TClonesArray"):
        next(momenta)
