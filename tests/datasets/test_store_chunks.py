"""A cell's chunks must be those that zarr itself writes."""

import numpy as np
import pytest
import xarray as xr
import zarr

from argand.datasets.store import Variable, open_group, write_cell, write_group

MATRIX = np.arange(6).reshape(2, 3)
CASES = {
    "real": (np.nan, MATRIX / 7),
    "integers_as_real": (np.nan, MATRIX),
    "single": (np.nan, (MATRIX / 7).astype(np.float32)),
    "big_endian": (np.nan, (MATRIX / 7).astype(">f8")),
    "transposed": (np.nan, np.asfortranarray(MATRIX / 7)),
    "complex": (complex(np.nan), MATRIX * (1 - 2j)),
    "integer": (0, MATRIX - 3),
    "boolean": (False, MATRIX > 2),
    "text": ("", np.array([["ρ(770)", "", "a"], ["π⁻", "two words", "\n"]])),
    "lone_real": (np.nan, -1.5),
    "lone_text": ("", "2⁺⁺ is flat"),
}


def store_with(tmp_path, fill, dims):
    store = tmp_path / "results.zarr"
    sizes = {"tprime": 2, "mass": 3, "row": 2, "column": 3}
    layout = xr.Dataset(coords={dim: np.arange(size) for dim, size in sizes.items()})
    per_cell = {"status": Variable((), "pending", ""), "x": Variable(dims, fill, "")}
    write_group(store, "stage1", layout.assign_attrs(settings={}), per_cell)
    return store


@pytest.mark.parametrize("case", CASES)
def test_a_chunk_has_the_bytes_that_zarr_gives_it(tmp_path, case):
    fill, values = CASES[case]
    store = store_with(tmp_path, fill, ("row", "column")[: np.ndim(values)])
    write_cell(store, "stage1", (1, 2), {"status": "ok", "x": values})
    np.testing.assert_array_equal(open_group(store, "stage1")["x"].values[1, 2], values)

    (chunk,) = (store / "stage1/x").glob("c.*")
    ours = chunk.read_bytes()
    chunk.unlink()
    zarr.open_array(store / "stage1/x")[1:2, 2:3] = np.asarray(values)[None, None]
    assert chunk.read_bytes() == ours


def test_values_of_another_shape_are_refused(tmp_path):
    store = store_with(tmp_path, np.nan, ("row", "column"))
    with pytest.raises(ValueError, match="broadcast"):
        write_cell(store, "stage1", (0, 0), {"status": "ok", "x": MATRIX.T})
    assert open_group(store, "stage1")["status"].values[0, 0] == "pending"
