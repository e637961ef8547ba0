"""Two-dimensional histograms: a TH2 in a ROOT file, or arrays in an .npz file."""

from pathlib import Path

import numpy as np

from argand.arrays import Floats
from argand.datasets.formats.root import open_root
from argand.datasets.npz import read_npz
from argand.errors import DataError, suggest


def _from_root(path: Path, name: str | None) -> list[Floats]:
    with open_root(path) as folder:
        classes = folder.classnames(cycle=False)
        known = [key for key, kind in classes.items() if kind in ("TH2D", "TH2F", "TH2I", "TH2S")]
        if not known:
            raise DataError(f"{path}: holds no TH2. Name another file.")
        if name not in known and (name or len(known) > 1):
            raise DataError(f"{path}: name one TH2 with name = …. {suggest(name or '', known)}")
        return [np.asarray(x, float) for x in folder[name or known[0]].to_numpy()]


def read_histogram(path: Path, name: str | None) -> tuple[Floats, list[Floats]]:
    """The contents (x, y), without under- and overflow, and the edges of both axes."""
    if path.suffix.lower() == ".root":
        values, *edges = _from_root(path, name)
    elif name:
        raise DataError(f"{path}: only a ROOT file's histogram has a name. Remove the key.")
    else:
        values, *edges = (
            next(read_npz(path, [key], [], 10**6), {key: np.empty(0)})[key]
            for key in ("values", "x_edges", "y_edges")
        )
    rising = all(e.ndim == 1 and (np.diff(e) > 0).all() for e in edges)
    if not rising or values.shape != tuple(len(e) - 1 for e in edges):
        raise DataError(
            f"{path}: values needs the shape (x, y), between rising x_edges and y_edges."
        )
    return values, edges
