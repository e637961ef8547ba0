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
_SAME_PLACE = 1e-9  # of an axis' range: coordinates that differ less are equal
_NEAR_CORNERS = (0.01, 0.01), (0.01, 0.99), (0.99, 0.01), (0.99, 0.99)  # as shares of a cell
_MOST_ROWS = 10**6  # of an array in an .npz file


@dataclass(frozen=True)
class Contents:
    """A histogram on a rectangular grid, without under- and overflow.

    Attributes
    ----------
    values : (x, y), between the `edges` of both axes.
    polygons : for a TH2Poly, the number (x, y) of the bin that covers each cell, counted from 1.
    slanted : whether some polygon has a side that the grid can only approximate.
    errors : (x, y) of the values, if the file stores any.
    """

    values: Floats
    edges: Sequence[Floats]
    polygons: Ints | None = None
    slanted: bool = False
    errors: Floats | None = None

    @property
    def bins(self) -> Ints:
        """A number (x, y) that is equal for the cells of one bin of the file."""
        if self.polygons is None:
            return np.arange(self.values.size).reshape(self.values.shape)
        return self.polygons


def _plain(histogram: Any) -> Contents:
    """The contents of a TH2 or a TProfile2D."""
    edges = [np.asarray(histogram.axis(i).edges(), float) for i in (0, 1)]
    has_errors = histogram.classname == "TProfile2D" or len(histogram.member("fSumw2")) > 0
    with np.errstate(all="ignore"):
        errors = np.asarray(histogram.errors(), float) if has_errors else None
    return Contents(np.asarray(histogram.values(), float), edges, errors=errors)


def _efficiency(efficiency: Any) -> Contents:
    """The passed over the total events, which is NaN where there are none."""
    passed = _plain(efficiency.member("fPassedHistogram"))
    total = _plain(efficiency.member("fTotalHistogram"))
    events = np.where(total.values != 0, total.values, np.nan)
    ratio = passed.values / events
    # The binomial variance, which for weighted events needs their summed squares.
    of_passed, of_total = (x.values if x.errors is None else x.errors**2 for x in (passed, total))
    variance = ((1 - 2 * ratio) * of_passed + ratio**2 * of_total) / events**2
    return Contents(ratio, total.edges, errors=np.sqrt(np.maximum(variance, 0)))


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
        near_x = (x >= low[0]) & (x <= high[0])
        near_y = (y >= low[1]) & (y <= high[1])
        i, k = np.nonzero(np.outer(near_x, near_y))
        inside = Outline(corners).contains_points(np.column_stack([x[i], y[k]]))
        numbers[i[inside], k[inside]] = number
    return numbers


def _grid_of(outlines: Sequence[Floats]) -> tuple[list[Floats], bool]:
    """The edges in x and y of a grid for these outlines (n, 2), and whether any side is slanted.

    Each side along an axis lies on an edge. Slanted sides add a fine regular grid.
    """
    corners = np.concatenate(outlines)
    sides = np.concatenate([np.roll(own, -1, axis=0) - own for own in outlines])
    constant = np.abs(sides) <= _SAME_PLACE * np.ptp(corners, axis=0)  # (side, axis)
    slanted = not constant.any(axis=1).all()
    edges = []
    for axis, other in ((0, 1), (1, 0)):
        places = corners[constant[:, axis] & ~constant[:, other], axis]
        if slanted:
            raster = np.linspace(corners[:, axis].min(), corners[:, axis].max(), RASTER + 1)
            places = np.concatenate([places, raster])
        places = np.sort(places)
        is_new = np.diff(places, prepend=-np.inf) > _SAME_PLACE * np.ptp(places)
        edges.append(places[is_new])
    return edges, slanted


def _polygons(histogram: Any) -> Contents:
    """The contents of a TH2Poly. Rectangles are kept exactly, and others drawn on a fine grid."""
    bins = list(histogram.member("fBins"))
    outlines = [
        (number, corners)
        for number, own in enumerate(bins, 1)
        for corners in _outlines(own.member("fPoly"))
    ]
    edges, slanted = _grid_of([corners for _, corners in outlines])

    def at(x_share: float, y_share: float) -> Ints:
        """The polygon (x, y) at this place in each cell."""
        x, y = edges
        return _locate(outlines, x[:-1] + x_share * np.diff(x), y[:-1] + y_share * np.diff(y))

    numbers = at(0.5, 0.5)
    if slanted:  # a cell that the outermost polygons cut belongs to them
        for shares in _NEAR_CORNERS:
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
    """The histogram of this `name` in a ROOT file, or its only one."""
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


def _npz_array(path: Path, name: str) -> Floats:
    """One array of an .npz file, which is empty if it has no rows."""
    arrays = next(read_npz(path, [name], [], _MOST_ROWS), None)
    return np.empty(0) if arrays is None else arrays[name]


def read_histogram(path: Path, name: str | None) -> Contents:
    """The histogram of this `name` in a ROOT file, or the only one of a file."""
    if path.suffix.lower() == ".root":
        return _from_root(path, name)
    if name:
        raise DataError(f"{path}: only a ROOT file's histogram has a name. Remove the key.")
    values = _npz_array(path, "values")
    edges = [_npz_array(path, "x_edges"), _npz_array(path, "y_edges")]
    rising = all(e.ndim == 1 and (np.diff(e) > 0).all() for e in edges)
    if not rising or values.shape != tuple(len(e) - 1 for e in edges):
        raise DataError(
            f"{path}: values needs the shape (x, y), between rising x_edges and y_edges."
        )
    errors = next(read_npz(path, ["values"], ["errors"], _MOST_ROWS)).get("errors")
    if errors is not None and errors.shape != values.shape:
        raise DataError(f"{path}: errors needs the shape of values, {values.shape}.")
    return Contents(values, edges, errors=errors)
