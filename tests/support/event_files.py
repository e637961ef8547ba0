"""Events, and writers of the same columns in every format, for the tests of the readers."""

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot
from pyarrow import parquet

from argand.datasets.cut_flow import CutFlow
from argand.datasets.formats.read import read_arrays
from argand.datasets.formats.request import EventFile, Particles

KAON, PION, PI0, ETA, ETA_PRIME, PROTON = 0.493677, 0.13957, 0.134977, 0.547862, 0.95778, 0.938272
D_DECAY = Particles(["K-", "pi+", "pi+"], [KAON, PION, PION], dalitz=True)
ETA_PI = Particles(["eta", "pi0"], [ETA, PI0], 0.0)
FORMATS = ["tree.root", "rntuple.root", "table.parquet", "table.csv", "arrays.npz"]


def on_shell(masses, size=40, seed=1):
    """Four-vectors (size, k, 4) that fly forward, with these masses."""
    momenta = np.random.default_rng(seed).normal([0, 0, 3], 0.5, (size, len(masses), 3))
    return np.dstack([np.sqrt((momenta**2).sum(axis=2) + np.square(masses)), momenta])


def named(vectors, names, parts=("E", "PX", "PY", "PZ")):
    return {
        f"{name}_{part}": vectors[:, i, j].copy()
        for i, name in enumerate(names)
        for j, part in enumerate(parts)
        if part
    }


def squares(size=40):
    return {"m12_sq": np.linspace(1, 2, size), "m13_sq": np.linspace(1.9, 1.1, size)}


def kin(listed, beam=None):
    """The branches of an AmpTools tree."""
    if beam is None:
        beam = np.tile([8.5, 0, 0, 8.5], (len(listed), 1))
    columns = {}
    for i, part in enumerate(["E", "Px", "Py", "Pz"]):
        columns[f"{part}_Beam"] = beam[:, i].copy()
        columns[f"{part}_FinalState"] = ak.Array(listed[..., i].tolist())
    return columns


def write_trees(path, **trees):
    with uproot.recreate(path) as file:
        for name, columns in trees.items():
            types = {
                key: x.type.content if isinstance(x, ak.Array) else np.dtype((x.dtype, x.shape[1:]))
                for key, x in columns.items()
            }
            tree = file.mktree(name, types)
            if len(next(iter(columns.values()))):
                tree.extend(columns)
    return path


def write(path, columns):
    """Write the columns in the format that the file's name tells."""
    if path.name.startswith("rntuple"):
        with uproot.recreate(path) as file:
            file.mkrntuple("events", columns)
    elif path.suffix == ".root":
        write_trees(path, events=columns)
    elif path.suffix == ".parquet":
        arrays = {k: x.tolist() if x.ndim > 1 else x for k, x in columns.items()}
        parquet.write_table(pa.table(arrays), path, row_group_size=17)
    elif path.suffix == ".npz":
        np.savez(path, **columns)
    else:
        rows = zip(*columns.values(), strict=True)
        lines = [",".join(columns), *(",".join(map(str, row)) for row in rows)]
        path.write_text("\n".join(lines) + "\n")
    return path


def read(path, particles=D_DECAY, **options):
    """All chunks joined, and the cut flow under the key "flow"."""
    flow = CutFlow()
    file = path if isinstance(path, EventFile) else EventFile(path, **options)
    chunks = list(read_arrays(file, particles, flow))
    names = chunks[0] if chunks else []
    return {name: np.concatenate([x[name] for x in chunks]) for name in names} | {"flow": flow}


def write_tree(path, name, branches, **options):
    with uproot.recreate(path) as file:
        types = {
            key: x.type.content if isinstance(x, ak.Array) else x.dtype
            for key, x in branches.items()
        }
        file.mktree(name, types, **options).extend(branches)
