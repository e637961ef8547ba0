"""What the outline of the plot and the vetoes do to the bins of a user's histogram."""

from dataclasses import replace

import numpy as np

from argand.arrays import Floats
from argand.datasets.histograms import Contents
from argand.errors import ConfigError
from argand.stage1_massindep.dalitz.histogram import Histogram
from argand.stage1_massindep.dalitz.region import NO_EDGES, Region

_ROUNDING = 0.01  # of a bin's area
_LEAST_PART = 0.05  # of a bin, from which its content is scaled up to the whole
_WHOLE = 0.99  # a bin with more of its area in the region lies wholly in it
_UNLIKELY = 0.01  # a probability


def require_no_holes(histogram: Histogram, unknown: Floats, region: Region) -> None:
    """Refuse an `unknown` bin (x, y) that lies wholly in the region, unless its mirror is known."""
    full = np.outer(*map(np.diff, histogram.edges))
    holes = unknown & (histogram.bin_areas(region) > _WHOLE * full)
    if not holes.any():
        return
    in_hole = histogram.indicator(holes)
    in_known = histogram.indicator(~unknown)
    points, _ = region.nodes(NO_EDGES, 2, in_hole, in_known)
    uncovered = points[:, (in_hole(points) > 0) & (in_known(points) == 0)]
    if uncovered.size:
        x, y = histogram.axes(uncovered)[:, 0]
        raise ConfigError(
            f"the bin at ({x:.3g}, {y:.3g}) is NaN, and lies inside the plot. Widen the bins, or "
            "list the place in [vetoes]."
        )


def _bin_areas(histogram: Histogram, contents: Contents, region: Region) -> Floats:
    """For each cell (x, y), the area in the region of the file's bin that it belongs to."""
    return np.bincount(contents.bins.ravel(), histogram.bin_areas(region).ravel())[contents.bins]


def unvetoed_parts(histogram: Histogram, contents: Contents, region: Region) -> Floats:
    """The part (x, y) of each bin that the region keeps. It is 1 for a bin beyond the plot."""
    whole = _bin_areas(histogram, contents, Region(region.decay))
    kept = _bin_areas(histogram, contents, region)
    return np.divide(kept, whole, out=np.ones_like(whole), where=whole > 0)


def shows_vetoes(events: Floats, left: Floats) -> bool:
    """Whether the bins that lie wholly in vetoes are all empty, and hardly by chance."""
    vetoed = left == 0
    chance = np.mean(events[~vetoed] == 0) ** vetoed.sum()
    return bool(chance < _UNLIKELY and not events[vetoed].any())


def _require_same_vetoes(values: Floats, left: Floats, wanted: Floats) -> None:
    """Refuse a histogram that was not filled with the stated vetoes, or lacks a needed part.

    The vetoes left the parts `left` (x, y) of its bins, and the fit needs the parts `wanted`.
    """
    if (values[left == 0] > 0).sum() > (left == 0).sum() / 2:
        raise ConfigError(
            "has vetoed = true, but bins that lie wholly in the vetoes are filled. Fill it with "
            "these vetoes, or with none and set vetoed = false."
        )
    if ((left < _LEAST_PART) & (wanted > left + _LEAST_PART)).any():
        raise ConfigError(
            "was filled with the nominal vetoes, and is empty where this variant needs it. "
            "Give the variant a histogram of its own."
        )


def as_density(histogram: Histogram, contents: Contents) -> Histogram:
    """A histogram of events as a density: each bin over its area on the plot."""
    return histogram.per_area(_bin_areas(histogram, contents, Region(histogram.decay)))


def undo_vetoes(histogram: Histogram, values: Floats, left: Floats, wanted: Floats) -> Histogram:
    """The histogram as if it had been filled with no vetoes.

    Those left the parts `left` (x, y) of the bins, which hold `values`. The fit needs the parts
    `wanted`.
    """
    _require_same_vetoes(values, left, wanted)
    return replace(histogram, values=histogram.values / np.maximum(left, _LEAST_PART))


def cuts_through_bins(left: Floats) -> bool:
    """Whether the vetoes leave any bin neither whole nor empty."""
    return bool(((left > _ROUNDING) & (left < 1 - _ROUNDING)).any())
