"""Events in the containers of each library give the rows that were put in."""

from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from argand.datasets.formats.memory import copy_events
from argand.datasets.formats.read import read_arrays
from argand.datasets.formats.request import EventFile, Particles
from argand.errors import DataError

PIONS = Particles(["pi-", "pi-", "pi+"], [0.14] * 3, dalitz=True)
MOMENTA = np.random.default_rng(1).normal(size=(7, 3, 3))
FINAL = np.dstack([np.sqrt((MOMENTA**2).sum(axis=2) + 0.14**2), MOMENTA])
WEIGHT = np.linspace(1, 2, 7)
AXES = "E", "px", "py", "pz"
FLAT = {f"{p}_{x}": FINAL[:, i, k] for i, p in enumerate("abc") for k, x in enumerate(AXES)}
FLAT |= {"sw": WEIGHT, "n": np.arange(7), "label": np.array(list("abcdefg"))}
RECORDS = {p: ak.zip({x: FLAT[f"{p}_{x}"] for x in AXES}) for p in "abc"}
OTHERS = {"sw": WEIGHT, "n": np.arange(7)}


def read(events, **options):
    file = EventFile(Path("data"), arrays=copy_events(events, "data"), **options)
    chunks = list(read_arrays(file, PIONS))
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


@pytest.fixture(autouse=True)
def several_chunks(monkeypatch):
    monkeypatch.setattr("argand.datasets.formats.read.CHUNK", 3)


@pytest.mark.parametrize(
    "events",
    [
        FLAT,
        {name: values.tolist() for name, values in FLAT.items()},
        {name: values.astype(object) for name, values in FLAT.items()},
        np.rec.fromarrays(list(FLAT.values()), names=list(FLAT)),
        pd.DataFrame(FLAT, index=range(7, 0, -1)).assign(other=[{}, 1, "a", None, 2, 3, object()]),
        pd.DataFrame(FLAT).convert_dtypes(),
        pa.concat_tables([pa.table(FLAT)[:2], pa.table(FLAT)[2:]]),
        pa.record_batch(FLAT),
        ak.Array(FLAT),
        ak.Array(RECORDS | OTHERS),
        ak.to_arrow_table(ak.to_packed(ak.Array(RECORDS | OTHERS)), extensionarray=False),
        ak.to_arrow_table(ak.to_packed(ak.Array(RECORDS | OTHERS))),
        pd.DataFrame({p: list(FINAL[:, i]) for i, p in enumerate("abc")} | OTHERS),
    ],
)
def test_tables_give_their_rows_with_columns_cuts_and_weights(events):
    found = read(events, columns={"final": ["a", "b", "c"]}, cut="n != 4", weight="2 * sw")
    assert np.array_equal(found["final"], np.delete(FINAL, 4, axis=0))
    assert np.array_equal(found["weight"], 2 * np.delete(WEIGHT, 4))


@pytest.mark.parametrize(
    "events",
    [
        FINAL,
        FINAL.reshape(-1, 4),
        np.asfortranarray(FINAL).astype(">f8"),
        ak.Array(FINAL.tolist()),
        {"final": FINAL},
        pd.DataFrame({"final": list(FINAL)}),
    ],
)
def test_arrays_of_four_vectors_need_no_columns(events):
    assert np.array_equal(read(events)["final"], FINAL)


@pytest.mark.parametrize("container", [list, ak.Array, pa.array, pd.Series])
def test_jagged_columns_and_gaps_can_be_cut_on(container):
    hits = container([[1], [], [2, 3], [4], [5, 6], [7], [8]])
    flag = container([1, 1, 1, None, 1, 1, 0])
    found = read({"final": FINAL, "hits": hits, "flag": flag}, cut="len(hits) == 1 && flag > 0")
    assert found["row"].tolist() == [0, 5]


def test_a_masked_value_is_never_used():
    weight = np.ma.masked_array(WEIGHT, np.arange(7) == 5)
    with pytest.raises(DataError, match="row 5"):
        read({"final": FINAL, "sw": weight}, weight="sw")


def test_the_content_alone_identifies_events():
    tables = FLAT, dict(reversed(FLAT.items())), pd.DataFrame(FLAT), pa.table(FLAT), ak.Array(FLAT)
    assert len({copy_events(table, "data") for table in tables}) == 1
    different = [
        {"x": [1, 2, 3, 0]},
        {"y": [1, 2, 3, 0]},
        {"x": [2, 1, 3, 0]},
        {"x": [1, 2, 3, None]},
        {"x": np.array([1, 2, 3, 0]).view(float)},
        {"x": [[1, 2], [3, 0]]},
        {"x": [[1], [2, 3, 0]]},
        {"x": [[1, 2, 3], [0]]},
    ]
    assert len({copy_events(table, "data") for table in different}) == len(different)


@pytest.mark.parametrize("container", [dict, pa.table, ak.Array])
def test_the_copy_shares_no_memory(container):
    values = np.arange(4.0)
    jagged = pa.ListArray.from_arrays([0, 1, 1, 2, 4], values)
    columns = copy_events(container({"x": values, "y": jagged}), "data").columns
    values += 1
    assert columns["x"].tolist() == columns["y"].values.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ({"x": WEIGHT, "y": WEIGHT[1:]}, "one row for each event, but have"),
        ({"final": FINAL, "units": "MeV"}, "Options go beside the events"),
        (pd.DataFrame(np.ones((2, 2)), columns=["x", "x"]), 'two columns are called "x"'),
        (np.ones((5, 2)), "Name the columns"),
        (pd.Series(WEIGHT), "Name the columns"),
        (FINAL[:, :2], r"need \(n, 3, 4\)"),
        (ak.Array([[1], [2, 3]]), "cannot be read"),
        ({"final": FINAL.astype(str)}, "does not hold numbers"),
    ],
)
def test_bad_events_are_refused_by_their_key(events, message):
    with pytest.raises(DataError, match=f"^data: .*{message}"):
        read(events)


def test_objects_in_an_opened_npz_are_not_unpickled(tmp_path):
    np.savez(tmp_path / "objects.npz", x=np.array([{}, {}]))
    with np.load(tmp_path / "objects.npz") as file, pytest.raises(DataError, match="cannot be"):
        copy_events(file, "data")
