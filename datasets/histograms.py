"""Two-dimensional histograms: of any class in a ROOT file, or as arrays in an .npz file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from argand.arrays import Floats, Ints
from argand.datasets.formats.root import open_root
from argand.datasets.npz import read_npz
from argand.errors import DataError, suggest

RASTER = 200  # cells along each axis, in which slanted polygons are drawn


@dataclass(frozen=True)
class Contents:
    """A histogram on a rectangular grid, without under- and overflow.

    Attributes
    ----------
    values : (x, y), between the `edges` of both axes.
    polygons : for a TH2Poly, the number (x, y) of the bin that covers each cell, counted from 1.
    slanted : whether some polygon has a side that the grid can only approximate.
    """

    values: Floats
    edges: Sequence[Floats]
    polygons: Ints | None = None
    slanted: bool = False

    @property
    def bins(self) -> Ints:
        """A number (x, y) that is equal for the cells of one bin of the file."""
        if self.polygons is None:
            return np.arange(self.values.size).reshape(self.values.shape)
        return self.polygons


def _plain(histogram: Any) -> Contents:
    edges = [np.asarray(histogram.axis(i).edges(), float) for i in (0, 1)]
    return Contents(np.asarray(histogram.values(), float), edges)


def _efficiency(efficiency: Any) -> Contents:
    """The passed over the total events, which is NaN where there are none."""
    passed = _plain(efficiency.member("fPassedHistogram"))
    total = _plain(efficiency.member("fTotalHistogram"))
    return Contents(passed.values / np.where(total.values != 0, total.values, np.nan), total.edges)


def _outlines(shape: Any) -> list[Floats]:
    """The corners (n, 2) of a TGraph, or of each graph of a TMultiGraph."""
    graphs = shape.member("fGraphs") if shape.classname == "TMultiGraph" else [shape]
    return [np.column_stack([x.member("fX"), x.member("fY")]).astype(float) for x in graphs]


def _locate(outlines: Sequence[tuple[int, Floats]], x: Floats, y: Floats) -> Ints:
    """The number (x, y) of the first outline around each point of a grid; 0 if there is none."""
    from matplotlib.path import Path as Outline

    numbers = np.zeros((len(x), len(y)), int)
    for number, corners in reversed(outlines):
        low, high = corners.min(axis=0), corners.max(axis=0)
        i, k = np.nonzero(np.outer((x >= low[0]) & (x <= high[0]), (y >= low[1]) & (y <= high[1])))
        inside = Outline(corners).contains_points(np.column_stack([x[i], y[k]]))
        numbers[i[inside], k[inside]] = number
    return numbers


def _polygons(histogram: Any) -> Contents:
    """Rectangles are kept exactly. Other polygons are drawn on a fine grid."""
    bins = list(histogram.member("fBins"))
    outlines = [
        (number, corners)
        for number, own in enumerate(bins, 1)
        for corners in _outlines(own.member("fPoly"))
    ]
    corners = np.concatenate([own for _, own in outlines])
    sides = np.concatenate([np.roll(own, -1, axis=0) - own for _, own in outlines])
    straight = np.abs(sides) <= 1e-9 * np.ptp(corners, axis=0)
    slanted = not straight.any(axis=1).all()
    edges = []
    for axis in (0, 1):
        places = corners[straight[:, axis] & ~straight[:, 1 - axis], axis]
        if slanted:
            whole = corners[:, axis].min(), corners[:, axis].max()
            places = np.r_[places, np.linspace(*whole, RASTER + 1)]
        places = np.sort(places)
        edges.append(places[np.diff(places, prepend=-np.inf) > 1e-9 * np.ptp(places)])

    def at(x_share: float, y_share: float) -> Ints:
        x, y = edges
        return _locate(outlines, x[:-1] + x_share * np.diff(x), y[:-1] + y_share * np.diff(y))

    numbers = at(0.5, 0.5)
    if slanted:  # a cell that the outermost polygons cut belongs to them
        for shares in ((0.01, 0.01), (0.01, 0.99), (0.99, 0.01), (0.99, 0.99)):
            numbers = np.where(numbers > 0, numbers, at(*shares))
    values = np.array([0.0, *(own.member("fContent") for own in bins)])
    return Contents(values[numbers], edges, numbers, slanted)


_READERS: dict[str, Callable[[Any], Contents]] = {
    **{f"TH2{kind}": _plain for kind in "CSILFD"},
    "TProfile2D": _plain,
    "TEfficiency": _efficiency,
    "TH2Poly": _polygons,
}


def _from_root(path: Path, name: str | None) -> Contents:
    with open_root(path) as folder:
        known = {}
        for key, kind in folder.classnames(cycle=False).items():
            if kind == "TEfficiency":
                counted = folder[key].member("fTotalHistogram").classname
                kind = kind if counted in _READERS else counted
            if kind in _READERS:
                known[key] = kind
        if not known:
            raise DataError(
                f"{path}: holds no TH2, TH2Poly, TProfile2D or TEfficiency of two dimensions. "
                "Name another file."
            )
        if name not in known and (name or len(known) > 1):
            raise DataError(f"{path}: name one TH2 with name = …. {suggest(name or '', known)}")
        name = name or next(iter(known))
        return _READERS[known[name]](folder[name])


def read_histogram(path: Path, name: str | None) -> Contents:
    """The histogram of this `name` in a ROOT file, or the only one of a file."""
    if path.suffix.lower() == ".root":
        return _from_root(path, name)
    if name:
        raise DataError(f"{path}: only a ROOT file's histogram has a name. Remove the key.")
    values, *edges = (
        next(read_npz(path, [key], [], 10**6), {key: np.empty(0)})[key]
        for key in ("values", "x_edges", "y_edges")
    )
    rising = all(e.ndim == 1 and (np.diff(e) > 0).all() for e in edges)
    if not rising or values.shape != tuple(len(e) - 1 for e in edges):
        raise DataError(
            f"{path}: values needs the shape (x, y), between rising x_edges and y_edges."
        )
    return Contents(values, edges)
