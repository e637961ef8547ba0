"""The same events in every format give the same binned fit."""

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
import uproot
from pyarrow import parquet
from support.commands import SERIAL
from support.event_files import write_tree
from support.results import stored_group
from support.small_toy import edit_events

import argand


@pytest.mark.slow
def test_compressed_files_in_parts_give_the_same_fit(toy):
    with np.load(toy.parent / "data.npz") as file:
        for i in range(2):
            part = {name: np.asfortranarray(1000 * x[i::2]) for name, x in file.items()}
            np.savez_compressed(toy.parent / f"run{i}.npz", **part)
    settings = {"output": "other.zarr", "events.data": {"path": "run*.npz", "units": "MeV"}}
    waves = argand.fit_waves(argand.load(toy, settings))
    assert waves["rho"].values == pytest.approx(stored_group(toy)["rho"].values, abs=0.1)


NAMES = ["pim1", "pim2", "pip"]


def table(beam, final, pattern="{}_{}", parts=("e", "px", "py", "pz")):
    vectors = zip(["beam", *NAMES], [beam, *final.swapaxes(0, 1)], strict=True)
    return {
        pattern.format(name, part): x[:, i].copy()
        for name, x in vectors
        for i, part in enumerate(parts)
        if part
    }


def recoil(beam, final):
    return (beam + [0.938272, 0, 0, 0] - final.sum(axis=1))[:, None]


def jagged(values):
    return ak.from_regular(ak.Array(np.ascontiguousarray(values)))


def flat_tree_in_mev(path, beam, final):
    write_tree(path, "DecayTree", table(1000 * beam, 1000 * final, parts=("PE", "PX", "PY", "PZ")))
    return {"format": "root", "units": "MeV", "columns": {"final": NAMES}}


def rntuple_without_energies(path, beam, final):
    with uproot.recreate(path) as file:
        file.mkrntuple("events", table(beam, final, "{1}{0}", ("", "Px", "Py", "Pz")))
    return {"format": "root", "tree": "events", "columns": {"final": NAMES}}


def parquet_float32(path, beam, final):
    parquet.write_table(
        pa.table(table(beam.astype("f"), final.astype("f"))), path, row_group_size=5000
    )
    return {"format": "parquet", "columns": {"beam": "beam", "final": NAMES}}


def amptools(path, beam, final):
    final, branches = np.concatenate([recoil(beam, final), final], axis=1).astype("f"), {}
    for i, part in enumerate(["E", "Px", "Py", "Pz"]):
        branches |= {
            f"{part}_Beam": beam[:, i].astype("f"),
            f"{part}_FinalState": jagged(final[..., i]),
        }
    write_tree(path, "kin", branches)
    return {"format": "amptools"}


def rootpwa(path, beam, final):
    groups = {
        "prodKinMomenta": np.concatenate([beam[:, None], recoil(beam, final)], axis=1),
        "decayKinMomenta": final[:, [0, 2, 1]],
    }
    branches = {
        f"{name}.f{axis}": jagged(x[..., i])
        for name, x in groups.items()
        for i, axis in enumerate("XYZ", 1)
    }
    write_tree(path, "rootPwaEvtTree", branches)
    return {"format": "rootpwa", "columns": {"final": [1, 3, 2]}}


def gamp_in_changing_order(path, beam, final):
    vectors, lines = np.concatenate([beam[:, None], final, recoil(beam, final)], axis=1), []
    ids, rng = ["9 -1", "9 -1", "9 -1", "8 1", "14 1"], np.random.default_rng(1)
    for event in vectors[..., [1, 2, 3, 0]].tolist():
        lines += [
            "5",
            *(" ".join([ids[i], *map(repr, event[i])]) for i in [0, *1 + rng.permutation(4)]),
        ]
    path.write_text("\r\n".join(lines))
    return {"format": "gamp"}


def tfpwa(path, beam, final):
    np.savetxt(path, np.concatenate([beam[:, None], final], axis=1).reshape(-1, 4))
    return {"format": "tfpwa"}


def spreadsheet_csv(path, beam, final):
    columns = table(beam, final)
    rows = [
        ";".join(map(repr, row)).replace(".", ",").replace("-", "−")
        for row in np.transpose(list(columns.values())).tolist()
    ]
    path.write_text(
        "\r\n".join(["Run 2008", "", ";".join(columns).upper(), *rows, ";;;", ""]), "utf-8-sig"
    )
    return {"format": "csv", "columns": {"final": NAMES}}


WRITERS = [
    flat_tree_in_mev,
    rntuple_without_energies,
    parquet_float32,
    amptools,
    rootpwa,
    gamp_in_changing_order,
    tfpwa,
    spreadsheet_csv,
]


def rewrite(toy, writer, size=None):
    with np.load(toy.parent / "data.npz") as file:
        options = writer(toy.parent / "events", file["beam"][:size], file["final"][:size])
    return {"output": "other.zarr", "events.data": {"path": "events"} | options}


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize("writer", WRITERS)
def test_every_format_gives_the_same_rho(toy, writer):
    waves, native = argand.fit_waves(argand.load(toy, rewrite(toy, writer))), stored_group(toy)
    shifts = np.abs(np.einsum("tmaa->tma", (waves["rho"] - native["rho"]).values))
    assert (shifts <= 0.05 * native["intensity_error"].values).all()
    turns = np.abs(np.angle(waves["rho"] * native["rho"].conj(), deg=True))
    has_phase = native["rho"].values != 0  # not between sectors, nor below a threshold
    assert (turns <= 0.05 * native["phase_error"].values + 1e-9)[has_phase].all()


@pytest.mark.quick_cases(0)
@pytest.mark.parametrize("writer", WRITERS)
def test_a_truncated_file_is_refused(toy, writer):
    analysis, path = argand.load(toy, rewrite(toy, writer, 3000)), toy.parent / "events"
    content = path.read_bytes()  # text is cut inside a line, since a whole one leaves no trace
    path.write_bytes(content[: content.index(b"\n", int(0.6 * len(content))) + 30])
    with pytest.raises(argand.DataError, match="events: .*(cut short|no complete|no TTree)"):
        argand.fit_waves(analysis)


def test_a_wrong_column_gets_a_suggestion(toy):
    settings = rewrite(toy, parquet_float32, 10)
    settings["events.data"]["columns"]["final"] = ["pim1", "pim2", "pipp"]
    with pytest.raises(
        argand.DataError, match='"pipp_px" for columns.final. Did you mean "pip_px"'
    ):
        argand.fit_waves(argand.load(toy, settings))


@pytest.mark.parametrize(("order", "place"), [([2, 0, 1], 1), ([0, 2, 1], 2)])
def test_a_misplaced_positive_pion_is_noticed(toy, command, order, place):
    edit_events(toy.parent / "data.npz", lambda a: a | {"final": a["final"][:, order]})
    code, text = command("check", toy, *SERIAL)
    assert code == 2 and f"seems to be particle {place}" in text


def test_negative_pions_sorted_by_energy_raise_no_doubt(toy, command):
    def change(arrays):
        swap = arrays["final"][:, 0, 0] < arrays["final"][:, 1, 0]
        arrays["final"][swap] = arrays["final"][swap][:, [1, 0, 2]]
        return arrays

    edit_events(toy.parent / "data.npz", change)
    assert command("check", toy, *SERIAL)[0] == 0


@pytest.mark.quick_cases(0, 1, 4)
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("cut", "ends inside a number"),
        ("mixed units", "row 2500"),
        ("placeholder", "row 7 "),
        ("column twice", "column twice"),
        ("copy", "identical"),
        ("no weight", "sum to zero"),
    ],
)
def test_faults_in_part_of_a_table_are_refused(toy, command, fault, message):
    with np.load(toy.with_name("data.npz")) as file:
        beam, final = file["beam"][:3000], file["final"][:3000]
    if fault == "mixed units":
        beam[2500:], final[2500:] = 1000 * beam[2500:], 1000 * final[2500:]
    final[7, 1] = -999 if fault == "placeholder" else final[7, 1]
    columns, path = table(beam, final), toy.with_name("run1.csv")
    np.savetxt(path, np.transpose(list(columns.values())), "%.9f", ",", header=",".join(columns))
    path.write_bytes(path.read_bytes()[: -10 if fault == "cut" else None])
    if fault == "copy":
        path.with_name("run1 (copy).csv").write_bytes(path.read_bytes())
    first = '["pim1_px", "pim1_px", "pim1_pz"]' if fault == "column twice" else '"pim1"'
    more = f'columns={{final=[{first}, "pim2", "pip"]}}, weight={int(fault != "no weight")}'
    code, text = command("check", toy, "--set", f'events.data={{path="run1*", {more}}}', *SERIAL)
    assert code == 2 and message in text
