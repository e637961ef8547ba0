"""Cuts, weights, friends and event ids, which must work alike in every format."""

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
import uproot
from pyarrow import parquet
from support.event_files import (
    D_DECAY,
    ETA,
    ETA_PI,
    FORMATS,
    PI0,
    PROTON,
    kin,
    on_shell,
    read,
    squares,
    write,
    write_trees,
)

import argand
from argand.config.sources import describe_events, describe_file, event_files
from argand.config.variants import variant_analysis
from argand.datasets.formats import delimited
from argand.datasets.formats import read as reading
from argand.datasets.formats.former import former_misreadings
from argand.datasets.formats.request import EventFile

ROW = np.arange(40)
REACTION = """
[reaction]
type = "dalitz"
parent = "D+"
final_state = ["K-", "pi+", "pi+"]
[components.NR]
shape = "constant"
magnitude = 1
phase = 0
"""


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    """Chunks, blocks of text and parquet's row groups all end at different rows."""
    monkeypatch.setattr(reading, "CHUNK", 13)
    monkeypatch.setattr(delimited, "BLOCK", 300)


def configure(folder, data, more=""):
    (folder / "analysis.toml").write_text(f"{REACTION}[events]\ndata = {data}\n{more}", "utf-8")
    return argand.load(folder / "analysis.toml")


@pytest.mark.parametrize("name", FORMATS)
def test_select_cut_weight_and_columns_in_every_format(tmp_path, name):
    columns = {
        "field": np.where(ROW < 30, 0.35, -0.35).astype("f"),
        "Matched": ROW != 3,
        "mass12": np.sqrt(squares()["m12_sq"]),
        "s13": np.where(ROW == 4, np.nan, squares()["m13_sq"]),
        "sw": ROW - 10.0,
        "n": ROW.astype("i"),
    }
    found = read(
        write(tmp_path / name, columns),
        columns={"m12_sq": "mass12^2", "m13_sq": "S13", "parent_mass": "n + 1000"},
        select={"field": 0.35, "matched": 1.0},
        cut="n != 4 && (n < 12 or n > 26)",
        weight="sw / 2",
        extra={"share": "n / 100"},
    )
    kept = np.array([0, 1, 2, 5, 6, 7, 8, 9, 10, 11, 27, 28, 29])
    assert found["row"].tolist() == kept.tolist()
    assert found["m12_sq"] == pytest.approx(squares()["m12_sq"][kept])
    assert found["m13_sq"] == pytest.approx(squares()["m13_sq"][kept])
    assert found["weight"] == pytest.approx((kept - 10) / 2)
    assert found["parent_mass"] == pytest.approx(kept + 1000)
    assert found["extra:n / 100"] == pytest.approx(kept / 100)
    assert list(found["flow"].rows.values()) == [40, 29, 28, 13]
    assert list(found["flow"].rows)[2] == "cut: n != 4"
    assert found["flow"].weight == "sw / 2" and not found["flow"].warnings


@pytest.mark.parametrize("name", FORMATS)
def test_nan_never_keeps_a_row_in_silence(tmp_path, name):
    path = write(tmp_path / name, squares() | {"chi2": np.where(ROW == 20, np.nan, 1.0)})
    for cut in ("chi2 < 5", "!(chi2 > 5)", "chi2 != 3", "chi2"):
        found = read(path, cut=cut)
        assert 20 not in found["row"] and list(found["flow"].rows.values()) == [40, 39]
        assert "NaN in 1 rows" in found["flow"].warnings[0]
    assert not read(path, cut="chi2 < 5 && m12_sq < 1.2")["flow"].warnings
    with pytest.raises(argand.DataError, match="chi2 is NaN or infinite in (row 20 |line 22)"):
        read(path, weight="chi2", cut="m12_sq > 1.2")


@pytest.mark.parametrize("name", FORMATS[:3])
def test_a_guard_protects_an_index(tmp_path, name):
    hits = ak.Array([[float(i)] * (i % 3) for i in ROW])
    path = write(tmp_path / name, squares() | {"hits": hits})
    found = read(path, cut="len(hits) > 1 && hits[1] > 20", weight="hits[1]")
    assert found["weight"].tolist() == [23, 26, 29, 32, 35, 38]
    for options in ({"cut": "m12_sq > 1.5", "weight": "hits[0]"}, {"cut": "m12_sq>1.5 && hits[0]"}):
        with pytest.raises(argand.DataError, match="lacks in row 21 "):
            read(path, **options)


def test_nulls_in_parquet_cost_no_bits(tmp_path):
    ids = [None if i == 5 else 2**60 + i for i in ROW.tolist()]
    parquet.write_table(pa.table(squares() | {"id": ids}), tmp_path / "a.parquet")
    found = read(tmp_path / "a.parquet", cut="id % 2 == 1")
    assert found["row"].tolist() == [i for i in range(1, 40, 2) if i != 5]


def test_event_ids_depend_on_the_values_alone(tmp_path):
    def ids(name, run, event, event_id=("run", "event")):
        path = write(tmp_path / name, squares() | {"run": run, "event": event})
        return read(path, event_id=event_id)["event_id"]

    run, event = ROW % 2, ROW // 4
    reference = ids("a.npz", run, event)
    assert reference.dtype == np.uint64 and len(set(reference)) == 20
    assert 0.4 < np.unpackbits(reference.view(np.uint8)).mean() < 0.6
    for name, kind in zip(FORMATS, ["f4", "u8", "i2", "f8", "u1"], strict=True):
        assert (ids(name, run.astype(kind), event.astype(kind)) == reference).all()
    huge = np.uint64(2**63 - 20) + ROW.astype(np.uint64)
    found = [ids(name, run, huge, "event") for name in FORMATS]
    assert len(set(found[0])) == 40 and (np.array(found) == found[0]).all()
    with pytest.raises(argand.DataError, match="too large for a float32"):
        ids("a.npz", run, (2**25 + event).astype("f"))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("column", ["Weight", "weights", "EVTWEIGHT"])
def test_the_default_weight_is_the_same_in_every_format(tmp_path, name, column):
    path = write(tmp_path / name, squares() | {column: ROW / 2})
    found = read(path, weight=2.0)
    assert found["weight"] == pytest.approx(ROW) and column in found["flow"].weight
    was_ignored = name == "arrays.npz" and column != "weights"
    assert bool(former_misreadings(EventFile(path), D_DECAY)) == was_ignored


def test_a_kin_tree_takes_select_and_can_go_without_its_weights(tmp_path):
    listed = on_shell([PROTON, ETA, PI0])
    more = {"Weight": np.zeros(40, "f"), "BeamAngle": (90.0 * (ROW % 2)).astype("f")}
    path = write(tmp_path / "kin.root", kin(listed) | more)
    found = read(path, ETA_PI, weight=False, select={"BeamAngle": 0}, cut="E_FinalState[2] > 3")
    kept = (ROW % 2 == 0) & (listed[:, 2, 0] > 3)
    assert found["final"] == pytest.approx(listed[kept, 1:])
    assert (found["weight"] == 1).all() and found["flow"].weight == "none"
    assert not found["flow"].warnings and not read(path, ETA_PI)["weight"].any()


@pytest.mark.parametrize(
    ("columns", "weight", "warned"),
    [
        (["genPdf", "weight"], None, 'weight = "1/genPdf"'),
        (["genPdf", "weight"], "1/genPdf", None),
        (["nsig_sw", "nbkg_sw"], None, '"nsig_sw", "nbkg_sw" look like weights'),
        (["nsig_sw", "nbkg_sw"], "nsig_sw", None),
        (["sw", "pid_weight"], "sw", '"pid_weight" looks like a weight'),
        (["sw", "weight"], None, '"sw" looks like a weight'),
        (["sw"], False, None),
        (["answer", "switch", "width", "genSig", "weight"], None, None),
    ],
)
def test_an_overlooked_weight_gets_a_warning(tmp_path, columns, weight, warned):
    path = write(tmp_path / "mc.root", squares() | {name: 1.0 + ROW for name in columns})
    found = read(path, weight=weight)
    assert [warned in text for text in found["flow"].warnings] == ([True] if warned else [])
    if weight == "1/genPdf":
        assert found["weight"] == pytest.approx(1 / (1 + ROW))


@pytest.mark.quick_cases(0, 3)
@pytest.mark.parametrize("name", FORMATS)
def test_a_friend_in_any_format_gives_further_columns(tmp_path, name):
    path = write(tmp_path / "data.root", squares() | {"n": ROW, "w": 1.0 * ROW})
    friend = EventFile(write(tmp_path / name, {"nsig_sw": ROW - 5.0, "n": ROW, "W": 2.0 * ROW}))
    found = read(path, friend=friend, weight="nsig_sw", cut="n > 17")
    assert found["weight"] == pytest.approx(ROW[18:] - 5)
    assert read(path, friend=friend, weight="friend.W - main.w")["weight"] == pytest.approx(ROW)
    with pytest.raises(argand.DataError, match='Say which one is meant, with "main.w"'):
        read(path, friend=friend, weight="w")
    for size, relation in ((39, "fewer"), (41, "more")):
        write(friend.path, {"nsig_sw": np.ones(size)})
        with pytest.raises(argand.DataError, match=f"{relation} rows than data.root"):
            read(path, friend=friend, weight="nsig_sw")


@pytest.mark.parametrize("name", ["friend.csv", "friend.root", "friend.parquet"])
def test_a_friend_in_another_order_is_refused(tmp_path, name):
    path = write(tmp_path / "data.root", squares(40) | {"event": 7 * ROW})
    order = np.r_[:30, 39:29:-1]
    friend = EventFile(write(tmp_path / name, {"event": 7 * ROW[order], "sw": 1.0 * order}))
    with pytest.raises(argand.DataError, match='"event" shows .* another order'):
        read(path, friend=friend, weight="sw")


def test_friends_are_paired_with_their_files_and_fingerprinted(tmp_path):
    for i in (2, 1):
        write_trees(tmp_path / f"run{i}.root", t=squares(), extra={"sw": ROW + 10.0 * i})
        write(tmp_path / f"sw{i}.csv", {"sw": ROW + 10.0 * i})
    for paths, friend in (
        ('"run*"', '"sw*"'),
        ('["run2.root", "run1.root"]', '"sw*"'),
        ('"run*"', '{tree = "extra"}'),
        ('["run2.root", "run1.root"]', '["sw2.csv", "sw1.csv"]'),
    ):
        analysis = configure(tmp_path, f'{{path={paths}, tree="t", weight="sw", friend={friend}}}')
        files = event_files(analysis, "data")
        first = {file.path.name: read(file)["weight"][0] for file in files}
        assert first == {"run1.root": 10, "run2.root": 20}
    before = describe_file(analysis, files[0])
    write(tmp_path / "sw2.csv", {"sw": 1.0 * ROW})
    assert describe_file(analysis, files[0]) != before
    with pytest.raises(argand.ConfigError, match="events.data.friend: names 1 files, and path 2"):
        event_files(configure(tmp_path, '{path = "run*", friend = "sw1.csv"}'), "data")


def test_a_weight_file_follows_the_rows_before_the_cut(tmp_path):
    path, side = (
        write(tmp_path / "a.parquet", squares() | {"n": ROW, "odd": ROW % 2}),
        tmp_path / "w",
    )
    for lines in (ROW, ROW[1::2]):
        np.savetxt(side, lines)
        found = read(path, weight_file=side, select={"odd": 1}, cut="n > 30")
        assert found["weight"].tolist() == [31, 33, 35, 37, 39]
    np.savetxt(side, ROW[31:])
    with pytest.raises(argand.DataError, match="fewer lines .* before the cut"):
        read(path, weight_file=side, cut="n > 30")
    with pytest.raises(argand.DataError, match='write friend = "w.root"') as error:
        read(path, weight_file=write(tmp_path / "w.root", {"sw": 1.0 * ROW}))
    assert str(error.value).isprintable()


def test_empty_job_outputs_are_skipped(tmp_path):
    for name in ("job1.root", "job2.root"):
        (tmp_path / name).touch()
    with uproot.recreate(tmp_path / "job3.root") as file:
        file["log"] = "no candidates"
    for name in ("job4.root", "job5.parquet", "job6.csv", "job7.npz"):
        write(tmp_path / name, squares(0))
    with pytest.raises(argand.DataError, match="job1.root: is empty. So events.data has no events"):
        event_files(configure(tmp_path, '"job*"'), "data")
    whole = write(tmp_path / "job8.root", squares())
    analysis = configure(tmp_path, '"job*"')
    assert len(describe_events(analysis, ["data"])["data"]) == 8
    *empty, full = (read(file) for file in event_files(analysis, "data"))
    assert all("skipped" in found["flow"].warnings[0] for found in empty) and len(full["row"]) == 40
    for size in (50, 400, 1500, 2500):
        (tmp_path / "cut.root").write_bytes(whole.read_bytes()[:size])
        with pytest.raises(argand.DataError, match="no complete ROOT file"):
            read(tmp_path / "cut.root")
    with pytest.raises(argand.DataError, match='no tree "event". Did you mean "events"'):
        event_files(configure(tmp_path, '{path = "job8.root", tree = "event"}'), "data")


def test_a_source_without_new_keys_keeps_its_description(tmp_path):
    write(tmp_path / "a.csv", squares())

    def described(keys):
        analysis = configure(tmp_path, f'{{path = "a.csv", {keys}}}')
        description = describe_file(analysis, event_files(analysis, "data")[0])
        return repr({key: value for key, value in description.items() if key != "sha256"})

    assert described("weight = 0, select = {n = 1}, columns = {final = [1, 2, 3]}") == (
        "{'units': 'GeV', 'columns': {'final': [1, 2, 3]}, 'weight': 0.0, 'select': {'n': 1.0}}"
    )
    assert described("select = {n = true}") == described("select = {n = 1}")
    assert str(2**60 + 1) in described(f"select = {{n = {2**60 + 1}}}")
    assert "False" not in described("weight = false")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('cut = "x > 1 &&& y"', "events.data.cut: at character 9"),
        ('weight = "sqrt(w"', "events.data.weight: at character 7"),
        ("weight = true", "events.data.weight: .*false for no weights"),
        ('select = {a = "b"}', "events.data.select.a: give a number"),
        ('friend = {paht = "b"}', 'events.data.friend.paht: unknown key. Did you mean "path"'),
    ],
)
def test_a_bad_key_is_refused_when_the_config_is_read(tmp_path, keys, message):
    with pytest.raises(argand.ConfigError, match=message):
        configure(tmp_path, f'{{path = "a.csv", {keys}}}')


@pytest.mark.parametrize("nominal", ['"a.csv"', '["a.csv"]', '{path = "a.csv", cut = "n < 30"}'])
@pytest.mark.parametrize("key", ["events.data.cut", '"events.data.cut"'])
def test_a_variant_can_change_a_cut(tmp_path, nominal, key):
    write(tmp_path / "a.csv", squares() | {"n": ROW})
    analysis = configure(tmp_path, nominal, f'[variants.tight]\n{key} = "n < 10"')
    for changed in (
        variant_analysis(analysis, "tight"),
        argand.load(analysis.path, {"events.data.cut": "n < 10"}),
    ):
        assert len(read(event_files(changed, "data")[0])["row"]) == 10
    assert len(read(event_files(analysis, "data")[0])["row"]) >= 30


def test_a_dash_stays_in_a_path_and_is_a_minus_elsewhere(tmp_path):
    text = REACTION.replace("K-", "K−").replace("phase = 0", "phase = −30  # it's \"–")
    (tmp_path / "a.toml").write_text(f'{text}[events]\ndata = "2011–12/*.csv"', "utf-16")
    config = argand.load(tmp_path / "a.toml").config
    assert config.events.data.path == ["2011–12/*.csv"] and config.reaction.final_state[0] == "K-"
    assert config.components["NR"].phase.start == -30
