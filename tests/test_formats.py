"""The same events in every format."""

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
import uproot
from pyarrow import parquet
from test_binned_run import SERIAL, edit_events, group

import argand
from argand.datasets.dalitz_events import read_dalitz_events
from argand.datasets.events import read_events
from argand.datasets.formats.request import EventFile, Particles
from argand.datasets.wave_lists import WAVE_SETS, read_wave_list
from argand.physics.dalitz.decay import Decay
from argand.physics.three_pion.wave_names import standard_name

NAMES = ["pim1", "pim2", "pip"]
DECAY = Decay(1.8693, (0.493677, 0.13957, 0.13957), ("K-", "pi+", "pi+"))


def table(beam, final, pattern="{}_{}", parts=("e", "px", "py", "pz")):
    vectors = zip(["beam", *NAMES], [beam, *final.swapaxes(0, 1)], strict=True)
    return {
        pattern.format(name, part): x[:, i].copy()
        for name, x in vectors
        for i, part in enumerate(parts)
        if part
    }


def write_tree(path, name, branches, **options):
    with uproot.recreate(path) as file:
        types = {
            key: x.type.content if isinstance(x, ak.Array) else x.dtype
            for key, x in branches.items()
        }
        file.mktree(name, types, **options).extend(branches)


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


@pytest.mark.parametrize("writer", WRITERS)
def test_every_format_gives_the_same_rho(toy, writer):
    waves, native = argand.fit_waves(argand.load(toy, rewrite(toy, writer))), group(toy)
    shifts = np.abs(np.einsum("tmaa->tma", (waves["rho"] - native["rho"]).values))
    assert (shifts <= 0.05 * native["intensity_error"].values).all()
    turns = np.abs(np.angle(waves["rho"] * native["rho"].conj(), deg=True))
    assert not (turns > 0.05 * native["phase_error"].values + 1e-9).any()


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


def test_the_five_laddu_files_agree(outside):
    particles, by_name = (
        Particles(["K(S)0"] * 2, [0.497614] * 2, 0.0),
        {"final": ["kshort1", "kshort2"]},
    )
    files = {
        "bench.parquet": by_name,
        "data_f64.parquet": by_name,
        "data_f64.root": by_name,
        "data_amptools.root": None,
        "data_amptools_pol.root": None,
    }
    bench, *others = (
        next(read_events(EventFile(outside(f"laddu_{name}"), columns=x), particles))
        for name, x in files.items()
    )
    assert len(bench.weight) == 10_000 and (bench.weight < 0).mean() == pytest.approx(
        0.48, abs=0.01
    )
    assert np.median(bench.final**2 @ [1, -1, -1, -1]) == pytest.approx(0.4976**2, abs=1e-3)
    for events in others:
        for name in ("beam", "final", "weight"):
            assert getattr(events, name) == pytest.approx(getattr(bench, name)[:10])


def test_dalitz_variables_in_every_form(tmp_path):
    s, t = points = DECAY.generate(200, np.random.default_rng(1))
    u, masses = DECAY.total - s - t, np.array(DECAY.masses)
    energies = (DECAY.parent**2 + masses**2 - np.column_stack([u, t, s])) / (2 * DECAY.parent)
    p = np.sqrt(energies**2 - masses**2)
    along = (p[:, 2] ** 2 - p[:, 0] ** 2 - p[:, 1] ** 2) / (2 * p[:, 0])
    first, second = (
        np.column_stack([0 * s, 0 * s, p[:, 0]]),
        np.column_stack([np.sqrt(p[:, 1] ** 2 - along**2), 0 * s, along]),
    )
    vectors = np.dstack([energies, np.stack([first, second, -first - second], axis=1)])

    laura = {"m12": np.sqrt(s), "m13Sq": t, "m23Sq": u}
    write_tree(
        tmp_path / "laura.root",
        "genResults",
        {k: np.tile(x, 2) for k, x in laura.items()}
        | {"iExpt": np.repeat([0, 1], 200).astype("i")},
    )
    np.savetxt(
        tmp_path / "goofit.txt",
        np.column_stack([u, u, s, t, u]),
        header="A title\n====",
        comments="",
    )
    np.savetxt(tmp_path / "goofit.csv", points.T, delimiter=",", header="m12,m13", comments="")
    np.savetxt(tmp_path / "tfpwa.dat", vectors.reshape(-1, 4))
    parquet.write_table(
        pa.table(
            {
                f"H{i + 1}_P{x}": 1000 * vectors[:, i, j]
                for i in range(3)
                for j, x in enumerate("XYZ", 1)
            }
        ),
        tmp_path / "lhcb.parquet",
    )
    for name, options in {
        "laura.root": {"select": {"iExpt": 1}},
        "goofit.txt": {"format": "goofit"},
        "goofit.csv": {"format": "goofit"},
        "tfpwa.dat": {},
        "lhcb.parquet": {"units": "MeV", "columns": {"final": ["H1", "H2", "H3"]}},
    }.items():
        assert read_dalitz_events(
            [EventFile(tmp_path / name, **options)], DECAY
        ).points == pytest.approx(points)
    for name, cause in (("laura.root", "several toys"), ("goofit.csv", 'format = "goofit"')):
        with pytest.raises(argand.DataError, match=cause):
            read_dalitz_events([EventFile(tmp_path / name)], DECAY)


def test_rootpwa_wave_names(reference):
    assert read_wave_list(reference / "rootpwa_wave_names.txt") == read_wave_list(
        WAVE_SETS["compass-88"]
    )
    assert standard_name("1-1++0+f21270_12_pi-.amp") == "1++ 0+ f2(1270) pi P"
    assert standard_name("0-+  0+ [PIPI]s PI s") == "0-+ 0+ [pipi]S pi S"


def test_weights_from_a_file_beside_the_events(tmp_path):
    points, weights = DECAY.generate(60, np.random.default_rng(1)), np.linspace(-1, 2, 60)
    np.savez(tmp_path / "events.npz", m12_sq=points[0], m13_sq=points[1])
    file = EventFile(tmp_path / "events.npz", weight=2.0, weight_file=tmp_path / "weights.dat")
    np.savetxt(file.weight_file, weights)
    assert read_dalitz_events([file], DECAY).weights == pytest.approx(2 * weights)
    for size, cause in ((59, "fewer lines"), (61, "more lines")):
        np.savetxt(file.weight_file, np.ones(size))
        with pytest.raises(argand.DataError, match=cause):
            read_dalitz_events([file], DECAY)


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
