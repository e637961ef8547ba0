"""The same 500 decays, as users bring them, from the config to the fitted couplings."""

import shutil

import numpy as np
import pytest
from support.event_files import named, read, write

import argand

NAMES = ["K", "pi1", "pi2"]


def vector_branches(folder, final):
    return {"path": "tlv.root", "columns": {"final": NAMES}}


def refit_arrays(folder, final):
    columns = named(1000 * final, NAMES, ("PE", "PX", "PY", "PZ"))
    write(folder / "a.root", {name: x[:, None].astype("f") for name, x in columns.items()})
    return {"path": "a.root", "units": "MeV", "columns": {"final": NAMES}}


def tfpwa_array(folder, final):
    np.save(folder / "a.npy", final.reshape(-1, 4))
    return "a.npy"


def unsorted_tracks(folder, final):
    rng = np.random.default_rng(1)
    order = rng.permuted(np.tile([0, 1, 2], (len(final), 1)), axis=1)
    charges = np.where(order == 0, -1, 1) * rng.choice([-1, 1], (len(final), 1))
    tracks = np.take_along_axis(final, order[..., None], axis=1)
    columns = named(np.dstack([charges, tracks[..., 1:]]), "abc", ("Q", "PX", "PY", "PZ"))
    write(folder / "a.parquet", columns)
    return {"path": "a.parquet", "columns": {"final": [*"abc"], "charge": ["a_Q", "b_Q", "c_Q"]}}


def jobs_with_friends(folder, final):
    """Among the decays are copies that `select` and the cut must remove."""
    rows = np.concatenate([final, final[:300]])
    marks = {"field": np.full(800, 0.35, "f"), "matched": np.ones(800, bool), "sw": np.ones(800)}
    for i, column in enumerate(marks.values()):
        column[500 + 100 * i : 600 + 100 * i] = 0
    for job, part in enumerate([slice(0, 600), slice(0, 0), slice(600, 800)]):
        write(folder / f"job{job}.npz", {"final": rows[part]})
        write(folder / f"marks{job}.root", {name: x[part] for name, x in marks.items()})
    options = {"select": {"field": 0.35}, "cut": "matched && sw > 0", "weight": "sw"}
    return {"path": "job*", "friend": "marks*"} | options


@pytest.mark.quick_cases(4)
@pytest.mark.parametrize(
    "writer", [vector_branches, refit_arrays, tfpwa_array, unsorted_tracks, jobs_with_friends]
)
def test_the_form_of_the_file_does_not_move_the_fit(reference, tmp_path, writer):
    folder = shutil.copytree(reference / "vectors", tmp_path / "fit")
    final = read(folder / "fixed.root", columns={"final": NAMES})["final"]
    analysis = argand.load(folder / "analysis.toml", {"events.data": writer(folder, final)})
    fit = argand.fit_waves(analysis).sel(parameter="NR.magnitude")
    assert [fit["value"], fit["error"]] == pytest.approx([7.502, 0.429], abs=0.003)
