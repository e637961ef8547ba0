"""Events, weights and wave names as other programs write them."""

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from support.event_files import write_tree

import argand
from argand.datasets.dalitz_events import read_dalitz_events
from argand.datasets.events import read_events
from argand.datasets.formats.request import EventFile, Particles
from argand.datasets.wave_lists import WAVE_SETS, read_wave_list
from argand.physics.dalitz.decay import Decay
from argand.physics.three_pion.wave_names import standard_name

DECAY = Decay(1.8693, (0.493677, 0.13957, 0.13957), ("K-", "pi+", "pi+"))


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
