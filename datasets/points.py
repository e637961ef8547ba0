"""Published numbers, one by one, and the grid of cells that holds them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from argand.arrays import Floats
from argand.datasets.grid import ANY_TPRIME
from argand.datasets.tables import TextTable
from argand.errors import DataError

Bin = tuple[float, float]  # its low and its high edge, which are equal if it has no width
_DECIMALS = 6  # of GeV or GeV²: bins whose centres agree in these are the same
_MOST_OVERLAP = 0.1  # of a bin's width, which the rounding of printed centres may cause
_FEWEST_PHASES = 6  # from which their sizes show that they may be in radians


@dataclass(frozen=True)
class Point:
    """An intensity, a phase in degrees or a moment, in one cell. A missing number is NaN.

    Attributes
    ----------
    place : the file and the line or row, for messages.
    name, reference : the wave or the moment, and the wave that a phase is measured against.
    """

    place: str
    mass: Bin
    value: float
    error: float
    tprime: Bin | None = None
    name: str = ""
    reference: str = ""

    def fault(self, message: str) -> DataError:
        """The error for this point, which names its place."""
        return DataError(f"{self.place}: {message}")


def with_defaults(
    points: Sequence[Point], *, unit: float, bin_width: float | None, tprime: Bin | None
) -> list[Point]:
    """The points with masses times `unit`, and with the width and t′ bin that they lack, in GeV."""
    completed = []
    for point in points:
        low, high = (unit * edge for edge in point.mass)
        if bin_width and low == high:
            low, high = low - bin_width / 2, high + bin_width / 2
        completed.append(replace(point, mass=(low, high), tprime=point.tprime or tprime))
    return completed


def may_be_radians(phases: Sequence[float]) -> bool:
    """Whether these phases, which should be in degrees, all lie within ±2π."""
    sizes = [abs(phase) for phase in phases if phase and not np.isnan(phase)]
    return len(sizes) >= _FEWEST_PHASES and max(sizes) <= 2 * np.pi


def table_bins(table: TextTable, axis: str) -> list[Bin] | None:
    """The bin of each row in "mass" or "tprime", from its edges or its centre; None without any."""
    edges = []
    for ends in (("lo", "low"), ("hi", "high")):
        edges += [f"{axis}_{end}" for end in ends if f"{axis}_{end}" in table.columns][:1]
    if len(edges) == 1:
        raise DataError(f"{table.path}: has {edges[0]} alone. Give {axis}_low and {axis}_high.")
    if not edges and axis not in table.columns:
        return None
    low, high = edges or (axis, axis)
    return list(zip(table.numbers(low).tolist(), table.numbers(high).tolist(), strict=True))


def mass_bins(table: TextTable) -> list[Bin]:
    """The mass bin of each row of a table, which must have one."""
    bins = table_bins(table, "mass")
    if bins is None:
        raise DataError(f"{table.path}: add the column mass, or mass_low and mass_high, in GeV.")
    return bins


def _axis(points: Sequence[Point], bins: Sequence[Bin], word: str) -> tuple[Floats, list[int]]:
    """The distinct bins (bin, 2) in rising order, and the place of each point among them."""
    centres = [round((low + high) / 2, _DECIMALS) for low, high in bins]
    widths = dict.fromkeys(sorted(centres), 0.0)
    for point, centre, (low, high) in zip(points, centres, bins, strict=True):
        if high < low:
            raise point.fault(f"the bin in {word} ends before it begins. Swap its edges.")
        width = round(high - low, _DECIMALS)
        if width and widths[centre] not in (0, width):
            raise point.fault(f"another bin at {word} = {centre:g} has another width. Mend one.")
        widths[centre] = width or widths[centre]
    if any(widths.values()):
        for point, centre in zip(points, centres, strict=True):
            if not widths[centre]:
                raise point.fault(f"other bins in {word} have edges, and this has none. Give them.")
    places = {centre: i for i, centre in enumerate(widths)}
    edges = [[centre - width / 2, centre + width / 2] for centre, width in widths.items()]
    return np.round(edges, _DECIMALS + 1), [places[centre] for centre in centres]


def _require_separate_bins(points: Sequence[Point]) -> None:
    """Refuse mass bins that overlap within one series. Two series may have different bins."""
    series = defaultdict(list)
    for point in points:
        series[point.name, point.reference, point.tprime].append(point)
    for own in series.values():
        for first, second in pairwise(sorted(own, key=lambda point: point.mass)):
            (low, high), (next_low, next_high) = first.mass, second.mass
            is_same = round(low + high - next_low - next_high, _DECIMALS) == 0
            if not is_same and high - next_low > _MOST_OVERLAP * (high - low):
                raise second.fault(
                    f"the bin from {next_low:g} to {next_high:g} GeV overlaps that from {low:g} to "
                    f"{high:g}. Mend the edges, or bin_width, which is the whole width in GeV."
                )


def grid_of(points: Sequence[Point]) -> tuple[Floats, Floats, list[tuple[int, int]]]:
    """The t′ bins and the mass bins as (low, high) rows, and the cell of each point."""
    for point in points:
        if (point.tprime is None) != (points[0].tprime is None):
            raise point.fault(
                f"only one of this and {points[0].place} has a t' bin. Give both one."
            )
        if point.error < 0:
            raise point.fault("the error is negative. Mend the row.")
        if np.isinf([point.value, point.error]).any() or not np.isfinite(point.mass).all():
            raise point.fault("a number is missing or not finite. Mend the row.")
    tprime, t = _axis(points, [point.tprime or ANY_TPRIME for point in points], "t'")
    mass, m = _axis(points, [point.mass for point in points], "mass")
    _require_separate_bins(points)
    return tprime, mass, list(zip(t, m, strict=True))
